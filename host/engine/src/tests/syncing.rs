//! Single rules of syncing, each in the smallest story that shows it.

use std::{sync::Arc, time::Duration};

use tidegate_model::{
    access::Access,
    contract::{Change, Content, Failure, IdRange, SyncResult},
    rows::{
        RunMode::{self, Changes, Full},
        RunStatus,
    },
};
use tokio::sync::Notify;

use super::{Rig, connection, email, scripted::*};
use crate::{At, Error, RunOptions, release};

fn ida() -> Access {
    only([email("ida")])
}

pub(super) fn gate(source: &Scripted) -> (Arc<Notify>, Arc<Notify>) {
    source.script().gate.insert(Default::default()).clone()
}

#[tokio::test]
async fn a_slow_read_does_not_undo_a_revocation() {
    let (rig, source) = (Rig::new([connection("a")]), Scripted::new());
    source.script().access.insert("doc".into(), Ok(ida()));
    rig.run(0, source.then([document("doc", Access::Deferred)]), Changes).await;

    let (reached, open) = gate(&source);
    let slow = rig.run(0, source.then([listed(item("doc", None, Some("2"), Access::Deferred))]), Changes);
    let revoke = async {
        reached.notified().await;
        source.script().access.insert("doc".into(), Ok(only([email("kai")])));
        rig.run(0, source.clone(), RunMode::Access).await;
        // A further read would mend what the slow one did.
        source.script().access.insert("doc".into(), Err(Failure::Transient("500".into())));
        open.notify_one();
    };
    tokio::join!(slow, revoke);
    assert!(rig.read_by(email("ida")).is_empty());
    assert_eq!(rig.read_by(email("kai")), ["doc"]);
}

#[tokio::test]
async fn a_worker_that_lost_its_lease_commits_nothing() {
    let (rig, source) = (Rig::new([connection("a")]), Scripted::new());
    source.script().access.insert("late".into(), Ok(ida()));
    let (reached, open) = gate(&source);
    let frozen = rig.try_run(0, source.then([document("late", Access::Deferred)]), RunOptions::default());
    let takeover = async {
        reached.notified().await;
        assert!(matches!(rig.try_run(0, Scripted::new(), RunOptions::default()).await, Err(Error::Busy(_))));
        rig.store.restart();
        rig.run(0, Scripted::new().then([document("new", ida())]), Changes).await;
        open.notify_one();
    };
    assert!(matches!(tokio::join!(frozen, takeover).0, Err(Error::LeaseLost(_))));
    assert_eq!(rig.read_by(email("ida")), ["new"]);
}

#[tokio::test]
async fn old_bytes_need_the_old_and_the_new_access() {
    let (rig, source) = (Rig::new([connection("a")]), Scripted::new());
    rig.run(0, source.then([document("doc", only([email("ida"), email("both")]))]), Changes).await;
    source.script().content.insert("doc".into(), Err(Failure::Transient("500".into())));
    let edited = item("doc", None, Some("2"), only([email("kai"), email("both")]));
    assert_eq!(rig.run(0, source.then([listed(edited)]), Changes).await.stats.failed, 1);
    assert!(rig.read_by(email("ida")).is_empty() && rig.read_by(email("kai")).is_empty());
    assert_eq!(rig.read_by(email("both")), ["doc"]);

    source.script().content.insert("doc".into(), Ok(("redacted", Vec::new())));
    let scheduled = RunOptions { scheduled: true, ..RunOptions::default() };
    assert_eq!(rig.try_run(0, source.clone(), scheduled).await.unwrap().stats.ingested, 0, "it waits out its backoff");
    assert_eq!(rig.run(0, source, Changes).await.stats.ingested, 1);
    assert_eq!(rig.read_by(email("kai")), ["doc"]);
    assert!(rig.reader().record_for(rig.id("doc"), At::Version(1), Some(&email("kai"))).unwrap().is_none());
    assert!(rig.reader().record_for(rig.id("doc"), At::Version(1), Some(&email("ida"))).unwrap().is_none());
    assert!(rig.reader().record_for(rig.id("doc"), At::Version(1), Some(&email("both"))).unwrap().is_some());
}

#[tokio::test]
async fn a_cut_listing_deletes_nothing() {
    let (rig, source) = (Rig::new([connection("a")]), Scripted::new());
    rig.run(0, source.then([document("a", ida()), document("b", ida())]), Changes).await;
    source.script().pages.extend([Ok((page(true), vec![document("a", ida())])), Err(Failure::Transient("cut".into()))]);
    assert_eq!(rig.run(0, source, Full).await.status, RunStatus::Partial);
    assert_eq!(rig.read_by(email("ida")), ["a", "b"]);
}

#[tokio::test]
async fn endless_empty_pages_end_the_pass_and_delete_nothing() {
    let (rig, source) = (Rig::new([connection("a")]), Scripted::new());
    rig.run(0, source.then([document("a", ida())]), Changes).await;
    source.script().pages.extend((0..500).map(|_| Ok((page(true), Vec::new()))));
    let run = rig.run(0, source.clone(), Full).await;
    assert!(run.errors[0].message.contains("nothing new"), "{run:?}");
    assert_eq!((source.script().pages_asked, rig.records(None).len()), (101, 1));
}

#[tokio::test]
async fn a_covered_range_sweeps_only_itself() {
    let (rig, source) = (Rig::new([connection("a")]), Scripted::new());
    rig.run(0, source.then(["1", "2", "3", "4"].map(|id| document(id, ida()))), Changes).await;
    let result = SyncResult { covered: vec![IdRange { first: "2".into(), last: "3".into() }], ..page(false) };
    source.script().pages.push_back(Ok((result, vec![document("2", ida())])));
    rig.run(0, source, Changes).await;
    assert_eq!(rig.read_by(email("ida")), ["1", "2", "4"]);
}

#[tokio::test]
async fn a_covered_range_is_swept_whether_it_narrows_or_widens() {
    let (rig, source) = (Rig::new([connection("a")]), Scripted::new());
    rig.run(0, source.then(["1", "2", "3", "4", "5"].map(|id| document(id, ida()))), Changes).await;
    for (first, listing, left) in [("3", "345", "12345"), ("4", "5", "1235"), ("2", "35", "135"), ("1", "", "")] {
        let result = SyncResult { covered: vec![IdRange { first: first.into(), last: "9".into() }], ..page(false) };
        let changes = listing.chars().map(|id| document(&id.to_string(), ida())).collect();
        source.script().pages.push_back(Ok((result, changes)));
        rig.run(0, source.clone(), Changes).await;
        assert_eq!(rig.read_by(email("ida")).concat(), left);
    }
}

#[tokio::test]
async fn emitted_children_replace_the_last_ones_and_go_with_their_parent() {
    let (rig, source) = (Rig::new([connection("a")]), Scripted::new());
    let files =
        |ids: &[&str]| ids.iter().map(|id| listed(item(id, Some("thread"), Some("1"), Access::Inherit))).collect();
    source.script().content.insert("thread".into(), Ok(("one", files(&["f1", "f2"]))));
    rig.run(0, source.then([document("thread", ida())]), Changes).await;
    assert_eq!(rig.read_by(email("ida")), ["f1", "f2", "thread"]);

    source.script().content.insert("thread".into(), Ok(("two", files(&["f2", "f3"]))));
    rig.run(0, source.then([listed(item("thread", None, Some("2"), ida()))]), Full).await;
    assert_eq!(rig.read_by(email("ida")), ["f2", "f3", "thread"]);
    assert_eq!(source.script().fetched.iter().filter(|locator| *locator == "f2").count(), 1);

    assert_eq!(rig.run(0, source.then([]), Full).await.stats.deleted, 3);
    assert!(rig.consumed().is_empty());
}

#[tokio::test]
async fn a_short_cut_does_not_leave_old_children_behind() {
    let (rig, source) = (Rig::new([connection("a")]), Scripted::new());
    let file = listed(item("file", Some("thread"), Some("1"), Access::Inherit));
    source.script().content.insert("thread".into(), Ok(("one", vec![file])));
    rig.run(0, source.then([document("thread", ida())]), Changes).await;

    let mut thread = item("thread", None, Some("2"), ida());
    thread.body.as_mut().unwrap().content = Some(Content::Bytes("two".into()));
    source.script().content.insert("thread".into(), Ok(("two", Vec::new())));
    rig.run(0, source.then([listed(thread)]), Changes).await;
    assert_eq!(rig.read_by(email("ida")), ["thread"]);
}

#[tokio::test]
async fn a_child_of_two_parents_goes_once_neither_emits_it() {
    for parents in [["a", "b"], ["b", "a"]] {
        let (rig, source) = (Rig::new([connection("a")]), Scripted::new());
        for parent in parents {
            let file = listed(item("file", Some(parent), Some("1"), Access::Inherit));
            source.script().content.insert(parent.into(), Ok(("text", vec![file])));
            rig.run(0, source.then([document(parent, ida())]), Changes).await;
        }
        assert_eq!(rig.read_by(email("ida")), ["a", "b", "file"]);

        source.script().content.clear();
        rig.run(0, source.then(parents.map(|parent| listed(item(parent, None, Some("2"), ida())))), Changes).await;
        assert_eq!(rig.read_by(email("ida")), ["a", "b"]);
    }
}

#[tokio::test]
async fn many_small_feeds_that_vanish_together_are_held() {
    let mut config = connection("a");
    config.scope = (0..5).map(|index| format!("feed{index}")).collect();
    let (mut rig, source) = (Rig::new([config]), Scripted::new());
    for feed in 0..5 {
        source.then((0..6).map(|index| document(&format!("{feed}-{index}"), ida())));
    }
    rig.run(0, source.clone(), Changes).await;
    rig.config[0].scope.truncate(1);
    let run = rig.run(0, source, Changes).await;
    assert_eq!((run.status, run.stats.held, run.stats.deleted), (RunStatus::Partial, 24, 0));
    assert_eq!(rig.read_by(email("ida")).len(), 6);
    assert_eq!(release(&rig.mirror, &rig.config, "model.a", &Default::default()).await.unwrap(), 24);
    assert_eq!(rig.consumed().len(), 6);
}

#[tokio::test]
async fn a_record_passes_to_another_connection_only_once_it_is_tombstoned() {
    let (rig, first, second) = (Rig::new([connection("a"), connection("b")]), Scripted::new(), Scripted::new());
    rig.run(0, first.then([document("doc", ida())]), Changes).await;
    rig.run(1, second.then([Change::ItemRemoved("doc".into())]), Changes).await;
    assert_eq!(rig.run(1, second.then([document("doc", only([email("kai")]))]), Changes).await.stats.skipped, 1);
    assert_eq!((rig.read_by(email("ida")).len(), rig.read_by(email("kai")).len(), rig.last_seq()), (1, 0, 1));

    rig.run(0, first.then([Change::ItemRemoved("doc".into())]), Changes).await;
    rig.run(1, second.then([document("doc", only([email("kai")]))]), Full).await;
    let record = rig.consumed().into_values().next().unwrap();
    assert_eq!((record.connection.as_str(), record.version), ("model.b", 3));
}

#[tokio::test]
async fn a_change_reaches_more_descendants_than_one_transaction_holds() {
    let (rig, source) = (Rig::new([connection("a")]), Scripted::new());
    let files = (0..2500).map(|index| listed(item(&index.to_string(), Some("dir"), Some("1"), Access::Inherit)));
    rig.run(0, source.then(files.chain([listed(item("dir", None, None, ida()))])), Changes).await;

    rig.store.die_after(4);
    let revoke = source.then([listed(item("dir", None, None, only([])))]);
    assert!(rig.try_run(0, revoke, RunOptions::default()).await.is_err());
    assert!((2501..5000).contains(&rig.last_seq()), "it died halfway, at {}", rig.last_seq());
    assert!(rig.read_by(email("ida")).is_empty(), "reads do not wait for the events");

    rig.store.restart();
    rig.run(0, source.clone(), Changes).await;
    assert_eq!(rig.last_seq(), 5000);
    assert_eq!(rig.run(0, source.then([Change::ItemRemoved("dir".into())]), Changes).await.stats.deleted, 2500);
}

#[tokio::test]
async fn damaged_content_is_an_error_and_equal_content_is_stored_once() {
    let (rig, source) = (Rig::new([connection("a")]), Scripted::new());
    for id in ["a", "b"] {
        source.script().content.insert(id.into(), Ok(("same", Vec::new())));
        rig.run(0, source.then([document(id, ida())]), Changes).await;
    }
    let packs = Vec::from_iter(rig.packs());
    assert_eq!(packs.iter().map(|pack| std::fs::read(pack).unwrap()).collect::<Vec<_>>(), [b"same"]);
    std::fs::write(&packs[0], "sane").unwrap();
    let chunks = futures_util::TryStreamExt::try_collect::<Vec<_>>(rig.mirror.content(&rig.records(None)[0]).unwrap());
    assert!(chunks.await.unwrap_err().to_string().contains("does not match its hash"));
}

#[tokio::test]
async fn a_run_past_its_deadline_ends_at_a_page_and_the_next_goes_on() {
    let (rig, source) = (Rig::new([connection("a")]), Scripted::new());
    source.script().pages.push_back(Ok((page(true), vec![document("a", ida())])));
    source.then([document("b", ida())]);
    let late = || RunOptions { deadline: Some(std::time::Instant::now()), ..RunOptions::default() };
    let first = rig.try_run(0, source.clone(), late()).await.unwrap();
    assert_eq!((first.unfinished, first.stats.ingested), (true, 1));
    assert!(!rig.try_run(0, source, late()).await.unwrap().unfinished);
    assert_eq!(rig.read_by(email("ida")), ["a", "b"]);
}

#[tokio::test]
async fn a_slow_fetch_holds_up_no_later_page_and_is_made_once() {
    let (rig, source) = (Rig::new([connection("a")]), Scripted::new());
    let (_, open) = gate(&source);
    let slow = || document("slow", Access::Deferred);
    source.script().access.insert("slow".into(), Ok(ida()));
    source.script().pages.push_back(Ok((page(true), vec![slow(), document("first", ida())])));
    source.then([slow(), document("second", ida())]);
    let patience = Some(Duration::from_millis(1));
    let run = crate::Prepared { patience, ..super::prepared(&rig.config[0], source.clone()) };
    let watch = async {
        while rig.read_by(email("ida")).len() < 2 {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        assert_eq!(rig.read_by(email("ida")), ["first", "second"]);
        open.notify_one();
    };
    let both = async { tokio::join!(run.run(&rig.mirror, Default::default()), watch).0.unwrap() };
    let run = tokio::time::timeout(Duration::from_secs(60), both).await.expect("the second page waited");
    assert_eq!(rig.read_by(email("ida")), ["first", "second", "slow"]);
    assert_eq!((run.stats.ingested, run.stats.updated), (3, 0));
    assert_eq!(source.script().fetched, ["first", "second", "slow"]);
}
