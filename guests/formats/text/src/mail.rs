//! Mail: one message, or a mailbox of them.

use mail_parser::{
    Addr, Address, Encoding, Message, MessageParser, MessagePart, MimeHeaders, PartType,
    decoders::{base64::base64_decode, quoted_printable::quoted_printable_decode},
    mailbox::mbox::MessageIterator,
};
use tidegate_format_kit::{Attachment, Extraction, Position, Refusal, Section, plain};

use crate::{blocks, decode, html, is_binary};

/// Whether a file of no stated kind is mail. A memo may have a sender and a subject too, but not these.
pub fn is_a_message(bytes: &[u8]) -> bool {
    let starts_with_header = bytes.iter().find(|byte| !byte.is_ascii_alphanumeric() && **byte != b'-') == Some(&b':');
    let headers = starts_with_header.then(|| MessageParser::default().parse_headers(bytes)).flatten();
    headers.is_some_and(|it| it.header("MIME-Version").is_some() || it.message_id().is_some())
}

pub fn message(bytes: &[u8]) -> Result<Extraction, Refusal> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii_start();
    let message = MessageParser::default().parse(bytes);
    let Some(message) = message.filter(|it| it.headers().iter().any(|header| !header.name.is_other())) else {
        let text = decode(bytes, None);
        return if blocks(&text).any(is_binary) {
            Err(Refusal::UnknownType)
        } else {
            Ok(Extraction::whole(plain(&text)))
        };
    };
    if is_encrypted(message.root_part()) {
        return Err(Refusal::Encrypted);
    }
    // These are the HTML bodies where a message has both, since the plain one is often only a stub.
    let bodies = message.html_bodies().filter_map(|part| match &part.body {
        PartType::Html(_) => Some(html::read(&text_of(&message, part)).sections.remove(0).markdown),
        PartType::Text(_) => Some(plain(&text_of(&message, part))),
        _ => None,
    });
    let parts: Vec<String> = [heading(&message)].into_iter().chain(bodies).filter(|it| !it.is_empty()).collect();
    let position = message.message_id().map(|id| Position::Message(id.into()));
    let attachments = message.attachments().filter(|part| !is_decoration(part));
    Ok(Extraction {
        title: message.subject().map(String::from),
        sections: vec![Section { position, markdown: parts.join("\n\n") }],
        attachments: attachments.zip(1..).map(|(part, number)| attachment(&message, part, number)).collect(),
    })
}

pub fn mailbox(bytes: &[u8]) -> Result<Extraction, Refusal> {
    let mut all = Extraction::of(Vec::new());
    for entry in MessageIterator::new(bytes) {
        let bytes = entry.map_err(Refusal::damaged)?.unwrap_contents();
        match message(&bytes) {
            Ok(Extraction { sections, attachments, .. }) => {
                all.sections.extend(sections);
                all.attachments.extend(attachments);
            }
            // As an attachment it gets its own reason, and the other messages keep their text.
            Err(_) => all.attachments.push(Attachment { name: "message.eml".into(), media_type: None, bytes }),
        }
    }
    if all.sections.is_empty() && all.attachments.is_empty() { message(bytes) } else { Ok(all) }
}

/// Blind copies are left out.
fn heading(message: &Message) -> String {
    let person = |person: &Addr| match (person.name(), person.address()) {
        (Some(name), Some(address)) if name != address => format!("{name} ({address})"),
        (name, address) => name.or(address).unwrap_or_default().into(),
    };
    let people = |list: Option<&Address>| Some(list?.iter().map(person).collect::<Vec<_>>().join(", "));
    let fields = [
        ("Subject", message.subject().map(String::from)),
        ("From", people(message.from())),
        ("To", people(message.to())),
        ("Cc", people(message.cc())),
        ("Date", message.date().map(|date| date.to_rfc3339())),
    ];
    let line = |(name, value): (_, Option<String>)| Some(format!("- {name}: {}", value?.replace(['\r', '\n'], " ")));
    fields.into_iter().filter_map(line).collect::<Vec<_>>().join("\n")
}

fn media_type(part: &MessagePart) -> Option<String> {
    let content_type = part.content_type()?;
    Some(format!("{}/{}", content_type.ctype(), content_type.subtype()?))
}

fn is_encrypted(part: &MessagePart) -> bool {
    let is_only_signed = part.content_type().and_then(|it| it.attribute("smime-type")) == Some("signed-data");
    match media_type(part).as_deref() {
        Some("application/pkcs7-mime" | "application/x-pkcs7-mime") => !is_only_signed,
        other => other == Some("multipart/encrypted"),
    }
}

/// A logo in the body, or a signature.
fn is_decoration(part: &MessagePart) -> bool {
    let media_type = media_type(part).unwrap_or_default();
    let is_in_body = part.content_id().is_some() && !part.content_disposition().is_some_and(|it| it.is_attachment());
    (media_type.starts_with("image/") && is_in_body) || media_type.ends_with("-signature")
}

fn attachment(message: &Message, part: &MessagePart, number: usize) -> Attachment {
    let forwarded = part.message().map(|inner| format!("{}.eml", inner.subject().unwrap_or("message")));
    let name = part.attachment_name().map(String::from).or(forwarded).unwrap_or_else(|| format!("attachment {number}"));
    let bytes = unlabelled_text(message, part).unwrap_or_else(|| part.contents().into());
    Attachment { name, media_type: media_type(part), bytes }
}

fn text_of(message: &Message, part: &MessagePart) -> String {
    let unlabelled = unlabelled_text(message, part).map(|bytes| decode(&bytes, None).into_owned());
    unlabelled.unwrap_or_else(|| part.text_contents().unwrap_or_default().into())
}

/// The bytes of a text part as they were sent, if the parser lost some by taking them for UTF-8.
fn unlabelled_text(message: &Message, part: &MessagePart) -> Option<Vec<u8>> {
    let (PartType::Text(text) | PartType::Html(text)) = &part.body else { return None };
    let charset = part.content_type().and_then(|it| it.attribute("charset"));
    if !text.contains(char::REPLACEMENT_CHARACTER) && charset.is_some() {
        return None;
    }
    let sent = message.raw_message.get(part.offset_body as usize..part.offset_end as usize)?;
    match part.encoding {
        Encoding::Base64 => base64_decode(sent),
        Encoding::QuotedPrintable => quoted_printable_decode(sent),
        Encoding::None => Some(sent.into()),
    }
}
