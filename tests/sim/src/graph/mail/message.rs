//! A message, as JSON and as MIME.

use base64::{Engine, engine::general_purpose::STANDARD};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::state::MailboxState;
use crate::{
    Content,
    graph::{User, tenant::guid},
};

pub(super) const PROPERTIES: &str = "id subject body bodyPreview from sender toRecipients ccRecipients bccRecipients \
    replyTo createdDateTime sentDateTime receivedDateTime lastModifiedDateTime changeKey parentFolderId \
    internetMessageId conversationId hasAttachments isDraft isRead webLink";

#[derive(Clone, Debug)]
pub struct Mail {
    pub subject: String,
    pub text: String,
    pub from: User,
    /// A delegate who sent it on behalf of `from`.
    pub sender: Option<User>,
    pub to: Vec<User>,
    pub cc: Vec<User>,
    pub is_draft: bool,
    /// Files by name.
    pub attachments: Vec<(String, Vec<u8>)>,
    /// Served in place of generated MIME, whose bytes differ with each download.
    pub mime: Option<Content>,
}

impl Mail {
    pub fn new(from: &User, to: &User, subject: &str, text: &str) -> Mail {
        let (subject, text, from, to) = (subject.to_owned(), text.to_owned(), from.clone(), vec![to.clone()]);
        Mail {
            subject,
            text,
            from,
            sender: None,
            to,
            cc: Vec::new(),
            is_draft: false,
            attachments: Vec::new(),
            mime: None,
        }
    }

    pub fn with_file(mut self, name: &str, bytes: Vec<u8>) -> Mail {
        self.attachments.push((name.to_owned(), bytes));
        self
    }
}

pub(super) struct Message {
    pub mail: Mail,
    /// Absent once it is purged.
    pub folder: Option<usize>,
    pub moves: u32,
    pub is_read: bool,
    pub received: Timestamp,
    pub modified: Timestamp,
    downloads: u32,
}

impl Message {
    pub fn new(mail: Mail, received: Timestamp) -> Message {
        Message { mail, folder: None, moves: 0, is_read: false, received, modified: received, downloads: 0 }
    }

    pub fn sent(&self) -> Timestamp {
        self.received - SignedDuration::from_secs(3)
    }

    pub fn download(&mut self) -> Content {
        self.downloads += 1;
        let Mail { subject, text, from, to, attachments, mime, .. } = &self.mail;
        mime.clone().unwrap_or_else(|| {
            let address = |user: &User| format!("{} <{}>", user.name, user.email);
            let (from, to) = (address(from), Vec::from_iter(to.iter().map(address)).join(", "));
            let (date, boundary) = (self.sent().strftime("%a, %d %b %Y %T +0000"), self.downloads);
            let subtype = if attachments.is_empty() { "alternative" } else { "mixed" };
            let files =
                String::from_iter(attachments.iter().map(|file| format!("--_000_{boundary}_\r\n{}", part(file))));
            Content::from(format!(
                "From: {from}\r\nTo: {to}\r\nSubject: {subject}\r\nDate: {date}\r\nMIME-Version: 1.0\r\n\
                 Content-Type: multipart/{subtype}; boundary=\"_000_{boundary}_\"\r\n\r\n--_000_{boundary}_\r\n\
                 Content-Type: text/plain; charset=\"utf-8\"\r\n\r\n{text}\r\n{files}--_000_{boundary}_--\r\n"
            ))
        })
    }
}

fn part((name, bytes): &(String, Vec<u8>)) -> String {
    let lines = String::from_iter(bytes.chunks(57).map(|line| STANDARD.encode(line) + "\r\n"));
    format!(
        "Content-Type: {}; name=\"{name}\"\r\nContent-Disposition: attachment; filename=\"{name}\"\r\n\
         Content-Transfer-Encoding: base64\r\n\r\n{lines}",
        mime_guess::from_path(name).first_or_octet_stream()
    )
}

pub(super) fn web_link(id: &str) -> String {
    let id = id.replace('=', "%3D");
    format!("https://outlook.office365.com/owa/?ItemID={id}&exvsurl=1&viewmodel=ReadMessageItem")
}

pub(super) fn render(mailbox: &MailboxState, index: usize, is_immutable: bool) -> Value {
    let (message, id) = (&mailbox.messages[index], mailbox.message_id(index, is_immutable));
    let mail = &message.mail;
    let recipient = |user: &User| json!({ "emailAddress": { "name": user.name, "address": user.email } });
    let change_key = guid(&format!("{index} {}", message.modified)).simple().to_string();
    json!({
        "@odata.type": "#microsoft.graph.message",
        "@odata.etag": format!("W/\"{change_key}\""),
        "id": id,
        "changeKey": change_key,
        "subject": mail.subject,
        "body": { "contentType": "text", "content": mail.text },
        "bodyPreview": String::from_iter(mail.text.chars().take(255)),
        "from": recipient(&mail.from),
        "sender": recipient(mail.sender.as_ref().unwrap_or(&mail.from)),
        "toRecipients": Vec::from_iter(mail.to.iter().map(recipient)),
        "ccRecipients": Vec::from_iter(mail.cc.iter().map(recipient)),
        "bccRecipients": [],
        "replyTo": [],
        "createdDateTime": message.received.to_string(),
        "sentDateTime": message.sent().to_string(),
        "receivedDateTime": message.received.to_string(),
        "lastModifiedDateTime": message.modified.to_string(),
        "parentFolderId": message.folder.map(|folder| &mailbox.folders[folder].id),
        "internetMessageId": format!("<{}@mail.acme.example>", guid(&format!("{} {index}", mailbox.owner)).simple()),
        "conversationId": format!("AAQk{}=", guid(mail.subject.trim_start_matches("RE: ")).simple()),
        "hasAttachments": !mail.attachments.is_empty(),
        "isDraft": mail.is_draft,
        "isRead": message.is_read,
        "webLink": web_link(&id),
    })
}
