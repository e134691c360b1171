//! The threads and roll-ups that the Slack connector writes.

use mail_parser::DateTime;
use serde::{Deserialize, de::IgnoredAny};
use tidegate_format_kit::{Extraction, Position, Section, plain};

const TITLE_CHARACTERS: usize = 80;

/// With any other field it is some other record, and is read as one so that nothing is lost.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Conversation {
    #[serde(rename = "channel")]
    _channel: IgnoredAny,
    thread_ts: Option<String>,
    messages: Vec<Message>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Message {
    author: String,
    #[serde(default, rename = "authorEmail")]
    _author_email: IgnoredAny,
    ts: String,
    text: String,
}

pub fn read(text: &str) -> Option<Extraction> {
    let Conversation { thread_ts, messages, .. } = serde_json::from_str(text).ok()?;
    // A thread's name is only a timestamp.
    let opening = thread_ts.and(messages.first()).and_then(|first| first.text.trim().lines().next());
    let title = opening.map(|line| match line.char_indices().nth(TITLE_CHARACTERS) {
        Some((end, _)) => format!("{}…", line[..end].rsplit_once(' ').map_or(&line[..end], |(words, _)| words)),
        None => line.into(),
    });
    Some(Extraction { title, ..Extraction::of(messages.into_iter().map(section).collect::<Option<_>>()?) })
}

fn section(Message { author, ts, text, .. }: Message) -> Option<Section> {
    let seconds: u32 = ts.split('.').next()?.parse().ok()?;
    let DateTime { year, month, day, hour, minute, .. } = DateTime::from_timestamp(seconds.into());
    let author = author.replace(['\r', '\n'], " ");
    let markdown = plain(&format!("{author}, {year}-{month:02}-{day:02} {hour:02}:{minute:02} UTC:\n{text}"));
    Some(Section { position: Some(Position::Message(ts)), markdown })
}
