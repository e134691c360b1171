//! A pipeline that reads nothing but the change feed.

use std::collections::BTreeMap;

use proptest::{prelude::*, test_runner::TestCaseResult};
use serde_json::{Value, json};
use tidegate_model::{id::RecordId, record::Record};

use crate::Reader;

#[derive(Default)]
pub struct Consumer {
    pub position: u64,
    /// Tombstones included.
    newest: BTreeMap<RecordId, Record>,
}

/// A change of the reason for withholding a record makes no version.
fn shown(record: &Record) -> Value {
    let mut shown = json!(record);
    shown["access"]["reason"].take();
    shown
}

fn says_the_same(a: &Record, b: &Record) -> bool {
    let gist = |record: &Record| {
        let meta = &record.source_meta;
        (record.deleted, record.content_hash, meta.container_path.clone(), meta.source_url.clone())
    };
    gist(a) == gist(b) && a.access == b.access
}

impl Consumer {
    /// Returns the new versions.
    pub fn catch_up(&mut self, reader: &Reader) -> Result<Vec<Record>, TestCaseError> {
        let mut versions = Vec::new();
        for change in reader.changes(self.position) {
            let change = change?;
            prop_assert_eq!(change.seq, self.position + 1, "the change feed has a gap");
            self.position = change.seq;
            let Some(record) = change.record() else { continue };
            let (id, last) = (&record.source_meta.external_id, self.newest.insert(record.id, record.clone()));
            let next = last.as_ref().map_or(1, |last| last.version + 1);
            prop_assert_eq!(record.version, next, "the versions of {} have a gap or a twin", id);
            prop_assert!(!last.is_some_and(|last| says_the_same(&last, record)), "version {next} of {id} is a copy");
            versions.push(record.clone());
        }
        Ok(versions)
    }

    pub fn live(&self) -> impl Iterator<Item = &Record> {
        self.newest.values().filter(|record| !record.deleted)
    }

    pub fn check_has(&self, records: &[Record]) -> TestCaseResult {
        prop_assert_eq!(self.live().count(), records.len(), "the feed and the mirror have different records");
        for (consumed, record) in self.live().zip(records) {
            prop_assert_eq!(shown(consumed), shown(record), "the feed differs from the mirror");
        }
        Ok(())
    }
}
