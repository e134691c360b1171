//! The feed of who reads each file.
//!
//! A file's reader is in both of its gates. A user whom it is shared with is put in both. For a linked record, one
//! gate holds the readers of its object and the other those with access to the record. So the records of one object
//! only can count, or access to one record would combine with permission on another's object.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use tidegate_sdk::{Change, Connection, Principal, Result, SyncResult, emit};

use crate::api::{self, Id, Page};
use crate::describe::Describe;
use crate::fields::value;
use crate::principal::{self, Sharing, member};
use crate::{FILES, is_same, listing};

/// As many as fit a URL.
const IDS_PER_QUERY: usize = 450;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct File {
    id: Id,
    /// `P` hides it from the readers of linked records.
    sharing_privacy: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Link {
    content_document_id: Id,
    linked_entity_id: Id,
    linked_entity: Option<Entity>,
    visibility: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Entity {
    r#type: String,
}

fn list(ids: &[&Id]) -> String {
    Vec::from_iter(ids.iter().map(|id| format!("'{id}'"))).join(",")
}

/// The cursor is the link to the next page of files.
pub fn sync(connection: &Connection, cursor: Option<&str>) -> Result<SyncResult> {
    let first = || api::query("SELECT Id, SharingPrivacy FROM ContentDocument");
    let page: Page<File> = api::page(&cursor.map_or_else(first, api::link), FILES)?;
    let mut links = Vec::<Link>::new();
    for ids in Vec::from_iter(page.records.iter().map(|file| &file.id)).chunks(IDS_PER_QUERY) {
        let soql = format!(
            "SELECT ContentDocumentId, LinkedEntityId, LinkedEntity.Type, Visibility FROM ContentDocumentLink \
             WHERE ContentDocumentId IN ({})",
            list(ids)
        );
        links.extend(api::all(api::query(&soql), "ContentDocumentLink")?);
    }

    let private = page.records.iter().filter(|file| file.sharing_privacy.as_deref() == Some("P"));
    let private = BTreeSet::from_iter(private.map(|file| &file.id));
    let mut changes = Vec::new();
    // By the object's place in the scope.
    let mut on_records = BTreeMap::<usize, Vec<&Link>>::new();
    for link in &links {
        let file = &link.content_document_id;
        let mut admit =
            |who: Principal| changes.extend(principal::file_gates(file).map(|gate| member(gate, who.clone())));
        match link.linked_entity.as_ref().map_or("", |entity| &entity.r#type) {
            "User" => admit(principal::party(&link.linked_entity_id)),
            _ if !matches!(&*link.visibility, "AllUsers" | "InternalUsers") => {}
            "Organization" => admit(principal::internal_users()),
            _ if private.contains(file) => {}
            object => {
                if let Some(place) = connection.scope.iter().position(|entry| is_same(entry, object)) {
                    on_records.entry(place).or_default().push(link);
                }
            }
        }
    }
    let mut settled = BTreeSet::new();
    for (place, mut links) in on_records {
        links.retain(|link| !settled.contains(&link.content_document_id));
        settled.extend(links.iter().map(|link| &link.content_document_id));
        changes.extend(through_records(connection, connection.scope[place].trim(), &links)?);
    }
    emit(&changes);
    page.result(|link| link)
}

fn through_records(connection: &Connection, object: &str, links: &[&Link]) -> Result<Vec<Change>> {
    let sharing = Sharing::of(&Describe::read(object)?, &connection.settings()?);
    let fields = Vec::from_iter(["Id"].into_iter().chain(sharing.fields())).join(",");
    let mut grantees = BTreeMap::new();
    let records = BTreeSet::from_iter(links.iter().map(|link| &link.linked_entity_id));
    for ids in Vec::from_iter(records).chunks(IDS_PER_QUERY) {
        for body in listing::bodies(&format!("SELECT {fields} FROM {object} WHERE Id IN ({})", list(ids)), object)? {
            for row in Page::verbatim(&body)?.records {
                grantees.extend(value(&row, "Id").map(|id| (Id::clone(&id), sharing.grantees(&id, &row))));
            }
        }
    }
    let mut changes = Vec::new();
    for link in links {
        let [of_object, of_record] = principal::file_gates(&link.content_document_id);
        changes.push(member(of_object, principal::internal_readers(&sharing.object)));
        let grantees = grantees.get(&link.linked_entity_id).into_iter().flatten();
        changes.extend(grantees.map(|grantee| member(of_record.clone(), grantee.clone())));
    }
    Ok(changes)
}
