//! The feeds of share rows. No share table reports a revocation, so each pass lists them all.

use serde::{Deserialize, Serialize};
use tidegate_sdk::{Result, SyncResult, emit, json};

use crate::Settings;
use crate::api::{self, Page};
use crate::describe::{Child, Defaults, Describe, Model};
use crate::fields::{Fields, value};
use crate::principal::{self, member};

/// A share table's query, as far as it has been read. It is also the cursor.
#[derive(Serialize, Deserialize)]
pub struct Shares {
    link: String,
    table: String,
    /// Names the shared record.
    field: String,
    has_hierarchy: bool,
    /// Set where the rows grant the record's children of this object, and not the record.
    children: Option<String>,
}

impl Shares {
    fn new(Child { table, field, .. }: &Child, filter: &str, has_hierarchy: bool) -> Shares {
        let link = api::query(&format!("SELECT {field}, UserOrGroupId FROM {table} WHERE {filter}")).url;
        Shares { link, table: table.clone(), field: field.clone(), has_hierarchy, children: None }
    }
}

/// The object's own shares. A record's rule names its owner already.
pub fn own(settings: &Settings, object: &str) -> Result<Option<Shares>> {
    let describe = Describe::read(object)?;
    let defaults = Defaults::read(&describe.name)?;
    let matter = defaults.internal == Model::Private || defaults.external == Model::Private;
    let has_hierarchy = settings.has_hierarchy(&describe.name);
    Ok(describe.shares().filter(|_| matter).map(|table| Shares::new(table, "RowCause != 'Owner'", has_hierarchy)))
}

/// The shares of a master or an account that extend to the object's records.
pub fn of_parent(settings: &Settings, object: &str) -> Result<Option<Shares>> {
    let describe = Describe::read(object)?;
    let Some(parent) = describe.parent().and_then(|field| field.reference_to.first()) else { return Ok(None) };
    let filter = match Defaults::read(&describe.name)? {
        // Seeing an account because of one of its children does not reveal the others.
        Defaults { internal: Model::ByParent, external: Model::ByParent } => "RowCause != 'ImplicitParent'".into(),
        Defaults { internal: Model::Public, external: Model::Public } => return Ok(None),
        _ if describe.belongs_to_account() => format!("{}AccessLevel IN ('Read', 'Edit')", describe.name),
        _ => return Ok(None),
    };
    let shares = Describe::read(parent)?.shares().map(|it| Shares::new(it, &filter, settings.has_hierarchy(parent)));
    Ok(shares.map(|shares| Shares { children: Some(describe.name), ..shares }))
}

pub fn sync(cursor: Option<&str>, start: impl FnOnce() -> Result<Option<Shares>>) -> Result<SyncResult> {
    let Some(shares) = cursor.map_or_else(start, json::cursor)? else { return Ok(SyncResult::end()) };
    let body = api::text(api::get(&api::link(&shares.link), &shares.table)?.body);
    let page = Page::verbatim(&body)?;
    let membership = |row: &Fields| {
        let record = value(row, &shares.field)?;
        let children = |object: &String| principal::children(&record, object);
        let group = shares.children.as_ref().map_or_else(|| principal::shared(&record), children);
        Some(member(group, principal::grantee(&value(row, "UserOrGroupId")?, shares.has_hierarchy)))
    };
    emit(&Vec::from_iter(page.records.iter().filter_map(membership)));
    page.result(|link| json::encode(&Shares { link, ..shares }))
}
