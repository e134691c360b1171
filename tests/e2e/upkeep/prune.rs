//! Pruning history and packs.

use std::fs;

use serde_json::Value;

use super::{NO_TIME, files, received, sink};
use crate::{
    harness::{Mirror, Mode, Tenant, wait_until},
    serve::receiver::Receiver,
};

/// `edited` has two versions and `deleted` is gone. Their first bytes share a pack with those of `kept`.
fn with_history() -> (Tenant, Mirror) {
    let tenant = Tenant::new(Mode::Hierarchical, ["kept"]);
    tenant.documents.put("edited", "the first draft");
    tenant.documents.put("deleted", "the deleted text");
    let mirror = tenant.synced("");
    tenant.documents.put("edited", "the second draft");
    tenant.documents.delete("deleted");
    mirror.sync();
    (tenant, mirror)
}

#[test]
fn history_past_the_retention_goes_and_nothing_answers_as_if_it_were_there() {
    let (tenant, mirror) = with_history();
    let (feed, before, key) = (mirror.feed(0), mirror.records(), mirror.admin_key());
    let time = |change: &Value| change["record"]["recordedAt"].to_string();
    for within in [&["prune"][..], &["prune", "--retention-days", "1"]] {
        assert!(mirror.store(within, 0).as_object().unwrap().values().all(|count| count == 0));
    }
    let planned = mirror.store(&["prune", "--retention-days", NO_TIME, "--dry-run"], 0);
    assert_eq!((mirror.feed(0), mirror.files_with("the first draft").len()), (feed.clone(), 1));

    let pruned = mirror.store(&["prune", "--retention-days", NO_TIME], 0);
    assert_eq!(pruned, planned);
    let counts = ["versions", "changes", "runs", "auditEvents", "blobs", "packsRewritten", "bytesFreed"];
    assert_eq!(counts.map(|name| pruned[name].as_u64().unwrap()), [2, 5, 1, 2, 2, 1, 31]);
    assert_eq!((mirror.files_with("the first draft").len(), mirror.files_with("the deleted text").len()), (0, 0));
    assert_eq!((mirror.records(), mirror.cat("Documents/kept")), (before.clone(), "kept".into()));
    mirror.command(&["audit"]).says("token.created").says("store.pruned");
    mirror.assert_sound();

    mirror.command(&["records", "--as-of", &time(&feed[0])]).exits(1).says("was pruned");
    mirror.command(&["export", "out", "--as-of", &time(&feed[0])]).exits(1).says("was pruned");
    assert_eq!(mirror.records_with(&["--as-of", &time(&feed[4])]), before);
    mirror.command(&["changes"]).exits(1).says("start again");
    mirror.command(&["changes", "--after", "4"]).exits(1).says("go on after 5");
    tenant.documents.put("edited", "the first draft");
    mirror.sync();
    assert_eq!(Vec::from_iter(mirror.feed(5).iter().map(|change| change["seq"].clone())), [6]);
    assert_eq!(
        (mirror.cat("Documents/edited"), mirror.record("Documents/edited").version),
        ("the first draft".into(), 3)
    );

    let served = mirror.serve();
    served.get("/v1/changes?after=4", &key).is(410);
    served.get("/v1/changes?after=5", &key).is(200);
    assert_eq!(
        served.get(&format!("/v1/records?asOf={}", time(&feed[0])), &key).is(410).json()["error"]["code"],
        "HISTORY_PRUNED"
    );
    served.stop();
}

#[test]
fn what_a_killed_run_left_goes_and_strangers_files_stay() {
    let (_tenant, mirror) = with_history();
    let (packs, id) = (mirror.file(".tidegate/packs"), "0123456789abcdef0123456789abcdef");
    let mut expected = files(&packs);
    for name in [id, &format!("{id}#1"), "notes.txt"] {
        fs::write(packs.join(name), "left").unwrap();
    }
    assert_eq!(mirror.store(&["prune"], 0)["packsDeleted"], 2);
    expected.push(packs.join("notes.txt"));
    assert!(files(&packs).len() == expected.len() && expected.iter().all(|file| file.exists()));
    mirror.assert_sound();
}

#[test]
fn serve_prunes_once_the_key_is_set_and_a_new_sink_still_gets_every_record() {
    let ((tenant, mirror), receiver) = (with_history(), Receiver::start());
    let served = mirror.serve();
    mirror.configure(&format!("retention_days = {NO_TIME}\n{}", tenant.config("")));
    wait_until("serve has pruned", || mirror.command(&["audit"]).mentions("store.pruned"));
    served.stop();
    assert_eq!(mirror.files_with("the first draft").len(), 0);

    ["one", "two", "three"].iter().for_each(|path| tenant.documents.put(path, *path));
    mirror.configure(&tenant.config(&sink(&receiver.url)));
    receiver.answer([204, 500]);
    mirror.run(&[]).exits(3);
    tenant.documents.delete("kept");
    mirror.sync();
    let bodies = receiver.accepted();
    assert_eq!(received(&bodies), mirror.paths());
    let marked = |flag: &str| bodies.iter().filter(|body| body["restart"][flag] == true).count();
    assert_eq!((marked("first"), marked("last")), (1, 1));
}
