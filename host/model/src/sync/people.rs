//! What a listing does to the facts about people and groups.

use std::collections::BTreeSet;

use super::Batch;
use crate::{
    Principal,
    contract::{Cadence, Person},
    id::{FeedId, RecordId},
    rows::{AuditKind, ChangeRow, Fact, Party, Statement, fact_id},
};

#[derive(Clone, Debug)]
pub enum Told {
    /// A group has only a name and addresses.
    Party {
        patch: Person,
        is_group: bool,
    },
    Removed(Principal),
    Member {
        member: Principal,
        group: Principal,
        is_member: bool,
    },
}

impl Told {
    /// Its subject, and the kind of statement that it makes.
    pub(super) fn statement(&self) -> (&Principal, Statement) {
        match self {
            Told::Party { patch: Person { id, .. }, .. } | Told::Removed(id) => (id, Statement::Is(Party::default())),
            Told::Member { member, group, .. } => (member, Statement::MemberOf(group.clone())),
        }
    }
}

impl Batch {
    /// Takes in the result of looking for the facts `ids`.
    pub fn add_facts(&mut self, ids: &[RecordId], found: Vec<(RecordId, Fact)>) {
        self.facts.extend(ids.iter().map(|id| (*id, (None, None))));
        for (id, fact) in found.into_iter().filter(|(_, fact)| fact.connection == self.writes.connection.id) {
            self.facts.insert(id, (Some(fact.clone()), Some(fact)));
        }
    }

    pub fn has_fact(&self, id: RecordId) -> bool {
        self.facts.contains_key(&id)
    }

    /// Applies what `feed` said. The facts that it names must be loaded.
    pub(super) fn apply_told(&mut self, feed: FeedId, told: &[(RecordId, Told)]) {
        let (connection, is_directory) = (self.connection().id, self.connection().policy.directory);
        let mut refused = 0;
        for (id, told) in told {
            let (subject, says) = told.statement();
            if !is_directory && !says.is_local(subject) {
                refused += 1;
                continue;
            }
            let (_, row) = self.facts.entry(*id).or_default();
            let new = || Fact { connection, subject: subject.clone(), says, claims: Vec::new(), was_trusted: false };
            let fact = row.get_or_insert_with(new);
            match (told, &mut fact.says) {
                (Told::Party { patch, is_group }, Statement::Is(party)) => party.patch(patch, *is_group),
                (Told::Removed(_), Statement::Is(party)) => party.removed = true,
                _ => {}
            }
            fact.claims.retain(|claim| *claim != feed);
            if !matches!(told, Told::Member { is_member: false, .. }) {
                fact.claims.push(feed);
                self.renewed.insert((feed, *id));
            }
        }
        if refused > 0 {
            self.writes.connection.refused_people = true;
            let message = format!("{refused} changes to the tenant's people and groups, which need `directory = true`");
            self.audit(AuditKind::ChangeRefused, None, message);
        }
    }

    /// Whether this batch has brought back someone whom a directory had removed.
    pub fn has_restored_people(&self) -> bool {
        let is_restored = |(before, after): &(Option<Fact>, Option<Fact>)| {
            party(before).zip(party(after)).is_some_and(|(old, new)| old.removed && !new.removed && !new.is_group)
        };
        self.connection().policy.directory && self.facts.values().any(is_restored)
    }

    /// Has the permissions feeds other than `feed` list everything. A directory leaves a deleted person out of its
    /// groups, and says nothing of them when the person returns. All of the connection's feeds must be loaded.
    pub fn doubt_memberships(&mut self, feed: FeedId) {
        let now = self.now;
        for row in self.feeds_mut().filter(|row| row.id != feed && row.spec.cadence == Cadence::Permissions) {
            (row.relist, row.doubted_at) = (true, now);
        }
    }

    pub(super) fn sweep_facts(&mut self, feed: FeedId, unrenewed: &[RecordId]) {
        for id in unrenewed {
            if let Some((_, Some(fact))) = self.facts.get_mut(id) {
                fact.claims.retain(|claim| *claim != feed);
            }
        }
    }

    /// Writes the facts that changed, and tells the change feed of each principal that they are about.
    pub(super) fn write_facts(&mut self) {
        let mut announced = BTreeSet::new();
        for (id, (before, after)) in std::mem::take(&mut self.facts) {
            let after = after.and_then(|fact| self.settle_fact(fact));
            let claims = |fact: &Option<Fact>| fact.as_ref().map(|fact| fact.claims.clone()).unwrap_or_default();
            self.write_claims(id, &claims(&before), &claims(&after));
            let meaning = |fact: &Option<Fact>| fact.as_ref().map(|fact| (fact.says.clone(), fact.was_trusted));
            if let Some(fact) = after.as_ref().or(before.as_ref()).filter(|_| meaning(&before) != meaning(&after)) {
                announced.insert(fact.subject.clone());
                // Whoever asked by an address that was gained or lost now gets another answer.
                announced.extend(self.write_addresses(fact, party(&before), party(&after)));
            }
            for (fact, sign) in [(&before, -1), (&after, 1)] {
                fact.iter().for_each(|fact| self.writes.connection.tally.count_fact(fact, sign));
            }
            if before != after {
                self.writes.facts.push((id, after));
            }
        }
        let connection = self.connection().id;
        self.stats.principals += announced.len() as u64;
        self.writes.changes.extend(announced.into_iter().map(|principal| ChangeRow::Principal(connection, principal)));
    }

    /// A membership with no claim is gone. A party with none is removed.
    fn settle_fact(&self, mut fact: Fact) -> Option<Fact> {
        fact.claims.sort_unstable();
        match &mut fact.says {
            Statement::Is(party) => party.removed |= fact.claims.is_empty(),
            _ if fact.claims.is_empty() => return None,
            _ => {}
        }
        let policy = &self.connection().policy;
        let mut feeds = fact.claims.iter().filter_map(|feed| self.rows.feed(*feed));
        fact.was_trusted = (policy.directory || fact.says.is_local(&fact.subject))
            && feeds.any(|feed| feed.is_trusted(policy, self.now));
        Some(fact)
    }

    /// Returns the addresses that the party gained or lost, unless it is new.
    fn write_addresses(&mut self, fact: &Fact, before: Option<&Party>, after: Option<&Party>) -> Vec<Principal> {
        let addresses =
            |party: Option<&Party>| BTreeSet::from_iter(party.into_iter().flat_map(|party| party.emails.clone()));
        let (old, new) = (addresses(before), addresses(after));
        let mut changed = Vec::new();
        for address in old.symmetric_difference(&new) {
            let (subject, says) = (Principal::Email(address.clone()), Statement::AddressOf(fact.subject.clone()));
            let id = fact_id(&self.connection().namespace.tenant, fact.connection, &subject, &says);
            changed.extend(before.map(|_| subject.clone()));
            let row = Fact { connection: fact.connection, subject, says, claims: Vec::new(), was_trusted: false };
            self.writes.facts.push((id, new.contains(address).then_some(row)));
        }
        changed
    }
}

fn party(fact: &Option<Fact>) -> Option<&Party> {
    match &fact.as_ref()?.says {
        Statement::Is(party) => Some(party),
        _ => None,
    }
}

impl Party {
    fn patch(&mut self, patch: &Person, is_group: bool) {
        self.is_group = is_group;
        self.removed = false;
        self.name = patch.name.clone().or(self.name.take());
        self.guest = patch.guest.or(self.guest);
        self.disabled = patch.enabled.map_or(self.disabled, |enabled| !enabled);
        if let Some(managers) = &patch.managers {
            self.managers.clone_from(managers);
        }
        if let Some(emails) = &patch.emails {
            self.emails.clone_from(emails);
        }
        if let Principal::Email(own) = &patch.id
            && let Err(at) = self.emails.binary_search(own)
        {
            self.emails.insert(at, own.clone());
        }
    }
}
