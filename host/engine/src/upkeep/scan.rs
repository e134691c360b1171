//! Goes through whole tables, a batch at a time.

use tidegate_model::{
    Timestamp,
    id::{ConnectionId, RecordId},
    rows::{AuditEvent, BlobLocation, ChangeRow, Item, Run, Version},
};
use tidegate_store::{BlobKey, Snapshot};

use super::Job;
use crate::{Result, ledger::BATCH};

#[derive(Clone, Copy)]
pub struct Scan<'a> {
    job: &'a Job,
    pinned: Option<&'a dyn Snapshot>,
}

/// Is given each batch, and the snapshot that it is from.
pub trait Visit<T>: FnMut(&dyn Snapshot, Vec<T>) -> Result<()> {}

impl<T, F: FnMut(&dyn Snapshot, Vec<T>) -> Result<()>> Visit<T> for F {}

impl Job {
    /// Reads each batch as it is then, so that the space which deletes free is reused at once.
    pub(super) fn scan(&self) -> Scan<'_> {
        Scan { job: self, pinned: None }
    }

    pub(super) fn scan_of<'a>(&'a self, rows: &'a dyn Snapshot) -> Scan<'a> {
        Scan { job: self, pinned: Some(rows) }
    }
}

impl Scan<'_> {
    pub fn each<T, P>(
        self,
        mut after: P,
        read: impl Fn(&dyn Snapshot, P) -> tidegate_store::Result<Vec<T>>,
        position: impl Fn(&T) -> P,
        mut visit: impl Visit<T>,
    ) -> Result<()> {
        loop {
            self.job.patience.check_stop()?;
            let fresh;
            let rows = match self.pinned {
                Some(rows) => rows,
                None => {
                    fresh = self.job.read()?;
                    fresh.as_ref()
                }
            };
            let batch = read(rows, after)?;
            let Some(last) = batch.last() else { return Ok(()) };
            after = position(last);
            visit(rows, batch)?;
        }
    }

    /// All rows for one id are in one batch.
    pub fn items(self, visit: impl Visit<(RecordId, Item)>) -> Result<()> {
        self.each(RecordId::START, |rows, after| rows.scan_items(after, BATCH), |(id, _)| *id, visit)
    }

    pub fn history(self, visit: impl Visit<(RecordId, Version)>) -> Result<()> {
        let position = |(id, version): &(RecordId, Version)| (*id, version.number);
        self.each((RecordId::START, 0), |rows, after| rows.scan_history(after, BATCH), position, visit)
    }

    pub fn changes(self, visit: impl Visit<(u64, ChangeRow)>) -> Result<()> {
        self.each(0, |rows, after| rows.scan_changes(after, BATCH), |(seq, _)| *seq, visit)
    }

    pub fn audit(self, visit: impl Visit<(u64, AuditEvent)>) -> Result<()> {
        self.each(0, |rows, after| rows.scan_audit(after, BATCH), |(seq, _)| *seq, visit)
    }

    pub fn runs(self, connection: ConnectionId, visit: impl Visit<Run>) -> Result<()> {
        let read = |rows: &dyn Snapshot, after| rows.scan_runs(connection, after, BATCH);
        self.each(Timestamp(i64::MIN), read, |run| run.started_at, visit)
    }

    pub fn blobs(self, visit: impl Visit<(BlobKey, BlobLocation)>) -> Result<()> {
        self.each(None, |rows, after| rows.scan_blobs(after, BATCH), |(key, _)| Some(*key), visit)
    }
}

/// When a version was made, if the store has it.
pub fn made_at(rows: &dyn Snapshot, id: RecordId, number: u32) -> Result<Option<Timestamp>> {
    if let Some(version) = rows.history(id, number..=number)?.pop() {
        return Ok(Some(version.at));
    }
    let newest = rows.items(&[id])?.into_iter().filter_map(|(_, item)| item.published);
    Ok(newest.filter(|it| it.number == number && !it.archived).map(|it| it.at).next())
}
