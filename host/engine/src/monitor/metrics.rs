//! A report in Prometheus's text format. Every figure is read from the store, so none is kept in memory.

use std::{collections::BTreeMap, fmt::Write};

use tidegate_model::Timestamp;

use super::{Report, SinkStatus};
use crate::Status;

pub const PROMETHEUS_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

type Labels<'a> = [(&'a str, &'a str)];

/// The format wants each metric's samples together, under one heading.
#[derive(Default)]
struct Page(BTreeMap<&'static str, String>);

impl Page {
    /// A name that ends in `_total` is a counter's.
    fn add(&mut self, name: &'static str, help: &str, labels: &Labels, value: impl Into<Option<f64>>) {
        let Some(value) = value.into() else { return };
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        let heading = || format!("# HELP tidegate_{name} {help}\n# TYPE tidegate_{name} {kind}\n");
        let labels = Vec::from_iter(labels.iter().map(|(label, value)| format!("{label}=\"{}\"", escape(value))));
        let labels = if labels.is_empty() { String::new() } else { format!("{{{}}}", labels.join(",")) };
        let _ = writeln!(self.0.entry(name).or_insert_with(heading), "tidegate_{name}{labels} {value}");
    }
}

fn escape(value: &str) -> String {
    value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n")
}

fn seconds(time: Option<Timestamp>) -> Option<f64> {
    time.map(|time| time.0 as f64 / 1e6)
}

fn number(count: impl Into<u64>) -> Option<f64> {
    Some(count.into() as f64)
}

pub fn render(report: &Report) -> String {
    let mut page = Page::default();
    report.connections.iter().for_each(|status| add_connection(&mut page, status));
    report.connections.iter().for_each(|status| add_search(&mut page, status));
    report.sinks.iter().for_each(|status| add_sink(&mut page, status));
    for alert in &report.alerts {
        let tenant = alert.tenant.as_deref().unwrap_or_default();
        let labels = [("tenant", tenant), ("kind", alert.kind.name()), ("subject", &alert.subject)];
        page.add("alert", "An alert that stands", &labels, 1.0);
    }
    page.add("feed_seq", "The newest change", &[], number(report.seq));
    page.add("disk_free_bytes", "Free space for data_dir", &[], report.free_bytes.and_then(number));
    page.0.into_values().collect()
}

fn add_connection(page: &mut Page, status: &Status) {
    let labels = [("tenant", status.tenant.as_str()), ("connection", &status.connection)];
    let (counts, totals, lag) = (&status.counts, &status.totals, &status.change_lag);
    for (name, help, value) in [
        ("connection_enabled", "Whether it is scheduled", number(status.enabled)),
        ("connection_running", "Whether it is running", number(status.running)),
        ("connection_paused", "Whether its credential was refused", number(status.paused.is_some())),
        ("content_sync_timestamp_seconds", "The last complete content sync", seconds(status.synced_at)),
        ("access_sync_timestamp_seconds", "The last permission sync with no failure", seconds(status.access_synced_at)),
        ("certificate_expiry_timestamp_seconds", "When its certificate ends", seconds(status.certificate_expires_at)),
        ("cursor_age_seconds", "The age of its oldest cursor", status.cursor_age_secs.and_then(number)),
        ("access_lag_seconds", "The age of its oldest permission reading", status.access_lag_secs.and_then(number)),
        ("change_lag_seconds", "From source change to commit, for the latest document", lag.last_secs),
        ("change_lag_seconds_total", "From source change to commit, summed", Some(lag.sum_secs)),
        ("change_lag_documents_total", "Documents in that sum", number(lag.count)),
        ("documents", "Live documents", number(counts.documents)),
        ("document_bytes", "The size of live documents", number(counts.bytes)),
        ("documents_held", "Documents whose delete is held", number(counts.held)),
        ("documents_failing", "Items that could not be fetched", number(counts.failing)),
        ("documents_pending", "Documents that wait to be fetched", number(counts.pending)),
        ("requests_total", "Requests to the source", number(totals.requests)),
        ("retries_total", "Requests that were sent again", number(totals.retries)),
        ("throttled_total", "Answers with status 429 or 503", number(totals.throttled)),
    ] {
        page.add(name, help, &labels, value);
    }

    let runs = [("ok", totals.runs_ok), ("partial", totals.runs_partial), ("failed", totals.runs_failed)];
    let outcomes = [
        ("ingested", totals.ingested),
        ("updated", totals.updated),
        ("deleted", totals.deleted),
        ("failed", totals.failed),
    ];
    for (name, help, label, parts) in [
        ("documents_withheld", "Documents that nobody may read", "reason", parts(&counts.withheld)),
        ("documents_skipped", "Items that are left out", "reason", parts(&counts.skipped)),
        ("errors_total", "Errors of runs", "code", parts(&totals.errors)),
        ("runs_total", "Finished runs", "status", runs.into()),
        ("synced_documents_total", "What runs did with documents", "outcome", outcomes.into()),
    ] {
        for (part, count) in parts {
            page.add(name, help, &[labels[0], labels[1], (label, part)], number(count));
        }
    }
}

fn add_search(page: &mut Page, status: &Status) {
    let (labels, Some(search)) =
        ([("tenant", status.tenant.as_str()), ("connection", &status.connection)], &status.search)
    else {
        return;
    };
    for (name, help, value) in [
        ("search_documents", "Documents in the search index", number(search.counts.documents)),
        ("search_passages", "Passages in the search index", number(search.counts.passages)),
        ("search_behind", "Changes that the index has yet to see", number(search.behind)),
        ("search_rebuilding", "Whether the index is being built from a listing", number(search.rebuilding)),
        ("search_embedding", "Whether some passages have no vector yet", number(search.embedding)),
        ("search_failing", "Whether the last attempt to index or embed failed", number(search.error.is_some())),
    ] {
        page.add(name, help, &labels, value);
    }
    for (reason, count) in parts(&search.counts.without_text) {
        let labels = [labels[0], labels[1], ("reason", reason)];
        page.add("search_documents_without_text", "Documents that are found by name alone", &labels, number(count));
    }
}

fn parts(counts: &BTreeMap<String, u64>) -> Vec<(&str, u64)> {
    counts.iter().map(|(part, count)| (part.as_str(), *count)).collect()
}

fn add_sink(page: &mut Page, status: &SinkStatus) {
    let (labels, position) = ([("tenant", status.tenant.as_str()), ("sink", &status.sink)], &status.position);
    for (name, help, value) in [
        ("sink_behind", "Changes after its position", number(status.behind)),
        ("sink_failing", "Whether its last attempt failed", number(position.error.is_some())),
        ("sink_delivery_timestamp_seconds", "Its last delivery", seconds(position.delivered_at)),
        ("sink_deliveries_total", "Batches posted, or updates of its folder", number(position.deliveries)),
        ("sink_failures_total", "Attempts that failed", number(position.failures)),
    ] {
        page.add(name, help, &labels, value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_metrics_samples_stay_together_and_their_labels_are_escaped() {
        let status = |name: &str| Status { connection: name.into(), tenant: "t".into(), ..Status::default() };
        let page = render(&Report { connections: vec![status("a\"} 1\n\\"), status("b")], ..Report::default() });
        let expected = r#"# TYPE tidegate_requests_total counter
tidegate_requests_total{tenant="t",connection="a\"} 1\n\\"} 0
tidegate_requests_total{tenant="t",connection="b"} 0
"#;
        assert!(page.contains(expected), "{page}");
        assert!(!page.contains("timestamp"), "a time that is unknown has no sample: {page}");
    }
}
