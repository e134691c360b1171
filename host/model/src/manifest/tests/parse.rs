use super::*;
use crate::manifest::EndpointError;

/// Changes the sample in one place, and expects one problem, on the line of the change.
#[track_caller]
fn check(from: &str, to: &str, expected: &str) {
    let text = format!("{HEAD}{BODY}");
    let line = 1 + text[..text.find(from).unwrap()].matches('\n').count();
    let problems = Manifest::parse(&text.replacen(from, to, 1)).unwrap_err().problems;
    assert!(problems.len() == 1 && problems[0].message.contains(expected), "{to}: {problems:?}");
    assert_eq!(problems[0].line, line, "{to}");
}

#[test]
fn a_bom_and_crlf_change_nothing() {
    assert_eq!(Manifest::parse(&format!("\u{feff}{HEAD}{BODY}").replace('\n', "\r\n")), Ok(manifest()));
}

#[test]
fn the_top_of_a_manifest_is_checked() {
    for name in ["a:b", "a.b", "Sample", "", "../a"] {
        check("sample", name, "not a valid name");
    }
    check(r#"["aws"]"#, r#"["aws", "kerberos"]"#, "choose from entra");
    check("summary =", "sumary =", "unknown field `sumary`");
    check("A sample", r"A \u001b[2J", "U+001B");
    check("A sample", r"A \u202e", "U+202E");
    check("A sample", &"a".repeat(301), "1 to 300");
}

#[test]
fn a_manifest_that_would_cost_too_much_is_refused() {
    let patterns = Vec::from_iter((0..64).map(|n| format!("k{n} = 'a'"))).join(", ");
    let route = format!("[[routes]]\nendpoint = 'api'\npath = '/'\nrequire = {{ {patterns} }}\n");
    let settings = |line: &str, count| {
        let lines = Vec::from_iter((0..count).map(|n| format!("properties.k{n}.{line}\n")));
        format!("[settings]\ntype = 'object'\n{}", lines.concat())
    };
    let deep = format!("a = {}1{}", format!("{{{}a = ", "a.".repeat(70)).repeat(70), "}".repeat(70));
    for (more, refusal) in [
        (route.repeat(8), "over 512 regular expressions"),
        (settings("pattern = 'a'", 129), "over 128 patterns"),
        (settings("unevaluatedProperties = false", 5), "over 4 `unevaluated"),
        (settings(&deep, 1), "more than 64 levels deep"),
    ] {
        let error = Manifest::parse(&format!("{HEAD}{BODY}{more}")).unwrap_err().to_string();
        assert!(error.contains(refusal), "{error}");
    }
}

#[test]
fn a_default_url_is_plain_https() {
    for url in
        ["http://a.example", "https://u@a.example", "https://a.example?x", "https://{tenant}.example", "a.example"]
    {
        check("https://api.example.com", url, "a default `url` is https");
    }
}

#[test]
fn host_patterns_are_narrow() {
    for pattern in ["*", "*.com", "*.co.uk", "localhost"] {
        check("*.cdn.example", pattern, "too broad");
    }
    check("*.files.example", "*.azurewebsites.net", "too broad");
    for pattern in ["*cdn.example", "a.*.example", "https://a.example", "a.example:8443", "10.0.0.1", "A.example"] {
        check("*.cdn.example", pattern, "not a host pattern");
    }
}

#[test]
fn a_guest_cannot_ask_for_the_hosts_headers() {
    let names = "Authorization HOST Cookie Proxy-Authorization X-HTTP-Method-Override X_HTTP_Method X-Method-Override \
                 Connection Transfer-Encoding x-amz-date X-Amz-Security-Token Accept-Encoding X-Original-URL";
    names.split(' ').for_each(|name| check("Prefer", name, "may not set"));
    check("$top", "_method", "into a write");
}

#[test]
fn routes_are_checked() {
    check(r#"endpoint = "api""#, r#"endpoint = "apj""#, "no endpoint `apj`");
    check("/items/{id}", "items/{id}", "starts with `/`");
    check("/items/{id}", "/items/../{id}", "not a plain path");
    check("/items/{id}", "/items/{id}?q", "not a plain path");
    check("/items/{id}", "/items/{id", "do not pair up");
    check("/items/{id}", "/items/{id}{b}", "touch");
    check("/items/{id}", "/{id}/{id}", "twice");
    check("/items/{id}", "/{a..}/{id..}", "at most one");
    check("item-{id}", "item-{di}", "`{di}` is not known");
    check("2|3", "2)|(3", "not a regular expression");
    check("refuse = { q", "refuse = { r", "add it to `query`");
    check("$top", "Q", "only in case");
    check("signed = true", "signed = true\nquery = ['a']", "query is free");
}

#[test]
fn every_problem_is_reported_at_once() {
    let error = Manifest::parse(&format!("{HEAD}{BODY}").replace("sample\"\nv", "a.b\"\nv").replace("Prefer", "Host"));
    assert_eq!(error.unwrap_err().problems.iter().map(|problem| problem.line).collect::<Vec<_>>(), [1, 18]);
}

#[test]
fn oversized_manifests_are_refused() {
    let message = |text: String| Manifest::parse(&text).unwrap_err().to_string();
    assert!(message("#".repeat(300_000)).contains("256 KiB"));
    assert!(message(format!("{HEAD}{BODY}{}", "[[routes]]\nendpoint='api'\npath='/'\n".repeat(300))).contains("256"));
    assert!(message(format!("a = {}", "[".repeat(100_000))).contains("line 1"));
    assert!(message(format!("{} = 1", ["a"; 50_000].join("."))).contains("line 1"));
}

#[test]
fn a_connections_endpoints_must_be_the_manifests() {
    let bases = |connection: &Connection| manifest().bases(connection);
    assert!(matches!(bases(&connection(&[("apj", "https://a.example")])), Err(EndpointError::Unknown { .. })));
    assert!(matches!(bases(&connection(&[("api", "https://u:p@a.example")])), Err(EndpointError::NotABase(_))));
    assert_eq!(bases(&Connection { auth: Auth::None, ..connection(&[]) }), Err(EndpointError::Missing("s3".into())));
    let mut odd = connection(&[]);
    if let Auth::Aws { region, .. } = &mut odd.auth {
        *region = "a.example/".to_owned();
    }
    assert!(matches!(bases(&odd), Err(EndpointError::Region(_))));
}
