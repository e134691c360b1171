//! What erasing and repairing do to the rows.

use std::sync::Arc;

use super::Batch;
use crate::{
    effective::Withheld,
    id::{ContentHash, RecordId},
    rows::{Item, Meta, Op, Presence, Published, Version},
};

fn hash_of_nothing() -> ContentHash {
    ContentHash(blake3::hash(&[]))
}

impl Version {
    /// A tombstone that tells nothing but its number and time. The change feed's entry for it then reads as a delete.
    fn blanked(&self) -> Version {
        Version {
            op: Op::Delete,
            external_id: String::new(),
            path: String::new(),
            meta: Meta::default(),
            hash: hash_of_nothing(),
            size: 0,
            access: Withheld::Deleted.into(),
            ..*self
        }
    }
}

impl Batch {
    /// Whether any connection's row for a loaded id says that it was erased.
    pub fn is_erased(&self, id: RecordId) -> bool {
        self.erased.contains(&id)
    }

    /// Replaces a loaded row by a tombstone that holds nothing of the item. Returns false if that was done before.
    pub fn erase(&mut self, id: RecordId) -> bool {
        let Some(item) = self.rows.item(id).filter(|item| !item.erased) else { return false };
        let published = item.published.as_ref().map(|published| Published {
            path: String::new(),
            hash: hash_of_nothing(),
            size: 0,
            access: Withheld::Deleted.into(),
            archived_meta: None,
            ..*published
        });
        let presence = Presence::Tombstoned { cascade: None };
        let blank = Item { erased: true, presence, published, ..Item::new(item.connection, "") };
        self.rows.items.insert(id, Some(Arc::new(blank)));
        true
    }

    /// Blanks an erased item's `stored` versions, and the one that `publish` has just superseded.
    pub fn erase_history(&mut self, id: RecordId, stored: Vec<Version>) {
        let history = &mut self.writes.history;
        history.extend(stored.into_iter().map(|version| (id, version)));
        history.iter_mut().filter(|(of, _)| *of == id).for_each(|(_, version)| *version = version.blanked());
    }

    /// Has the item's content fetched again, if it is still `hash`. The same bytes then make no version.
    pub fn refetch(&mut self, id: RecordId, hash: ContentHash) {
        if let Some(item) = self.item_mut(id).filter(|item| item.content.as_ref().is_some_and(|it| it.hash == hash)) {
            item.outdate_content();
        }
    }
}
