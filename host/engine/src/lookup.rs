//! A tenant's people and groups, as the store has them.

use std::collections::HashMap;

use tidegate_model::{
    Timestamp,
    id::FeedId,
    identity::{Directory, Known, Lookup, PersonId},
    rows::{ConnectionRow, FeedRow, fact_prefix},
};
use tidegate_store::Snapshot;

use crate::{Error, Result, roster::Roster};

pub type StoredDirectory<'a> = Directory<StoredFacts<'a>>;

pub struct StoredFacts<'a> {
    rows: &'a dyn Snapshot,
    roster: &'a Roster,
    tenant: String,
    /// The time that a connection is judged at.
    now: Box<dyn Fn(&ConnectionRow) -> Timestamp + 'a>,
    feeds: HashMap<FeedId, Option<FeedRow>>,
}

pub fn directory<'a>(
    rows: &'a dyn Snapshot,
    roster: &'a Roster,
    tenant: &str,
    now: impl Fn(&ConnectionRow) -> Timestamp + 'a,
) -> StoredDirectory<'a> {
    Directory::new(StoredFacts { rows, roster, tenant: tenant.into(), now: Box::new(now), feeds: HashMap::new() })
}

impl Lookup for StoredFacts<'_> {
    type Error = Error;

    fn facts(&mut self, subject: PersonId) -> Result<Vec<Known>> {
        let mut known = Vec::new();
        for fact in self.rows.scan_facts(fact_prefix(&self.tenant, subject))? {
            let connection = self.roster.get(self.rows, fact.connection)?;
            let Some(connection) = connection.filter(|row| row.namespace.tenant == self.tenant) else { continue };
            for feed in &fact.claims {
                if !self.feeds.contains_key(feed) {
                    self.feeds.insert(*feed, self.rows.feed(connection.id, *feed)?);
                }
            }
            let feeds: Vec<_> = fact.claims.iter().filter_map(|feed| self.feeds.get(feed)?.as_ref()).collect();
            known.extend(Known::new(fact, &connection.policy, &feeds, (self.now)(&connection)));
        }
        Ok(known)
    }

    fn has_directory(&mut self) -> Result<bool> {
        for connection in self.roster.directories(self.rows)?.iter().filter(|row| row.namespace.tenant == self.tenant) {
            let now = (self.now)(connection);
            let is_complete = |feed: &FeedRow| feed.reconciled_at.is_some() && feed.is_trusted(&connection.policy, now);
            if self.rows.feeds(connection.id)?.iter().all(|feed| feed.retired || is_complete(feed)) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
