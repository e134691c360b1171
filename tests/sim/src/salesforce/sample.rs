//! The org that request budgets and benchmarks are stated for.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{Org, data::stamp};
use crate::organisation::Organisation;

/// An account's own fields that hold data, in describe order.
const STANDARD: [&str; 6] = ["Id", "Name", "Industry", "BillingCity", "AnnualRevenue", "Description"];

/// Custom fields take these types in turn.
const KINDS: [&str; 10] =
    ["string", "picklist", "currency", "boolean", "date", "textarea", "int", "email", "datetime", "phone"];

/// The accounts of a filled org.
pub struct Accounts {
    pub ids: Vec<String>,
    /// The name and type of each custom field.
    custom: Vec<(String, &'static str)>,
}

impl Org {
    /// Private accounts among a hundred people, each with this many fields of data, and at least six. Person `n` owns
    /// those whose number is `n` modulo 100, and has a share of the one before each.
    pub fn fill(&self, accounts: usize, fields: usize) -> Accounts {
        let names = (STANDARD.len()..fields).map(|number| format!("Detail_{number}__c"));
        let custom = Vec::from_iter(names.zip(KINDS.into_iter().cycle()));
        custom.iter().for_each(|(name, kind)| self.add_field("Account", &format!("{name}:{kind}?")));
        let people = Vec::from_iter((0..100).map(|number| self.add_user(&Organisation::person(number), None)));
        self.permit(&["Account"], &Vec::from_iter(people.iter().map(String::as_str)));
        let add = |number: usize| {
            let mut values = json!({
                "Name": format!("Customer {number}"), "Industry": "Manufacturing", "BillingCity": "Malmö",
                "AnnualRevenue": number as f64 * 1000.0 + 0.5, "OwnerId": people[number % 100],
            });
            for (column, (name, kind)) in custom.iter().enumerate() {
                values[name] = value(kind, number * fields + column);
            }
            let id = self.insert("Account", values);
            self.share(&id, &people[(number + 1) % 100]);
            id
        };
        let ids = (0..accounts).map(add).collect();
        self.advance(SignedDuration::from_hours(1));
        Accounts { ids, custom }
    }
}

fn value(kind: &str, seed: usize) -> Value {
    let time = Timestamp::from_second(1_500_000_000 + (seed * 7919 % 200_000_000) as i64).unwrap();
    match kind {
        "picklist" => ["Prospect", "Customer", "Partner"][seed % 3].into(),
        "currency" => (seed as f64 + 0.25).into(),
        "boolean" => seed.is_multiple_of(3).into(),
        "int" => (seed % 10_000).into(),
        "date" => time.strftime("%Y-%m-%d").to_string().into(),
        "datetime" => stamp(time).into(),
        "textarea" => format!("Asked about order {seed}.\nWants a \"firm\" date before the next review.").into(),
        "email" => format!("buyer-{seed}@customer.example").into(),
        "phone" => format!("+46 40 {seed:07}").into(),
        _ => format!("Reference {seed}").into(),
    }
}

impl Accounts {
    /// The name and the text of the document that an account's row stands for.
    pub fn document(&self, row: &Value) -> (String, String) {
        let standard = STANDARD.into_iter().map(|name| (name, ""));
        let fields =
            standard.chain(self.custom.iter().map(|(name, kind)| (name.as_str(), *kind))).map(|(name, kind)| {
                let time = match (kind, row[name].as_str()) {
                    ("date", Some(day)) => format!("{day}T00:00:00Z").parse::<Timestamp>().ok(),
                    ("datetime", Some(time)) => time.parse().ok(),
                    _ => None,
                };
                format!("\"{name}\":{}", time.map_or_else(|| row[name].clone(), |time| time.as_microsecond().into()))
            });
        let name = format!("{}.json", row["Name"].as_str().unwrap_or_default());
        (name, format!("{{{}}}", Vec::from_iter(fields).join(",")))
    }
}
