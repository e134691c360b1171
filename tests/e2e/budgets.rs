//! Requests and memory. Times belong to the benchmark.

use tidegate_sim::{Content, Kind, workload};

use crate::harness::{Mirror, Mode, Outcome, Tenant, count, wait_until};

/// Beyond the pages of the binary itself, of which a debug build maps tens of megabytes.
const MEMORY_LIMIT_KB: u64 = 70_000;

/// The peak that a finished child reports starts from its parent's, so the kernel's own high-water
/// mark is read while it runs.
#[cfg(target_os = "linux")]
pub fn run_within_memory_limit(mirror: &Mirror) -> Outcome {
    // Compiling a connector happens once on a machine, and takes far more in a debug build.
    mirror.command(&["connector", "ls"]).exits(0);
    let mut child = mirror.spawn(&["connector", "run", "--json"]);
    let mut peak = 0;
    wait_until("the run ends", || {
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
        let field = |name| -> Option<u64> {
            status.lines().find_map(|line| line.strip_prefix(name)?.trim_end_matches("kB").trim().parse().ok())
        };
        peak = field("VmHWM:").zip(field("RssFile:")).map_or(peak, |(mark, files)| mark.saturating_sub(files));
        child.try_wait().unwrap().is_some()
    });
    assert!((1..MEMORY_LIMIT_KB).contains(&peak), "the peak was {peak} kB");
    mirror.finish(child)
}

#[cfg(not(target_os = "linux"))]
pub fn run_within_memory_limit(mirror: &Mirror) -> Outcome {
    mirror.run(&[])
}

fn assert_request_budget(mode: Mode, first_sync: usize) {
    let tenant = Tenant::new(mode, [""; 0]);
    workload::fill_library(&tenant.documents, &workload::files(2000, 32 << 10));
    let mirror = Mirror::new(&tenant.config(""));

    let stats = run_within_memory_limit(&mirror).ends("ok");
    assert_eq!(stats.ingested, 2000);
    assert!(stats.requests <= first_sync, "{stats:?}");
    assert_eq!(count(&tenant.wire.take_log(), Kind::Download), 2000);
    let mut rules: Vec<_> = mirror.records().iter().map(|record| record.grants()).collect();
    rules.sort();
    rules.dedup();
    assert_eq!(rules.len(), workload::SCOPES);

    mirror.sync();
    let log = tenant.wire.take_log();
    assert!(log.len() <= 6, "{log:#?}");
    mirror.assert_settled();
}

#[test]
fn two_thousand_files_take_2100_requests_by_scope() {
    assert_request_budget(Mode::Hierarchical, 2100);
}

#[test]
fn two_thousand_files_take_4100_requests_by_item() {
    assert_request_budget(Mode::PerItem, 4100);
}

#[test]
fn a_file_four_times_the_memory_limit_is_streamed() {
    let tenant = Tenant::new(Mode::PerItem, [""; 0]);
    let content = Content::Generated { seed: 1, size: 300 << 20 };
    tenant.documents.put("film.mp4", content.clone());
    let mirror = Mirror::new(&tenant.config("max_item_mb = 4096"));
    run_within_memory_limit(&mirror).ends("ok");

    let record = mirror.record("Documents/film.mp4");
    assert_eq!((record.size, &record.content_hash), (content.size(), &content.blake3()));
    let exported = std::fs::File::open(&mirror.export()["Documents/film.mp4"]).unwrap();
    assert_eq!(blake3::Hasher::new().update_reader(exported).unwrap().finalize().to_string(), record.content_hash);
}
