//! The token endpoint and the REST resources, on the org's own host.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use axum::{
    body::to_bytes,
    extract::Request,
    http::{Method, StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{
    CLIENT_ID, client_secret,
    data::{Data, stamp},
    refresh_token,
    schema::Object,
    soql::{self, Resource},
};
use crate::{
    Kind, SECRET_MARK,
    wire::{Call, Service},
};

pub(super) const VERSION: &str = "/services/data/v62.0";
pub(super) const TOKEN_PATH: &str = "/services/oauth2/token";
const MAX_URI_BYTES: usize = 16_384;
const DELETE_LOG: SignedDuration = SignedDuration::from_hours(15 * 24);

pub(super) struct Api {
    pub data: Arc<Mutex<Data>>,
    pub origin: String,
}

/// A status, an `errorCode` and a message.
pub(super) struct Error(pub u16, pub &'static str, pub String);

fn reply(status: u16, body: &Value) -> Response {
    let kind = [(header::CONTENT_TYPE, "application/json;charset=UTF-8")];
    (StatusCode::from_u16(status).unwrap(), kind, body.to_string()).into_response()
}

impl Error {
    fn response(self) -> Response {
        reply(self.0, &json!([{ "message": self.2, "errorCode": self.1 }]))
    }
}

fn not_found() -> Error {
    Error(404, "NOT_FOUND", "The requested resource does not exist".into())
}

fn pairs(form: &[u8]) -> HashMap<String, String> {
    url::form_urlencoded::parse(form).into_owned().collect()
}

fn segments(path: &str) -> Vec<&str> {
    path.strip_prefix(VERSION).unwrap_or_default().trim_matches('/').split('/').collect()
}

fn token(data: &Data) -> String {
    format!("00DAb0000000001!{SECRET_MARK}.{}", data.session)
}

impl Service for Api {
    /// The subject is the object that is read, or the file.
    fn classify(&self, request: &Request) -> Call {
        let query = pairs(request.uri().query().unwrap_or_default().as_bytes());
        let of_table = |table: &str| {
            let kind = match table {
                "User" | "UserRole" | "Group" => Kind::Groups,
                "GroupMember" => Kind::Members,
                "EntityDefinition" | "RestrictionRule" | "ContentDocumentLink" => Kind::Permissions,
                _ if table.ends_with("Share") || table.contains("Permission") => Kind::Permissions,
                _ => Kind::Listing,
            };
            (kind, table.to_owned())
        };
        let data = self.data.lock().unwrap();
        let (kind, subject) = match segments(request.uri().path())[..] {
            _ if request.uri().path() == TOKEN_PATH => (Kind::Token, String::new()),
            ["query" | "queryAll"] | ["tooling", "query"] => {
                let from = query.get("q").and_then(|soql| soql.split(" FROM ").nth(1)?.split(' ').next());
                of_table(from.unwrap_or_default())
            }
            ["query", locator] => {
                let found = data.locators.get(locator.split('-').next().unwrap_or_default());
                of_table(found.and_then(|(rows, _)| rows[0]["attributes"]["type"].as_str()).unwrap_or_default())
            }
            ["sobjects", object, "describe"] => (Kind::Lookup, object.to_owned()),
            ["sobjects", object, "deleted"] => (Kind::Listing, object.to_owned()),
            ["sobjects", "ContentVersion", id, "VersionData"] => {
                let document = data.rows.get(id).and_then(|row| row["ContentDocumentId"].as_str());
                (Kind::Download, document.unwrap_or(id).to_owned())
            }
            _ => (Kind::Other, String::new()),
        };
        Call { kind, subject, cost: u32::from(kind != Kind::Token) }
    }

    async fn answer(&self, request: Request) -> Response {
        let (head, body) = request.into_parts();
        let form = pairs(&to_bytes(body, usize::MAX).await.unwrap_or_default());
        let data = &mut *self.data.lock().unwrap();
        if head.uri.path() == TOKEN_PATH && head.method == Method::POST {
            return self.sign_in(data, &form);
        }
        let mut response = resource(data, &head).unwrap_or_else(Error::response);
        let usage = format!("api-usage={}/{}", data.used, data.daily_limit);
        let date = data.now().strftime("%a, %d %b %Y %H:%M:%S GMT").to_string();
        response.headers_mut().insert("sforce-limit-info", usage.parse().unwrap());
        response.headers_mut().insert(header::DATE, date.parse().unwrap());
        response
    }

    fn refusal(&self, status: u16) -> Response {
        let (code, message) = match status {
            401 => ("INVALID_SESSION_ID", "Session expired or invalid"),
            403 => ("INSUFFICIENT_ACCESS", "insufficient access rights on cross-reference id"),
            404 => return not_found().response(),
            _ => ("UNKNOWN_EXCEPTION", "An unexpected error occurred."),
        };
        Error(status, code, message.into()).response()
    }
}

impl Api {
    /// The answer does not say when the token expires.
    fn sign_in(&self, data: &Data, form: &HashMap<String, String>) -> Response {
        let has = |key: &str, value: &str| form.get(key).is_some_and(|it| it == value);
        let is_refresh = has("grant_type", "refresh_token");
        let (error, description) = if !has("grant_type", "client_credentials") && !is_refresh {
            ("unsupported_grant_type", "grant type not supported")
        } else if form.contains_key("scope") {
            ("invalid_request", "scope parameter not supported")
        } else if !has("client_id", CLIENT_ID) || !has("client_secret", &client_secret()) {
            ("invalid_client", "invalid client credentials")
        } else if is_refresh && !has("refresh_token", &refresh_token()) {
            ("invalid_grant", "expired access/refresh token")
        } else {
            let issued_at = data.now().as_millisecond().to_string();
            let granted = json!({
                "access_token": token(data), "instance_url": self.origin, "token_type": "Bearer", "issued_at": issued_at,
            });
            return reply(200, &granted);
        };
        reply(400, &json!({ "error": error, "error_description": description }))
    }
}

fn resource(data: &mut Data, head: &Parts) -> Result<Response, Error> {
    let header = |name: &str| head.headers.get(name).and_then(|value| value.to_str().ok());
    if head.uri.to_string().len() > MAX_URI_BYTES {
        return Ok(StatusCode::URI_TOO_LONG.into_response());
    }
    if header("authorization") != Some(&format!("Bearer {}", token(data))) {
        return Err(Error(401, "INVALID_SESSION_ID", "Session expired or invalid".into()));
    }
    if data.used >= data.daily_limit {
        return Err(Error(403, "REQUEST_LIMIT_EXCEEDED", "TotalRequests Limit exceeded.".into()));
    }
    data.used += 1;

    let query = pairs(head.uri.query().unwrap_or_default().as_bytes());
    let asked = header("sforce-query-options").and_then(|options| options.strip_prefix("batchSize=")?.parse().ok());
    let size = asked.unwrap_or(2000_usize).clamp(200, 2000).min(data.batch_size);
    let start = |data: &mut Data, resource| {
        let rows = soql::run(data, resource, query.get("q").map_or("", String::as_str))?;
        let locator = data.new_id("0r8");
        data.locators.insert(locator.clone(), (rows, size));
        page(data, &format!("{locator}-0"))
    };
    let body = match segments(head.uri.path())[..] {
        ["query"] => start(data, Resource::Query),
        ["queryAll"] => start(data, Resource::QueryAll),
        ["tooling", "query"] => start(data, Resource::Tooling),
        ["query", locator] => page(data, locator),
        ["sobjects"] => {
            let objects = Vec::from_iter(data.objects.iter().map(Object::summary));
            Ok(json!({ "encoding": "UTF-8", "maxBatchSize": 200, "sobjects": objects }))
        }
        ["sobjects", object, "describe"] => data.object(object).map(|object| object.describe()).ok_or_else(not_found),
        ["sobjects", object, "deleted"] => deleted(data, object, &query),
        ["sobjects", "ContentVersion", id, "VersionData"] => {
            let bytes = data.rows.get(id).and_then(|row| row["VersionData"].as_str()).ok_or_else(not_found)?;
            return Ok(([(header::CONTENT_TYPE, "application/octetstream")], bytes.to_owned()).into_response());
        }
        _ => Err(not_found()),
    };
    Ok(reply(200, &body?))
}

/// Later pages show the rows as they were when the query ran.
fn page(data: &mut Data, link: &str) -> Result<Value, Error> {
    let invalid = || Error(400, "INVALID_QUERY_LOCATOR", "invalid query locator".into());
    let (locator, offset) = link.split_once('-').ok_or_else(invalid)?;
    let ((rows, size), offset) = data.locators.get(locator).zip(offset.parse::<usize>().ok()).ok_or_else(invalid)?;
    let end = rows.len().min(offset + size);
    let records = rows.get(offset..end).ok_or_else(invalid)?;
    let mut page = json!({ "totalSize": rows.len(), "done": end == rows.len() });
    page["records"] = records.into();
    if end < rows.len() {
        page["nextRecordsUrl"] = format!("{VERSION}/query/{locator}-{end}").into();
    } else if offset == 0 {
        data.locators.remove(locator);
    }
    Ok(page)
}

fn deleted(data: &Data, object: &str, query: &HashMap<String, String>) -> Result<Value, Error> {
    let object = data.object(object).ok_or_else(not_found)?;
    if !object.is_replicateable() {
        return Err(Error(400, "INVALID_TYPE", format!("entity type {} is not replicable", object.name)));
    }
    let invalid = |why: &str| Error(400, "INVALID_REPLICATION_DATE", why.into());
    let minute = |time: Timestamp| Timestamp::from_second(time.as_second() / 60 * 60).unwrap();
    let time = |key| query.get(key).and_then(|text| text.parse().ok()).map(minute).ok_or_else(|| invalid("bad date"));
    let (start, end, oldest) = (time("start")?, time("end")?, data.now() - DELETE_LOG);
    if start >= end {
        return Err(invalid("startDate must be at least one minute before endDate"));
    }
    if start < oldest {
        return Err(invalid("startDate before org replication enabled date"));
    }
    let earliest = minute(oldest.max(data.purged_at));
    let window = stamp(start.max(earliest))..stamp(end);
    let is_listed =
        |row: &&Value| row["IsDeleted"] == true && window.contains(&row["SystemModstamp"].as_str().unwrap().to_owned());
    let entry = |row: &Value| json!({ "id": row["Id"], "deletedDate": row["SystemModstamp"] });
    Ok(json!({
        "deletedRecords": Vec::from_iter(data.rows_of(object).filter(is_listed).map(entry)),
        "earliestDateAvailable": stamp(earliest),
        "latestDateCovered": stamp(minute(data.open_since.unwrap_or(data.now())).min(end)),
    }))
}
