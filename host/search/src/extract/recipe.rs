//! Which guest reads a document, and as what.

use std::fmt;

use infer::MatcherType;
use tidegate_model::text::NoText;

/// Raise this when the same name, type and bytes would give other text. Every document is then extracted again.
pub const VERSION: u32 = 1;

/// A format's extensions, the first of which names it, and its media types.
type Kind = (&'static [&'static str], &'static [&'static str]);

const FOR_TEXT: &[Kind] = &[
    (&["txt", "text", "log"], &[]),
    (&["md", "markdown"], &["text/markdown", "text/x-markdown"]),
    (&["csv"], &["text/csv", "application/csv"]),
    (&["tsv", "tab"], &["text/tab-separated-values"]),
    (&["json", "jsonl", "ndjson"], &["application/json", "application/jsonl", "application/x-ndjson"]),
    (&["html", "htm", "xhtml"], &["text/html", "application/xhtml+xml"]),
    (&["eml", "mht", "mhtml"], &["message/rfc822"]),
    (&["mbox"], &["application/mbox"]),
];

const FOR_DOCLING: &[Kind] = &[
    (&["pdf"], &["application/pdf"]),
    (&["docx", "docm", "dotx"], &["application/vnd.openxmlformats-officedocument.wordprocessingml.document"]),
    (&["pptx", "pptm", "ppsx", "potx"], &["application/vnd.openxmlformats-officedocument.presentationml.presentation"]),
    (&["xlsx", "xlsm", "xltx", "xlsb"], &["application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"]),
    (&["doc"], &["application/msword"]),
    (&["ppt"], &["application/vnd.ms-powerpoint"]),
    (&["xls"], &["application/vnd.ms-excel"]),
    (&["odt"], &["application/vnd.oasis.opendocument.text"]),
    (&["odp"], &["application/vnd.oasis.opendocument.presentation"]),
    (&["ods"], &["application/vnd.oasis.opendocument.spreadsheet"]),
    (&["rtf"], &["application/rtf", "text/rtf"]),
    (&["epub"], &["application/epub+zip"]),
    (&["msg"], &["application/vnd.ms-outlook"]),
];

/// All that extraction knows of a document besides its bytes. Its text form and the content hash key a cache.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Recipe(&'static str);

impl Recipe {
    /// The extension outranks the media type, since Windows calls a CSV file `application/vnd.ms-excel`.
    pub(super) fn of(name: &str, media_type: &str) -> Result<Recipe, NoText> {
        let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension).trim().to_ascii_lowercase();
        let media_type = media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
        let kinds = || FOR_TEXT.iter().chain(FOR_DOCLING);
        let kind = kinds().find(|(extensions, _)| extensions.contains(&&*extension));
        if let Some((extensions, _)) = kind.or_else(|| kinds().find(|(_, types)| types.contains(&&*media_type))) {
            return Ok(Recipe(extensions[0]));
        }
        // Recordings are too large to read for nothing, and a drawing would pass for text. The list is closed
        // because other guesses are often wrong: a `.ts` file is more likely TypeScript than `video/mp2t`.
        const UNREAD: [&str; 6] =
            ["audio/mpeg", "audio/mp4", "video/mp4", "video/quicktime", "video/webm", "image/svg+xml"];
        if UNREAD.contains(&&*media_type) { Err(NoText::UnknownType(Some(media_type))) } else { Ok(Recipe("")) }
    }

    pub(super) fn kind(&self) -> &'static str {
        self.0
    }

    pub(super) fn needs_docling(&self, signature: Option<infer::Type>) -> bool {
        // Only a look inside tells an office file from any other zip or OLE file, and that is for a guest.
        let is_container = |extension| matches!(extension, "zip" | "msi");
        is_for_docling(self.0)
            || signature.is_some_and(|it| is_for_docling(it.extension()) || is_container(it.extension()))
    }

    /// The reason, once no guest has recognised the bytes.
    pub(super) fn why_unread(&self, signature: Option<infer::Type>) -> NoText {
        // Every OLE file has the signature of a `.doc`, which therefore tells nothing.
        match signature.filter(|it| it.extension() != "doc") {
            Some(signature) if signature.matcher_type() == MatcherType::Image => NoText::Scan,
            None if !self.0.is_empty() => NoText::Damaged(format!("it is not a whole .{} file", self.0)),
            signature => NoText::UnknownType(signature.map(|it| it.mime_type().into())),
        }
    }
}

fn is_for_docling(extension: &str) -> bool {
    FOR_DOCLING.iter().any(|(extensions, _)| extensions[0] == extension)
}

impl fmt::Display for Recipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{VERSION}.{}", self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kind(name: &str, media_type: &str) -> &'static str {
        Recipe::of(name, media_type).unwrap().kind()
    }

    #[test]
    fn a_known_extension_outranks_the_media_type() {
        assert_eq!(kind("Prices.CSV ", "application/vnd.ms-excel"), "csv");
        assert_eq!(kind("Home.aspx", "Text/HTML; charset=utf-8"), "html");
        assert_eq!(kind("v1.2/README", ""), "");
        assert_eq!(kind("index.ts", "video/mp2t"), "");
    }

    #[test]
    fn a_rename_keeps_the_recipe() {
        assert_eq!(Recipe::of("a.htm", ""), Recipe::of("b/c.html", "application/octet-stream"));
        assert_ne!(Recipe::of("a.csv", "").unwrap().to_string(), Recipe::of("a.txt", "").unwrap().to_string());
    }

    #[test]
    fn a_recording_is_refused_unread() {
        assert_eq!(Recipe::of("talk.mp4", "video/mp4"), Err(NoText::UnknownType(Some("video/mp4".into()))));
    }
}
