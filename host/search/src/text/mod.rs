//! A record's text: from the cache, or else from a format guest.

mod attempts;
mod cache;
mod source;

use std::fmt::Write;

pub(crate) use attempts::Attempts;
pub(crate) use cache::{Cache, TextKey};
use serde::Serialize;
pub(crate) use source::Texts;
use tidegate_model::text::{NoText, Section};

/// All of it comes from the document, and so is untrusted.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Text {
    pub title: Option<String>,
    pub sections: Vec<Section>,
    pub no_text: Option<NoText>,
    /// Each with its name. They have their message's access.
    pub attachments: Vec<(String, Text)>,
    /// Its entry in the cache, if it needs one.
    pub(crate) key: Option<TextKey>,
}

/// What came of extracting a document, or one attachment.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attachment: Option<String>,
    pub characters: usize,
    /// Why there is no text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl From<NoText> for Text {
    fn from(reason: NoText) -> Text {
        Text { no_text: Some(reason), ..Text::default() }
    }
}

impl Text {
    /// The document, and then all that is attached to it, each under a name such as `forwarded.eml/offer.pdf`.
    pub(crate) fn parts(&self) -> Vec<(Option<String>, &Text)> {
        let mut parts = vec![(None, self)];
        for (name, attached) in &self.attachments {
            let full = |inner: Option<String>| inner.map_or_else(|| name.clone(), |inner| format!("{name}/{inner}"));
            parts.extend(attached.parts().into_iter().map(|(inner, text)| (Some(full(inner)), text)));
        }
        parts
    }

    /// The size of its text and its attachments' text.
    pub(crate) fn bytes(&self) -> usize {
        let own = self.sections.iter().map(|section| section.markdown.len());
        own.chain(self.attachments.iter().map(|(_, attached)| attached.bytes())).sum()
    }

    pub fn outcomes(&self) -> Vec<Outcome> {
        let outcome = |(attachment, text): (_, &Text)| Outcome {
            attachment,
            characters: text.sections.iter().map(|section| section.markdown.chars().count()).sum(),
            reason: text.no_text.as_ref().map(NoText::to_string),
        };
        self.parts().into_iter().map(outcome).collect()
    }

    /// One Markdown document, with each attachment under a heading of its own.
    pub fn markdown(&self) -> Result<String, &NoText> {
        self.no_text.as_ref().map_or(Ok(()), Err)?;
        let mut markdown = String::new();
        for (attachment, text) in self.parts() {
            if let Some(name) = attachment {
                _ = write!(markdown, "# Attachment: {}\n\n", name.replace(char::is_control, " "));
                text.no_text.iter().for_each(|reason| _ = write!(markdown, "No text: {reason}.\n\n"));
            }
            text.sections.iter().for_each(|section| _ = write!(markdown, "{}\n\n", section.markdown.trim_end()));
        }
        markdown.pop();
        Ok(markdown)
    }
}

/// A stable name to count by.
pub(crate) fn kind(reason: &NoText) -> &'static str {
    match reason {
        NoText::Scan => "scan",
        NoText::Encrypted => "encrypted",
        NoText::UnknownType(_) => "unknown-type",
        NoText::TooLarge(_) | NoText::Unpacks(_) => "too-large",
        NoText::Damaged(_) => "damaged",
        NoText::Stopped(_) => "stopped",
    }
}
