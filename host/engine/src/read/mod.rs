//! Reads of the mirror, all from one snapshot.

mod changes;
mod pages;
mod people;
mod records;
mod status;
mod view;
mod why;

use std::collections::BTreeMap;

pub use changes::{Change, ChangeSubject};
pub use pages::{AuditEntry, FailurePosition, Page};
pub use people::{Authority, Binding, Matches, Person, PersonKind, Profile};
pub use records::{At, RecordQuery};
pub use status::{FailingItem, FeedStatus, ItemState, Status};
use tidegate_model::{
    Timestamp,
    config::Connection,
    id::{ConnectionId, RecordId},
    record::Record,
    rows::{ConnectionRow, Item, Origin},
};
use tidegate_store::{Snapshot, StoreError};
pub use why::{Named, Why, WhyRule};

use crate::{
    Mirror, Result, clock,
    lookup::{self, StoredDirectory},
    upkeep::Horizon,
};

/// Its methods block.
pub struct Reader {
    mirror: Mirror,
    pub(crate) rows: Box<dyn Snapshot>,
    /// Under the policies of the present config.
    connections: BTreeMap<ConnectionId, ConnectionRow>,
    /// The only tenant that it shows, if it is confined to one.
    tenant: Option<String>,
    is_replayed: bool,
    pub(crate) horizon: Horizon,
    wall: Timestamp,
}

impl Reader {
    pub(crate) fn new(mirror: &Mirror, config: &[Connection]) -> Result<Reader> {
        let rows = mirror.store.read()?;
        let config = crate::secrets::with_logins(rows.as_ref(), config)?;
        let under_config = |row: ConnectionRow| (row.id, ConnectionRow { policy: row.policy_under(&config), ..row });
        Ok(Reader {
            mirror: mirror.clone(),
            connections: rows.connections()?.into_iter().map(under_config).collect(),
            tenant: None,
            is_replayed: rows.origin()? == Some(Origin::Replayed),
            horizon: Horizon::read(rows.as_ref())?,
            wall: clock::wall(),
            rows,
        })
    }

    /// Confines every read to one tenant, as if the store held no other. Sequence numbers stay the store's.
    pub fn of_tenant(mut self, tenant: &str) -> Reader {
        self.connections.retain(|_, row| row.namespace.tenant == tenant);
        Reader { tenant: Some(tenant.into()), ..self }
    }

    fn shows_tenant(&self, tenant: &str) -> bool {
        self.tenant.as_ref().is_none_or(|own| own == tenant)
    }

    fn shows(&self, connection: ConnectionId) -> bool {
        self.tenant.is_none() || self.connections.contains_key(&connection)
    }

    /// Every connection's rows for these ids, less other tenants'.
    fn items(&self, ids: &[RecordId]) -> Result<Vec<(RecordId, Item)>> {
        let mut rows = self.rows.items(ids)?;
        rows.retain(|(_, item)| self.shows(item.connection));
        Ok(rows)
    }

    fn connection(&self, id: ConnectionId) -> Result<&ConnectionRow> {
        Ok(self.connections.get(&id).ok_or_else(|| StoreError::Damaged(format!("connection {id} has no row")))?)
    }

    pub(crate) fn named(&self, name: &str) -> impl Iterator<Item = &ConnectionRow> {
        self.connections.values().filter(move |row| row.name == name)
    }

    pub(crate) fn directory(&self, tenant: &str) -> StoredDirectory<'_> {
        lookup::directory(self.rows.as_ref(), tenant, self.connections.values().map(|row| (row, self.now(row))))
    }

    /// The time by which a record's grants expire.
    fn now_of(&self, record: &Record) -> Timestamp {
        self.connections.get(&record.connection_id).map_or(self.wall, |row| self.now(row))
    }

    /// A replayed store stays at the time of its last recording, or its permissions would soon be too old.
    fn now(&self, connection: &ConnectionRow) -> Timestamp {
        if self.is_replayed { connection.clock } else { connection.clock.max(self.wall) }
    }
}

/// Turns a function that gives the next batch, or `None` at the end, into an iterator over all batches.
fn batches<T>(mut next: impl FnMut() -> Result<Option<Vec<T>>>) -> impl Iterator<Item = Result<T>> {
    let mut has_failed = false;
    std::iter::from_fn(move || {
        let batch = (!has_failed).then(&mut next)?.transpose()?;
        has_failed = batch.is_err();
        Some(batch.map_or_else(|error| vec![Err(error)], |batch| batch.into_iter().map(Ok).collect()))
    })
    .flatten()
}
