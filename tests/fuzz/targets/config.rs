//! The two TOML files: an operator's config and a stranger's manifest.

use std::path::Path;

use tidegate_model::{
    bounds,
    config::{Config, ConfigError, Draft, append_connection, rename_connection},
    filter::Filter,
    manifest::Manifest,
};
use toml::de::{DeTable, DeValue};

use super::{Target, owned};

pub const CONFIG: Target = Target {
    seeds: || {
        owned(&[
            include_str!("../../../fixtures/demo/tidegate.toml"),
            "data_dir = 'd'\nmax_runs = 4\n[connectors.s3.a]\nscope = ['b']\naudience = ['a@b.example']\n\
             exclude = ['**/{a,b}/[c-d]*', '/e/']\nfile_types = ['*.PDF']\nmax_item_mb = 0.5\ninterval_minutes = 5\n\
             settings = { a.b = [1, { c = 2026-01-01 }] }\nlimits.memory_mb = 64\n\
             [connectors.s3.a.auth]\ntype = 'bearer'\ntoken_env = 'T'\n",
            "[connectors]\nS3.'a.b'.scope = ['c']\nS3.'a.b'.endpoints.s3 = 'http://127.0.0.1:9'\n\
             slack = { c = { webhook = { type = 'slack', secret_file = 'f' } } }\n",
            "[connectors.a.b]\nauth = { type = 'oauth2', token_url = 'https://a.example/t', client_id = 'c', \
             client_secret_secret = 's' }\n[sinks.c]\ntype = 'folder'\npath = 'p'\n[alerts]\nmin_free_disk_mb = 1\n",
        ])
    },
    check: check_config,
};

pub const MANIFEST: Target = Target {
    seeds: || {
        owned(&[
            include_str!("../../../guests/s3/manifest.toml"),
            include_str!("../../../guests/salesforce/manifest.toml"),
            include_str!("../../../host/cli/templates/manifest.toml"),
            "name = 'a'\nversion = '1.0.0'\ncursor_version = 1\nsummary = 'b'\nauth = ['jwt']\nscope_hint = 'c'\n\
             scope_example = ['d']\nendpoints.e = {}\nroutes = [{ endpoint = 'e', path = '/' }]\n[settings]\n\
             type = 'object'\nrequired = ['f', 'g']\nproperties.f = { default = [\"h\", { i = 1.5 }] }\n\
             properties.g = { type = 'string', pattern = '^j+$', examples = ['j'], description = \"k\\nl\" }\n",
        ])
    },
    check: check_manifest,
};

const SECRET: &str = "hunter2-Zq";

pub fn load(text: &str) -> Result<Config, ConfigError> {
    Draft::parse(text, Path::new("")).finish()
}

fn names(config: &Config) -> Vec<&str> {
    config.connections.iter().map(|connection| connection.name.as_str()).collect()
}

fn depth(value: &DeValue<'_>) -> usize {
    match value {
        DeValue::Array(items) => 1 + items.iter().map(|it| depth(it.get_ref())).max().unwrap_or(0),
        DeValue::Table(table) => 1 + table.values().map(|it| depth(it.get_ref())).max().unwrap_or(0),
        _ => 0,
    }
}

fn check_config(input: &[u8]) {
    let text = &*String::from_utf8_lossy(input);
    if bounds::toml::check(text).is_ok() {
        // A header's every step may also pass through a list of tables.
        let document = DeValue::Table(DeTable::parse_recoverable(text).0.into_inner());
        assert!(depth(&document) <= 2 * bounds::toml::MAX_DEPTH + 2);
    }
    check_secret_stays_out(text);
    match load(text) {
        Ok(config) => check_accepted(text, &config),
        Err(ConfigError { problems }) => {
            let lines = 1..=text.split('\n').count();
            assert!(problems.iter().all(|it| lines.contains(&it.line) && it.message.len() < 2000), "{problems:?}");
        }
    }
}

/// Adds a line that misplaces a secret, in one of the ways that people do.
fn check_secret_stays_out(text: &str) {
    let mistakes = [
        format!("client_secret = \"{SECRET}\""),
        format!("password = {SECRET}"),
        format!("auth.token_env = '{SECRET}'"),
        format!("token_secret = \"{SECRET}"),
        format!("endpoints.api = 'https://user:{SECRET}@a.example'"),
    ];
    let mut lines = Vec::from_iter(text.split('\n'));
    lines.insert(text.len() / mistakes.len() % (lines.len() + 1), &mistakes[text.len() % mistakes.len()]);
    if let Err(error) = load(&lines.join("\n")) {
        assert!(text.contains(SECRET) || !error.to_string().contains(SECRET), "{error}");
    }
}

fn check_accepted(text: &str, config: &Config) {
    if !text.contains(['\r', '\u{feff}']) {
        let saved_on_windows = load(&format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap();
        assert_eq!(names(&saved_on_windows), names(config));
    }
    for connection in &config.connections {
        Filter::new(&connection.filters).unwrap();
    }
    let Some(first) = config.connections.first().filter(|_| !text.contains("néw")) else { return };
    let (connector, old) = first.name.split_once('.').unwrap();
    let renamed = rename_connection(text, connector, old, "néw.1");
    let after = load(&renamed).expect(&renamed);
    assert!(names(&after).contains(&format!("{connector}.néw.1").as_str()), "{renamed}");
    let restored = load(&rename_connection(&renamed, connector, "néw.1", old)).unwrap();
    let described =
        |config: &Config| std::collections::BTreeSet::from_iter(config.connections.iter().map(|it| format!("{it:?}")));
    assert_eq!(described(&restored), described(config));
}

fn check_manifest(input: &[u8]) {
    let manifest = match Manifest::parse(&String::from_utf8_lossy(input)) {
        Ok(manifest) => manifest,
        Err(error) => {
            let is_shown_safely = error.problems.iter().all(|it| !it.message.contains(char::is_control));
            return assert!(is_shown_safely && !error.problems.is_empty(), "{error:?}");
        }
    };
    // `init` writes a stranger's text into the operator's config, where it must add one idle connection and no more.
    let written = append_connection("[connectors.other.main]\n", &manifest, "new");
    let document: toml::Table = written.parse().expect(&written);
    assert_eq!(Vec::from_iter(document.keys()), ["connectors"], "{written}");
    let mut draft = Draft::parse(&written, Path::new(""));
    draft.check(&manifest);
    let [_, added] = &draft.config().connections[..] else { panic!("{written}") };
    assert!(added.name == format!("{}.new", manifest.name) && !added.enabled, "{written}");
}
