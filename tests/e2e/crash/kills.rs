//! SIGKILL at random moments. A seed fixes the source and the plan; where a kill lands also depends on the machine.
//!
//! `TIDEGATE_KILLS` is how many there are among these tests, and `TIDEGATE_SEED` the first seed.

use std::{
    collections::BTreeSet,
    env, fs,
    process::Child,
    thread,
    time::{Duration, Instant},
};

use fastrand::Rng;
use tidegate_sim::{Kind, Wire, graph::Permission};
use tidegate_store::{EmbeddedStore, Store};

use super::{
    OFTEN, Uploader,
    source::{PAGE, Source},
    witness::Witness,
};
use crate::harness::{Mirror, Mode, Tenant, ida, numbered, omar, wait_until};

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |text| text.trim().parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

/// Plays one seed after another until this test's `percent` of the kills have landed. `play` is told how many are
/// still wanted, and returns how many landed.
fn until_enough_kills(percent: u64, mut play: impl FnMut(u64, u64) -> u64) {
    let (wanted, first) = ((setting("TIDEGATE_KILLS", 20) * percent).div_ceil(100), setting("TIDEGATE_SEED", 0));
    let (mut kills, mut seed) = (0, first);
    while kills < wanted {
        assert!(seed - first < wanted + 20, "the runs keep ending before they are killed");
        kills += play(seed, wanted - kills);
        seed += 1;
    }
    println!("{kills} kills in {} seeds", seed - first);
}

/// Returns at a random moment of a process's work, or once it has ended. Half of the moments come shortly after one of
/// the next `requests`, and the others just as the rows are seen being written, which is inside a commit.
fn wait_for_a_moment(random: &mut Rng, wire: &Wire, mirror: &Mirror, requests: usize, mut poll: impl FnMut() -> bool) {
    let written_at = || fs::metadata(mirror.file(".tidegate/rows.redb")).and_then(|file| file.modified()).ok();
    let (is_by_request, last_request) = (random.bool(), wire.requests() + random.usize(1..=requests));
    let (mut writes, mut last_write) = (random.usize(1..=12), written_at());
    let (jitter, deadline) = (Duration::from_micros(random.u64(..4000)), Instant::now() + Duration::from_secs(300));
    while poll() {
        assert!(Instant::now() < deadline, "the process hangs");
        if is_by_request && wire.requests() >= last_request {
            return thread::sleep(jitter);
        }
        let now = written_at();
        if !is_by_request && std::mem::replace(&mut last_write, now) != now {
            writes -= 1;
            if writes == 0 {
                return;
            }
        }
        thread::sleep(Duration::from_micros(200));
    }
}

/// Returns whether the kill landed. A run that ended first must have gone well.
fn kill(mirror: &Mirror, mut child: Child) -> bool {
    child.kill().unwrap();
    let outcome = mirror.finish(child);
    assert!(matches!(outcome.code, None | Some(0)), "{outcome:#?}");
    outcome.code.is_none()
}

#[test]
fn a_first_sync_that_is_killed_again_and_again_repeats_only_the_page_in_flight() {
    until_enough_kills(25, |seed, wanted| {
        let (mut source, mut witness, mut kills) = (Source::new(seed, 60), Witness::default(), 0);
        let (mirror, wire) = (Mirror::new(&source.tenant.config("")), source.tenant.wire.clone());
        let item_ids = |witness: &Witness| {
            BTreeSet::from_iter(witness.landed.iter().map(|id| id.rsplit(':').next().unwrap().to_owned()))
        };
        let downloaded = || {
            let downloads = wire.take_log().into_iter().filter(|one| one.kind == Kind::Download);
            BTreeSet::from_iter(downloads.map(|one| one.subject))
        };
        // Reads of a store that was never made are no part of this.
        Uploader::new(&mirror);
        while kills < wanted && witness.landed.len() < source.files.len() {
            let (before, mut child) = (item_ids(&witness), mirror.spawn(&["connector", "run"]));
            wait_for_a_moment(&mut source.random, &wire, &mirror, 50, || child.try_wait().unwrap().is_none());
            kills += u64::from(kill(&mirror, child));
            witness.assert_sound(&source, &mirror);
            let downloaded = downloaded();
            assert!(downloaded.is_disjoint(&before), "a committed file was downloaded again");
            assert!(downloaded.difference(&item_ids(&witness)).count() <= PAGE, "more than a page was in vain");
        }
        let before = item_ids(&witness);
        witness.assert_catches_up(&mut source, &mirror);
        assert!(downloaded().is_disjoint(&before), "a committed file was downloaded again");
        assert!(mirror.records().iter().all(|record| record.version == 1));
        mirror.assert_settled();
        kills
    });
}

#[test]
fn runs_that_are_killed_while_the_source_changes_lose_leak_and_double_nothing() {
    until_enough_kills(45, |seed, wanted| {
        let (mut source, mut witness, mut kills) = (Source::new(seed, 30), Witness::default(), 0);
        let (mirror, wire) = (Mirror::new(&source.tenant.config("")), source.tenant.wire.clone());
        let mut plan = source.random.fork();
        for _ in 0..wanted.min(12) {
            (0..plan.usize(..12)).for_each(|_| source.change());
            let mode = plan.choice([&[][..], &[], &[], &["--full"], &["--access"]]).unwrap();
            let mut child = mirror.spawn(&[&["connector", "run"], mode].concat());
            let mut change_at = Some(wire.requests() + plan.usize(..10));
            wait_for_a_moment(&mut plan, &wire, &mirror, 30, || {
                if change_at.take_if(|at| wire.requests() >= *at).is_some() {
                    (0..3).for_each(|_| source.change_all_but_access());
                }
                child.try_wait().unwrap().is_none()
            });
            child.kill().unwrap();
            // A file that is deleted under a run may fail in it.
            let outcome = mirror.finish(child);
            assert!(matches!(outcome.code, None | Some(0 | 3)), "{outcome:#?}");
            kills += u64::from(outcome.code.is_none());
            match plan.u8(..6) {
                // The next run is then the first to open what the kill left.
                0 => {}
                1 => witness.assert_catches_up(&mut source, &mirror),
                _ if !mirror.file(".tidegate/rows.redb").exists() => {}
                _ => witness.assert_sound(&source, &mirror),
            }
        }
        witness.assert_settles(&mut source, &mirror);
        kills
    });
}

#[test]
fn a_killed_serve_keeps_every_upload_that_it_answered_and_goes_on() {
    until_enough_kills(20, |seed, wanted| {
        let (mut source, mut witness, kills) = (Source::new(seed, 30), Witness::default(), wanted.min(8));
        let (mirror, wire) = (Mirror::new(&source.tenant.config(OFTEN)), source.tenant.wire.clone());
        let uploader = Uploader::new(&mirror);
        for round in 0..kills {
            (0..8).for_each(|_| source.change());
            let (served, note) = (mirror.serve(), format!("note {round}.txt"));
            // With no moment in between, the answer itself must have meant that the note was durable.
            let is_answered_last = source.random.bool();
            if !is_answered_last {
                uploader.send(&served, &note).is(202);
            }
            wait_for_a_moment(&mut source.random, &wire, &mirror, 40, || true);
            if is_answered_last {
                uploader.send(&served, &note).is(202);
            }
            assert_eq!(served.kill().code, None);
            witness.assert_sound(&source, &mirror);
            assert_eq!(mirror.cat(&note), note);
        }
        witness.assert_settles(&mut source, &mirror);
        kills
    });
}

/// The watcher also keeps the store open, so the dead process's write is cleared up beside a live one.
#[test]
fn a_revocation_that_is_killed_while_it_spreads_holds_for_all_files_and_is_announced_once() {
    let names = numbered("Plans/", 2100);
    let tenant = Tenant::new(Mode::Hierarchical, &names);
    let (mirror, mut files) = (tenant.synced(""), numbered("access Documents/Plans/", names.len()));
    files.sort();
    let watcher = EmbeddedStore::open(&mirror.file(".tidegate")).unwrap();
    let last_change = || watcher.read().unwrap().last_change().unwrap();
    let mut people = [ida(), omar()];
    until_enough_kills(10, |seed, _| {
        people.reverse();
        tenant.documents.share("Plans", [Permission::read(&people[0])]);
        let (before, mut child) = (last_change(), mirror.spawn(&["connector", "run"]));
        wait_until("the first are announced", || last_change() > before || child.try_wait().unwrap().is_some());
        thread::sleep(Duration::from_millis(Rng::with_seed(seed).u64(..150)));
        let has_landed = kill(&mirror, child);
        println!("{} changes were committed", last_change() - before);
        assert_eq!(mirror.seen_by(&people[1].email), [""; 0]);

        mirror.sync();
        assert!(mirror.changes() == files, "each file is announced once");
        has_landed.into()
    });
    mirror.assert_settled();
}
