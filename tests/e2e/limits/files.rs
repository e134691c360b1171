//! Configs, cassettes, golden files, secrets and stdin.

use std::fs::{self, File};

use super::{CAPS, CONNECTION, capped, numbered};
use crate::harness::{Mode, Tenant};

#[test]
fn a_config_past_a_limit_is_refused() {
    let too_deep = "more than 64 levels deep; flatten";
    let cases = [
        ("#".repeat(4 << 20), "over 4 MiB; split it"),
        (format!("a = {}", "[".repeat(4_000_000)), too_deep),
        (format!("a = {}", "{a=".repeat(1_000_000)), too_deep),
        (format!("{}a = 1", "a.".repeat(2_000_000)), too_deep),
        (format!("[{}a]", "a.".repeat(2_000_000)), too_deep),
        (format!("a = {}1{}", format!("{{{}a=", "a.".repeat(60)).repeat(60), "}".repeat(60)), too_deep),
        (numbered(30_000, |n| format!("k{n}{} = 1\n", ".a".repeat(50))), "over 100000 tables"),
        ("=".repeat(4_000_000), "over 1000000 words"),
        (format!("#{}", "\u{1}".repeat(300_000)), "not valid TOML"),
        (numbered(20_000, |n| format!("k{n} = 1\n")), "stopped after 200 mistakes"),
        (numbered(10_000, |n| format!("[connectors.s3.c{n}]\n")), "over 10000 connections; split"),
        (format!("exclude = [{}]", numbered(5001, |n| format!("'{n}',"))), "over 5000 patterns"),
    ];
    for cap in CAPS {
        for (lines, refusal) in &cases {
            capped(cap, &format!("{CONNECTION}{lines}")).command(&["status"]).exits(2).says(refusal);
        }
        capped(cap, "").command(&["connector", "run", "--config", "/dev/zero"]).exits(2).says("over 4 MiB");
    }
}

#[test]
fn a_long_scope_is_within_the_limits() {
    let scope = numbered(100_000, |n| format!("  \"bucket-{n}\",\n"));
    for cap in CAPS {
        capped(cap, &CONNECTION.replace("\"b\"", &scope)).command(&["status"]).exits(0).says("s3.a");
    }
}

#[test]
fn a_cassette_or_golden_file_past_a_limit_is_refused() {
    let state = |json: String| format!(r#"{{"log":{{"_tidegate":{{"connections":{{"a":{{"state":[{json}0]}}}}}}}}}}"#);
    for cap in CAPS {
        let mirror = capped(cap, CONNECTION);
        // Each is larger than the cap, and all but its start is a hole.
        for (name, start, size) in [("large.har", "{".to_owned(), 1025), ("deep.har", "[".repeat(129), 1000)] {
            fs::write(mirror.file(name), start).unwrap();
            File::options().write(true).open(mirror.file(name)).unwrap().set_len(size << 20).unwrap();
        }
        fs::write(mirror.file("crowded.har"), state(r#"{"":0},"#.repeat(1_000_000))).unwrap();
        fs::write(mirror.file("good.har"), include_str!("../../../fixtures/connectors/s3/1-first.har")).unwrap();
        for (name, refusal) in [
            ("large.har", "over 1024 MiB"),
            ("deep.har", "nested more than 128 levels deep at line 1"),
            ("/dev/zero", "not JSON at line 1"),
        ] {
            mirror.run(&["--replay", name]).exits(2).says(refusal).says("record");
            let test = ["connector", "test", "s3", "--cassette", "good.har", "--golden", name];
            mirror.command(&test).exits(2).says(refusal).says("golden file");
        }
        mirror.run(&["--replay", "crowded.har"]).exits(2).says("250000 objects");
    }
}

#[test]
fn a_piped_cassette_that_outgrows_the_memory_is_refused() {
    let mut text = vec![0; 300 << 20];
    text[0] = b'"';
    let replay = ["connector", "run", "--replay", "/dev/stdin"];
    capped("-d", CONNECTION).command_reading(&replay, &text).exits(2).says("does not fit in memory; record a smaller");
}

#[test]
fn endless_secrets_keys_and_components_are_refused() {
    for cap in CAPS {
        let mirror = capped(cap, &format!("ca_file = '/dev/zero'\n{CONNECTION}"));
        mirror.run(&[]).exits(2).says("over 4 MiB; name the file");
        mirror.command(&["connector", "inspect", "/dev/zero"]).exits(2).says("not a WebAssembly component");
        let access = ["access", "--as", "ida@acme.example"];
        mirror
            .command_reading(&access, &vec![b'\n'; (64 << 20) + 1])
            .exits(2)
            .says("over 64 MiB; check them in batches");
        assert!(mirror.command_reading(&access, &vec![b'a'; 1 << 20]).exits(2).stderr.len() < 2000);
    }
}

#[test]
fn a_sync_works_under_either_cap() {
    let tenant = Tenant::new(Mode::PerItem, ["a.txt"]);
    for cap in CAPS {
        assert_eq!(capped(cap, &tenant.config("")).sync().ingested, 1);
    }
}
