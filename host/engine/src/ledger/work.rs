//! Loads into a batch the rows that its decisions need.

use tidegate_model::{
    filter::Filter,
    id::{FeedId, RecordId},
    rows::{FeedRow, IndexScan, Stats, WriteSet},
    sync::{Batch, Want},
    tree::Unloaded,
};
use tidegate_store::{Snapshot, StoreError};

use crate::{
    Result,
    lookup::{self, StoredDirectory},
    roster::Roster,
};

/// Loads `unloaded`, and all that lies above it, so that the items that lacked it can be placed.
pub fn load_ancestors(
    rows: &dyn Snapshot,
    directory: &mut StoredDirectory,
    batch: &mut Batch,
    mut unloaded: Unloaded,
) -> Result<()> {
    while !unloaded.is_empty() {
        for feed in unloaded.feeds {
            batch.add_feed(feed, rows.feed(batch.connection().id, feed)?);
        }
        for principal in unloaded.denied {
            let is_known = directory.can_deny(&principal)?;
            batch.add_denied(principal, is_known);
        }
        let ids = Vec::from_iter(unloaded.items);
        batch.add_items(&ids, rows.items(&ids)?);
        unloaded = batch.rows().unloaded(ids.iter().filter_map(|id| batch.rows().item(*id)));
    }
    Ok(())
}

pub(super) fn no_feed() -> StoreError {
    StoreError::Damaged("a running feed has no row".into())
}

/// An open transaction.
pub struct Work<'a> {
    pub rows: &'a dyn Snapshot,
    pub batch: Batch,
    filter: &'a Filter,
    is_abandoned: bool,
    is_published: bool,
}

impl<'a> Work<'a> {
    pub(super) fn new(rows: &'a dyn Snapshot, batch: Batch, filter: &'a Filter) -> Work<'a> {
        Work { rows, batch, filter, is_abandoned: false, is_published: false }
    }

    /// Loaded items are derived afresh when the transaction ends.
    pub fn load(&mut self, ids: impl IntoIterator<Item = RecordId>) -> Result<()> {
        let mut ids: Vec<_> = ids.into_iter().filter(|id| !self.batch.rows().items.contains_key(id)).collect();
        if !ids.is_empty() {
            ids.sort_unstable();
            ids.dedup();
            let found = self.rows.items(&ids)?;
            self.batch.add_items(&ids, found);
        }
        Ok(())
    }

    pub fn load_facts(&mut self, ids: impl IntoIterator<Item = RecordId>) -> Result<()> {
        let mut ids: Vec<_> = ids.into_iter().filter(|id| !self.batch.has_fact(*id)).collect();
        if !ids.is_empty() {
            ids.sort_unstable();
            self.batch.add_facts(&ids, self.rows.facts(&ids)?);
        }
        Ok(())
    }

    /// Loads whatever some claims are on: items or facts.
    pub fn load_claimed(&mut self, ids: &[RecordId]) -> Result<()> {
        self.load(ids.iter().copied())?;
        let others: Vec<_> = ids.iter().copied().filter(|id| self.batch.rows().item(*id).is_none()).collect();
        self.load_facts(others)
    }

    pub fn load_ancestors(&mut self) -> Result<()> {
        let (roster, now, unloaded) = (Roster::default(), self.batch.now, self.batch.unloaded());
        let mut directory = lookup::directory(self.rows, &roster, &self.batch.connection().namespace.tenant, |_| now);
        load_ancestors(self.rows, &mut directory, &mut self.batch, unloaded)
    }

    pub fn load_feeds(&mut self) -> Result<()> {
        for feed in self.rows.feeds(self.batch.connection().id)? {
            self.batch.add_feed(feed.id, Some(feed));
        }
        Ok(())
    }

    pub fn feed(&mut self, id: FeedId) -> Result<&mut FeedRow> {
        self.batch.add_feed(id, self.rows.feed(self.batch.connection().id, id)?);
        Ok(self.batch.feed_mut(id).ok_or_else(no_feed)?)
    }

    /// Loads the next items of an index, and moves the scan past them.
    pub fn load_next(&mut self, scan: &mut IndexScan, limit: usize) -> Result<Vec<RecordId>> {
        let entries = self.rows.scan_index(self.batch.connection().id, *scan, limit)?;
        scan.after = entries.last().copied().unwrap_or(scan.after);
        let ids: Vec<_> = entries.into_iter().map(|(_, id)| id).collect();
        self.load(ids.iter().copied())?;
        Ok(ids)
    }

    pub fn wants(&mut self, ids: impl IntoIterator<Item = RecordId>) -> Result<Vec<Want>> {
        self.load_ancestors()?;
        Ok(self.batch.wants(self.filter, ids))
    }

    /// Makes the versions, which `finish` otherwise does. No item may change after it.
    pub fn publish(&mut self) -> Result<()> {
        if !std::mem::replace(&mut self.is_published, true) {
            self.load_ancestors()?;
            self.batch.publish(self.filter);
        }
        Ok(())
    }

    /// Ends the transaction without writing.
    pub fn abandon(&mut self) {
        self.is_abandoned = true;
    }

    pub(super) fn finish(mut self) -> Result<Option<(WriteSet, Stats)>> {
        if self.is_abandoned {
            return Ok(None);
        }
        self.publish()?;
        let parents = self.rows.parents_among(self.batch.connection().id, &self.batch.changed_legacies())?;
        Ok(Some(self.batch.finish(&parents)))
    }
}
