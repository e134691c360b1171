//! Everything that one transaction changes.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{AuditEvent, ChangeRow, ConnectionRow, Fact, FeedRow, IndexEntry, Item, Origin, Run, Version};
use crate::id::{ContentHash, FeedId, RecordId};

/// A store applies all of it or none, and decides nothing.
#[derive(Debug)]
pub struct WriteSet {
    /// Everything else here belongs to this connection.
    pub connection: ConnectionRow,
    pub origin: Option<Origin>,
    /// `None` deletes the row.
    pub feeds: Vec<(FeedId, Option<FeedRow>)>,
    pub items: Vec<ItemWrite>,
    /// `None` deletes the row.
    pub facts: Vec<(RecordId, Option<Fact>)>,
    /// The pass that renewed each claim, or `None` to drop it.
    pub claims: Vec<(FeedId, RecordId, Option<u64>)>,
    pub history: Vec<(RecordId, Version)>,
    pub changes: Vec<ChangeRow>,
    /// Blobs that are already durable. One that the tenant has moves to its new location.
    pub blobs: Vec<(ContentHash, BlobLocation)>,
    pub audit: Vec<AuditEvent>,
    pub run: Option<Run>,
}

impl WriteSet {
    pub fn new(connection: ConnectionRow) -> WriteSet {
        WriteSet {
            connection,
            origin: None,
            feeds: Vec::new(),
            items: Vec::new(),
            facts: Vec::new(),
            claims: Vec::new(),
            history: Vec::new(),
            changes: Vec::new(),
            blobs: Vec::new(),
            audit: Vec::new(),
            run: None,
        }
    }

    /// Whether it changes nothing, unless in the connection's own row.
    pub fn is_empty(&self) -> bool {
        self.origin.is_none()
            && self.feeds.is_empty()
            && self.items.is_empty()
            && self.facts.is_empty()
            && self.claims.is_empty()
            && self.blobs.is_empty()
            && self.audit.is_empty()
            && self.run.is_none()
    }
}

#[derive(Debug)]
pub struct ItemWrite {
    pub id: RecordId,
    /// `None` deletes the row.
    pub item: Option<Arc<Item>>,
    pub unindex: Vec<IndexEntry>,
    pub index: Vec<IndexEntry>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BlobLocation {
    pub pack: Uuid,
    pub offset: u64,
}
