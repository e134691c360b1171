//! Writes that fail. A limit on the size of files does that for any user, at any offset, and with writes cut short as
//! a full disk cuts them.

use std::fs;

use super::{source::Source, witness::Witness};
use crate::harness::{Mirror, Mode, Outcome, Tenant};

fn run_within(mirror: &mut Mirror, bytes: u64) -> Outcome {
    mirror.ulimit = Some(format!("-f {}", bytes / 512));
    let outcome = mirror.run(&[]);
    mirror.ulimit = None;
    outcome
}

#[track_caller]
fn assert_is_explained(outcome: Outcome) -> Outcome {
    outcome.exits(1).says("File too large").says("raise the limit")
}

#[test]
fn writes_that_fail_at_any_offset_end_the_run_with_their_cause_and_cost_nothing() {
    let (mut source, mut witness) = (Source::new(1, 30), Witness::default());
    let mut mirror = Mirror::new(&source.tenant.config(""));
    mirror.command(&["connector", "check"]).exits(0);
    // The store cannot even be made.
    assert_is_explained(run_within(&mut mirror, 2048));
    assert_eq!(fs::read_dir(mirror.file(".tidegate")).unwrap().count(), 0, "half a store is left");
    witness.assert_catches_up(&mut source, &mirror);

    let mut failures = 0;
    for eighths in 1..8 {
        (0..20).for_each(|_| source.change());
        let size = fs::metadata(mirror.file(".tidegate/rows.redb")).unwrap().len();
        let outcome = run_within(&mut mirror, size * eighths / 8);
        if outcome.code != Some(0) {
            assert_is_explained(outcome);
            failures += 1;
        }
        witness.assert_sound(&source, &mirror);
    }
    assert!(failures > 0);
    witness.assert_settles(&mut source, &mirror);
}

#[test]
fn content_that_does_not_fit_is_never_published_and_leaves_no_part_behind() {
    let tenant = Tenant::new(Mode::PerItem, ["a.txt"]);
    let mut mirror = tenant.synced("");
    let packs = |mirror: &Mirror| fs::read_dir(mirror.file(".tidegate/packs")).unwrap().count();
    let (before, content) = (packs(&mirror), tidegate_sim::Content::Generated { seed: 1, size: 24 << 20 });
    tenant.documents.put("a.txt", content.clone());

    assert_is_explained(run_within(&mut mirror, 16 << 20)).says("packs").ends("failed");
    assert_eq!((mirror.cat("Documents/a.txt"), mirror.changes()), ("a.txt".to_owned(), Vec::new()));
    assert_eq!(packs(&mirror), before);

    assert_eq!(mirror.sync().ingested, 1);
    assert_eq!(mirror.record("Documents/a.txt").content_hash, content.blake3());
    mirror.assert_settled();
}

/// Only Linux can change the limits of a process that is running.
#[cfg(target_os = "linux")]
#[test]
fn serve_answers_reads_while_it_cannot_write_and_goes_on_once_it_can() {
    use rustix::process::{Resource, Rlimit, getrlimit, prlimit};
    use tidegate_sim::{Effect, Fault, Kind};

    use super::{OFTEN, Uploader};
    use crate::{harness::wait_until, sandbox::rig::audited};

    let tenant = Tenant::new(Mode::PerItem, ["a.txt"]);
    let mut mirror = tenant.synced(OFTEN);
    mirror.ulimit = Some("-S -f 2000000".into());
    let uploader = Uploader::new(&mirror);
    tenant.documents.put("b.txt", "b");
    tenant.wire.inject(Fault::new(Kind::Download, Effect::Stall));
    let (served, usual) = (mirror.serve(), getrlimit(Resource::Fsize));
    wait_until("a run holds the lease", || tenant.wire.stalled() > 0);

    // There is room for the file's header, and for the log.
    prlimit(Some(served.pid()), Resource::Fsize, Rlimit { current: Some(8192), ..usual }).unwrap();
    tenant.wire.heal();
    served.wait_for_log("raise the limit");
    uploader.send(&served, "note.txt").is(500);
    wait_until("reads are answered", || served.get("/v1/records", &uploader.token).status == 200);
    assert_eq!(mirror.paths(), ["Documents/a.txt"]);

    prlimit(Some(served.pid()), Resource::Fsize, usual).unwrap();
    wait_until("the sync goes on", || mirror.paths().len() == 2);
    uploader.send(&served, "note.txt").is(202);
    served.stop();
    assert_eq!(mirror.changes(), ["upsert Documents/b.txt", "upsert note.txt"]);
    assert_eq!(audited(&mirror, "run.abandoned"), [""; 0], "the lease was given up, and not waited out");
    mirror.assert_settled();
}
