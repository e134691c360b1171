//! Cassettes, against a plain JSON parser and against themselves in other encodings.

use serde_json::Value;
use tidegate_engine::Cassette;
use tidegate_model::bounds::json::Gauge;

use super::{Target, owned};

pub const CASSETTE: Target = Target {
    seeds: || {
        owned(&[
            include_str!("../../../host/cli/templates/cassettes/2-changes.har"),
            r#"{"log":{"_tidegate":{"format":1,"connections":{"a.b":{"clock":1,"state":{"c":[1.5e3,null,true]},
            "auth":"none","endpoints":{"d":{"url":"http://127.0.0.1:9","configured":true}}}}},"entries":[
            {"_connection":"a.b","request":{"url":"http://127.0.0.1:9/é","_subject":"e@f.example",
            "headers":[{"name":"G","value":"\"∢\\"}]},"response":{"status":200,"content":{"encoding":"base64","text":"aGk="}}},
            {"_connection":"a.b","_failure":{"kind":"throttled","detail":3},"request":{"url":"http://127.0.0.1:9"},
            "response":{"status":0,"content":{}}}]}}"#,
        ])
    },
    check: check_cassette,
};

fn starts(bytes: &[u8]) -> Option<Vec<String>> {
    match Cassette::from_bytes(bytes) {
        Ok(it) => Some(it.connections().iter().map(|name| format!("{name} {:?}", it.start(name).unwrap())).collect()),
        Err(error) => {
            let message = error.to_string();
            assert!(message.ends_with("record it again") && message.chars().count() < 1200, "{message}");
            None
        }
    }
}

fn check_cassette(input: &[u8]) {
    let read = starts(input);
    if let Ok(json) = serde_json::from_slice::<Value>(input) {
        let (mut gauge, (head, tail)) = (Gauge::default(), input.split_at(input.len() / 2));
        assert_eq!(gauge.feed(head).and_then(|()| gauge.feed(tail)), Ok(()));
        if let Some((read, listed)) = read.as_ref().zip(json["log"]["_tidegate"]["connections"].as_object()) {
            assert_eq!(read.len(), listed.len());
        }
    }
    let Some(text) = str::from_utf8(input).ok().filter(|text| !text.starts_with('\u{feff}')) else { return };
    let marked = format!("\u{feff}{text}");
    let utf16 = if text.len() % 2 == 0 { u16::to_le_bytes } else { u16::to_be_bytes };
    assert_eq!(starts(marked.as_bytes()), read);
    assert_eq!(starts(&Vec::from_iter(marked.encode_utf16().flat_map(utf16))), read);
}
