//! Exports, shortcuts, labels and refused downloads.

use serde_json::json;
use tidegate_sim::{Content, Kind};

use super::*;
use crate::{budgets::run_within_memory_limit, harness::count};

fn names(mirror: &Mirror) -> Vec<String> {
    mirror.paths().iter().map(|path| path.split_once('/').unwrap().1.to_owned()).collect()
}

#[test]
fn native_documents_are_exported_and_shortcuts_and_forms_are_explained() {
    let acme = Acme::new();
    for kind in ["document", "drawing", "form", "presentation", "spreadsheet"] {
        acme.ida.put_native(kind, kind, kind);
    }
    acme.mei.put_shortcut("pointer", &acme.ida.id("document"));
    let mirror = acme.synced("");
    assert_eq!(names(&mirror), ["document.docx", "drawing.pdf", "presentation.pptx", "spreadsheet.xlsx"]);
    assert_eq!(readers(&mirror, "document.docx"), [IDA]);
    mirror.failures(CONNECTION).says("pointer: it is a shortcut").says("form: Google exports nothing");

    acme.ida.share("document", [reader(MEI)]);
    acme.ida.put_native("drawing", "drawing", "edited");
    assert_eq!(mirror.sync().ingested, 1);
    assert_eq!(count(&acme.workspace.wire.take_log(), Kind::Download), 1);

    mirror.configure(&config(&acme.workspace, &["users"], "settings.export = 'text'"));
    mirror.sync();
    assert_eq!(names(&mirror), ["document.txt", "drawing.pdf", "presentation.txt", "spreadsheet.xlsx"]);
    assert_eq!(mirror.record("ida@acme.example/document.txt").media_type, "text/plain");
    assert_eq!(count(&acme.workspace.wire.take_log(), Kind::Download), 2);
    mirror.assert_settled();
}

#[test]
fn a_refused_export_is_listed_and_not_tried_again_until_the_file_changes() {
    let acme = Acme::new();
    ["First", "Second", "Third"].iter().for_each(|name| acme.ida.put_native(name, "document", *name));
    acme.workspace.refuse(&acme.ida.id("Second"), "exportSizeLimitExceeded", 1);
    let mirror = acme.mirror("reconcile_interval_hours = 0");
    let stats = mirror.sync();
    assert_eq!((stats.ingested, stats.skipped, stats.failed), (2, 1, 0));
    mirror.failures(CONNECTION).says("Second").says("exportSizeLimitExceeded");

    acme.workspace.wire.take_log();
    acme.ida.view("Second");
    mirror.sync();
    assert_eq!(count(&acme.workspace.wire.take_log(), Kind::Download), 0);
    acme.ida.put_native("Second", "document", "shorter");
    assert_eq!(mirror.sync().ingested, 1);
    mirror.assert_settled();
}

#[test]
fn exports_of_unknown_size_stop_at_the_cap_in_bounded_memory() {
    let acme = Acme::new();
    for seed in 0..8 {
        acme.ida.put_native(&format!("Deck {seed}"), "presentation", Content::Generated { seed, size: 500 << 20 });
    }
    let mirror = acme.mirror("max_item_mb = 50");
    let stats = run_within_memory_limit(&mirror).ends("ok");
    assert_eq!((stats.ingested, stats.skipped, stats.failed), (0, 8, 0));
    assert_eq!(mirror.paths(), [""; 0]);
    assert_eq!(mirror.failures(CONNECTION).stdout.matches("max_item_mb").count(), 8);

    assert_eq!(std::fs::read_dir(mirror.file(".tidegate/packs")).unwrap().count(), 0, "no part is kept");
    mirror.sync();
    assert_eq!(count(&acme.workspace.wire.take_log(), Kind::Download), 8);
    assert_eq!(mirror.changes(), [""; 0]);
    crate::harness::assert_no_secret(&mirror.file(".tidegate"));
}

#[test]
fn a_403_for_the_rate_limit_is_waited_out() {
    let acme = Acme::new();
    acme.ida.put("a.txt", "a");
    acme.workspace.refuse(&acme.ida.id("a.txt"), "userRateLimitExceeded", 1);
    let stats = acme.mirror("").sync();
    assert_eq!((stats.ingested, stats.failed), (1, 0));
}

#[test]
fn labels_are_mirrored_and_a_new_one_can_exclude_a_file() {
    let acme = Acme::new();
    ["a.txt", "b.txt"].iter().for_each(|name| acme.ida.put(name, *name));
    acme.ida.label("a.txt", "Level", "open");
    acme.ida.label("a.txt", "Unasked", "any");
    let mirror = acme.synced("settings.labels = ['Level']\nexclude_labels = ['Level/secret']");
    let labels = Vec::from_iter(mirror.records().iter().map(|record| record.source_meta["labels"].clone()));
    assert_eq!(labels, [json!(["Level", "Level/open"]), json!([])]);

    acme.ida.label("b.txt", "Level", "secret");
    mirror.sync();
    assert_eq!(names(&mirror), ["a.txt"]);
    mirror.assert_settled();
}
