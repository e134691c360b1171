//! Fetches what a change to the rows calls for, and commits the change together with the answers.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use futures_util::{StreamExt, stream};
use tidegate_model::{
    contract::{Change, Content, Failure},
    id::{ContentHash, RecordId},
    rows::{BlobLocation, IndexScan},
    sync::{ContentOutcome, Fetched, Listing, Needs, Seen, Want, admit_access},
};
use tidegate_store::{Blob, Packer, Use};

use super::{Fetching, Runner};
use crate::{Result, ledger::Work};

/// A round commits after about this much content, so that a crash loses little even where files are huge.
const ROUND_BYTES: u64 = 1 << 30;

type Shortcuts = HashMap<RecordId, Content>;

/// Changes some rows, and returns the items that may then need something.
pub type Apply = Arc<dyn Fn(&mut Work) -> Result<Vec<RecordId>> + Send + Sync>;

pub struct Round {
    pub apply: Apply,
    pub shortcuts: Shortcuts,
}

impl Round {
    /// A round that only fetches what `ids` need.
    pub fn of(ids: Vec<RecordId>, shortcuts: Shortcuts) -> Round {
        Round { apply: Arc::new(move |work| work.load(ids.iter().copied()).map(|()| ids.clone())), shortcuts }
    }
}

#[derive(Default)]
struct Answers {
    fetched: Vec<Fetched>,
    blobs: Vec<(ContentHash, BlobLocation)>,
    /// Items for another round: those left over, newly described, or emitted as children.
    next: Vec<RecordId>,
    next_shortcuts: Shortcuts,
}

impl Runner {
    /// Returns how many items were fetched for.
    ///
    /// The change is applied twice: once to learn what it needs, and again, to rows that may have changed
    /// meanwhile, to commit it. What a halt leaves unfetched is committed as wanted, so nothing is lost.
    pub(super) async fn fetch_and_commit(self: &Arc<Self>, mut round: Round) -> Result<usize> {
        let mut count = 0;
        loop {
            // From before the plan, so that an erasure waits for any download of what it erases.
            let hold = self.ledger.mirror.blobs.holds.hold(Use::Writing)?;
            let (apply, runner) = (round.apply.clone(), self.clone());
            let plan = move |work: &mut Work| {
                let ids = apply(work)?;
                let wants: Vec<_> = work.wants(ids)?.into_iter().filter_map(|want| runner.narrow(want)).collect();
                if !wants.is_empty() {
                    work.abandon();
                }
                Ok(wants)
            };
            let wants = self.ledger.transact(plan).await?;
            if wants.is_empty() {
                return Ok(count);
            }
            // Blobs go first: a crash may orphan a pack, but never leaves a version without content.
            let Answers { fetched, blobs, next, next_shortcuts } = self.fetch_all(wants, round.shortcuts).await?;
            tracing::info!(connection = self.ledger.name, items = fetched.len(), new_blobs = blobs.len(), "fetched");
            count += fetched.len();
            let commit = move |work: &mut Work| {
                (round.apply)(work)?;
                work.batch.writes.blobs = blobs;
                work.load(fetched.iter().map(|fetched| fetched.want.id))?;
                fetched.iter().try_for_each(|fetched| apply_fetched(work, fetched))
            };
            // It goes with the transaction, which outlives this future if that is dropped.
            self.ledger.transact(move |work| commit(work).map(|()| hold)).await?;
            if next.is_empty() {
                return Ok(count);
            }
            round = Round::of(next, next_shortcuts);
        }
    }

    /// The part of a want that this run will try, if any.
    fn narrow(&self, mut want: Want) -> Option<Want> {
        if self.fetching == Fetching::AccessOnly {
            want.needs = Needs { access: want.needs.access, ..Needs::default() };
        }
        let is_resting = want.failure.as_ref().is_some_and(|failure| {
            failure.at >= self.began_at || (self.options.scheduled && failure.retry_at() > self.began_at)
        });
        (want.needs.any() && !is_resting && self.may_fetch()).then_some(want)
    }

    async fn fetch_all(&self, wants: Vec<Want>, mut shortcuts: Shortcuts) -> Result<Answers> {
        self.options.progress.update(|counts| counts.wanted += wants.len() as u64);
        let mut packer = Packer::new(&self.ledger.mirror.blobs, &self.tenant);
        let mut answers = Answers::default();
        let bytes = AtomicU64::new(0);
        let mut wants = wants.into_iter();
        let jobs = std::iter::from_fn(|| {
            let has_room = bytes.load(Ordering::Relaxed) < ROUND_BYTES && !self.halt.is_cancelled();
            let want = has_room.then(|| wants.next())??;
            let shortcut = shortcuts.remove(&want.id).filter(|_| !want.has_children);
            Some(self.halt.run_until_cancelled(self.fetch_one(want, shortcut)))
        });
        let mut results = stream::iter(jobs).buffer_unordered(self.prepared.concurrency);
        while let Some(result) = results.next().await {
            let Some((mut fetched, blob)) = result.transpose()? else { continue };
            let size = blob.as_ref().map_or(0, |blob| blob.size);
            bytes.fetch_add(size, Ordering::Relaxed);
            self.options
                .progress
                .update(|counts| (counts.fetched, counts.bytes) = (counts.fetched + 1, counts.bytes + size));
            if let Some(blob) = blob {
                packer.add(blob).await?;
            }
            let described = fetched.described.as_mut().and_then(|(_, answer)| answer.as_mut().ok());
            for listing in described.into_iter().chain(fetched.children.as_mut().map(|(_, listing)| listing)) {
                answers.next.extend(listing.ids());
                answers.next_shortcuts.extend(listing.shortcuts.drain());
            }
            answers.fetched.push(fetched);
        }
        drop(results);
        self.options.progress.update(|counts| counts.wanted -= wants.len() as u64);
        for want in wants {
            answers.next.push(want.id);
            answers.next_shortcuts.extend(shortcuts.remove_entry(&want.id));
        }
        answers.blobs = packer.finish().await?;
        Ok(answers)
    }

    async fn fetch_one(&self, want: Want, shortcut: Option<Content>) -> Result<(Fetched, Option<Blob>)> {
        let _slot = self.slots.acquire().await;
        let (source, locator) = (&self.prepared.source, &want.locator);
        let (mut described, mut access, mut content, mut children, mut blob) = (None, None, None, None, None);
        if want.needs.describe {
            let answer = self.ask(source.fetch_item(locator)).await;
            described = answer.map(|(seen, item)| (seen, item.map(|item| self.admit(vec![Change::Item(item.into())]))));
        }
        if want.needs.access {
            let answer = self.ask(source.fetch_access(locator)).await;
            access = answer.map(|(seen, rule)| (seen, rule.map(|rule| admit_access(self.ledger.connection, rule))));
        }
        let skips_content = match &access {
            // The last rule stands after a passing failure, so the bytes that it was read for must stay too.
            Some((_, Err(failure))) => *failure == Failure::Gone || (failure.is_passing() && want.has_old_content),
            _ => self.halt.is_cancelled(),
        };
        if want.needs.content && !skips_content {
            (content, blob) = match self.fetch_content(locator, shortcut, &mut children).await? {
                Ok(blob) => (Some(ContentOutcome::Stored { hash: blob.hash, size: blob.size }), Some(blob)),
                Err(ContentOutcome::Failed(failure)) if self.halts(&failure) => (None, None),
                Err(outcome) => (Some(outcome), None),
            };
        }
        Ok((Fetched { want, described, access, content, children }, blob))
    }

    /// Times a call. A failure that halts the run is no answer about the item.
    async fn ask<T>(
        &self,
        call: impl Future<Output = std::result::Result<T, Failure>>,
    ) -> Option<(Seen, std::result::Result<T, Failure>)> {
        let (seen, answer) = self.ledger.clock.time(|| call).await;
        (!answer.as_ref().is_err_and(|failure| self.halts(failure))).then_some((seen, answer))
    }

    pub(super) fn admit(&self, changes: Vec<Change>) -> Listing {
        Listing::admit(self.ledger.connection, &self.ledger.namespace, changes)
    }
}

fn apply_fetched(work: &mut Work, fetched: &Fetched) -> Result<()> {
    let mut stored_children = Vec::new();
    if let Some((_, children)) = &fetched.children {
        work.load(children.ids())?;
        if work.batch.rows().item(fetched.want.id).is_some_and(|item| item.emits_children) {
            stored_children = work.load_next(&mut IndexScan::children(fetched.want.id, RecordId::START), usize::MAX)?;
        }
    }
    work.batch.apply_fetched(fetched, &stored_children);
    Ok(())
}
