//! The light format guest: whatever is text underneath.

mod chat;
mod html;
mod json;
mod mail;
mod table;

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};
use tidegate_format_kit::{Extraction, Guest, Refusal, export, plain};

struct Text;

export!(Text);

impl Guest for Text {
    fn extract(kind: String, bytes: Vec<u8>) -> Result<Extraction, Refusal> {
        match &*kind {
            "eml" => return mail::message(&bytes),
            "mbox" => return mail::mailbox(&bytes),
            _ => {}
        }
        let text = decode(&bytes, if kind == "html" { html::declared_encoding(&bytes) } else { None });
        // A file that is named as text gets the benefit of the doubt: a crash leaves runs of zeros in a log.
        let is_named = ["txt", "md", "csv", "tsv", "json", "html"].contains(&&*kind);
        if blocks(&text).take(if is_named { 1 } else { usize::MAX }).any(is_binary) {
            return Err(Refusal::UnknownType);
        }
        Ok(match &*kind {
            "md" => Extraction::whole(text.replace("\r\n", "\n").replace('\r', "\n").trim_end().into()),
            "json" => json::read(&text),
            "html" => html::read(&text),
            _ if html::is_a_page(&text) => html::read(&text),
            _ if mail::is_a_message(&bytes) => mail::message(&bytes)?,
            "csv" | "xls" | "xlsx" => table::read(&text, b',')?,
            "tsv" => table::read(&text, b'\t')?,
            "" if text.trim_start().starts_with(['{', '[']) => json::read(&text),
            _ => Extraction::whole(plain(&text)),
        })
    }
}

/// A byte-order mark outranks everything. Other encodings are hardly ever valid UTF-8, so that outranks a label.
fn decode<'a>(bytes: &'a [u8], declared: Option<&'static Encoding>) -> Cow<'a, str> {
    const SAMPLE_BYTES: usize = 1 << 20;
    let guess = || {
        let end = bytes.len().min(Encoding::ascii_valid_up_to(bytes) + SAMPLE_BYTES);
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(&bytes[..end], false);
        detector.guess(None, Utf8Detection::Allow)
    };
    let encoding = if str::from_utf8(bytes).is_ok() { UTF_8 } else { declared.unwrap_or_else(guess) };
    encoding.decode(bytes).0
}

fn blocks(text: &str) -> impl Iterator<Item = &[u8]> {
    text.as_bytes().chunks(8192)
}

/// About a tenth of compressed bytes are control characters. Text has at most a few, and a log's colours.
fn is_binary(block: &[u8]) -> bool {
    let controls = block.iter().filter(|byte| matches!(byte, 0..=8 | 0x0e..=0x1a | 0x1c..=0x1f)).count();
    controls > 1 + block.len() / 64
}
