//! How an item goes: it loses its claims, is hidden, and is then tombstoned or held.

use std::time::Duration;

use super::Batch;
use crate::{
    Timestamp,
    contract::{Cadence, IdRange},
    id::{FeedId, RecordId},
    rows::{FeedRow, Item, Presence, Stage},
};

/// How long a hidden item waits for a feed that cannot be read. It outlasts a passing outage, and keeps a broken feed
/// from holding back the others' deletes.
const MOVE_GRACE: Duration = Duration::from_hours(1);

impl Item {
    /// Drops one claim. If it was the last, the item becomes `then`.
    pub(super) fn unclaim(&mut self, feed: FeedId, then: Presence, now: Timestamp) {
        self.claims.retain(|claim| *claim != feed);
        if self.claims.is_empty() {
            if self.presence == Presence::Present {
                self.unclaimed_at = now;
            }
            self.presence = then;
        }
    }
}

impl Batch {
    /// The source says that the item is gone. That also confirms a delete that was only inferred.
    pub(super) fn remove(&mut self, feed: FeedId, id: RecordId) {
        let now = self.now;
        if let Some(item) = self.item_mut(id).filter(|item| !item.is_tombstoned()) {
            item.unclaim(feed, Presence::Removed(feed), now);
        }
    }

    /// Drops the claims that a finished pass did not renew.
    pub fn sweep(&mut self, feed: FeedId, unrenewed: &[RecordId], within: Option<&[IdRange]>) {
        if within.is_none() {
            self.sweep_facts(feed, unrenewed);
        }
        let now = self.now;
        for id in unrenewed {
            let is_covered = |item: &Item| {
                within.is_none_or(|ranges| {
                    ranges.iter().any(|range| (&range.first..=&range.last).contains(&&item.external_id))
                })
            };
            if self.rows.item(*id).is_some_and(is_covered)
                && let Some(item) = self.item_mut(*id)
            {
                item.unclaim(feed, Presence::Missing(feed), now);
            }
        }
    }

    /// Decides the fate of hidden items, at the end of a run that began at `began_at`. All of the connection's feeds
    /// must be loaded.
    pub fn bury(&mut self, ids: &[RecordId], began_at: Timestamp) {
        let is_behind = |feed: &&FeedRow| {
            let could_list = feed.spec.cadence == Cadence::Content && !feed.retired && feed.forbidden.is_none();
            could_list && feed.confirmed_at < Some(began_at)
        };
        let mut behind: Vec<_> =
            self.rows.feeds.values().flatten().filter(is_behind).map(|feed| (feed.confirmed_at, feed.id)).collect();
        behind.sort_unstable();
        for id in ids {
            let Some(item) = self.rows.item(*id) else { continue };
            // A feed that has not been read to its end since the item left `from` may be where it went.
            let may_have_moved = |from: FeedId| {
                let furthest = behind.iter().find(|(_, feed)| *feed != from);
                furthest.is_some_and(|(confirmed_at, _)| *confirmed_at < Some(item.unclaimed_at))
                    && self.rows.feed(from).is_some()
                    && self.now.since(item.unclaimed_at) < MOVE_GRACE
            };
            let fate = match item.presence {
                // Until the pass ends, a later page may still move something out from under the item.
                Presence::Removed(feed) => match self.rows.feed(feed).map(|feed| &feed.stage) {
                    Some(Stage::Listing { .. }) => continue,
                    _ if may_have_moved(feed) => continue,
                    _ => Presence::Tombstoned { cascade: Some(feed) },
                },
                Presence::Missing(feed) => match self.rows.feed(feed) {
                    Some(feed) if matches!(feed.stage, Stage::Sweeping { .. }) => continue,
                    Some(feed) if feed.holding => Presence::Held,
                    _ if may_have_moved(feed) => continue,
                    _ => Presence::Tombstoned { cascade: None },
                },
                _ => continue,
            };
            if let Some(item) = self.item_mut(*id) {
                (item.presence, item.unclaimed_at) = (fate, Timestamp::default());
            }
        }
    }

    /// Tombstones hidden items on the operator's word, whatever the guard would say.
    pub fn release(&mut self, ids: &[RecordId]) {
        for id in ids {
            if let Some(item) = self.item_mut(*id).filter(|item| item.claims.is_empty()) {
                item.presence = Presence::Tombstoned { cascade: None };
            }
        }
    }

    /// Carries a parent's change to the next of its `children`. Loading them has them derived afresh, so all
    /// that is left to do here is to pass a removal down.
    pub fn spread(&mut self, parent: RecordId, children: &[RecordId], is_last: bool) {
        let emitted = FeedId::of_children(self.connection().id, parent);
        let Some(item) = self.item_mut(parent) else { return };
        item.standing.spread_to = children.last().copied().filter(|_| !is_last);
        let Presence::Tombstoned { cascade } = item.presence else { return };
        if is_last && cascade.is_some() {
            // Children that other feeds still claim were hidden so far, and are orphans from now on.
            item.presence = Presence::Tombstoned { cascade: None };
        }
        for child in children {
            let Some(child) = self.item_mut(*child).filter(|child| !child.is_tombstoned()) else { continue };
            let was_emitted = child.claims.contains(&emitted);
            child.claims.retain(|claim| *claim != emitted && Some(*claim) != cascade);
            if child.claims.is_empty() && (was_emitted || cascade.is_some()) {
                child.presence = Presence::Tombstoned { cascade };
            }
        }
    }
}
