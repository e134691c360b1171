//! Finds a connection's feeds, and leases their jobs.

use std::{collections::BTreeMap, sync::Arc};

use futures_util::{StreamExt, stream};
use tidegate_model::{
    contract::{Cadence, Failure, Feed},
    id::FeedId,
    rows::{FeedRow, Lane, RunMode, Stage},
    sync::FeedStart,
};

use super::{Runner, lock};
use crate::{Result, ledger::Work};

/// What each scope entry answered. An entry that was not asked, because the run halted, is absent.
type Found = BTreeMap<String, std::result::Result<Vec<Feed>, Failure>>;

impl Runner {
    /// Returns the feeds that this run works on, permissions first.
    pub(super) async fn discover(self: &Arc<Self>) -> Result<Vec<FeedRow>> {
        let ask = |entry: String| async move {
            let answer = self.halt.run_until_cancelled(self.prepared.source.feeds(&entry)).await?;
            match &answer {
                Ok(_) => lock(&self.report).reached_source = true,
                Err(failure) if self.halts(failure) => return None,
                Err(failure) => lock(&self.report).failed(&entry, failure),
            }
            Some((entry, answer))
        };
        let answers = stream::iter(self.prepared.config.scope.clone()).map(ask).buffered(self.prepared.concurrency);
        let found: Found = answers.filter_map(std::future::ready).collect().await;
        let runner = self.clone();
        let (mut leased, sweeping) = self.ledger.transact(move |work| runner.register(work, &found)).await?;
        for feed in sweeping {
            self.ledger.sweep(&self.options.stop, feed).await?;
        }
        leased.sort_by_key(|feed| feed.spec.cadence != Cadence::Permissions);
        Ok(leased)
    }

    /// Returns the feeds that it leased, and those with a sweep to finish.
    fn register(&self, work: &mut Work, found: &Found) -> Result<(Vec<FeedRow>, Vec<FeedId>)> {
        work.load_feeds()?;
        let mut listed = BTreeMap::new();
        for (entry, feeds) in found {
            for feed in feeds.iter().flatten() {
                listed.entry(FeedId::of(self.ledger.connection, &feed.key)).or_insert((entry, feed));
            }
        }
        let connection = work.batch.connection().clone();
        let is_free = |row: &FeedRow| row.job.leased_by.is_none_or(|token| !connection.holds(token));
        let may_retire = self.ledger.lane == Lane::Content && !self.halt.is_cancelled();
        // While some entry is failing, a feed that is no longer listed may only have moved to that entry.
        let is_complete =
            found.values().all(|answer| answer.as_ref().err().is_none_or(|failure| !failure.is_passing()));
        for row in work.batch.feeds_mut().filter(|row| !listed.contains_key(&row.id)) {
            match found.get(&row.scope_entry) {
                Some(Err(Failure::Forbidden(reason))) => row.set_forbidden(Some(reason.clone())),
                Some(Ok(_) | Err(Failure::Gone)) if may_retire && is_free(row) => row.retire(),
                None if may_retire && is_free(row) && is_complete => row.retire(),
                // The operator has dropped it from the scope, so it is hidden at least.
                None if may_retire => row.set_forbidden(Some("it is no longer in the connection's scope".into())),
                _ => {}
            }
        }

        let has_content = listed.values().any(|(_, feed)| feed.cadence == Cadence::Content);
        let mut leased = Vec::new();
        for (id, (entry, spec)) in listed {
            let stored = work.batch.feed_mut(id).map(|row| row.clone());
            let mut row = stored.unwrap_or_else(|| FeedRow::new(id, spec.clone(), entry.clone(), self.prepared.recipe));
            if is_free(&row) && self.is_turn_of(&row, spec, has_content) {
                (row.spec, row.scope_entry, row.retired) = (spec.clone(), entry.clone(), false);
                row.start_from(self.start_of(&row));
                row.recipe = self.prepared.recipe;
                row.job.leased_by = Some(self.ledger.token);
                leased.push(row.clone());
                work.batch.put_feed(id, Some(row));
            }
        }
        let is_unattended = |row: &FeedRow| is_free(row) || row.job.leased_by == Some(self.ledger.token);
        let sweeping =
            work.batch.feeds_mut().filter(|row| matches!(row.stage, Stage::Sweeping { .. }) && is_unattended(row));
        Ok((leased, sweeping.map(|row| row.id).collect()))
    }

    fn is_turn_of(&self, row: &FeedRow, spec: &Feed, has_content: bool) -> bool {
        let prepared = &self.prepared;
        match (spec.cadence, self.options.mode, &prepared.replay) {
            (Cadence::Content, mode, _) => mode != RunMode::Access,
            (Cadence::Permissions, _, Some((_, script))) => {
                script.feeds.is_empty() || script.feeds.contains_key(&spec.key)
            }
            (Cadence::Permissions, RunMode::Changes, None) if has_content => {
                row.is_due(prepared.recipe, prepared.config.access_interval, self.began_at)
            }
            (Cadence::Permissions, ..) => true,
        }
    }

    fn start_of(&self, row: &FeedRow) -> FeedStart {
        let prepared = &self.prepared;
        let is_full = self.options.mode == RunMode::Full;
        let start = match &prepared.replay {
            Some((_, script)) => script.feeds.get(&row.spec.key).cloned().unwrap_or_default(),
            None => row.plan_start(prepared.recipe, is_full, prepared.config.reconcile_interval, self.began_at),
        };
        lock(&self.script).feeds.insert(row.spec.key.clone(), start.clone());
        start
    }
}
