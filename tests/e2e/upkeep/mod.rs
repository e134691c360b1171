//! `tidegate store`.

mod backup;
mod check;
mod erase;
mod kills;
mod prune;

use std::{
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use serde_json::Value;

use crate::{
    harness::Mirror,
    serve::{Reply, Served},
};

/// Under a millisecond, so that all that a finished command did is past it.
pub const NO_TIME: &str = "0.000000001";

impl Mirror {
    /// `store … --json`, which must exit with `code`.
    #[track_caller]
    pub fn store(&self, arguments: &[&str], code: i32) -> Value {
        self.command(&[&["store"], arguments, &["--json"]].concat()).exits(code).lines().remove(0)
    }

    #[track_caller]
    fn assert_sound(&self) {
        assert_eq!(self.store(&["check", "--content"], 0)["problems"], 0);
    }

    #[track_caller]
    fn admin_key(&self) -> String {
        self.command(&["token", "create", "--json"]).exits(0).lines::<Value>()[0]["token"].as_str().unwrap().into()
    }

    #[track_caller]
    fn feed(&self, after: u64) -> Vec<Value> {
        self.command(&["changes", "--json", "--after", &after.to_string()]).exits(0).lines()
    }

    /// The files in the data folder that hold `text`.
    pub fn files_with(&self, text: &str) -> Vec<PathBuf> {
        // A running `serve` replaces the search index's files as it goes.
        let read = |file: &PathBuf| fs::read(file).inspect_err(|error| assert_eq!(error.kind(), ErrorKind::NotFound));
        let holds = |file: &PathBuf| read(file).is_ok_and(|it| memchr::memmem::find(&it, text.as_bytes()).is_some());
        files(&self.file(".tidegate")).into_iter().filter(holds).collect()
    }

    /// Sets the store aside, as if its disk had died.
    fn lose_store(&self) {
        fs::remove_dir_all(self.file(".tidegate")).unwrap();
    }
}

pub fn files(path: &Path) -> Vec<PathBuf> {
    match path.is_dir() {
        true => fs::read_dir(path).unwrap().flat_map(|entry| files(&entry.unwrap().path())).collect(),
        false => vec![path.into()],
    }
}

/// Changes the first byte of each `text` in a file.
pub fn corrupt(file: &Path, text: &str) {
    let mut bytes = fs::read(file).unwrap();
    let found = Vec::from_iter(memchr::memmem::find_iter(&bytes, text));
    assert!(!found.is_empty(), "no `{text}` in {}", file.display());
    found.into_iter().for_each(|at| bytes[at] ^= 1);
    fs::write(file, bytes).unwrap();
}

fn upload(served: &Served, key: &str, name: &str, content: &str) -> Reply {
    let meta = serde_json::json!({ "externalId": name, "acl": ["ida@acme.example"] });
    let body =
        serde_json::json!({ "format": "text", "name": name, "content": content, "options": { "sourceMeta": meta } });
    let headers = [("authorization", &*format!("Bearer {key}")), ("content-type", "application/json")];
    served.request("POST", "/v1/ingest", &headers, body.to_string())
}

fn sink(url: &str) -> String {
    let secret = tidegate_sim::graph::SECRET_VARIABLE;
    format!("[sinks.index]\ntype = 'http'\nurl = '{url}/in'\nsecret_env = '{secret}'\nbatch_size = 2\n")
}

/// The sorted paths that a sink's receiver has, having followed the documented steps.
fn received(bodies: &[Value]) -> Vec<String> {
    let mut paths = std::collections::HashMap::new();
    for body in bodies {
        if body["restart"]["first"] == true {
            paths.clear();
        }
        let changed = body["changes"].as_array().unwrap().iter().map(|change| &change["record"]);
        for record in body["restart"]["records"].as_array().into_iter().flatten().chain(changed) {
            let path = record["sourceMeta"]["containerPath"].as_str().filter(|_| record["deleted"] != true);
            paths.insert(record["id"].to_string(), path.map(str::to_owned));
        }
    }
    std::collections::BTreeSet::from_iter(paths.into_values().flatten()).into_iter().collect()
}
