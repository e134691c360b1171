//! Values as people read them. Source text passes through [`harmless`] on its way to a terminal.

use std::{borrow::Cow, fmt::Write, time::Duration};

use tidegate_model::Timestamp;

/// Control characters drive a terminal, and these others reorder or break the line around them.
fn is_harmful(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn replace_harmful(text: &str, replace: impl Fn(char, &mut String)) -> Cow<'_, str> {
    // With no early exit, the test for plain ASCII takes many bytes at a time.
    let is_plain = text.bytes().fold(true, |is_plain, byte| is_plain & (b' '..=b'~').contains(&byte));
    if is_plain || !text.contains(is_harmful) {
        return text.into();
    }
    let mut out = String::with_capacity(text.len() + 16);
    text.chars().for_each(|c| if is_harmful(c) { replace(c, &mut out) } else { out.push(c) });
    out.into()
}

/// One line that shows every character and obeys none.
pub fn harmless(text: &str) -> Cow<'_, str> {
    replace_harmful(text, |c, out| out.extend(c.escape_default()))
}

/// Like [`harmless`], but a document keeps its lines and tabs.
pub fn harmless_document(text: &str) -> Cow<'_, str> {
    replace_harmful(text, |c, out| match c {
        '\n' | '\t' => out.push(c),
        '\r' => {}
        _ => out.extend(c.escape_default()),
    })
}

/// The same JSON value on one harmless line.
pub fn harmless_json(json: &str) -> Cow<'_, str> {
    replace_harmful(json, |c, out| match c {
        // A string cannot hold these unescaped, so they are spacing.
        '\n' | '\r' | '\t' => out.push(' '),
        _ => drop(write!(out, "\\u{:04x}", u32::from(c))),
    })
}

/// `text` as one word of a POSIX shell.
pub fn shell_word(text: &str) -> String {
    if !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "-_./:@".contains(c)) {
        text.to_owned()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}

pub fn count(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", indicatif::HumanCount(number), if number == 1 { "" } else { "s" })
}

pub fn size(bytes: u64) -> String {
    indicatif::HumanBytes(bytes).to_string()
}

pub fn time(time: Timestamp) -> String {
    format!("{time:.0}")
}

pub fn duration(duration: Duration) -> String {
    match duration.as_secs() {
        0 if duration.is_zero() => "0 s".to_owned(),
        0..10 => format!("{:.1} s", duration.as_secs_f64()),
        seconds @ 10..120 => format!("{seconds} s"),
        seconds @ 120..7200 => format!("{} min", seconds / 60),
        seconds @ 7200..172_800 => format!("{} h", seconds / 3600),
        seconds => format!("{} days", seconds / 86_400),
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn escapes_are_shown_and_other_text_is_kept() {
        assert_eq!(harmless("é 日本\u{1b}[2J\u{9b}\n\u{202e}"), r"é 日本\u{1b}[2J\u{9b}\n\u{202e}");
        assert_eq!(harmless_document("a\tb\r\n\u{7}"), "a\tb\n\\u{7}");
    }

    #[test]
    fn a_shell_word_is_quoted_only_where_it_must_be() {
        assert_eq!(shell_word("/tmp/a-b.toml"), "/tmp/a-b.toml");
        assert_eq!(shell_word("it's $HOME"), r"'it'\''s $HOME'");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn harmless_json_is_the_same_value(characters in prop::collection::vec(any::<char>(), 0..20)) {
            let value = serde_json::json!({ "name": String::from_iter(characters) + "\u{9b}" });
            let pretty = format!("{value:#}");
            let line = harmless_json(&pretty);
            prop_assert!(!line.contains(is_harmful));
            prop_assert_eq!(serde_json::from_str::<serde_json::Value>(&line).unwrap(), value);
        }
    }
}
