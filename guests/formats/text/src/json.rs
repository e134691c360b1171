//! JSON records, as lists of fields.

use mail_parser::DateTime;
use serde_json::{Deserializer, Value};
use tidegate_format_kit::{Extraction, plain};

use crate::{chat, html};

const TITLE_FIELDS: [&str; 3] = ["title", "name", "subject"];

/// Reads one value, or several in a row. What only looks like JSON, with comments for instance, is kept as text.
pub fn read(text: &str) -> Extraction {
    chat::read(text).or_else(|| records(text)).unwrap_or_else(|| Extraction::whole(plain(text)))
}

fn records(text: &str) -> Option<Extraction> {
    let (mut markdown, mut title) = (String::new(), None);
    for (index, value) in Deserializer::from_str(text).into_iter::<Value>().enumerate() {
        let value = value.ok()?;
        title = title_of(&value).filter(|_| index == 0);
        for record in value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice) {
            let start = markdown.len();
            match record {
                Value::Object(_) | Value::Array(_) => members(record, 0, &mut markdown),
                _ => markdown += &scalar(record),
            }
            if markdown.len() > start {
                markdown.truncate(markdown.trim_end().len());
                // A blank line alone would run two records together as one list.
                markdown += SEPARATOR;
            }
        }
    }
    markdown.truncate(markdown.len().saturating_sub(SEPARATOR.len()));
    Some(Extraction { title, ..Extraction::whole(markdown) })
}

const SEPARATOR: &str = "\n\n---\n\n";

fn title_of(value: &Value) -> Option<String> {
    let fields = value.as_object()?;
    let field = |wanted: &&str| fields.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted))?.1.as_str();
    TITLE_FIELDS.iter().find_map(field).map(String::from)
}

fn members(value: &Value, depth: usize, markdown: &mut String) {
    match value {
        Value::Object(fields) => fields.iter().for_each(|(name, value)| item(name, value, depth, markdown)),
        Value::Array(values) => {
            values.iter().zip(1_usize..).for_each(|(value, number)| item(&number.to_string(), value, depth, markdown));
        }
        _ => {}
    }
}

/// A field with nothing in it is left out, or every record would match the names of all fields.
fn item(name: &str, value: &Value, depth: usize, markdown: &mut String) {
    let (start, indent) = (markdown.len(), "  ".repeat(depth));
    markdown.extend([&indent, "- ", &name.replace(['\r', '\n'], " "), ":"]);
    let is_nested = |value: &Value| value.is_object() || value.is_array();
    let text = match value {
        Value::Array(values) if !values.iter().any(is_nested) => {
            values.iter().map(scalar).filter(|text| !text.is_empty()).collect::<Vec<_>>().join("; ")
        }
        _ => time(name, value).unwrap_or_else(|| scalar(value)),
    };
    if text.is_empty() {
        markdown.push('\n');
        let before = markdown.len();
        members(value, depth + 1, markdown);
        if markdown.len() == before {
            markdown.truncate(start);
        }
    } else {
        markdown.extend([" ", &text.replace('\n', &format!("\n{indent}  ")), "\n"]);
    }
}

/// The Salesforce connector writes dates as microseconds since 1970, by which nobody would search. A number of that
/// size is taken for one if it falls exactly on a midnight, or if its field is named like a time.
fn time(name: &str, value: &Value) -> Option<String> {
    const SECOND: i64 = 1_000_000;
    const DAY: i64 = 86_400 * SECOND;
    let micros = value.as_i64().filter(|micros| (3650 * DAY..100_000 * DAY).contains(micros))?;
    let written = DateTime::from_timestamp(micros / SECOND).to_rfc3339();
    if micros % DAY == 0 {
        return Some(written[.."YYYY-MM-DD".len()].into());
    }
    let is_named = ["Date", "Time", "stamp"].iter().any(|ending| name.trim_end_matches("__c").ends_with(ending));
    Some(written).filter(|_| is_named)
}

fn scalar(value: &Value) -> String {
    match value {
        Value::String(text) if is_rich_text(text) => html::read(text).sections.remove(0).markdown,
        Value::String(text) => plain(text.trim()),
        Value::Bool(_) | Value::Number(_) => value.to_string(),
        Value::Null | Value::Array(_) | Value::Object(_) => String::new(),
    }
}

/// As Salesforce and SharePoint store it.
fn is_rich_text(text: &str) -> bool {
    let tag = text.strip_prefix('<').and_then(|rest| rest.split([' ', '>']).next());
    matches!(tag, Some("p" | "div" | "span" | "ul" | "ol" | "b" | "strong" | "h1" | "h2" | "h3" | "table"))
        && text.contains("</")
}
