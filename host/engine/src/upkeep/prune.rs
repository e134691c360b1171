//! Removes the past that is no longer wanted, and then the content that only it referred to.

use std::time::Duration;

use serde::Serialize;
use tidegate_model::{
    Timestamp,
    id::RecordId,
    rows::{AuditKind, ChangeRow, Version},
};
use tidegate_store::{Snapshot, UpkeepWrites};

use super::{
    Collected, Horizon, Job, Patience,
    collect::Rewrite,
    references::{Holder, Reference},
    scan::made_at,
};
use crate::{Mirror, Result, clock};

#[derive(Clone, Copy, Default)]
pub struct PruneOptions {
    /// `None` keeps all history, and frees only what nothing refers to.
    pub retention: Option<Duration>,
    /// Count, and change nothing.
    pub dry_run: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Pruned {
    pub versions: u64,
    pub changes: u64,
    pub runs: u64,
    pub audit_events: u64,
    #[serde(flatten)]
    pub collected: Collected,
}

impl Mirror {
    /// It first finishes any erasure that was cut short.
    pub async fn prune(&self, options: PruneOptions, patience: Patience) -> Result<Pruned> {
        self.upkeep(patience, move |job| Pruner { job, dry_run: options.dry_run }.prune(options.retention)).await
    }
}

/// When a version was superseded, if that was before `cutoff`. No read as of the cutoff or later needs it then.
fn superseded_at(rows: &dyn Snapshot, id: RecordId, version: &Version, cutoff: Timestamp) -> Result<Option<Timestamp>> {
    let next = if version.at < cutoff { made_at(rows, id, version.number + 1)? } else { None };
    Ok(next.filter(|at| *at < cutoff))
}

/// What runs write as they go. What people did, and what concerns security, is kept for good.
fn is_routine(event: AuditKind) -> bool {
    use AuditKind::{ItemFailed, ItemGone, RunAbandoned, RunFinished, StorePruned};
    matches!(event, RunFinished | RunAbandoned | ItemFailed | ItemGone | StorePruned)
}

struct Pruner<'a> {
    job: &'a Job,
    dry_run: bool,
}

impl Pruner<'_> {
    fn prune(&self, retention: Option<Duration>) -> Result<Pruned> {
        if !self.dry_run {
            self.job.finish_erasing()?;
        }
        let (cutoff, mut pruned) = (retention.map(|retention| clock::wall() - retention), Pruned::default());
        if let Some(cutoff) = cutoff {
            // Changes go first, so that none is ever left without its version.
            pruned.changes = self.changes(cutoff)?;
            pruned.versions = self.versions(cutoff)?;
            pruned.runs = self.runs(cutoff)?;
            pruned.audit_events = self.audit_events(cutoff)?;
        }
        if self.dry_run {
            let stays = |rows: &dyn Snapshot, reference: &Reference| match (&reference.holder, cutoff) {
                (Holder::History(version), Some(cutoff)) => {
                    Ok(superseded_at(rows, reference.id, version, cutoff)?.is_none())
                }
                _ => Ok(true),
            };
            return Ok(Pruned { collected: self.job.estimate(stays)?, ..pruned });
        }
        pruned.collected = self.job.collect(Rewrite::MostlyDead)?;
        self.job.prune_derived()?;
        let Pruned { versions, changes, collected: Collected { bytes_freed, .. }, .. } = pruned;
        if versions + changes + bytes_freed > 0 {
            let message = format!("{versions} versions, {changes} changes and {bytes_freed} bytes of content");
            self.job.audit(AuditKind::StorePruned, message)?;
        }
        Ok(pruned)
    }

    /// Commits `writes`, which remove `count` rows, and returns `count`.
    fn remove(&self, count: usize, writes: &UpkeepWrites) -> Result<u64> {
        if count > 0 && !self.dry_run {
            self.job.commit(writes)?;
        }
        Ok(count as u64)
    }

    /// Removes the feed up to its last change of a record from before `cutoff`.
    fn changes(&self, cutoff: Timestamp) -> Result<u64> {
        let mut horizon = Horizon::read(self.job.read()?.as_ref())?;
        let before = horizon.pruned_through;
        self.job.scan().changes(|rows, changes| {
            for (seq, change) in changes.into_iter().rev().filter(|(seq, _)| *seq > before) {
                if let ChangeRow::Record(id, number) = change
                    && made_at(rows, id, number)?.is_some_and(|at| at < cutoff)
                {
                    horizon.pruned_through = seq;
                    break;
                }
            }
            Ok(())
        })?;
        let mut count = 0;
        self.job.scan().changes(|_, changes| {
            let (mut writes, through) = (UpkeepWrites::default(), horizon.pruned_through);
            let old = Vec::from_iter(changes.iter().filter(|(seq, _)| *seq <= through));
            // New changes are numbered from the highest entry, so one stays.
            writes.changes.extend(old.iter().map(|(seq, _)| (*seq, (*seq == through).then_some(ChangeRow::NOTHING))));
            horizon.write(&mut writes.shelves);
            count += self.remove(old.iter().filter(|(_, change)| *change != ChangeRow::NOTHING).count(), &writes)?;
            Ok(())
        })?;
        Ok(count)
    }

    fn versions(&self, cutoff: Timestamp) -> Result<u64> {
        let (mut horizon, mut count) = (Horizon::read(self.job.read()?.as_ref())?, 0);
        self.job.scan().history(|rows, versions| {
            let mut writes = UpkeepWrites::default();
            for (id, version) in versions {
                if let Some(at) = superseded_at(rows, id, &version, cutoff)? {
                    writes.versions.push((id, version.number));
                    horizon.history_from = horizon.history_from.max(Some(at));
                }
            }
            horizon.write(&mut writes.shelves);
            count += self.remove(writes.versions.len(), &writes)?;
            Ok(())
        })?;
        Ok(count)
    }

    /// Each connection keeps its last run, which `status` shows.
    fn runs(&self, cutoff: Timestamp) -> Result<u64> {
        let (connections, mut count) = (self.job.read()?.connections()?, 0);
        for connection in connections {
            self.job.scan().runs(connection.id, |rows, runs| {
                let last = rows.runs(connection.id, 1)?.pop().map(|run| run.started_at);
                let old = runs.iter().filter(|run| run.finished_at < cutoff && Some(run.started_at) != last);
                let runs = old.map(|run| (connection.id, run.started_at, None)).collect();
                let writes = UpkeepWrites { runs, ..UpkeepWrites::default() };
                count += self.remove(writes.runs.len(), &writes)?;
                Ok(())
            })?;
        }
        Ok(count)
    }

    /// The last event stays, since new ones are numbered from it.
    fn audit_events(&self, cutoff: Timestamp) -> Result<u64> {
        let mut count = 0;
        self.job.scan().audit(|rows, mut events| {
            if rows.scan_audit(events.last().map_or(0, |(seq, _)| *seq), 1)?.is_empty() {
                events.pop();
            }
            let old = events.iter().filter(|(_, event)| event.at < cutoff && is_routine(event.event));
            let writes = UpkeepWrites { audit: old.map(|(seq, _)| (*seq, None)).collect(), ..UpkeepWrites::default() };
            count += self.remove(writes.audit.len(), &writes)?;
            Ok(())
        })?;
        Ok(count)
    }
}
