//! What the host does for any connector, shown with sources that no built-in one has.

use serde_json::{Map, Value, json};

use crate::{
    harness::{Mirror, numbered},
    sandbox::rig::{Server, Trial, connection, get},
};

const CONNECTION: &str = "probe.wiki";

fn configure(mirror: &Mirror, source: &Server, script: &Value) {
    let config = connection(CONNECTION, &source.origin, "auth = { type = 'none' }", script);
    mirror.configure(&config.replace("audience = ['ida@acme.example']\n", ""));
}

/// Only the members of these groups, who must also be admitted above it where `parent` is `Narrow`.
fn rule(parent: &str, groups: &[&str]) -> Value {
    let grants = Vec::from_iter(groups.iter().map(|group| json!({ "to": { "Local": group } })));
    json!({ "Rule": { "all_of": [grants], "deny": [], "parent": parent, "unmapped": 0 } })
}

fn page(id: &str, parent: Option<&str>, access: Value) -> Value {
    let mut meta = json!({ "external_id": id, "name": id });
    parent.inspect(|parent| meta["parent"] = json!(parent));
    json!({ "Item": { "meta": meta, "access": access, "body": { "fingerprint": "1" }, "locator": id } })
}

/// Each group's members, among the people `u1` to `u4`.
fn groups(groups: &[(&str, &[&str])]) -> Vec<Value> {
    let person = |id| json!({ "Person": { "id": { "Local": id }, "emails": [format!("{id}@acme.example")] } });
    let mut changes = Vec::from(["u1", "u2", "u3", "u4"].map(person));
    for (group, members) in groups {
        changes.push(json!({ "Group": { "id": { "Local": group } } }));
        let added = |member| json!({ "MemberAdded": { "group": { "Local": group }, "member": { "Local": member } } });
        changes.extend(members.iter().map(added));
    }
    changes
}

fn readers(mirror: &Mirror, path: &str) -> Vec<&'static str> {
    let reads = |who: &&str| mirror.seen_by(&format!("{who}@acme.example")).iter().any(|seen| seen == path);
    ["u1", "u2", "u3", "u4"].into_iter().filter(reads).collect()
}

fn synced(source: &Server, groups: Vec<Value>, pages: &[Value]) -> Mirror {
    let mirror = Trial::prepare();
    configure(&mirror, source, &json!({ "sync:a": [{ "emit": groups }, { "emit": pages }] }));
    mirror.sync();
    mirror
}

#[test]
fn a_reader_must_pass_the_space_and_every_restriction_up_the_tree() {
    let members =
        groups(&[("staff", &["u1", "u2", "u3"]), ("leads", &["u1", "u2", "u4"]), ("hr", &["u2", "u3", "u4"])]);
    let pages = [
        page("second", Some("parent"), rule("Narrow", &["hr"])),
        page("first", Some("parent"), json!("Inherit")),
        page("parent", Some("space"), rule("Narrow", &["leads"])),
        page("space", None, rule("Replace", &["staff"])),
    ];
    let source = Server::plain();
    let mirror = synced(&source, members, &pages);
    assert_eq!(readers(&mirror, "space/parent/first"), ["u1", "u2"]);
    assert_eq!(readers(&mirror, "space/parent/second"), ["u2"]);
    assert_eq!(mirror.record("space/parent/second").source_meta["acl"], json!([]), "no flat list says the same");
    mirror.assert_settled();
}

#[test]
fn opaque_ids_that_differ_only_in_case_are_different_things() {
    let pages = [page("Doc", None, rule("Replace", &["Team"])), page("doc", None, rule("Replace", &["team"]))];
    let source = Server::plain();
    let mirror = synced(&source, groups(&[("Team", &["u1"]), ("team", &["u2"])]), &pages);
    assert_eq!((readers(&mirror, "Doc"), readers(&mirror, "doc")), (vec!["u1"], vec!["u2"]));
    mirror.assert_settled();
}

/// A listing with one request and one of `ids` for each page. After them come `empty` pages, and then its end.
fn paged(ids: &[String], empty: usize) -> Value {
    let last = ids.len() + empty - 1;
    let script = (0..=last).map(|offset| {
        let mut steps = vec![get(&format!("/items/all?page={offset}"))];
        steps.extend(ids.get(offset).map(|id| json!({ "emit": [page(id, None, rule("Replace", &["staff"]))] })));
        let next = json!({ "return": { "next_payload": (offset + 1).to_string(), "more": true, "covered": [] } });
        steps.extend((offset < last).then_some(next));
        (if offset == 0 { "sync:a".to_owned() } else { format!("sync:a:{offset}") }, steps.into())
    });
    Map::from_iter(script).into()
}

#[test]
fn endless_empty_pages_stop_the_run_with_the_reason_and_imply_no_delete() {
    let (source, mirror, ids) = (Server::plain(), Trial::prepare(), numbered("", 31));
    configure(&mirror, &source, &paged(&ids[30..], 0));
    mirror.sync();
    mirror.changes();

    configure(&mirror, &source, &paged(&ids[..30], 320));
    let stats = mirror.run(&[]).says("100 pages in a row brought nothing new").ends_badly();
    assert_eq!((stats.ingested, stats.deleted, stats.held, stats.requests), (30, 0, 0, 130));
    assert_eq!(mirror.changes(), numbered("upsert ", 30));

    // The emptiness may have an end, so a plain run goes on. An operator can have the listing begin again.
    assert_eq!(mirror.run(&[]).ends_badly().requests, 100);
    let stats = mirror.run(&["--full"]).ends_badly();
    assert_eq!((stats.unchanged, stats.requests), (30, 130));
    assert_eq!((mirror.paths(), mirror.changes()), (ids.clone(), Vec::new()));

    configure(&mirror, &source, &paged(&ids[..30], 5));
    assert_eq!(mirror.sync().deleted, 1);
    mirror.assert_settled();
}
