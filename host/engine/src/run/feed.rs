//! Works through one feed's job chain: lists a page, fetches what it needs, and commits it with its cursor.

use std::{sync::Arc, time::Duration};

use tidegate_model::{
    Timestamp,
    contract::{Cadence, Failure, Feed, SyncResult},
    id::FeedId,
    rows::{FeedRow, RunMode},
    sync::{Barren, Listing, Seen},
};
use tokio::sync::mpsc;

use super::{
    Runner,
    fetch::{Latecomers, Round},
    lock,
};
use crate::{Error, Result, ledger::Work};

/// A feed that asks for a longer pause than this is left for a later run.
const MAX_DELAY: Duration = Duration::from_secs(120);

/// One `sync` call's answer.
struct Page {
    feed: FeedId,
    cursor: Option<String>,
    listing: Listing,
    seen: Seen,
    result: SyncResult,
}

enum PassEnd {
    Complete,
    /// Halted, or told to wait.
    Paused,
    Failed(Failure),
}

/// A permissions feed is handed back, so that access runs can take it while a long content run goes on.
fn end_of_pass(row: &mut FeedRow, may_restart: bool) -> FeedRow {
    if !(row.relist && may_restart) {
        row.job.leased_by = None;
    }
    row.clone()
}

impl Runner {
    pub(super) async fn run_feed(self: &Arc<Self>, row: FeedRow) -> Result<()> {
        let (id, spec) = (row.id, Arc::new(row.spec));
        let (mut cursor, mut not_before) = (row.job.payload, row.job.not_before);
        let mut may_restart = true;
        let mut resumes = lock(&self.script).feeds.get(&spec.key).is_some_and(|start| start.resumes);
        let failure = loop {
            let was_resumed = std::mem::take(&mut resumes);
            match self.run_pass(id, &spec, cursor.take(), not_before).await? {
                PassEnd::Paused => return Ok(()),
                PassEnd::Failed(Failure::CursorExpired) if may_restart => {}
                PassEnd::Failed(failure) => break failure,
                PassEnd::Complete => {
                    self.ledger.sweep(&self.options.stop, id).await?;
                    if was_resumed && !self.halt.is_cancelled() {
                        let job = self.ledger.transact(move |work| Ok(work.feed(id)?.job.clone())).await?;
                        // A feed that ends with no cursor could catch up only by listing everything again.
                        if job.payload.is_some() {
                            (cursor, not_before) = (job.payload, job.not_before);
                            continue;
                        }
                    }
                    let hand_back = move |work: &mut Work| Ok(end_of_pass(work.feed(id)?, may_restart));
                    let row = match spec.cadence {
                        Cadence::Permissions => self.ledger.transact(hand_back).await?,
                        Cadence::Content => self.ledger.feed(id).await?,
                    };
                    if !(row.relist && may_restart) || self.halt.is_cancelled() {
                        return Ok(());
                    }
                    not_before = row.job.not_before;
                }
            }
            may_restart = false;
        };
        if self.halts(&failure) {
            return Ok(());
        }
        match failure {
            Failure::Gone => lock(&self.report).warnings.push(format!("{}: {failure}", spec.label)),
            _ => lock(&self.report).failed(&spec.label, &failure),
        }
        let record = move |work: &mut Work| {
            let row = work.feed(id)?;
            row.error = Some(failure.to_string());
            match failure {
                Failure::Forbidden(reason) => row.set_forbidden(Some(reason)),
                Failure::Gone => row.retire(),
                _ => {}
            }
            Ok(())
        };
        self.ledger.transact(record).await?;
        self.ledger.sweep(&self.options.stop, id).await
    }

    /// Lists the next page while this one's content downloads.
    async fn run_pass(
        self: &Arc<Self>,
        feed: FeedId,
        spec: &Arc<Feed>,
        cursor: Option<String>,
        not_before: Timestamp,
    ) -> Result<PassEnd> {
        let (sender, mut pages) = mpsc::channel(1);
        let lister = tokio::spawn(self.clone().list(feed, spec.clone(), cursor, not_before, sender));
        let (mut is_complete, mut latecomers) = (false, Latecomers::new());
        while let Some(Some(page)) = self.halt.run_until_cancelled(pages.recv()).await {
            is_complete = !page.result.more;
            self.commit_page(page, &mut latecomers).await?;
        }
        drop(pages);
        while let Some(finished) = latecomers.join_next().await {
            finished??;
        }
        Ok(match lister.await? {
            _ if is_complete => PassEnd::Complete,
            Err(failure) => PassEnd::Failed(failure),
            Ok(()) => PassEnd::Paused,
        })
    }

    async fn list(
        self: Arc<Self>,
        feed: FeedId,
        spec: Arc<Feed>,
        mut cursor: Option<String>,
        not_before: Timestamp,
        pages: mpsc::Sender<Page>,
    ) -> std::result::Result<(), Failure> {
        let (ledger, mut barren) = (&self.ledger, Barren::default());
        let mut delay = not_before.since(ledger.clock.now());
        // Reserving first keeps the lister one page ahead and no more.
        while let Ok(slot) = pages.reserve().await {
            if delay > MAX_DELAY && !ledger.clock.is_fixed() {
                let warning = format!("{}: the connector asks to wait another {} s", spec.label, delay.as_secs());
                lock(&self.report).warnings.push(warning);
                break;
            }
            let ask = async {
                if !delay.is_zero() && !ledger.clock.is_fixed() {
                    tokio::time::sleep(delay).await;
                }
                ledger.clock.time(|| self.prepared.source.sync(&spec, cursor.as_deref())).await
            };
            let (seen, answer) = tokio::select! {
                biased;
                () = pages.closed() => break,
                () = self.halt.cancelled() => break,
                answered = ask => answered,
            };
            let (result, changes) = answer?;
            if result.more && result.next_payload.is_none() {
                return Err(Failure::Transient("the connector promised another page, but gave no cursor".into()));
            }
            let listing = Listing::admit(ledger.connection, &ledger.namespace, changes);
            let (more, gave_up) = (result.more, barren.note(&listing));
            delay = Duration::from_secs(result.delay_secs.unwrap_or(0).into());
            let cursor = std::mem::replace(&mut cursor, result.next_payload.clone());
            slot.send(Page { feed, cursor, listing, seen, result });
            match gave_up {
                _ if !more || self.is_out_of_time() => break,
                Some(reason) => return Err(Failure::Transient(reason)),
                None => {}
            }
        }
        Ok(())
    }

    async fn commit_page(self: &Arc<Self>, mut page: Page, latecomers: &mut Latecomers) -> Result<()> {
        self.options
            .progress
            .update(|counts| counts.listed += (page.listing.items.len() + page.listing.people.len()) as u64);
        let (connection, changes, more) = (self.ledger.name.as_str(), page.listing.items.len(), page.result.more);
        tracing::info!(connection, changes, more, "listed a page");
        let shortcuts = std::mem::take(&mut page.listing.shortcuts);
        let (page, runner) = (Arc::new(page), self.clone());
        let apply = move |work: &mut Work| {
            let row = work.feed(page.feed)?;
            if row.job.leased_by != Some(runner.ledger.token) {
                return Err(Error::LeaseLost(runner.ledger.name.clone()));
            }
            row.begin_page(page.cursor.as_deref(), page.seen.asked_at);
            work.load(page.listing.ids())?;
            work.load_facts(page.listing.fact_ids())?;
            work.batch.apply_listing(page.feed, &page.listing, page.seen);
            if work.batch.has_restored_people() {
                work.load_feeds()?;
                work.batch.doubt_memberships(page.feed);
            }
            if runner.options.mode == RunMode::Full {
                work.batch.forget_refusals();
                if runner.prepared.manifest.refetch_on_full {
                    work.batch.doubt_content();
                }
            }
            let now = work.batch.now;
            work.feed(page.feed)?.end_page(&page.result, now);
            Ok(page.listing.ids().collect())
        };
        self.fetch_most_and_commit(Round { apply: Arc::new(apply), shortcuts }, more.then_some(latecomers)).await?;
        lock(&self.report).made_progress = true;
        Ok(())
    }
}
