//! A PDF's text layer.

use docling_pdf::{PdfError, convert_text_layer, pdf_meta::PdfMeta, textparse::PageTextParser};
use tidegate_format_kit::{Extraction, Position, Refusal, Section, plain};

use crate::paged;

pub fn read(bytes: &[u8]) -> Result<Extraction, Refusal> {
    let sections =
        paged(convert_text_layer(bytes, "").map(|document| document.nodes).unwrap_or_default(), Position::Page);
    if sections.is_empty() { few_words(bytes) } else { Ok(sections) }.map(Extraction::of)
}

/// docling gives nothing for a file that is encrypted, damaged or scanned, and for one with only a few words.
fn few_words(bytes: &[u8]) -> Result<Vec<Section>, Refusal> {
    if let Err(PdfError::Encrypted(_)) = PdfMeta::open_with_password(bytes, None) {
        return Err(Refusal::Encrypted);
    }
    let parser = PageTextParser::open(bytes).filter(|parser| parser.page_count() > 0);
    let mut parser =
        parser.ok_or_else(|| Refusal::damaged("the PDF's pages cannot be found, as when a file is cut short"))?;
    let pages = 0..parser.page_count();
    let section = |index| {
        let words = Vec::from_iter(parser.text_page(index).cells.into_iter().map(|cell| cell.text)).join(" ");
        // A stamp on one page does not make a scan into text.
        let markdown = Some(plain(&words)).filter(|text| !text.is_empty()).ok_or(Refusal::Scan)?;
        Ok(Section { position: Some(Position::Page(index as u32 + 1)), markdown })
    };
    pages.map(section).collect()
}
