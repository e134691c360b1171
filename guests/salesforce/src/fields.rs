//! A row's values, each exactly as Salesforce wrote it.

use std::{cell::Cell, fmt};

use serde::de::{Deserialize, DeserializeOwned, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use tidegate_sdk::json::{Json, Text};

/// A list and not a map: fields arrive in the order of the query, and are mostly read in that order.
pub struct Fields<'a> {
    entries: Vec<(Text<'a>, &'a RawValue)>,
    /// Follows the field that was read last. The next search starts here.
    next: Cell<usize>,
}

impl<'a> Fields<'a> {
    pub fn raw(&self, name: &str) -> Option<&'a str> {
        let start = self.next.get();
        let at = (start..self.entries.len()).chain(0..start).find(|at| *self.entries[*at].0 == *name)?;
        self.next.set(at + 1);
        Some(self.entries[at].1.get())
    }

    pub fn append(&mut self, mut other: Fields<'a>) {
        self.entries.append(&mut other.entries);
    }
}

/// A field's value. Null is `None`, and invalid text is repaired.
pub fn value<T: DeserializeOwned>(fields: &Fields, name: &str) -> Option<T> {
    let raw = fields.raw(name)?;
    let may_be_invalid = raw.contains('\\');
    if may_be_invalid { Json::new(raw.into()).parse().ok() } else { serde_json::from_str(raw).ok() }
}

impl<'de> Deserialize<'de> for Fields<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Entries)
    }
}

struct Entries;

impl<'de> Visitor<'de> for Entries {
    type Value = Fields<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Fields<'de>, A::Error> {
        let mut entries = Vec::new();
        while let Some(entry) = map.next_entry()? {
            entries.push(entry);
        }
        Ok(Fields { entries, next: Cell::new(0) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_is_found_whichever_was_read_before() {
        let mut row: Fields = serde_json::from_str(r#"{"0":0,"1":1}"#).unwrap();
        row.append(serde_json::from_str(r#"{"2":2}"#).unwrap());
        for number in (0..4).flat_map(|first| (0..4).flat_map(move |second| [first, second])) {
            assert_eq!(value(&row, &number.to_string()), (number < 3).then_some(number));
        }
    }
}
