//! Requests against routes. What is granted is read again from the text that goes on the wire, by code that shares
//! nothing with the matcher.

use std::sync::LazyLock;

use tidegate_model::{
    config::Connection,
    contract::Request,
    manifest::{Hop, Manifest, Policy, Revealed},
};

use super::{Target, owned};

pub const GRANT: Target = Target {
    seeds: || {
        owned(&[
            "/items/a%20b?q=x+y&top=5",
            "https://api.example.com/v1/items/7?q=for%20vie",
            "https://API.example.com:443/v1/sites/a.example:/b/c:/lists/d,e",
            "/files/docs/a/b.txt?mode=read",
            "/files/hr/open/%C3%A9?mode=read",
            "/signed/a/b?sig=1;2",
        ])
    },
    check: check_grant,
};

/// A route's path, and on a second line a request.
pub const TEMPLATE: Target = Target {
    seeds: || {
        owned(&[
            "/a/{b}/c\n/a/1/c",
            "/{a}:/{b..}:/x({c},{d})\n/h:/1/2:/x(3,4)",
            "/a/{b..}\n/a/1//%32",
            "/{a..}/b/\n/b/",
        ])
    },
    check: check_template,
};

const HEAD: &str = r#"
name = "sample"
version = "1.0.0"
cursor_version = 1
summary = "A sample"
auth = ["none"]
scope_hint = "a folder"
endpoints.api = { url = "https://api.example.com/v1" }
"#;

const ROUTES: &str = r#"routes = [
    { endpoint = "api", path = "/items/{id}", query = ["q", "top"], refuse = { q = 'for view' } },
    { endpoint = "api", path = "/sites/{host}:/{site..}:/lists/{a},{b}" },
    { endpoint = "api", path = "/files/{top}/{key..}", require = { mode = "read" }, within_scope = "{top}/{key}" },
    { endpoint = "api", path = "/signed/{rest..}", signed = true },
]"#;

fn policy(routes: &str) -> Option<Policy> {
    let manifest = Manifest::parse(&format!("{HEAD}{routes}")).ok()?;
    let bases = manifest.bases(&Connection::new("sample", "a")).unwrap();
    Some(Policy::new(&manifest, &bases, &owned(&["docs", "hr/open/"])))
}

/// The decoded path below the endpoint, and the query, if the request is granted.
fn sent(policy: &Policy, url: &str) -> Option<(String, String)> {
    let request = Request { endpoint: "api".into(), url: url.into(), headers: vec![], subject: None, reuse: false };
    match policy.grant(&request, &Revealed::default()) {
        Ok(granted) => Some(read_back(granted.first_hop())),
        Err(refusal) => {
            assert!(!refusal.to_string().contains(char::is_control), "{refusal:?}");
            None
        }
    }
}

fn read_back(hop: &Hop) -> (String, String) {
    let url = hop.url().as_str();
    assert!(url.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'#'), "{url}");
    let rest = url.strip_prefix("https://api.example.com/v1").expect(url);
    let (raw_path, query) = rest.split_once('?').unwrap_or((rest, ""));
    let path = decode(if raw_path.is_empty() { "/" } else { raw_path });
    assert!(path.starts_with('/') && !raw_path.to_lowercase().contains("%2f") && !path.contains('\0'), "{url}");
    let is_dots = |segment: &str| [".", ".."].contains(&segment.split(';').next().unwrap().trim_end());
    assert!(!decode(&path).split(['/', '\\']).any(is_dots), "{url}");
    (path, query.to_owned())
}

fn decode(text: &str) -> String {
    let (mut bytes, mut rest) = (Vec::new(), text.as_bytes());
    while let [first, after @ ..] = rest {
        let digit = |at: usize| char::from(*after.get(at)?).to_digit(16);
        let escape = digit(0).zip(digit(1)).filter(|_| *first == b'%');
        bytes.push(escape.map_or(*first, |(high, low)| (high * 16 + low) as u8));
        rest = &after[if escape.is_some() { 2 } else { 0 }..];
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Tries every way to fill the placeholders, keeping the places in `path` that the template so far can reach.
fn fits(template: &str, path: &str) -> bool {
    let (path, mut rest) = (path.as_bytes(), template.as_bytes());
    let mut reached = std::collections::BTreeSet::from([0]);
    while let [first, after @ ..] = rest {
        if *first != b'{' {
            reached = reached.into_iter().filter(|at| path.get(*at) == Some(first)).map(|at| at + 1).collect();
            rest = after;
            continue;
        }
        let (name, after) = after.split_at(after.iter().position(|byte| *byte == b'}').unwrap());
        let in_segment = |start: usize| (start..path.len()).take_while(|at| path[*at] != b'/').map(|at| at + 1);
        reached = match reached.first() {
            Some(&start) if name.ends_with(b"..") => (start..=path.len()).collect(),
            _ => reached.into_iter().flat_map(in_segment).collect(),
        };
        rest = &after[1..];
    }
    reached.contains(&path.len())
}

/// A `{name..}` that is a whole segment may also stand for no segment at all.
fn fits_route(template: &str, path: &str) -> bool {
    let is_span = |it: &&str| it.starts_with('{') && it.ends_with("..}");
    let without = Vec::from_iter(template.split('/').filter(|it| !is_span(it))).join("/");
    fits(template, path) || fits(&without, path)
}

fn check_grant(input: &[u8]) {
    static POLICY: LazyLock<Policy> = LazyLock::new(|| policy(ROUTES).unwrap());
    let Some((path, query)) = sent(&POLICY, &String::from_utf8_lossy(input)) else { return };
    let pairs = query.split(['&', ';']).filter(|it| !it.is_empty()).map(|it| it.split_once('=').unwrap_or((it, "")));
    let mut pairs = Vec::from_iter(pairs.map(|(key, value)| (decode(key), decode(&value.replace('+', " ")))));
    pairs.sort();
    let keys = Vec::from_iter(pairs.iter().map(|(key, _)| key.as_str()));
    let is_approved = if fits_route("/items/{id}", &path) {
        matches!(keys[..], [] | ["q"] | ["top"] | ["q", "top"])
            && !pairs.iter().any(|(key, value)| key == "q" && value.contains("for view"))
    } else if fits_route("/files/docs/{key..}", &path) || fits("/files/hr/open/{key..}", &path) {
        pairs == [("mode".to_owned(), "read".to_owned())]
    } else if fits_route("/sites/{host}:/{site..}:/lists/{a},{b}", &path) {
        keys.is_empty()
    } else {
        fits_route("/signed/{rest..}", &path)
    };
    assert!(is_approved, "{path} {query}");
}

fn check_template(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let Some((template, url)) = text.split_once('\n').filter(|_| !text.contains('\'')) else { return };
    let Some(policy) = policy(&format!("routes = [{{ endpoint = 'api', path = '{template}' }}]")) else { return };
    if let Some((path, query)) = sent(&policy, url) {
        assert!(fits_route(template, &path) && query.bytes().all(|byte| byte == b'&'), "{template} {path} {query}");
    }
}
