//! The heavy format guest: PDF and office documents, through docling.

mod floats;
mod office;
mod pdf;
mod sheets;

use std::io::Cursor;

use docling::{ContentLayer, ContentLayers, DoclingDocument, InputFormat, MarkdownExportOptions, Node};
use tidegate_format_kit::{Extraction, Guest, Position, Refusal, Section, export};
use zip::ZipArchive;

const ZIP: &[u8] = b"PK\x03\x04";
const OLE: &[u8] = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1";

/// docling passes over a larger part in silence. Parts that understate their size meet the memory limit instead.
const UNPACKED_BYTES: u64 = 512 << 20;

/// A large workbook is streamed, and one of 50 MB unpacks to about ten times that.
const UNPACKED_WORKBOOK_BYTES: u64 = 1 << 30;

struct Docling;

export!(Docling);

impl Guest for Docling {
    /// The bytes decide the format. `kind` only tells a damaged document from some other file.
    fn extract(kind: String, bytes: Vec<u8>) -> Result<Extraction, Refusal> {
        let detected = InputFormat::detect(&bytes);
        let is_named = InputFormat::from_extension(&kind).is_some_and(office::reads);
        if bytes.starts_with(ZIP) {
            let limit = if detected == Some(InputFormat::Xlsx) { UNPACKED_WORKBOOK_BYTES } else { UNPACKED_BYTES };
            match unpacked_size(&bytes) {
                Ok(size) if size > limit && (is_named || detected.is_some()) => Err(Refusal::Unpacks(limit)),
                Ok(size) => office::read(detected, bytes, size),
                Err(error) => Err(if is_named { Refusal::damaged(error) } else { Refusal::UnknownType }),
            }
        } else if bytes.starts_with(OLE) && detected.is_none() && holds_encrypted_package(&bytes) {
            Err(Refusal::Encrypted)
        } else if bytes.starts_with(OLE) || detected == Some(InputFormat::Rtf) {
            office::read(detected, bytes, 0)
        } else if detected == Some(InputFormat::Pdf) && (kind == "pdf" || bytes.trim_ascii_start().starts_with(b"%PDF"))
        {
            pdf::read(&bytes)
        } else {
            Err(Refusal::UnknownType)
        }
    }
}

fn unpacked_size(bytes: &[u8]) -> zip::result::ZipResult<u64> {
    let mut archive = ZipArchive::new(Cursor::new(bytes))?;
    (0..archive.len()).try_fold(0, |sum: u64, index| Ok(sum.saturating_add(archive.by_index_raw(index)?.size())))
}

/// A password or a sensitivity label wraps the document in an OLE file, as a stream with this name.
fn holds_encrypted_package(bytes: &[u8]) -> bool {
    let name: Vec<u8> = "EncryptedPackage".encode_utf16().flat_map(u16::to_le_bytes).collect();
    // Directory entries are 128 bytes long, and start with their name.
    bytes.chunks(128).any(|entry| entry.starts_with(&name))
}

/// A section for each page that docling marks.
fn paged(nodes: Vec<Node>, position: fn(u32) -> Position) -> Vec<Section> {
    let mut pages: Vec<(usize, Vec<Node>)> = Vec::new();
    for node in nodes {
        match (node, pages.last_mut()) {
            (Node::PageInfo { page_no, .. }, _) => pages.push((page_no, Vec::new())),
            (node, Some((_, nodes))) => nodes.push(node),
            (node, None) => pages.push((1, vec![node])),
        }
    }
    let section = |(number, nodes)| Section { position: Some(position(number as u32)), markdown: markdown(nodes) };
    pages.into_iter().map(section).collect()
}

/// The body, with speaker notes and comments.
fn markdown(nodes: Vec<Node>) -> String {
    let document = DoclingDocument { nodes, compact_tables: true, ..DoclingDocument::new("") };
    let options = MarkdownExportOptions {
        layers: ContentLayers::BODY.with(ContentLayer::Notes),
        escape_html: false,
        escape_underscores: false,
        image_placeholder: String::new(),
        ..MarkdownExportOptions::default()
    };
    document.export_to_markdown_with_options(&options).0.trim().into()
}
