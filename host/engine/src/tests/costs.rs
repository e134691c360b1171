//! What grows with the store must not grow a question's work. These count rows and transactions, never time.

use std::sync::atomic::{AtomicUsize, Ordering};

use tidegate_model::rows::WriteSet;
use tidegate_store::Transaction;

use super::{
    scripted::{Scripted, document, only},
    *,
};
use crate::{At, roster::Roster};

/// Counts how often the write lock is taken for nothing.
#[derive(Default)]
struct Wasted(AtomicUsize);

impl Watcher for Wasted {
    fn worker(&self) -> u64 {
        0
    }

    fn is_alive(&self, _: u64) -> bool {
        true
    }

    fn begin(&self) {
        self.0.fetch_add(1, Ordering::SeqCst);
    }

    fn commit(&self, transaction: Box<dyn Transaction>, writes: &WriteSet) -> tidegate_store::Result<()> {
        self.0.fetch_sub(1, Ordering::SeqCst);
        transaction.commit(writes)
    }
}

/// Each connection has one document, named as it is, which Ida reads.
async fn with_connections(count: usize) -> Rig {
    let rig = Rig::new((0..count).map(|number| connection(&format!("c{number}"))));
    for (index, config) in rig.config.iter().enumerate() {
        rig.run(index, Scripted::new().then([document(&config.name, only([email("ida")]))]), RunMode::Changes).await;
    }
    rig
}

#[test]
fn reading_a_record_reads_no_other_connection() {
    let rig = block_on(with_connections(5));
    let (reader, id) = (rig.reader().of_tenant("default"), rig.id("model.c3"));
    assert!(reader.record_for(id, At::Now, Some(&email("ida"))).unwrap().is_some());
    assert_eq!(reader.roster.rows_read(), 1);
}

#[test]
fn a_connection_is_found_without_a_scan_unless_it_was_renamed() {
    let rig = block_on(with_connections(5));
    let find = |name| {
        let roster = Roster::default();
        (roster.find(&*rig.rows.read().unwrap(), &connection(name)).unwrap().map(|row| row.id), roster.rows_read())
    };
    let (id, rows_read) = find("c3");
    assert_eq!((id.is_some(), rows_read), (true, 1));
    block_on(crate::rename(&rig.mirror, "model.c3", "model.new")).unwrap();
    assert_eq!((find("new").0, find("c3").0), (id, None));
}

#[test]
fn unchanged_feeds_take_the_write_lock_only_to_write() {
    let wasted_with = |feeds: &[&'static str]| {
        let (rig, wasted, source) = (Rig::new([connection("a")]), Arc::new(Wasted::default()), Scripted::new());
        feeds.iter().for_each(|feed| drop(source.then_in(feed, [document(feed, only([email("ida")]))])));
        block_on(rig.run(0, source.clone(), RunMode::Changes));
        feeds.iter().for_each(|feed| drop(source.then_in(feed, [])));
        let mirror = mirror_behind(wasted.clone(), &rig.rows, rig.folder.path());
        block_on(prepared(&rig.config[0], source).run(&mirror, RunOptions::default())).unwrap();
        wasted.0.load(Ordering::SeqCst)
    };
    // One to apply the delete guard, and one to review the feeds' ages.
    assert_eq!([wasted_with(&["a"]), wasted_with(&["a", "b", "c", "d"])], [2, 2]);
}

#[test]
fn each_version_of_a_long_history_is_found_by_its_time() {
    let rig = Rig::new([connection("a")]);
    for version in 0..40 {
        let source = Scripted::new().then([document("plan", only([email(&format!("reader-{version}"))]))]);
        block_on(rig.run(0, source, RunMode::Changes));
    }
    let (reader, id) = (rig.reader(), rig.id("plan"));
    let at = |time| reader.record(id, At::Time(time)).unwrap().map(|record| record.version);
    let times = Vec::from_iter(reader.versions(id).unwrap().iter().map(|record| record.recorded_at));
    assert_eq!(Vec::from_iter(times.iter().filter_map(|time| at(*time))), Vec::from_iter(1..=40));
    assert_eq!(at(times[0] - std::time::Duration::from_secs(1)), None);
}
