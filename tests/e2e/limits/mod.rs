//! Input past a limit is refused with its cause and remedy, by a process that has only 512 MB.

mod api;
mod files;

use crate::harness::Mirror;

/// `ulimit`'s options for a cap on address space, and for one on data.
const CAPS: [&str; 2] = ["-v", "-d"];

const CONNECTION: &str = r#"[connectors.s3.a]
enabled = true
scope = ["b"]
audience = ["tenant:members"]
auth = { type = "none" }
endpoints.s3 = "http://127.0.0.1:9"
"#;

fn capped(cap: &str, config: &str) -> Mirror {
    let mut mirror = Mirror::new(config);
    mirror.ulimit = Some(format!("{cap} 500000"));
    mirror
}

fn numbered(count: usize, piece: impl Fn(usize) -> String) -> String {
    (0..count).map(piece).collect()
}
