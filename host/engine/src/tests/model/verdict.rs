//! The rules that hold after every commit, and those that hold once the faults have ended.

use std::{collections::BTreeMap, sync::Arc};

use proptest::{prelude::*, test_runner::TestCaseResult};
use tidegate_model::{
    Timestamp,
    access::Access,
    record::Record,
    rows::{FeedRow, Item, Op, Stage, WriteSet},
};

use super::{
    consumer::Consumer,
    line::{Told, rule},
    oracle::Oracle,
    world::{EXCLUDED, Expected, FEEDS, PEOPLE, Past, World, text},
};
use crate::{
    Reader,
    tests::{Rig, block_on, email},
};

/// What a commit wrote, and the mirror just after it.
pub struct Commit {
    feeds: Vec<FeedRow>,
    items: Vec<Arc<Item>>,
    has_facts: bool,
    reader: Reader,
}

impl Commit {
    pub fn new(writes: &WriteSet, reader: Reader) -> Commit {
        Commit {
            feeds: writes.feeds.iter().filter_map(|(_, row)| row.clone()).collect(),
            items: writes.items.iter().filter_map(|write| write.item.clone()).collect(),
            has_facts: !writes.facts.is_empty(),
            reader,
        }
    }
}

#[derive(Default)]
pub struct Judge {
    pub oracle: Oracle,
    pub consumer: Consumer,
    /// When each feed's cursor last moved, and whether the feed is refused.
    feeds: [(Option<Timestamp>, bool); FEEDS],
    /// When each node's permissions were last read.
    read_at: BTreeMap<usize, Timestamp>,
}

fn node(record: &Record) -> usize {
    record.source_meta.external_id.parse().unwrap()
}

impl Judge {
    /// `told` is what the process that committed had heard.
    pub fn check_commit(&mut self, rig: &Rig, commit: &Commit, told: &mut Told, past: &Past) -> TestCaseResult {
        let has_news = self.take_pages(commit, told)?;
        self.take_readings(commit, told)?;
        if !has_news && commit.items.is_empty() && !commit.has_facts {
            return Ok(());
        }
        for version in self.consumer.catch_up(&commit.reader)? {
            let id = node(&version);
            match version.op {
                Op::Delete => prop_assert!(self.may_be_deleted(id, past), "{id} is deleted, but never left the source"),
                Op::Upsert => check_bytes(rig, &version)?,
                _ => {}
            }
        }
        self.check_nothing_leaks(&commit.reader)
    }

    /// A cursor that moves commits the process's oldest page. Returns whether anything that bears on access changed.
    fn take_pages(&mut self, commit: &Commit, told: &mut Told) -> Result<bool, TestCaseError> {
        let mut has_news = false;
        for row in &commit.feeds {
            let feed: usize = row.spec.key.parse()?;
            let (cursor_at, was_forbidden) =
                std::mem::replace(&mut self.feeds[feed], (row.cursor_at, row.forbidden.is_some()));
            has_news |= was_forbidden != row.forbidden.is_some();
            if cursor_at != row.cursor_at {
                let page = told.pages[feed].pop_front().filter(|(_, page)| page.next == row.job.payload);
                let (asked, page) = page.ok_or_else(|| TestCaseError::fail("a cursor moved without its page"))?;
                has_news |= !page.entries.is_empty();
                self.oracle.commit_page(feed, asked, page);
            }
            if row.stage == Stage::Idle {
                has_news |= self.oracle.commit_rest(feed);
            }
        }
        Ok(has_news)
    }

    fn take_readings(&mut self, commit: &Commit, told: &mut Told) -> TestCaseResult {
        for item in &commit.items {
            let node = item.external_id.parse()?;
            let is_new = self.read_at.insert(node, item.read_at) != Some(item.read_at);
            if is_new && item.reread_from.is_some() && item.access != Access::Deferred {
                let is_stored = |readers: Option<u8>| match readers {
                    Some(readers) => rule(readers) == item.access,
                    None => matches!(item.access, Access::Unreadable(_)),
                };
                let at = told.readings.iter().rposition(|reading| reading.node == node && is_stored(reading.readers));
                let at = at.ok_or_else(|| TestCaseError::fail(format!("{node} has a rule that nobody read")))?;
                self.oracle.commit_reading(told.readings.remove(at));
            }
        }
        Ok(())
    }

    fn may_be_deleted(&self, id: usize, past: &Past) -> bool {
        past.deleted.contains(&id)
            || past.elusive.contains(&id)
            || (past.was_refused && past.changed_drive.contains(&id))
            || self.oracle.line(id).any(|at| past.excluded.contains(&at))
    }

    pub fn check_nothing_leaks(&self, reader: &Reader) -> TestCaseResult {
        let ids: BTreeMap<_, _> = self.consumer.live().map(|record| (node(record), record.id)).collect();
        for (person, name) in PEOPLE.into_iter().enumerate() {
            let denied = self.oracle.denied_to(person, ids.keys().copied());
            let leaked = reader.readable(&email(name), &Vec::from_iter(denied.iter().map(|node| ids[node])))?;
            let leaked: Vec<_> = denied.iter().filter(|node| leaked.contains(&ids[node])).collect();
            prop_assert!(leaked.is_empty(), "{name} reads {leaked:?}, which the last committed permissions deny");
        }
        Ok(())
    }

    pub fn check_mirror_equals(&self, rig: &Rig, world: &World) -> TestCaseResult {
        let (records, read) = (rig.records(None), PEOPLE.map(|name| (name, rig.read_by(email(name)))));
        let mut mirrored = BTreeMap::new();
        for record in &records {
            let (text, meta) = (block_on(rig.text(record)), record.source_meta.clone());
            let readers = read.iter().filter(|(_, ids)| ids.contains(&meta.external_id)).map(|(name, _)| *name);
            let (path, url, readers) = (meta.container_path, meta.source_url.unwrap(), readers.collect());
            mirrored.insert(meta.external_id, Expected { path, url, text, readers });
        }
        let mut expected = world.files();
        expected.retain(|_, file| rig.config[0].filters.exclude.is_empty() || !file.path.contains(EXCLUDED));
        for id in expected.keys().chain(mirrored.keys()) {
            prop_assert_eq!(mirrored.get(id), expected.get(id), "the mirror's {} differs from the source's", id);
        }
        let counts = rig.reader().statuses()?.remove(0).counts;
        let counts = (counts.documents, counts.pending, counts.failing, counts.held);
        prop_assert_eq!(counts, (expected.len() as u64, 0, 0, 0), "the status miscounts");
        self.consumer.check_has(&records)
    }
}

/// Its bytes are stored, and are the whole of something that the file once held.
pub fn check_bytes(rig: &Rig, record: &Record) -> TestCaseResult {
    let stored = block_on(rig.text(record));
    let edits = stored.rsplit(' ').next().and_then(|edits| edits.parse().ok()).unwrap_or(0);
    prop_assert_eq!(stored, text(node(record), edits), "a version has the wrong bytes");
    Ok(())
}
