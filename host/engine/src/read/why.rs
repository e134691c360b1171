//! Why an item is in the mirror or not, and why someone reads it or does not.

use std::collections::HashSet;

use serde::Serialize;
use tidegate_model::{
    Principal, Timestamp,
    access::{Access, Grant, Inheritance, Rule},
    effective::Effective,
    id::RecordId,
    identity::{Verdict, Viewer},
    record::Record,
    rows::Item,
};

use super::{ItemState, Reader, view::View};
use crate::Result;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Why {
    pub id: RecordId,
    pub connection: String,
    pub external_id: String,
    pub container_path: String,
    /// `mirrored`, `withheld`, `held`, `skipped`, `failed`, `pending`, `deleted`, `erased` or `container`.
    pub state: &'static str,
    /// Why it is in that state, or why its content is out of date.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Present when a person was named.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allowed: Option<bool>,
    /// The answer for that person, in a sentence.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<String>,
    /// The lists that a reader must each match, and the denies that they must not.
    pub rules: Vec<WhyRule>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WhyRule {
    /// `allow` or `deny`.
    pub effect: &'static str,
    /// The path of the item whose permissions these are, or `the connection's audience`.
    pub from: String,
    pub principals: Vec<Named>,
    /// From the person, through addresses and groups, to the principal here that they match. Empty if none.
    pub chain: Vec<Named>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Named {
    #[serde(flatten)]
    pub principal: Principal,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Timestamp>,
    /// No connection lists it, so no address leads to it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unknown: bool,
}

const AUDIENCE: &str = "the connection's audience";

impl Reader {
    /// One answer for each connection that knows the item.
    pub fn why(&self, id: RecordId, who: Option<&Principal>) -> Result<Vec<Why>> {
        self.items(&[id])?.iter().map(|(_, item)| self.explain(id, item, who)).collect()
    }

    fn explain(&self, id: RecordId, item: &Item, who: Option<&Principal>) -> Result<Why> {
        let view = &mut View::new(self);
        let record = view.live(id, item, None)?;
        let withheld = record.as_ref().and_then(|record| record.access.withheld());
        let (state, reason) = match (self.failing(view, id, item)?, &record) {
            _ if item.erased => ("erased", Some("an operator erased it, and it is never mirrored again".into())),
            (Some(failing), _) if failing.state == ItemState::Held => ("held", Some(failing.reason)),
            (_, Some(_)) if withheld.is_some() => ("withheld", withheld.map(ToString::to_string)),
            (failing, Some(_)) => {
                ("mirrored", failing.map(|failing| format!("it may be out of date: {}", failing.reason)))
            }
            (Some(failing), None) => (failing.state.name(), Some(failing.reason)),
            (None, None) if item.claims.is_empty() => ("deleted", Some("the source no longer has it".into())),
            (None, None) if item.body.is_none() => ("container", Some("it holds documents, and is none itself".into())),
            (None, None) => ("pending", Some("the run that listed it has not ended".into())),
        };
        let mut why = Why {
            id,
            connection: self.connection(item.connection)?.name.clone(),
            external_id: item.external_id.clone(),
            container_path: view.place(id, item)?.1.path.clone(),
            state,
            reason,
            allowed: who.map(|_| false),
            verdict: who.map(|_| "nobody reads it, since it is not in the mirror".into()),
            rules: Vec::new(),
        };
        if let Some(record) = record {
            let viewer = who.map(|who| Viewer::of(who, &mut self.directory(&record.tenant))).transpose()?;
            let origins = self.rules_above(view, id, item)?;
            why.rules = self.list_rules(&record, &origins, viewer.as_ref())?;
            if let Some(viewer) = viewer {
                let verdict = viewer.verdict(&record.access, self.now_of(&record)?);
                why.allowed = Some(verdict == Verdict::Admitted);
                why.verdict = Some(sentence(&verdict, &viewer, &origins, self.now_of(&record)?));
            }
        }
        Ok(why)
    }

    /// The rules that reach the item, each with its path, nearest first.
    fn rules_above(&self, view: &mut View, id: RecordId, item: &Item) -> Result<Origins> {
        let (mut rules, mut seen, mut next) = (Vec::new(), HashSet::new(), Some((id, item.clone())));
        while let Some((id, item)) = next.take().filter(|(id, _)| seen.insert(*id)) {
            if let Access::Rule(rule) = &item.access {
                rules.push((view.place(id, &item)?.1.path.clone(), rule.clone()));
                if rule.parent == Inheritance::Replace {
                    break;
                }
            }
            let parents = self.rows.items(item.parent.as_slice())?;
            next = parents.into_iter().find(|(_, parent)| parent.connection == item.connection);
        }
        let audience = self.connection(item.connection)?.policy.audience.as_deref().map(Effective::any_of);
        Ok(Origins { rules, audience })
    }

    fn list_rules(&self, record: &Record, origins: &Origins, viewer: Option<&Viewer>) -> Result<Vec<WhyRule>> {
        let Effective::Listed(readers) = &record.access else { return Ok(Vec::new()) };
        let (directory, now) = (&mut self.directory(&record.tenant), self.now_of(record)?);
        let mut rule = |effect, from: &str, grants: &[Grant], chain: Vec<Principal>| {
            let mut name = |principal: &Principal, expires_at| {
                let party = directory.party(principal)?;
                let is_listed = matches!(principal, Principal::Email(_) | Principal::Domain(_)) || party.is_some();
                let unknown =
                    if let Principal::Tenant(_) = principal { !directory.has_directory()? } else { !is_listed };
                Ok(Named {
                    principal: principal.clone(),
                    name: party.and_then(|(party, _)| party.name),
                    expires_at,
                    unknown,
                })
            };
            let principals = grants.iter().map(|grant| name(&grant.to, grant.expires_at)).collect::<Result<_>>()?;
            let chain = chain.iter().map(|step| name(step, None)).collect::<Result<_>>()?;
            Ok(WhyRule { effect, from: from.into(), principals, chain })
        };
        let allows = readers.all_of().iter().map(|list| {
            let chain = viewer.and_then(|viewer| Some(viewer.chain(&viewer.matching(list, now)?.to)));
            ("allow", origins.of_list(list), list.clone(), chain.unwrap_or_default())
        });
        let denies = readers.deny().iter().map(|denied| {
            let chain = viewer.map(|viewer| viewer.chain(denied)).unwrap_or_default();
            ("deny", origins.of_deny(denied), vec![Grant { to: denied.clone(), expires_at: None }], chain)
        });
        allows.chain(denies).map(|(effect, from, grants, chain)| rule(effect, from, &grants, chain)).collect()
    }
}

/// Where the parts of an item's effective access come from.
struct Origins {
    rules: Vec<(String, Rule)>,
    audience: Option<Effective>,
}

impl Origins {
    fn of_list(&self, list: &[Grant]) -> &str {
        if matches!(&self.audience, Some(Effective::Listed(audience)) if audience.all_of() == [list]) {
            return AUDIENCE;
        }
        // The rule that gives most of the list, and the nearest of those. An empty list is the nearest rule's.
        let shared = |rule: &Rule| rule.all_of.iter().flatten().filter(|grant| list.contains(grant)).count();
        let best = self.rules.iter().rev().max_by_key(|(_, rule)| shared(rule));
        best.filter(|(_, rule)| list.is_empty() || shared(rule) > 0).map_or(EARLIER, |(path, _)| path)
    }

    fn of_deny(&self, denied: &Principal) -> &str {
        self.rules.iter().find(|(_, rule)| rule.deny.contains(denied)).map_or(EARLIER, |(path, _)| path)
    }
}

const EARLIER: &str = "the permissions that its stored content was fetched under";

fn sentence(verdict: &Verdict, viewer: &Viewer, origins: &Origins, now: Timestamp) -> String {
    match verdict {
        Verdict::Admitted => "they match a grant in every list, and no deny".into(),
        Verdict::Withheld(reason) => format!("nobody reads it: {reason}"),
        Verdict::Inactive => "the directory says that they are disabled or removed, so they match nothing".into(),
        Verdict::Denied(denied) => format!("{} denies {denied}, which they match", origins.of_deny(denied)),
        Verdict::NotListed(list) => {
            let grants = origins.rules.iter().flat_map(|(_, rule)| rule.all_of.iter().flatten());
            let mut expired = grants.filter_map(|grant| Some((grant, grant.expires_at.filter(|at| *at <= now)?)));
            let note = match expired.find(|(grant, _)| !viewer.chain(&grant.to).is_empty()) {
                Some((grant, at)) => format!("; a grant to {} expired at {at:.0}", grant.to),
                None if viewer.person.is_none() => "; no directory knows them".into(),
                None => String::new(),
            };
            format!("they match no grant of {}{note}", origins.of_list(list))
        }
    }
}
