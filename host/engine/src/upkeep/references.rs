//! Which blobs the rows refer to.

use std::collections::HashMap;

use tidegate_model::{
    id::{ConnectionId, ContentHash, RecordId},
    rows::{ConnectionRow, Item, Op, Version},
};
use tidegate_store::{BlobKey, Snapshot, StoreError};

use super::Job;
use crate::Result;

/// Half of a blob's key, which is as good for telling blobs apart.
pub type ShortKey = [u8; 16];

pub fn short(key: BlobKey) -> ShortKey {
    let tenant = key.tenant.to_be_bytes();
    std::array::from_fn(|at| key.hash.0.as_bytes()[at] ^ tenant[at])
}

/// One row's need for a blob.
pub struct Reference<'a> {
    pub id: RecordId,
    pub connection: &'a ConnectionRow,
    pub key: BlobKey,
    pub size: u64,
    pub holder: Holder<'a>,
}

pub enum Holder<'a> {
    /// The bytes that were last fetched for it.
    Item,
    /// Its newest version, whose bytes others have replaced but not yet superseded.
    Newest(u32),
    History(&'a Version),
}

/// The size of each blob that is referred to, in 24 bytes a blob.
pub struct References(Vec<(ShortKey, u64)>);

fn of_item(item: &Item) -> impl Iterator<Item = (ContentHash, u64, Holder<'static>)> {
    let fetched = item.content.as_ref().map(|content| (content.hash, content.size, Holder::Item));
    let newest = item.live().filter(|live| item.content.as_ref().is_none_or(|content| content.hash != live.hash));
    fetched.into_iter().chain(newest.map(|live| (live.hash, live.size, Holder::Newest(live.number))))
}

impl Job {
    /// A tombstone has no content, and empty content has no blob.
    pub(super) fn each_reference(
        &self,
        rows: &dyn Snapshot,
        mut visit: impl FnMut(Reference) -> Result<()>,
    ) -> Result<()> {
        let connections: HashMap<_, _> = rows.connections()?.into_iter().map(|row| (row.id, row)).collect();
        let mut refer = |id, connection: ConnectionId, (hash, size, holder): (ContentHash, u64, Holder)| {
            let missing = || StoreError::Damaged(format!("connection {connection} has no row"));
            let connection = connections.get(&connection).ok_or_else(missing)?;
            let key = BlobKey::new(&connection.namespace.tenant, hash);
            if size == 0 { Ok(()) } else { visit(Reference { id, connection, key, size, holder }) }
        };
        self.scan_of(rows).items(|_, items| {
            items.iter().try_for_each(|(id, item)| of_item(item).try_for_each(|blob| refer(*id, item.connection, blob)))
        })?;
        self.scan_of(rows).history(|_, versions| {
            let mut kept = versions.iter().filter(|(_, version)| version.op != Op::Delete);
            kept.try_for_each(|(id, it)| refer(*id, it.connection, (it.hash, it.size, Holder::History(it))))
        })
    }

    /// All references that `counts`.
    pub(super) fn references(
        &self,
        rows: &dyn Snapshot,
        counts: impl Fn(&Reference) -> Result<bool>,
    ) -> Result<References> {
        let mut sizes = Vec::new();
        self.each_reference(rows, |reference| {
            let blob = (short(reference.key), reference.size);
            // One record's versions come together, and most repeat the bytes of the one before.
            if sizes.last() != Some(&blob) && counts(&reference)? {
                sizes.push(blob);
            }
            Ok(())
        })?;
        sizes.sort_unstable();
        sizes.dedup();
        Ok(References(sizes))
    }
}

impl References {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The blob's place among them, and its size.
    pub fn find(&self, key: BlobKey) -> Option<(usize, u64)> {
        let key = short(key);
        self.0.binary_search_by(|(other, _)| other.cmp(&key)).ok().map(|at| (at, self.0[at].1))
    }
}
