//! The fetches of one round: so many at once, until all have answered or only a slow few are left.

use std::{cmp::Reverse, collections::HashMap, sync::Arc, time::Duration};

use futures_util::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use tidegate_model::{
    contract::{Change, Content, Failure},
    id::{ContentHash, RecordId},
    rows::BlobLocation,
    sync::{ContentOutcome, Fetched, Listing, Seen, Want, admit_access},
};
use tidegate_store::{Blob, Packer};

use super::{Runner, lock};
use crate::Result;

/// A round commits after about this much content, so that a crash loses little even where files are huge.
const ROUND_BYTES: u64 = 1 << 30;

pub type Shortcuts = HashMap<RecordId, Content>;

/// `None` if the run halted first.
type Outcome = Option<Result<(Fetched, Option<Blob>)>>;

pub struct Flight {
    waiting: std::vec::IntoIter<Want>,
    shortcuts: Shortcuts,
    flying: FuturesUnordered<BoxFuture<'static, (RecordId, Outcome)>>,
    /// The items in `flying`.
    pub unanswered: Vec<RecordId>,
}

#[derive(Default)]
pub struct Answers {
    pub fetched: Vec<Fetched>,
    pub blobs: Vec<(ContentHash, BlobLocation)>,
    /// Items for another round: those left over, newly described, or emitted as children.
    pub next: Vec<RecordId>,
    pub next_shortcuts: Shortcuts,
}

impl Flight {
    pub fn new(mut wants: Vec<Want>, shortcuts: Shortcuts) -> Flight {
        // A large download that began last would end long after the rest.
        let mebibytes = |want: &Want| want.body.as_ref().and_then(|body| body.size).map_or(0, |size| size >> 20);
        wants.sort_by_key(|want| Reverse(mebibytes(want)));
        Flight { waiting: wants.into_iter(), shortcuts, flying: FuturesUnordered::new(), unanswered: Vec::new() }
    }
}

impl Runner {
    /// Returns once the answers' content is durable. With `patience`, it returns early if the last few fetches stay
    /// silent for that long. Those remain in the flight, and are noted as late.
    pub(super) async fn gather(self: &Arc<Self>, flight: &mut Flight, patience: Option<Duration>) -> Result<Answers> {
        let progress = &self.options.progress;
        progress.update(|counts| counts.wanted += flight.waiting.len() as u64);
        let mut packer = Packer::new(&self.ledger.mirror.blobs, &self.tenant);
        let (mut answers, mut bytes) = (Answers::default(), 0);
        loop {
            if bytes < ROUND_BYTES && !self.halt.is_cancelled() {
                self.take_off(flight);
            }
            let landed = match patience.filter(|_| flight.waiting.len() == 0) {
                Some(patience) => tokio::time::timeout(patience, flight.flying.next()).await,
                None => Ok(flight.flying.next().await),
            };
            let (id, outcome) = match landed {
                Ok(Some(landed)) => landed,
                Err(_) if !self.let_be_late(&flight.unanswered) => continue,
                Ok(None) | Err(_) => break,
            };
            flight.unanswered.retain(|other| *other != id);
            let Some((mut fetched, blob)) = outcome.transpose()? else { continue };
            let size = blob.as_ref().map_or(0, |blob| blob.size);
            bytes += size;
            progress.update(|counts| (counts.fetched, counts.bytes) = (counts.fetched + 1, counts.bytes + size));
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
        progress.update(|counts| counts.wanted -= flight.waiting.len() as u64);
        for want in flight.waiting.by_ref() {
            answers.next.push(want.id);
            answers.next_shortcuts.extend(flight.shortcuts.remove_entry(&want.id));
        }
        flight.shortcuts.clear();
        answers.blobs = packer.finish().await?;
        Ok(answers)
    }

    fn take_off(self: &Arc<Self>, flight: &mut Flight) {
        for want in flight.waiting.by_ref().take(self.prepared.concurrency - flight.flying.len()) {
            let (id, runner) = (want.id, self.clone());
            let shortcut = flight.shortcuts.remove(&id).filter(|_| !want.has_children);
            let fetch = async move { (id, runner.halt.run_until_cancelled(runner.fetch_one(want, shortcut)).await) };
            flight.flying.push(fetch.boxed());
            flight.unanswered.push(id);
        }
    }

    /// Late fetches may take up half of the requests in flight. With more, the source is slow and not some items.
    fn let_be_late(&self, ids: &[RecordId]) -> bool {
        let mut late = lock(&self.late);
        let has_room = late.len() + ids.len() <= self.prepared.concurrency / 2;
        late.extend(ids.iter().filter(|_| has_room));
        has_room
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
