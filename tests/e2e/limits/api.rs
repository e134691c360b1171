//! Requests, written to the socket as they are, since a client library would not send most of them.

use std::{
    io::{Read, Write},
    net::TcpStream,
    process::Command,
    thread,
};

use super::{CAPS, CONNECTION, capped};
use crate::{harness::Mirror, serve::Client};

fn token(mirror: &Mirror) -> String {
    mirror.command(&["token", "create"]).exits(0).stdout.trim().to_owned()
}

/// Sends the head and then the pieces, until the server stops listening. Returns all that it answered.
fn exchange<'a>(client: &Client, head: &str, pieces: impl IntoIterator<Item = &'a str> + Send) -> String {
    let stream = TcpStream::connect(client.url.trim_start_matches("http://")).unwrap();
    let mut answer = Vec::new();
    thread::scope(|scope| {
        scope.spawn(|| {
            (&stream).write_all(format!("{head}\r\nHost: a\r\nConnection: close\r\n\r\n").as_bytes())?;
            pieces.into_iter().try_for_each(|piece| (&stream).write_all(piece.as_bytes()))
        });
        // A server that leaves a body unread resets the connection after its answer.
        _ = (&stream).read_to_end(&mut answer);
    });
    String::from_utf8(answer).unwrap()
}

#[track_caller]
fn check(answer: &str, status: u16, words: &str) {
    assert!(answer.starts_with(&format!("HTTP/1.1 {status}")) && answer.contains(words), "{answer}");
}

#[test]
fn a_request_past_a_limit_is_refused_and_the_server_goes_on() {
    let chunk = format!("100000\r\n{}\r\n", " ".repeat(1 << 20));
    let upload = |options: &str| format!(r#"{{"format":"text","name":"a","content":"b","options":{options}}}"#);
    let extra = |json: String| upload(&format!(r#"{{"sourceMeta":{{"extra":{{"a":{json}}}}}}}"#));
    for cap in CAPS {
        let mirror = capped(cap, "");
        let (token, served) = (token(&mirror), mirror.serve());
        let head = |path: &str, more: &str| format!("POST {path} HTTP/1.1\r\nAuthorization: Bearer {token}\r\n{more}");
        let post = |path, more: &str, body: &str| {
            exchange(&served, &head(path, &format!("{more}Content-Length: {}", body.len())), [body])
        };
        for (path, most) in [("/v1/ingest", "72 MiB"), ("/v1/access/check", "2 MiB"), ("/v1/hooks/a", "256 KiB")] {
            check(&exchange(&served, &head(path, "Content-Length: 10000000000"), []), 413, most);
            check(&exchange(&served, &head(path, "Transfer-Encoding: chunked"), std::iter::repeat(&*chunk)), 413, most);
        }
        let deep = extra("[".repeat(1_000_000));
        for path in ["/v1/ingest", "/v1/access/check"] {
            check(&post(path, "", &deep), 400, "more than 128 levels deep at line 1; flatten it");
        }
        check(&post("/v1/ingest", "", &extra(format!("[{}0]", r#"{"":0},"#.repeat(1_000_000)))), 413, "250000 objects");

        let part =
            |name: &str, text: &str| format!("--b\r\nContent-Disposition: form-data; name={name}\r\n\r\n{text}\r\n");
        let form =
            |parts: String| post("/v1/ingest", "Content-Type: multipart/form-data; boundary=b\r\n", &(parts + "--b--"));
        check(&form(part("file", "a").repeat(100_000)), 400, "once each");
        let parts = [("format", "text"), ("name", "a"), ("file", "b"), ("options", &deep)];
        check(&form(parts.map(|(name, text)| part(name, text)).concat()), 400, "`options` is nested more than 128");

        let long = "a".repeat(40_000);
        check(&exchange(&served, &format!("GET /healthz?{long} HTTP/1.1\r\nA: {long}"), []), 431, "over 64 KiB");
        check(&exchange(&served, &format!("GET /healthz HTTP/1.1\r\nA: {}", long.repeat(100)), []), 431, "");
        check(&post("/v1/ingest", "", &upload("{}")), 202, "completed");
        served.stop();
    }
}

#[test]
fn many_large_bodies_at_once_take_turns() {
    let megabyte = " ".repeat(1 << 20);
    let mirror = capped("-v", "");
    let (token, served) = (token(&mirror), mirror.serve());
    let head =
        format!("POST /v1/ingest HTTP/1.1\r\nAuthorization: Bearer {token}\r\nContent-Length: {}", (64 << 20) + 1);
    let send = || exchange(&served.client, &head, ["["].into_iter().chain(std::iter::repeat_n(&*megabyte, 64)));
    thread::scope(|scope| {
        for sender in [(); 16].map(|()| scope.spawn(send)) {
            check(&sender.join().unwrap(), 400, "must be a JSON object");
        }
    });
}

#[test]
fn failing_to_authenticate_is_rate_limited_and_locks_nobody_out() {
    let mirror = Mirror::new("");
    let (token, served) = (token(&mirror), mirror.serve());
    let guess = || exchange(&served, "GET /v1/status HTTP/1.1\r\nAuthorization: Bearer wrong", []);
    // A window may end on the way.
    let mut answers = std::iter::repeat_with(guess).take(5000).enumerate();
    let (allowed, refusal) = answers.find(|(_, answer)| !answer.starts_with("HTTP/1.1 401")).unwrap();
    assert!(allowed >= 1000, "{allowed}");
    check(&refusal, 429, "retry-after: ");
    served.get("/v1/status", &token).is(200);
}

#[test]
fn a_config_from_a_pipe_is_read_once() {
    let mirror = Mirror::new("");
    let (token, pipe) = (token(&mirror), mirror.file("pipe.toml"));
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let config = CONNECTION.replace("true", "false");
    let writer = thread::spawn(move || std::fs::write(pipe, config).unwrap());
    let served = mirror.serve_with(&["--config", "pipe.toml"]);
    writer.join().unwrap();
    // It looks at its config every second, and a second read would never return.
    served.get("/v1/changes?after=0&wait=2", &token).is(200);
    served.get("/v1/connections/s3.a", &token).is(200);
    served.stop();
}
