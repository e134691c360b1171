//! A run that is stopped part of the way.

use rustix::process::{Pid, Signal, kill_process};
use tidegate_sim::{Content, Effect, Fault, Kind, graph::Quirks};

use crate::harness::{Mirror, Mode, Outcome, Tenant, count, numbered, wait_until};

/// A hundred files, on pages of ten.
fn tenant() -> Tenant {
    let tenant = Tenant::new(Mode::Hierarchical, numbered("", 100));
    tenant.graph.set_quirks(Quirks { page_size: Some(10), ..Quirks::default() });
    tenant
}

/// Runs until a request stalls and `is_ready`, sends the signal, and heals the source once the process has ended.
fn interrupt(
    tenant: &Tenant,
    mirror: &Mirror,
    arguments: &[&str],
    signal: Signal,
    is_ready: impl Fn() -> bool,
) -> Outcome {
    let mut child = mirror.spawn(&[&["connector", "run"], arguments].concat());
    wait_until("the run stalls", || child.try_wait().unwrap().is_some() || (tenant.wire.stalled() > 0 && is_ready()));
    kill_process(Pid::from_child(&child), signal).expect("the run should still be going");
    wait_until("the run stops", || child.try_wait().unwrap().is_some());
    tenant.wire.heal();
    tenant.wire.take_log();
    mirror.finish(child)
}

fn assert_resumes(signal: Signal) -> Outcome {
    let tenant = tenant();
    let mirror = Mirror::new(&tenant.config(""));
    tenant.wire.inject(Fault::new(Kind::Download, Effect::Stall).about(tenant.documents.item_id("055.txt")));
    let observer = Mirror::new(&format!("data_dir = {:?}", mirror.file(".tidegate")));
    let outcome = interrupt(&tenant, &mirror, &[], signal, || !observer.records().is_empty());

    let landed = mirror.records();
    assert!((1..100).contains(&landed.len()));
    assert_eq!(mirror.sync().ingested, 100 - landed.len());
    let log = tenant.wire.take_log();
    assert_eq!(count(&log, Kind::Download), 100 - landed.len());
    assert!(log.iter().all(|one| one.kind != Kind::Listing || one.target.contains("token=")), "it did not start over");

    assert_eq!(mirror.changes(), numbered("upsert Documents/", 100), "each file is announced once");
    for (path, file) in mirror.export() {
        assert_eq!(std::fs::read(file).unwrap(), Content::from(&path["Documents/".len()..]).to_vec());
    }
    mirror.assert_settled();
    outcome
}

#[test]
fn ctrl_c_stops_cleanly_and_the_next_run_resumes() {
    let outcome = assert_resumes(Signal::INT);
    assert!(outcome.code.is_some_and(|code| code != 0), "{outcome:#?}");
    outcome.says("the run was stopped");
}

#[test]
fn a_killed_run_loses_nothing_and_the_next_run_resumes() {
    assert_eq!(assert_resumes(Signal::KILL).code, None);
}

#[test]
fn a_run_that_finishes_an_older_listing_also_brings_what_has_changed_since() {
    let tenant = tenant();
    let mirror = Mirror::new(&tenant.config(""));
    tenant.wire.inject(Fault::new(Kind::Listing, Effect::Cut).after(3));
    mirror.run(&[]).ends("partial");
    tenant.wire.heal();
    tenant.documents.delete("000.txt");
    tenant.documents.put("001.txt", "edited");

    assert_eq!(mirror.sync().deleted, 1);
    assert_eq!(mirror.cat("Documents/001.txt"), "edited");
    mirror.assert_settled();
}

#[test]
fn a_killed_reconciliation_deletes_nothing_until_it_is_finished() {
    let tenant = tenant();
    let mirror = tenant.synced("");
    tenant.documents.delete_silently("003.txt");
    tenant.wire.inject(Fault::new(Kind::Listing, Effect::Stall).after(5));
    interrupt(&tenant, &mirror, &["--full"], Signal::KILL, || true);
    assert_eq!(mirror.changes(), [""; 0]);

    mirror.sync();
    assert_eq!(mirror.changes(), ["delete Documents/003.txt"]);
    mirror.assert_settled();
}

#[test]
fn a_second_run_of_a_busy_connection_does_not_join_in() {
    let tenant = tenant();
    let mirror = Mirror::new(&tenant.config(""));
    tenant.wire.inject(Fault::new(Kind::Listing, Effect::Stall).after(1).times(1));
    let first = mirror.spawn(&["connector", "run", "--json"]);
    wait_until("the run stalls", || tenant.wire.stalled() > 0);

    let rival = Mirror::new(&format!("data_dir = {:?}\n{}", mirror.file(".tidegate"), tenant.config("")));
    rival.run(&["--no-wait"]).says("CONNECTION_BUSY").exits(1);
    tenant.wire.heal();
    assert_eq!(mirror.finish(first).ends("ok").ingested, 100);
    assert_eq!(count(&tenant.wire.take_log(), Kind::Download), 100);
    mirror.assert_settled();
}
