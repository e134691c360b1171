//! One message, as history and replies give it.

use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use tidegate_sdk::json::Row;

use crate::{file::File, markup::escape, ts::Ts};

/// What people and apps write. The other subtypes are notices, such as that someone joined.
const WRITTEN: [&str; 4] = ["bot_message", "file_share", "me_message", "thread_broadcast"];

/// `reply_users` also lists apps, which are no users.
const BOT_ID_PREFIX: char = 'B';

#[derive(Deserialize)]
pub struct Message {
    pub ts: Ts,
    pub user: Option<String>,
    pub username: Option<String>,
    pub bot_id: Option<String>,
    pub bot_profile: Option<BotProfile>,
    /// In Slack's markup.
    #[serde(skip)]
    pub text: String,
    #[serde(default)]
    pub files: Vec<File>,
    #[serde(default)]
    pub reply_count: u32,
    subtype: Option<String>,
    thread_ts: Option<Ts>,
    edited: Option<Edit>,
    latest_reply: Option<Ts>,
    #[serde(default)]
    reply_users: Vec<String>,
    /// The three places where a message may keep its words. `read` empties them into `text`.
    #[serde(rename = "text")]
    plain: Option<String>,
    blocks: Option<Box<RawValue>>,
    attachments: Option<Vec<Value>>,
}

#[derive(Deserialize)]
pub struct BotProfile {
    pub name: Option<String>,
}

#[derive(Deserialize)]
struct Edit {
    user: Option<String>,
    ts: Ts,
}

impl Message {
    pub fn read(row: Row) -> Result<Message, String> {
        let mut message: Message = row.parse()?;
        let (text, blocks, attachments) = (message.plain.take(), message.blocks.take(), message.attachments.take());
        let mut lines = Vec::from_iter(text.filter(|text| !text.is_empty()));
        // A person's blocks repeat their text. An app's text may be only what its notification shows.
        if let Some(blocks) = blocks.filter(|_| lines.is_empty() || message.bot_id.is_some()) {
            let mut blocks: Vec<Value> = Row::from(&*blocks).parse()?;
            blocks.retain(|block| lines.is_empty() || block["type"] != "rich_text");
            blocks.iter().for_each(|block| collect(block, &mut lines));
        }
        // A preview quotes something else, which has readers of its own.
        let is_preview =
            |one: &Value| ["from_url", "original_url", "app_unfurl_url"].iter().any(|key| one[key].is_string());
        for attachment in attachments.iter().flatten().filter(|attachment| !is_preview(attachment)) {
            let before = lines.len();
            collect(attachment, &mut lines);
            if lines.len() == before {
                collect(&attachment["fallback"], &mut lines);
            }
        }
        lines.dedup();
        Ok(Message { text: lines.join("\n"), ..message })
    }

    /// False for a notice, and for the placeholder of a deleted message.
    pub fn is_written(&self) -> bool {
        self.subtype.as_deref().is_none_or(|subtype| WRITTEN.contains(&subtype))
    }

    /// Whether a row of history stands for a thread. A reply that was also sent to the channel does not.
    pub fn leads_thread(&self) -> bool {
        self.thread_ts.is_none_or(|root| root == self.ts) && (self.is_written() || self.reply_count > 0)
    }

    /// Whether history shows all of its thread, and there are no files to list.
    pub fn is_lone(&self) -> bool {
        self.reply_count == 0 && self.files.is_empty()
    }

    pub fn author(&self) -> Option<&str> {
        self.user.as_deref().filter(|_| self.is_written())
    }

    /// When its thread last changed, as far as history shows, and by whom if that shows too.
    pub fn last_change(&self) -> (Ts, Option<&str>) {
        let edit = self.edited.as_ref().map(|edit| (edit.ts, edit.user.as_deref()));
        let replier =
            self.reply_users.first().filter(|id| self.reply_users.len() == 1 && !id.starts_with(BOT_ID_PREFIX));
        let reply = self.latest_reply.map(|ts| (ts, replier.map(String::as_str)));
        edit.into_iter().chain(reply).fold((self.ts, self.author()), Ord::max)
    }

    /// All that history shows of its thread's content. Reactions and read marks are no part of it.
    pub fn evidence(&self) -> String {
        let (files, edited) =
            (Vec::from_iter(self.files.iter().map(File::evidence)), self.edited.as_ref().map(|edit| edit.ts));
        tidegate_sdk::json::encode(&(
            self.ts,
            &self.subtype,
            &self.text,
            edited,
            self.reply_count,
            self.latest_reply,
            files,
        ))
    }
}

/// Adds the lines of a block or an attachment, in Slack's markup.
fn collect(value: &Value, lines: &mut Vec<String>) {
    match value {
        Value::String(text) if !text.is_empty() => lines.push(text.clone()),
        Value::Array(values) => values.iter().for_each(|value| collect(value, lines)),
        Value::Object(_) => match value["type"].as_str() {
            Some("actions" | "button") => {}
            Some("rich_text_section" | "rich_text_quote" | "rich_text_preformatted") => {
                lines.push(value["elements"].as_array().into_iter().flatten().map(inline).collect());
            }
            _ => {
                for key in ["pretext", "title", "text", "value", "fields", "elements", "blocks"] {
                    collect(&value[key], lines);
                }
            }
        },
        _ => {}
    }
}

fn inline(element: &Value) -> String {
    let field = |name: &str| escape(element[name].as_str().unwrap_or_default());
    match element["type"].as_str() {
        Some("user") => format!("<@{}>", field("user_id")),
        Some("channel") => format!("<#{}>", field("channel_id")),
        Some("usergroup") => format!("<!subteam^{}>", field("usergroup_id")),
        Some("broadcast") => format!("<!{}>", field("range")),
        Some("link") => format!("<{}|{}>", field("url"), field("text")),
        Some("emoji") => format!(":{}:", field("name")),
        _ => field("text"),
    }
}
