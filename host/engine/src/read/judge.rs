//! Answers an index's two questions about one person: what to search, and whether a result may leave.

use std::collections::HashMap;

use tidegate_model::{
    Principal, Timestamp,
    effective::Effective,
    id::{ConnectionId, ContentHash, RecordId},
    identity::Viewer,
    record::Record,
};

use super::{At, Reader, view::View};
use crate::Result;

pub struct Judge<'a> {
    reader: &'a Reader,
    view: View<'a>,
    /// `None` is the operator.
    viewer: Option<Viewer>,
    /// The time by which each connection's grants expire, if its present config admits the person at all.
    connections: HashMap<ConnectionId, Option<Timestamp>>,
}

impl Reader {
    pub fn judge(&self, tenant: &str, who: Option<&Principal>) -> Result<Judge<'_>> {
        let viewer = who.map(|who| Viewer::of(who, &mut self.directory(tenant))).transpose()?;
        let view = View::new(self).knowing(tenant, viewer.clone());
        Ok(Judge { reader: self, view, viewer, connections: HashMap::new() })
    }

    /// Every tenant that has, or had, a record.
    pub fn tenants(&self) -> Result<std::collections::BTreeSet<String>> {
        Ok(self.connections()?.map(|row| row.namespace.tenant.clone()).collect())
    }
}

impl Judge<'_> {
    /// Whether the person, with the groups that they have now, reads a version that the feed gave this access.
    pub fn admits(&mut self, connection: ConnectionId, access: &Effective) -> Result<bool> {
        let Some(viewer) = &self.viewer else { return Ok(true) };
        if !self.connections.contains_key(&connection) {
            let row = self.reader.shown_connection(connection)?.filter(|row| row.policy.configured);
            let is_open = |audience: &Vec<Principal>| viewer.may_read(&Effective::any_of(audience), self.reader.wall);
            let row = row.filter(|row| row.policy.audience.as_ref().is_none_or(is_open));
            self.connections.insert(connection, row.map(|row| self.reader.now(&row)));
        }
        Ok(self.connections[&connection].is_some_and(|now| viewer.may_read(access, now)))
    }

    /// The record, if the person may now read the content with this hash, which was its content in that version. It
    /// has its present name and link, and the number of a version with that content.
    pub fn confirm(&mut self, id: RecordId, version: u32, hash: ContentHash) -> Result<Option<Record>> {
        let (rows, who) = (self.reader.rows.items(&[id])?, self.viewer.as_ref().map(|viewer| &viewer.who));
        let mut resolve = |at| self.reader.resolve_for(&mut self.view, &rows, at, who);
        Ok(match resolve(At::Now)? {
            Some(present) if present.content_hash != hash => {
                let old = resolve(At::Version(version))?.filter(|old| old.content_hash == hash && !old.deleted);
                old.map(|_| Record { version, ..present })
            }
            present => present,
        })
    }
}
