//! The part of SOQL that reads one object: fields of its own and of its parents, `AND`, `IN` and `ORDER BY`.

use std::cmp::Ordering;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    api::{Error, VERSION},
    data::{Data, stamp},
    schema::{Field, Object},
};

/// Which resource was asked.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Resource {
    Query,
    QueryAll,
    Tooling,
}

/// A field, or a field of the row that a reference names.
struct Column<'a> {
    via: Option<&'a Field>,
    name: String,
    kind: &'a str,
}

struct Condition<'a> {
    column: Column<'a>,
    operator: &'a str,
    values: Vec<Value>,
}

fn malformed(what: &str) -> Error {
    Error(400, "MALFORMED_QUERY", format!("unexpected token: {what}"))
}

fn cut<'a>(text: &'a str, keyword: &str) -> (&'a str, Option<&'a str>) {
    text.split_once(keyword).map_or((text, None), |(before, after)| (before, Some(after)))
}

pub(super) fn run(data: &Data, resource: Resource, soql: &str) -> Result<Vec<Value>, Error> {
    let (rest, order) = cut(soql.strip_prefix("SELECT ").ok_or_else(|| malformed(soql))?, " ORDER BY ");
    let (rest, filter) = cut(rest, " WHERE ");
    let (selected, name) = rest.split_once(" FROM ").ok_or_else(|| malformed(rest))?;
    let object = data.object(name).filter(|it| (it.name == "RestrictionRule") == (resource == Resource::Tooling));
    let object =
        object.ok_or_else(|| Error(400, "INVALID_TYPE", format!("sObject type '{name}' is not supported.")))?;

    let names = Vec::from_iter(selected.split(',').map(str::trim));
    if let Some((_, twice)) = names.iter().enumerate().find(|(at, name)| names[..*at].contains(name)) {
        return Err(Error(400, "INVALID_FIELD", format!("duplicate field selected: {twice}")));
    }
    let columns = names.iter().map(|name| column(data, object, name)).collect::<Result<Vec<_>, _>>()?;
    let conditions = filter.into_iter().flat_map(|filter| filter.split(" AND "));
    let conditions = conditions.map(|text| condition(data, object, text)).collect::<Result<Vec<_>, _>>()?;
    let picks_links = |it: &Condition| it.column.name.ends_with("Id") && matches!(it.operator, "=" | "IN");
    if object.name == "ContentDocumentLink" && !conditions.iter().any(picks_links) {
        return Err(Error(
            400,
            "MALFORMED_QUERY",
            "Implementation restriction: ContentDocumentLink needs a filter".into(),
        ));
    }

    let is_visible = |row: &&Value| resource == Resource::QueryAll || row["IsDeleted"] == false;
    let matches = |row: &&Value| conditions.iter().all(|condition| condition.holds(data, row));
    let mut rows = Vec::from_iter(data.rows_of(object).filter(is_visible).filter(matches));
    // Without `ORDER BY`, no order is promised.
    rows.reverse();
    for key in order.into_iter().flat_map(|order| order.rsplit(',')) {
        let (name, descending) = cut(key.trim().trim_end_matches(" ASC"), " DESC");
        let column = column(data, object, name)?;
        rows.sort_by(|a, b| {
            let order = compare(column.of(data, a), column.of(data, b));
            if descending.is_some() { order.reverse() } else { order }
        });
    }
    Ok(rows.into_iter().map(|row| project(data, object, &columns, row)).collect())
}

fn column<'a>(data: &'a Data, object: &'a Object, path: &str) -> Result<Column<'a>, Error> {
    let find = || {
        let Some((relationship, name)) = path.split_once('.') else {
            return object.field(path).map(|field| Column { via: None, name: field.name.clone(), kind: &field.kind });
        };
        let via = object.fields.iter().find(|field| field.relationship().as_deref() == Some(relationship))?;
        let kind = match &via.targets[..] {
            [target] => &data.object(target)?.field(name)?.kind,
            _ if ["Name", "Email", "Type"].contains(&name) => "string",
            _ => return None,
        };
        Some(Column { via: Some(via), name: name.to_owned(), kind })
    };
    find().ok_or_else(|| Error(400, "INVALID_FIELD", format!("No such column '{path}' on entity '{}'.", object.name)))
}

fn condition<'a>(data: &'a Data, object: &'a Object, text: &'a str) -> Result<Condition<'a>, Error> {
    let [path, operator, literals] = Vec::from_iter(text.splitn(3, ' '))[..] else { return Err(malformed(text)) };
    let column = column(data, object, path)?;
    let literals = match operator {
        "IN" => literals.strip_prefix('(').and_then(|list| list.strip_suffix(')')).ok_or_else(|| malformed(text))?,
        "=" | "!=" | ">" | ">=" | "<=" => literals,
        _ => return Err(malformed(operator)),
    };
    let literal = |text: &str| {
        let value = match column.kind {
            "boolean" => text.parse::<bool>().ok().map(Value::from),
            "datetime" => text.parse::<Timestamp>().ok().map(|time| stamp(time).into()),
            _ => text
                .strip_prefix('\'')
                .and_then(|it| it.strip_suffix('\''))
                .filter(|it| !it.contains('\''))
                .map(Value::from),
        };
        value.ok_or_else(|| malformed(text))
    };
    let values = literals.split(',').map(str::trim).map(literal).collect::<Result<_, _>>()?;
    Ok(Condition { column, operator, values })
}

/// Letter case is ignored.
fn compare(a: &Value, b: &Value) -> Ordering {
    let [left, right] =
        [a, b].map(|value| value.as_str().unwrap_or_default().bytes().map(|byte| byte.to_ascii_lowercase()));
    a.as_bool().cmp(&b.as_bool()).then_with(|| left.cmp(right))
}

impl Column<'_> {
    fn of<'a>(&self, data: &'a Data, row: &'a Value) -> &'a Value {
        let row = self.via.map_or(Some(row), |via| data.rows.get(row[&via.name].as_str()?));
        row.map_or(&Value::Null, |row| &row[&self.name])
    }
}

impl Condition<'_> {
    fn holds(&self, data: &Data, row: &Value) -> bool {
        let actual = self.column.of(data, row);
        self.values.iter().map(|value| compare(actual, value)).any(|order| match self.operator {
            "!=" => order.is_ne(),
            ">" => order.is_gt(),
            ">=" => order.is_ge(),
            "<=" => order.is_le(),
            _ => order.is_eq(),
        })
    }
}

fn project(data: &Data, object: &Object, columns: &[Column], row: &Value) -> Value {
    let head = |kind: &str, id: &str| json!({ "attributes": { "type": kind, "url": format!("{VERSION}/sobjects/{kind}/{id}") } });
    let mut record = head(object.name, row["Id"].as_str().unwrap());
    for column in columns {
        let Some(via) = column.via else {
            record[&column.name] = row[&column.name].clone();
            continue;
        };
        let parent = &mut record[via.relationship().unwrap()];
        let Some(id) = row[&via.name].as_str().filter(|id| !id.is_empty()) else { continue };
        let kind = data.object_of(id).map_or("Organization", |object| object.name);
        if parent.is_null() {
            *parent = head(if via.targets.len() > 1 { "Name" } else { kind }, id);
        }
        parent[&column.name] = if column.name == "Type" { kind.into() } else { column.of(data, row).clone() };
    }
    record
}
