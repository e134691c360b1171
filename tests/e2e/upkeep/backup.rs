//! Backing up and restoring.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::Value;
use tidegate_sim::{Effect, Fault, Kind};

use super::{corrupt, files, received, sink};
use crate::{
    harness::{Mirror, Mode, Tenant, count, numbered, wait_until},
    serve::receiver::Receiver,
};

#[test]
fn a_backup_from_the_middle_of_a_served_run_restores_whole_and_free_of_its_lease() {
    let tenant = Tenant::new(Mode::Hierarchical, numbered("", 5));
    let mut mirror = tenant.synced("");
    mirror.env.insert("TIDEGATE_SECRET_KEY", "k".repeat(32));
    mirror.command_reading(&["secret", "set", "spare"], b"hush").exits(0);
    tenant.documents.put("late.txt", "late");
    tenant.wire.inject(Fault::new(Kind::Download, Effect::Stall));
    mirror.configure(&tenant.config("interval_minutes = 0.005"));
    let (before, served) = (mirror.records(), mirror.serve());
    wait_until("a run stalls", || tenant.wire.stalled() > 0);
    mirror.command(&["store", "backup", "safe/monday"]).exits(0).says("1 stored secret, encrypted, and not the key");
    assert_eq!(fs::metadata(mirror.file("safe/monday")).unwrap().permissions().mode() & 0o777, 0o700);
    drop(served);
    tenant.wire.heal();
    tenant.wire.take_log();

    mirror.lose_store();
    mirror.command(&["store", "restore", "safe/monday"]).exits(0).says("single-use refresh tokens");
    assert_eq!(mirror.records(), before);
    mirror.command(&["secret", "ls"]).says("spare");
    assert_eq!((mirror.sync().ingested, count(&tenant.wire.take_log(), Kind::Download)), (1, 1));
    assert!(!mirror.command(&["audit"]).says("store.restored").mentions("run.abandoned"));
    assert_eq!(mirror.changes(), ["upsert Documents/late.txt"], "a consumer from before the backup goes on");
    mirror.assert_sound();
    mirror.assert_settled();
}

#[test]
fn consumers_beyond_a_restore_start_again_however_far_the_feed_has_since_come() {
    let (tenant, receiver) = (Tenant::new(Mode::Hierarchical, numbered("", 3)), Receiver::start());
    let mirror = tenant.synced(&(sink(&receiver.url) + "[sinks.files]\ntype = 'folder'\npath = 'files'\n"));
    let key = mirror.admin_key();
    mirror.store(&["backup", "copy"], 0);
    tenant.documents.put("lost.txt", "lost");
    mirror.sync();
    let (position, lost) =
        (mirror.feed(0).pop().unwrap()["seq"].to_string(), mirror.export()["Documents/lost.txt"].clone());

    mirror.lose_store();
    mirror.store(&["restore", "copy"], 0);
    tenant.documents.delete("lost.txt");
    numbered("new", 4).iter().for_each(|path| tenant.documents.put(path, "new"));
    mirror.sync();
    mirror.command(&["changes", "--after", &position]).exits(1).says("start again");
    assert_eq!(mirror.feed(3).len(), 4);
    assert_eq!(received(&receiver.accepted()), mirror.paths());
    assert_eq!((mirror.export().len(), lost.exists()), (7, false));
    assert_eq!(files(&mirror.file("files").join(Tenant::CONNECTION)).len(), 7);
    assert!(!mirror.file("files").join(Tenant::CONNECTION).join("Documents/lost.txt").exists());

    let served = mirror.serve();
    assert_eq!(
        served.get(&format!("/v1/changes?after={position}"), &key).is(410).json()["error"]["code"],
        "POSITION_GONE"
    );
    let seq = &served.get("/v1/records", &key).is(200).json()["seq"];
    assert_eq!(served.get(&format!("/v1/changes?after={seq}"), &key).is(200).json()["items"], Value::Array(Vec::new()));
    served.stop();
}

#[test]
fn neither_command_overwrites_anything() {
    let mirror = Mirror::synced(&Tenant::new(Mode::Hierarchical, ["a.txt"]).config(""));
    mirror.store(&["backup", "copy"], 0);
    mirror.command(&["store", "backup", "copy"]).exits(2).says("not an empty folder");
    mirror.command(&["store", "backup", "tidegate.toml"]).exits(2).says("not an empty folder");
    mirror.command(&["store", "backup", ".tidegate/packs/copy"]).exits(2).says("inside `data_dir`");
    mirror.command(&["store", "restore", "copy"]).exits(2).says("holds a store");
    mirror.command(&["store", "restore", "nowhere"]).exits(2).says("has no backup.json");
    mirror.assert_sound();
}

#[test]
fn a_damaged_backup_is_refused_and_leaves_no_store() {
    let tenant = Tenant::new(Mode::Hierarchical, ["a.txt"]);
    let mirror = tenant.synced("");
    for copy in ["rows", "content"] {
        mirror.store(&["backup", copy], 0);
    }
    corrupt(&mirror.file("rows/rows.redb"), "1 ingested");
    corrupt(&files(&mirror.file("content/packs"))[0], "a.txt");
    mirror.lose_store();
    mirror.command(&["store", "restore", "rows", "--accept-damage"]).exits(1).says("not as it was written");
    mirror.command(&["store", "restore", "content"]).exits(1).says("does not match its hash");
    mirror.command(&["records"]).says("nothing has been synced");

    mirror.store(&["restore", "content", "--accept-damage"], 3);
    mirror.sync();
    assert_eq!(mirror.cat("Documents/a.txt"), "a.txt");
}
