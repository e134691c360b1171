//! A format guest that does what its document says.

use std::{hint::black_box, mem, sync::Mutex};

use tidegate_format_kit::{Extraction, Guest, Refusal, export};

static EARLIER: Mutex<String> = Mutex::new(String::new());

struct Probe;

export!(Probe);

impl Guest for Probe {
    fn extract(_: String, bytes: Vec<u8>) -> Result<Extraction, Refusal> {
        let text = String::from_utf8(bytes).map_err(Refusal::damaged)?;
        let earlier = mem::replace(&mut *EARLIER.lock().unwrap(), text.clone());
        match &*text {
            "loop" => loop {
                black_box(());
            },
            "hoard" => loop {
                black_box(Vec::<u8>::with_capacity(16 << 20)).leak();
            },
            "panic" => panic!("at {text}"),
            "flood" => Ok(Extraction::whole("a".repeat(4 << 20))),
            "recall" => Ok(Extraction::whole(format!("earlier: [{earlier}]"))),
            _ => Ok(Extraction { title: Some(text.clone()), ..Extraction::whole(text) }),
        }
    }
}
