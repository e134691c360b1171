//! Derives live records from their rows and their ancestors' rows.

use std::{collections::HashMap, sync::Arc};

use tidegate_model::{
    Principal,
    effective::Effective,
    id::{ConnectionId, RecordId},
    identity::Viewer,
    record::Record,
    rows::{ConnectionRow, Item, Version},
    sync::Batch,
    tree::{Placement, Tree},
};

use super::Reader;
use crate::{Result, ledger::load_ancestors};

/// Past this many remembered ancestors a view forgets them all, so that memory stays bounded.
const MAX_ANCESTORS: usize = 100_000;

/// Remembers the ancestors that it has loaded, for the next item.
pub struct View<'a> {
    reader: &'a Reader,
    /// The batches only hold rows, and are never committed.
    trees: HashMap<ConnectionId, (Batch, Tree)>,
    /// By tenant. A view is only ever asked about one person.
    viewers: HashMap<String, Viewer>,
}

impl<'a> View<'a> {
    pub fn new(reader: &'a Reader) -> View<'a> {
        View { reader, trees: HashMap::new(), viewers: HashMap::new() }
    }

    /// Saves working out again who the person is.
    pub fn knowing(mut self, tenant: &str, viewer: Option<Viewer>) -> View<'a> {
        self.viewers.extend(viewer.map(|viewer| (tenant.into(), viewer)));
        self
    }

    pub fn place(&mut self, id: RecordId, item: &Item) -> Result<(&Tree, Arc<Placement>)> {
        let (reader, connection) = (self.reader, self.reader.connection(item.connection)?);
        let now = reader.now(&connection);
        let empty = || (Batch::new((*connection).clone(), now, now), Tree::new(connection.policy.clone(), now));
        let entry = self.trees.entry(connection.id).or_insert_with(empty);
        if entry.0.rows().items.len() > MAX_ANCESTORS {
            *entry = empty();
        }
        let (ancestors, tree) = entry;
        let unloaded = ancestors.rows().unloaded([item]);
        if !unloaded.is_empty() {
            load_ancestors(&*reader.rows, &mut reader.directory(&connection.namespace.tenant), ancestors, unloaded)?;
        }
        let placement = tree.place(ancestors.rows(), id, item);
        Ok((tree, placement))
    }

    /// Whether `who` meets the `access` of something that `connection` has.
    pub fn admits(&mut self, who: &Principal, connection: &ConnectionRow, access: &Effective) -> Result<bool> {
        let tenant = &connection.namespace.tenant;
        if !self.viewers.contains_key(tenant) {
            self.viewers.insert(tenant.clone(), Viewer::of(who, &mut self.reader.directory(tenant))?);
        }
        Ok(self.viewers[tenant].may_read(access, self.reader.now(connection)))
    }

    /// The item's record, with the path and access that it has now, if it is live and `who` may read it.
    pub fn live(&mut self, id: RecordId, item: &Item, who: Option<&Principal>) -> Result<Option<Record>> {
        if item.live().is_none() {
            return Ok(None);
        }
        let connection = self.reader.connection(item.connection)?;
        let (tree, placement) = self.place(id, item)?;
        let access = tree.access(item, &placement);
        if let Some(who) = who
            && !self.admits(who, &connection, &access)?
        {
            return Ok(None);
        }
        Ok(item.newest_version().map(|mut version| {
            let Placement { path, source_url, .. } = Arc::unwrap_or_clone(placement);
            version.meta.source_url = source_url;
            Record::new(id, &connection, Version { access, path, ..version })
        }))
    }
}
