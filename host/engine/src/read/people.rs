//! People: who someone is, and whom to ask about a record.

use serde::{Deserialize, Serialize};
use tidegate_model::{
    Principal,
    identity::{Edge, PersonId, Relation, Viewer},
    record::Record,
    rows::{Party, Statement},
};
use tidegate_store::Shelved;

use super::Reader;
use crate::{Result, lookup::StoredDirectory};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum PersonKind {
    Person,
    Group,
    /// An address, or an id that nothing lists.
    Placeholder,
}

impl PersonKind {
    pub fn name(self) -> &'static str {
        match self {
            PersonKind::Person => "person",
            PersonKind::Group => "group",
            PersonKind::Placeholder => "placeholder",
        }
    }
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Person {
    pub id: PersonId,
    pub principal: Principal,
    pub kind: PersonKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub emails: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub guest: Option<bool>,
    /// Neither disabled nor removed.
    pub enabled: bool,
    /// `ALIAS_OF`, `REPORTS_TO`, and `MEMBER_OF` for direct memberships.
    pub edges: Vec<Edge>,
}

/// Everything that a person matches, for filtering in another index.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Matches {
    /// They read a record if each of its `allOf` lists has an unexpired grant to one of these…
    pub principals: Vec<Principal>,
    /// …and its `deny` list has none of these.
    pub denied_as: Vec<Principal>,
}

/// Who someone is, and what they match.
#[derive(Debug, Serialize)]
pub struct Profile {
    #[serde(flatten)]
    pub person: Person,
    #[serde(flatten)]
    pub matches: Matches,
}

/// Someone to ask about a record.
#[derive(Debug, Serialize)]
pub struct Authority {
    /// The first of last modifier, owner and author that they are.
    pub role: Relation,
    #[serde(flatten)]
    pub person: Person,
}

/// A source's own user, bound to a directory's person by a verified match.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Binding {
    pub person: Principal,
    /// The binding lasts only while this address is still the user's, and that person's alone.
    pub address: String,
}

impl Shelved for Binding {
    const SHELF: &'static str = "bindings";
}

impl Reader {
    /// The principal that has this id, if any connection of the tenant has listed it.
    pub fn principal(&self, tenant: &str, id: PersonId) -> Result<Option<Principal>> {
        Ok(self.directory(tenant).facts_by_id(id)?.first().map(|known| known.fact.subject.clone()))
    }

    pub fn person(&self, tenant: &str, who: &Principal) -> Result<Person> {
        self.describe(&mut self.directory(tenant), who)
    }

    pub fn matches(&self, tenant: &str, who: &Principal) -> Result<Matches> {
        let (principals, denied_as) = Viewer::of(who, &mut self.directory(tenant))?.principals();
        Ok(Matches { principals, denied_as })
    }

    pub fn profile(&self, tenant: &str, who: &Principal) -> Result<Profile> {
        Ok(Profile { person: self.person(tenant, who)?, matches: self.matches(tenant, who)? })
    }

    /// The record's last modifier, owner and author, each once, less anyone who is disabled or may not read it.
    /// `record` must be the present version.
    pub fn authorities(&self, record: &Record) -> Result<Vec<Authority>> {
        let directory = &mut self.directory(&record.tenant);
        let mut authorities: Vec<Authority> = Vec::new();
        for edge in &record.edges {
            let who = self.alias_target(directory, &edge.principal)?.unwrap_or_else(|| edge.principal.clone());
            let person = self.describe(directory, &who)?;
            // A source's own user reads through their address, as they would if they asked.
            let reads_as = match person.emails.first() {
                Some(address) if who.is_local() => Principal::Email(address.clone()),
                _ => who,
            };
            let is_new = authorities.iter().all(|known| known.person.id != person.id);
            if is_new
                && person.enabled
                && Viewer::of(&reads_as, directory)?.may_read(&record.access, self.now_of(record)?)
            {
                authorities.push(Authority { role: edge.relation, person });
            }
        }
        Ok(authorities)
    }

    fn describe(&self, directory: &mut StoredDirectory, who: &Principal) -> Result<Person> {
        let party = directory.party(who)?.map(|(party, _)| party);
        let kind = match &party {
            Some(party) if party.is_group => PersonKind::Group,
            Some(_) => PersonKind::Person,
            None => PersonKind::Placeholder,
        };
        let own_address = if let Principal::Email(address) = who { vec![address.clone()] } else { Vec::new() };
        let party = party.unwrap_or(Party { emails: own_address, ..Party::default() });
        let mut edges = Vec::from_iter(self.alias_target(directory, who)?.map(|to| Edge::new(Relation::AliasOf, &to)));
        edges.extend(party.managers.iter().map(|manager| Edge::new(Relation::ReportsTo, manager)));
        for known in directory.facts(who)?.iter() {
            if let Statement::MemberOf(group) = &known.fact.says
                && directory.party(group)?.is_none_or(|(group, _)| !group.removed)
            {
                edges.push(Edge::new(Relation::MemberOf, group));
            }
        }
        let enabled = party.is_active();
        let Party { name, emails, guest, .. } = party;
        Ok(Person { id: PersonId::of(who), principal: who.clone(), kind, name, emails, guest, enabled, edges })
    }

    /// The directory's person that an address or a source's own user stands for.
    fn alias_target(&self, directory: &mut StoredDirectory, who: &Principal) -> Result<Option<Principal>> {
        Ok(match who {
            Principal::Email(address) => directory.holder(address)?.only().filter(|holder| *holder != who).cloned(),
            Principal::Local(id) => match self.rows.shelved::<Binding>(id)? {
                Some(Binding { person, address })
                    if directory.party(who)?.is_some_and(|(user, _)| user.emails.contains(&address))
                        && directory.holder(&address)?.only() == Some(&person) =>
                {
                    Some(person)
                }
                _ => None,
            },
            _ => None,
        })
    }
}
