//! Each command is killed later and later, until it gets to finish.

use std::time::{Duration, Instant};

use super::NO_TIME;
use crate::harness::{Mirror, Mode, Tenant, numbered};

/// Calls `after_kill` each time. Whichever moments the kills hit, the outcome must be the same.
fn keep_killing(mirror: &Mirror, arguments: &[&str], mut after_kill: impl FnMut() -> bool) {
    let began = Instant::now();
    mirror.command(&["store", "check"]);
    let (mut delay, step) = (Duration::ZERO, began.elapsed() / 8);
    loop {
        let mut child = mirror.spawn(&[&["store"], arguments].concat());
        delay += step + delay / 8;
        std::thread::sleep(delay);
        child.kill().unwrap();
        let outcome = mirror.finish(child);
        if outcome.code.is_some() {
            return drop(outcome.exits(0));
        }
        if after_kill() {
            return;
        }
    }
}

#[test]
fn killed_upkeep_loses_nothing_and_is_finished_by_running_it_again() {
    let tenant = Tenant::new(Mode::Hierarchical, numbered("", 30));
    let mirror = tenant.synced("");
    numbered("", 20).iter().for_each(|path| tenant.documents.put(path, format!("edited {path}")));
    mirror.sync();
    let id = mirror.record("Documents/007.txt").id;
    let only_an_erasure_is_amiss = || {
        let checked = mirror.command(&["store", "check", "--content", "--json"]).lines::<serde_json::Value>().remove(0);
        assert!(checked["findings"].as_array().unwrap().iter().all(|it| it["kind"] == "erasure"), "{checked}");
        false
    };
    keep_killing(&mirror, &["prune", "--retention-days", NO_TIME], only_an_erasure_is_amiss);
    keep_killing(&mirror, &["erase", &id], only_an_erasure_is_amiss);
    assert_eq!((mirror.files_with("007.txt").len(), mirror.paths().len()), (0, 29));

    let before = mirror.records();
    let is_backed_up =
        || mirror.file("copy/backup.json").exists() && !mirror.file("copy/unfinished-tidegate-backup").exists();
    keep_killing(&mirror, &["backup", "copy"], is_backed_up);
    mirror.lose_store();
    keep_killing(&mirror, &["restore", "copy"], || mirror.file(".tidegate/rows.redb").exists());
    assert_eq!(mirror.records(), before);
    mirror.assert_sound();
}
