//! Requests to the REST API, its errors, and the pages of a query.

use std::{fmt, ops::Deref};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tidegate_sdk::json::Json;
use tidegate_sdk::{Failure, Request, Response, Result, SyncResult, Timestamp, paging, time, url};

use crate::fields::Fields;

const VERSION: &str = "/services/data/v62.0";

/// Safe to write into a query or a path.
pub fn is_name(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// A row's id, which is safe to write into a query or a path.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Id(String);

impl TryFrom<String> for Id {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Id, Self::Error> {
        if text.len() == 18 && is_name(&text) { Ok(Id(text)) } else { Err("an id has 18 letters and digits") }
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Deref for Id {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Id {
    pub fn is_user(&self) -> bool {
        self.0.starts_with("005")
    }
}

pub fn request(resource: &str) -> Request {
    link(&format!("{VERSION}/{resource}"))
}

/// A `nextRecordsUrl`.
pub fn link(path: &str) -> Request {
    Request::new("instance", path)
}

pub fn query_at(resource: &str, soql: &str) -> Request {
    request(&String::from(url::Query::new(resource).with("q", soql)))
}

pub fn query(soql: &str) -> Request {
    query_at("query", soql)
}

/// A time as queries take it: to the second.
pub fn literal(at: Timestamp) -> String {
    time::format(at - at.rem_euclid(1_000_000)).unwrap_or_default()
}

/// The first entry of an error's body. It is empty for any other answer.
#[derive(Default, Deserialize)]
pub struct Error {
    #[serde(rename = "errorCode")]
    pub code: String,
    message: String,
}

impl Error {
    pub fn of(response: &Response) -> Error {
        let errors = if response.is_success() { None } else { Json::new(response.body.clone()).parse().ok() };
        errors.and_then(|errors: Vec<Error>| errors.into_iter().next()).unwrap_or_default()
    }

    /// Salesforce reports its limits with 403, which must not pass for a loss of access.
    pub fn limit(&self) -> Option<Failure> {
        (self.code == "REQUEST_LIMIT_EXCEEDED").then(|| match self.message.contains("Concurrent") {
            true => Failure::Throttled(Some(20)),
            false => Failure::Transient("the org has used up its API requests for the last 24 hours".into()),
        })
    }
}

/// The response if it succeeded. `what` is the object that was read.
pub fn checked(response: Response, what: &str) -> Result<Response> {
    if response.is_success() {
        return Ok(response);
    }
    let error = Error::of(&response);
    // A message begins by quoting the query.
    let reason = format!("{} {}", error.code, error.message.lines().last().unwrap_or_default());
    Err(error.limit().unwrap_or_else(|| match &*error.code {
        "INVALID_QUERY_LOCATOR" => Failure::CursorExpired,
        "QUERY_TIMEOUT" | "OPERATION_TOO_LARGE" => Failure::Transient(format!("reading {what}: {reason}")),
        "INVALID_TYPE" | "NOT_FOUND" => Failure::Forbidden(format!(
            "the org has no object {what}, or the integration user may not read it; check the name and the user's \
             permissions"
        )),
        "" => response.listing_failure(what),
        _ => response.listing_failure(format_args!("{what}: {reason}")),
    }))
}

pub fn get(request: &Request, what: &str) -> Result<Response> {
    checked(request.get()?, what)
}

/// A body, with U+FFFD for whatever is not UTF-8.
pub fn text(body: Vec<u8>) -> String {
    // The lossy reader is slow, even on valid text.
    String::from_utf8(body).unwrap_or_else(|bad| String::from_utf8_lossy(bad.as_bytes()).into())
}

/// One batch of a query's result.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Page<T> {
    pub total_size: u64,
    pub records: Vec<T>,
    done: bool,
    next_records_url: Option<String>,
}

impl<'a> Page<Fields<'a>> {
    /// Reads a body without repairing its text.
    pub fn verbatim(body: &'a str) -> Result<Self> {
        serde_json::from_str(body)
            .map_err(|error| Failure::Transient(format!("Salesforce's answer is not a query's result: {error}")))
    }
}

impl<T> Page<T> {
    /// Only `done` ends a result.
    pub fn next(&self) -> Result<Option<String>> {
        let missing = || Failure::Transient("Salesforce left a query unfinished, and gave no link to the rest".into());
        if self.done { Ok(None) } else { self.next_records_url.clone().map(Some).ok_or_else(missing) }
    }

    /// Ends a page of a feed that lists everything in each pass.
    pub fn result(&self, cursor: impl FnOnce(String) -> String) -> Result<SyncResult> {
        Ok(self.next()?.map(cursor).map_or(SyncResult::end(), SyncResult::more))
    }
}

pub fn page<T: DeserializeOwned>(request: &Request, what: &str) -> Result<Page<T>> {
    get(request, what)?.json().parse()
}

/// Every row of a query.
pub fn all<T: DeserializeOwned>(first: Request, what: &str) -> Result<Vec<T>> {
    let mut rows = Vec::new();
    paging::follow(first.url.clone(), |url| {
        let mut page = page(&Request { url: url.into(), ..first.clone() }, what)?;
        rows.append(&mut page.records);
        page.next()
    })?;
    Ok(rows)
}
