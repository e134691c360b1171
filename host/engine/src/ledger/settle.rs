//! The work that follows a listing and needs no source: sweeps, deletes, and carrying changes down the tree.
//!
//! Each step keeps its place in the rows, so a run that dies leaves it for the next to finish.

use std::sync::Arc;

use tidegate_model::{
    Timestamp,
    id::{FeedId, RecordId},
    rows::{AuditKind, Index, IndexScan, Lane, Stage},
    sync::holds,
};
use tokio_util::sync::CancellationToken;

use super::{BATCH, Ledger, Work};
use crate::Result;

/// Whether hidden items may be tombstoned or held yet.
#[derive(Clone, Copy, PartialEq)]
pub enum Burial {
    /// At the end of a content run that began at this time.
    Now(Timestamp),
    Later,
}

impl Ledger {
    async fn has_any(&self, scan: IndexScan) -> Result<bool> {
        self.look(move |rows, connection| Ok(!rows.scan_index(connection, scan, 1)?.is_empty())).await
    }

    /// Gives `step` all the items of an index, a batch at a time.
    pub async fn for_each(
        self: &Arc<Self>,
        stop: &CancellationToken,
        mut scan: IndexScan,
        step: impl Fn(&mut Work, &[RecordId]) -> Result<()> + Clone + Send + 'static,
    ) -> Result<()> {
        let mut count = if self.has_any(scan).await? { BATCH } else { 0 };
        while count == BATCH && !stop.is_cancelled() {
            let step = step.clone();
            (scan, count) = self
                .transact(move |work| {
                    let ids = work.load_next(&mut scan, BATCH)?;
                    step(work, &ids)?;
                    Ok((scan, ids.len()))
                })
                .await?;
        }
        Ok(())
    }

    /// Finishes the feed's sweep, if it has one.
    pub async fn sweep(self: &Arc<Self>, stop: &CancellationToken, feed: FeedId) -> Result<()> {
        let mut is_sweeping = matches!(self.feed(feed).await?.stage, Stage::Sweeping { .. });
        while is_sweeping && !stop.is_cancelled() {
            is_sweeping = self.transact(move |work| sweep_step(work, feed)).await?;
        }
        Ok(())
    }

    /// Settles hidden items, and derives afresh whatever lies beneath a change.
    pub async fn propagate(self: &Arc<Self>, stop: &CancellationToken, burial: Burial) -> Result<()> {
        if let Burial::Now(began_at) = burial {
            self.bury(stop, began_at).await?;
        }
        let feeds = self.look(|rows, connection| rows.feeds(connection)).await?.into_iter();
        let mut pending = Vec::from_iter(feeds.rev().filter(|feed| feed.revisited_to.is_some()).map(|feed| feed.id));
        while !pending.is_empty() && !stop.is_cancelled() {
            pending = self.transact(move |work| revisit_step(work, pending)).await?;
        }
        while !stop.is_cancelled() && self.has_any(IndexScan::all(Index::Spreading)).await? {
            self.transact(spread_step).await?;
        }
        Ok(())
    }

    async fn bury(self: &Arc<Self>, stop: &CancellationToken, began_at: Timestamp) -> Result<()> {
        let documents = self.documents_before;
        self.transact(move |work| apply_guard(work, documents)).await?;
        for index in [Index::Removed, Index::Missing] {
            let bury = move |work: &mut Work, ids: &[RecordId]| {
                if !ids.is_empty() {
                    work.load_feeds()?;
                    work.batch.bury(ids, began_at);
                }
                Ok(())
            };
            self.for_each(stop, IndexScan::all(index), bury).await?;
        }
        Ok(())
    }

    /// Brings to the change feed what time or a directory has changed, and all that was postponed.
    pub async fn announce(self: &Arc<Self>, stop: &CancellationToken) -> Result<()> {
        let lane = self.lane;
        let review = move |work: &mut Work| {
            let (now, max_age) = (work.batch.now, work.batch.connection().policy.max_access_age);
            work.load_feeds()?;
            work.batch.feeds_mut().for_each(|feed| feed.review(max_age, now));
            let is_beside_content = work.batch.connection().leases.iter().any(|lease| lease.lane != lane);
            Ok((now, max_age, lane == Lane::Access && is_beside_content))
        };
        let (now, max_age, is_beside_content) = self.transact(review).await?;
        let (expired, aged) =
            (IndexScan::until(Index::Expiring, now), IndexScan::until(Index::AccessRead, now - max_age));
        for scan in [expired, aged, IndexScan::all(Index::Denying)] {
            self.for_each(stop, scan, |_, _| Ok(())).await?;
        }
        self.propagate(stop, Burial::Later).await?;
        if is_beside_content {
            // What is postponed may be the content run's, which announces it when it ends.
            return Ok(());
        }
        let announce = |work: &mut Work, _: &[RecordId]| {
            work.batch.announce = true;
            Ok(())
        };
        self.for_each(stop, IndexScan::all(Index::Unannounced), announce).await
    }
}

fn sweep_step(work: &mut Work, feed: FeedId) -> Result<bool> {
    let row = work.feed(feed)?;
    let Stage::Sweeping { within, after } = row.stage.clone() else { return Ok(false) };
    let passes = row.passes_to_sweep(within.as_deref());
    let ids = work.rows.scan_claims(work.batch.connection().id, feed, passes, after, BATCH)?;
    work.load_claimed(&ids)?;
    work.batch.sweep(feed, &ids, within.as_deref());
    let row = work.feed(feed)?;
    match ids.last() {
        Some(last) if ids.len() == BATCH => row.stage = Stage::Sweeping { within, after: *last },
        _ => row.end_sweep(within),
    }
    Ok(ids.len() == BATCH)
}

/// Decides, for each feed, whether the documents that it stopped listing are held.
fn apply_guard(work: &mut Work, documents: u64) -> Result<()> {
    work.load_feeds()?;
    let in_all = holds(work.batch.feeds_mut().map(|feed| feed.missing).sum(), documents);
    let mut messages = Vec::new();
    for feed in work.batch.feeds_mut().filter(|feed| !matches!(feed.stage, Stage::Sweeping { .. })) {
        let was_holding = feed.holding;
        feed.holding = feed.missing > 0 && (was_holding || in_all || holds(feed.missing, feed.baseline));
        if feed.holding && !was_holding {
            messages.push(format!("{} documents vanished from {}", feed.missing, feed.spec.label));
        }
    }
    messages.into_iter().for_each(|message| work.batch.audit(AuditKind::DeletesHeld, None, message));
    Ok(())
}

/// Works on the last of the `pending` feeds, and returns those that are left.
fn revisit_step(work: &mut Work, mut pending: Vec<FeedId>) -> Result<Vec<FeedId>> {
    let (connection, mut room) = (work.batch.connection().id, BATCH);
    while let Some(feed) = pending.pop() {
        work.batch.add_feed(feed, work.rows.feed(connection, feed)?);
        let Some(after) = work.batch.feed_mut(feed).and_then(|row| row.revisited_to) else { continue };
        let ids = work.rows.scan_claims(connection, feed, 0..u64::MAX, after, room)?;
        room -= ids.len();
        work.feed(feed)?.revisited_to = ids.last().copied().filter(|_| room == 0);
        work.load_claimed(&ids)?;
        if room == 0 {
            pending.push(feed);
            break;
        }
    }
    Ok(pending)
}

fn spread_step(work: &mut Work) -> Result<()> {
    let parents = work.rows.scan_index(work.batch.connection().id, IndexScan::all(Index::Spreading), BATCH)?;
    let mut room = BATCH;
    for (_, parent) in &parents {
        work.load([*parent])?;
        let after = work.batch.rows().item(*parent).and_then(|item| item.standing.spread_to);
        let children = work.load_next(&mut IndexScan::children(*parent, after.unwrap_or(RecordId::START)), room)?;
        room -= children.len();
        work.batch.spread(*parent, &children, room > 0);
        if room == 0 {
            break;
        }
    }
    Ok(())
}
