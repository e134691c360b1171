//! A document's text, as a format guest extracts it.

use std::fmt;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

/// All of it comes from the document, and so is untrusted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Extraction {
    /// What the document calls itself, such as a mail's subject.
    pub title: Option<String>,
    /// In reading order. A document that says nothing has none.
    pub sections: Vec<Section>,
    pub attachments: Vec<Attachment>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Section {
    pub position: Option<Position>,
    pub markdown: String,
}

/// Where in its document a section is. Pages and slides count from 1.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Position {
    Page(u32),
    Slide(u32),
    Sheet(String),
    /// The source's id for the message: a Slack timestamp, or a mail's `Message-ID`.
    Message(String),
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Position::Page(number) => write!(f, "page {number}"),
            Position::Slide(number) => write!(f, "slide {number}"),
            Position::Sheet(name) => write!(f, "sheet {name}"),
            Position::Message(id) => write!(f, "message {id}"),
        }
    }
}

/// A file inside a document, still to be extracted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attachment {
    pub name: String,
    pub media_type: Option<String>,
    pub bytes: Bytes,
}

/// Why a document has no text. It is safe to print.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "camelCase")]
pub enum NoText {
    #[error("it is a scan or a picture, with no text layer; run OCR on it at the source")]
    Scan,
    #[error("it is encrypted; save a copy without a password at the source")]
    Encrypted,
    /// Holds the media type, if the document has one.
    #[error(
        "its type{} is not one that Tidegate reads; save it as PDF, an Office file or text at the source",
        .0.as_ref().map(|media_type| format!(", {media_type},")).unwrap_or_default()
    )]
    UnknownType(Option<String>),
    /// Holds the limit, in bytes.
    #[error("it is larger than {} MiB, the most that text is extracted from; split it at the source", .0 >> 20)]
    TooLarge(u64),
    /// A compressed file, perhaps a zip bomb. Holds the limit, in bytes.
    #[error("it unpacks to more than {} MiB, the most that text is extracted from; split it at the source", .0 >> 20)]
    Unpacks(u64),
    #[error("it is damaged ({0}); save it again at the source")]
    Damaged(String),
    /// The parser trapped, or overran a limit.
    #[error("its parser {0}; if the file is sound, split it at the source")]
    Stopped(String),
}
