//! History and the change feed.

use serde::{Deserialize, Serialize};

use super::{Item, Meta};
use crate::{
    Principal, Timestamp,
    effective::Effective,
    id::{ConnectionId, ContentHash, RecordId},
};

/// What a version changed. Where several things did, the first that applies in this order names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Op {
    Delete,
    Upsert,
    Access,
    Metadata,
}

impl Op {
    pub fn name(self) -> &'static str {
        match self {
            Op::Delete => "delete",
            Op::Upsert => "upsert",
            Op::Access => "access",
            Op::Metadata => "metadata",
        }
    }
}

/// A document as it was from `at` until its next version. A tombstone repeats the version before it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Version {
    pub number: u32,
    pub at: Timestamp,
    pub op: Op,
    pub connection: ConnectionId,
    pub external_id: String,
    pub path: String,
    pub meta: Meta,
    pub hash: ContentHash,
    pub size: u64,
    pub access: Effective,
}

impl Item {
    /// The newest version, if it is kept in this row rather than in the history.
    pub fn inline_version(&self) -> Option<Version> {
        self.newest_version().filter(|_| self.published.as_ref().is_some_and(|published| !published.archived))
    }

    /// The newest version, with the row's present metadata.
    pub fn newest_version(&self) -> Option<Version> {
        self.published.as_ref().map(|published| Version {
            number: published.number,
            at: published.at,
            op: published.op,
            connection: self.connection,
            external_id: self.external_id.clone(),
            path: published.path.clone(),
            meta: self.meta.clone(),
            hash: published.hash,
            size: published.size,
            access: published.access.clone(),
        })
    }
}

/// An entry of the change feed. The store numbers it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ChangeRow {
    Record(RecordId, u32),
    /// What this principal is, or what it belongs to, changed.
    Principal(ConnectionId, Principal),
}

impl ChangeRow {
    /// Only takes up a sequence number, where the feed was pruned or restored. Readers pass over it.
    pub const NOTHING: ChangeRow = ChangeRow::Record(RecordId::START, 0);
}
