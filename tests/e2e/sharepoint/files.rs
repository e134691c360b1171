//! Names, bytes and downloads.

use std::{fs, time::Duration};

use tidegate_sim::{
    Content, Effect, Fault, Kind,
    graph::{Label, Permission, Quirks},
};

use crate::harness::{Mirror, Mode, Tenant, count, ida, numbered, omar};

#[test]
fn two_files_of_one_name_keep_their_own_bytes_and_readers() {
    for mode in Mode::BOTH {
        let tenant = Tenant::new(mode, ["North/summary.txt", "South/summary.txt"]);
        tenant.documents.share("North/summary.txt", [Permission::read(&ida())]);
        tenant.documents.share("South", [Permission::read(&omar())]);
        let mirror = tenant.synced("");

        let exported = mirror.export();
        for (path, reader) in [("North/summary.txt", "ida"), ("South/summary.txt", "omar")] {
            let full = format!("Documents/{path}");
            assert_eq!(mirror.record(&full).readers(), [reader]);
            assert_eq!(fs::read_to_string(&exported[&full]).unwrap(), path);
        }
        let manifest = fs::read_to_string(mirror.file("out/manifest.jsonl")).unwrap();
        let lines: Vec<crate::harness::Record> = manifest.lines().map(|it| serde_json::from_str(it).unwrap()).collect();
        assert!(lines.len() == 2 && mirror.records().iter().all(|record| lines.contains(record)), "{manifest}");
        mirror.assert_settled();
    }
}

#[test]
fn names_that_mean_something_in_a_url_stay_exact() {
    let names = ["50% + tax & more/见积书.txt", "a b.pdf", "a%20b#c.pdf", "it's 100%.docx"];
    for no_download_urls in [false, true] {
        let tenant = Tenant::new(Mode::PerItem, names);
        tenant.graph.set_quirks(Quirks { no_download_urls, ..Quirks::default() });
        let mirror = tenant.synced("");
        let found: Vec<_> =
            mirror.records().iter().map(|one| (one.path().to_owned(), one.content_hash.clone())).collect();
        assert_eq!(found, names.map(|name| (format!("Documents/{name}"), Content::from(name).blake3())));
        mirror.assert_settled();
    }
}

#[test]
fn downloads_carry_no_credential_with_or_without_a_redirect() {
    for (no_download_urls, redirects) in [(false, 0), (true, 3)] {
        let tenant = Tenant::new(Mode::Hierarchical, numbered("", 3));
        tenant.graph.set_quirks(Quirks { no_download_urls, ..Quirks::default() });
        let mirror = Mirror::synced(&tenant.config(""));
        let log = tenant.wire.take_log();
        assert_eq!((count(&log, Kind::Redirect), count(&log, Kind::Download)), (redirects, 3));
        assert!(!log.iter().any(|exchange| exchange.kind == Kind::Download && exchange.has_authorization));
        mirror.assert_settled();
    }
}

#[test]
fn a_file_saved_with_the_same_bytes_or_renamed_is_not_downloaded() {
    let tenant = Tenant::new(Mode::PerItem, ["a.txt", "b.txt"]);
    let mirror = tenant.synced("");
    tenant.documents.put("a.txt", "a.txt");
    tenant.documents.rename("b.txt", "Old/c.txt");
    assert_eq!(mirror.sync().ingested, 0);
    assert_eq!(mirror.changes(), ["metadata Documents/Old/c.txt", "metadata Documents/a.txt"]);
    mirror.assert_settled();
    assert_eq!(count(&tenant.wire.take_log(), Kind::Download), 0);
}

#[test]
fn an_edit_of_the_same_length_lands_where_delta_gives_no_hash() {
    let tenant = Tenant::new(Mode::PerItem, ["a.txt"]);
    tenant.graph.set_quirks(Quirks { no_content_tags: true, ..Quirks::default() });
    let mirror = tenant.synced("");
    tenant.documents.put("a.txt", "A.TXT");
    assert_eq!(mirror.sync().ingested, 1);
    assert_eq!(mirror.cat("Documents/a.txt"), "A.TXT");
    mirror.assert_settled();
}

#[test]
fn empty_files_and_files_listed_with_a_wrong_size_land() {
    let tenant = Tenant::new(Mode::PerItem, ["rewritten.docx"]);
    tenant.documents.set_listed_size("rewritten.docx", 9);
    tenant.documents.put("empty.txt", "");
    let mirror = tenant.synced("");
    assert_eq!(mirror.records().iter().map(|record| record.size).collect::<Vec<_>>(), [0, 14]);
    mirror.assert_settled();
    assert_eq!(count(&tenant.wire.take_log(), Kind::Download), 0);
}

#[test]
fn a_download_that_breaks_off_is_never_published_in_part() {
    let tenant = Tenant::new(Mode::PerItem, [""; 0]);
    let content = Content::Generated { seed: 1, size: 1_000_000 };
    tenant.documents.put("flaky.bin", content.clone());
    tenant.documents.put("broken.bin", Content::Generated { seed: 2, size: 1_000_000 });
    tenant.wire.inject(Fault::new(Kind::Download, Effect::Cut).about(tenant.documents.item_id("flaky.bin")).times(1));
    tenant.wire.inject(Fault::new(Kind::Download, Effect::Cut).about(tenant.documents.item_id("broken.bin")));

    let mirror = Mirror::new(&tenant.config(""));
    assert_eq!(mirror.run(&[]).ends("partial").failed, 1);
    assert_eq!(mirror.changes(), ["upsert Documents/flaky.bin"]);
    assert_eq!(fs::read(&mirror.export()["Documents/flaky.bin"]).unwrap(), content.to_vec());

    tenant.wire.heal();
    assert_eq!(mirror.sync().ingested, 1);
    mirror.assert_settled();
}

#[test]
fn malware_is_skipped_with_its_reason() {
    let tenant = Tenant::new(Mode::PerItem, ["clean.txt", "invoice.exe"]);
    tenant.documents.flag_malware("invoice.exe");
    let mirror = Mirror::new(&tenant.config(""));
    assert_eq!(mirror.sync().skipped, 1);
    assert_eq!(mirror.paths(), ["Documents/clean.txt"]);
    mirror.failures(Tenant::CONNECTION).says(&tenant.documents.item_id("invoice.exe")).says("malware");
    mirror.assert_settled();
}

#[test]
fn a_sync_that_needs_several_windows_of_quota_completes() {
    let tenant = Tenant::new(Mode::PerItem, numbered("", 40));
    tenant.wire.set_quota(100, Duration::from_secs(1));
    let mirror = tenant.synced("");
    assert_eq!(mirror.listed_paths(), numbered("Documents/", 40));
    mirror.assert_settled();
}

#[test]
fn an_excluded_label_keeps_a_file_out_and_unknown_labels_are_counted() {
    let tenant = Tenant::new(Mode::PerItem, ["blank.txt", "general.txt", "secret.txt"]);
    let label = |path, name: &str| tenant.documents.set_label(path, Label::Named(name.to_owned()));
    label("general.txt", "General");
    label("secret.txt", "Highly Confidential");
    let mirror = Mirror::new(&tenant.config("exclude_labels = [\"highly confidential\"]"));
    assert_eq!(mirror.run(&[]).says("1 document").says("unknown label").ends("ok").skipped, 1);
    assert_eq!(mirror.changes(), ["upsert Documents/blank.txt", "upsert Documents/general.txt"]);
    assert_eq!(count(&tenant.wire.take_log(), Kind::Download), 2);

    label("general.txt", "Highly Confidential");
    label("secret.txt", "General");
    mirror.sync();
    assert_eq!(mirror.changes(), ["delete Documents/general.txt", "upsert Documents/secret.txt"]);
    mirror.assert_settled();
}
