//! The change feed and the audit log.

use std::time::Duration;

use axum::{
    Json,
    extract::Request,
    response::{IntoResponse, Response},
};
use serde::{Deserialize, Serialize};
use tidegate_engine::{AuditEntry, Change, Page};
use tokio::time::{Instant, timeout_at};
use utoipa::{IntoParams, ToSchema};

use super::{ADMINS, CONSUMERS};
use crate::{
    call::{Call, blocking},
    error::{ApiError, Result},
    paging::{self, List, Paged},
    route::{Route, get},
    shapes,
};

const MAX_WAIT_SECS: f64 = 60.0;

pub fn routes() -> Vec<Route> {
    vec![
        get("/v1/changes", CONSUMERS)
            .runs(changes)
            .about("listChanges", "Read the change feed, waiting for a change if asked to")
            .answers::<ChangeList>("200", "The next changes, in order")
            .answers::<ApiError>("410", "The feed does not have this position; list the records again"),
        get("/v1/audit", ADMINS)
            .reads(audit)
            .about("listAuditEvents", "Read the audit log, oldest first")
            .answers::<shapes::AuditList>("200", "A page, which may be short or empty although more follow"),
    ]
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
struct Poll {
    /// The `next` of the last answer, or the `seq` of a listing of records.
    #[param(default = 0)]
    after: Option<u64>,
    /// How many seconds to wait if there is no change yet. Over 60 counts as 60.
    #[param(minimum = 0, default = 0)]
    wait: Option<f64>,
    #[param(minimum = 1, maximum = 1000, default = 100)]
    limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
struct ChangeList {
    #[schema(value_type = Vec<shapes::Change>)]
    items: Vec<Change>,
    /// The next request's `after`. It may be past the last item, and moves even when there is none.
    next: u64,
    /// The feed goes on past `next` already.
    more: bool,
}

async fn changes(call: Call, poll: Poll, _: Request) -> Result<Response> {
    let wait = Some(poll.wait.unwrap_or(0.0)).filter(|secs| *secs >= 0.0);
    let wait = wait.ok_or_else(|| ApiError::invalid("`wait` must be a number of seconds, from 0"))?;
    let deadline = Instant::now() + Duration::from_secs_f64(wait.min(MAX_WAIT_SECS));
    let (mut after, limit) = (poll.after.unwrap_or(0), paging::limit(poll.limit)?);
    loop {
        let list = call.blocking(move |call| read(call, after, limit)).await?;
        if !list.items.is_empty() || Instant::now() >= deadline || call.service.stop().is_cancelled() {
            return blocking(move || Ok(Json(list).into_response())).await;
        }
        after = list.next;
        if !list.more {
            // Whichever ends the wait, the next round finds out.
            let _ = timeout_at(deadline, call.service.changed(after)).await;
        }
    }
}

fn read(call: &Call, after: u64, limit: usize) -> Result<ChangeList> {
    // The snapshot comes first, so that it holds nothing that was committed after a revocation.
    let reader = call.reader()?;
    call.admit_again()?;
    let end = reader.last_seq()?;
    let Page { items, next } = reader.changes_page(after, limit)?;
    Ok(ChangeList { items, next: next.unwrap_or(end), more: next.is_some() })
}

fn audit(call: &Call, Paged { after, limit }: Paged) -> Result<Json<List<AuditEntry>>> {
    Ok(paging::page(call.reader()?.audit_page(after.unwrap_or(0), paging::limit(limit)?)?))
}
