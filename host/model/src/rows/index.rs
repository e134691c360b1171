//! The ways in which a connection's items are looked up, other than by id.

use super::{Item, Presence};
use crate::{Timestamp, id::RecordId};

/// The numbers are part of the store's format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Index {
    /// Ordered by parent.
    Children = 1,
    /// Items with deferred access, ordered by when it was read.
    AccessRead = 2,
    /// Ordered by when the item's next grant expires.
    Expiring = 3,
    Wanted = 4,
    Skipped = 5,
    Unannounced = 6,
    Spreading = 7,
    Removed = 8,
    Missing = 9,
    Held = 10,
    /// Items whose own rule has a deny, which holds only while its members are known.
    Denying = 11,
}

impl Index {
    pub const ALL: [Index; 11] = [
        Index::Children,
        Index::AccessRead,
        Index::Expiring,
        Index::Wanted,
        Index::Skipped,
        Index::Unannounced,
        Index::Spreading,
        Index::Removed,
        Index::Missing,
        Index::Held,
        Index::Denying,
    ];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IndexEntry {
    pub index: Index,
    pub order: u128,
}

/// The entries of one index that come after `after`, up to the order `last`.
#[derive(Clone, Copy, Debug)]
pub struct IndexScan {
    pub index: Index,
    pub after: (u128, RecordId),
    pub last: u128,
}

impl IndexScan {
    pub fn all(index: Index) -> IndexScan {
        IndexScan { index, after: (0, RecordId::START), last: u128::MAX }
    }

    pub fn until(index: Index, time: Timestamp) -> IndexScan {
        IndexScan { last: time_order(time), ..IndexScan::all(index) }
    }

    pub fn children(parent: RecordId, after: RecordId) -> IndexScan {
        IndexScan { index: Index::Children, after: (parent.0.as_u128(), after), last: parent.0.as_u128() }
    }
}

fn time_order(time: Timestamp) -> u128 {
    time.0.max(0).unsigned_abs().into()
}

impl Item {
    pub fn index_entries(&self) -> Vec<IndexEntry> {
        let standing = &self.standing;
        let is_present = self.presence == Presence::Present;
        let is_refreshed = is_present && self.reread_from.is_some() && standing.skip.is_none();
        let flag = |is_set: bool| is_set.then_some(0);
        [
            (Index::Children, self.parent.filter(|_| !self.is_tombstoned()).map(|parent| parent.0.as_u128())),
            (Index::AccessRead, is_refreshed.then(|| time_order(self.read_at))),
            (Index::Expiring, standing.expires_at.map(time_order)),
            (Index::Wanted, flag(standing.wanted)),
            (Index::Skipped, flag(is_present && standing.skip.is_some())),
            (Index::Unannounced, flag(standing.unannounced)),
            (Index::Spreading, flag(standing.spread_to.is_some())),
            (Index::Removed, flag(matches!(self.presence, Presence::Removed(_)))),
            (Index::Missing, flag(matches!(self.presence, Presence::Missing(_)))),
            (Index::Denying, flag(is_present && !self.denied().is_empty())),
            (Index::Held, flag(self.presence == Presence::Held)),
        ]
        .into_iter()
        .filter_map(|(index, order)| Some(IndexEntry { index, order: order? }))
        .collect()
    }
}
