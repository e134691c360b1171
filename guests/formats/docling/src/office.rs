//! Documents, presentations and Outlook messages.

use docling::{
    ArchiveLimits, ConversionError, DoclingDocument, EmailAttachments, InputFormat, SourceDocument,
    backend::{
        DeclarativeBackend, DocBackend, DocxBackend, EmailBackend, EpubBackend, OdfBackend, PptBackend, PptxBackend,
        RtfBackend,
    },
};
use tidegate_format_kit::{Attachment, Extraction, Position, Refusal};

use crate::{markdown, paged, sheets};

pub fn reads(format: InputFormat) -> bool {
    sheets::reads(format) || backend(format).is_some()
}

/// docling's converter would link some sixty backends, and each machine would compile them all.
fn backend(format: InputFormat) -> Option<Box<dyn DeclarativeBackend>> {
    Some(match format {
        InputFormat::Docx => Box::new(DocxBackend::default()),
        InputFormat::Doc => Box::new(DocBackend::default()),
        InputFormat::Pptx => Box::new(PptxBackend),
        InputFormat::Ppt => Box::new(PptBackend),
        InputFormat::Odt | InputFormat::Odp => Box::new(OdfBackend),
        InputFormat::Rtf => Box::new(RtfBackend),
        InputFormat::Epub => Box::new(EpubBackend::default()),
        InputFormat::Email => Box::new(EmailBackend { list_attachments: false, images: Default::default() }),
        _ => return None,
    })
}

pub fn read(format: Option<InputFormat>, bytes: Vec<u8>, unpacked_size: u64) -> Result<Extraction, Refusal> {
    let format = format.ok_or(Refusal::UnknownType)?;
    let source = SourceDocument::from_bytes("", format, bytes);
    if sheets::reads(format) {
        return sheets::read(&source, unpacked_size).map(Extraction::of);
    }
    let DoclingDocument { nodes, .. } =
        backend(format).ok_or(Refusal::UnknownType)?.convert(&source).map_err(refusal)?;
    Ok(match format {
        InputFormat::Pptx => Extraction::of(paged(nodes, Position::Slide)),
        InputFormat::Email => {
            Extraction { attachments: attachments(&source.bytes)?, ..Extraction::whole(markdown(nodes)) }
        }
        _ => Extraction::whole(markdown(nodes)),
    })
}

pub fn refusal(error: ConversionError) -> Refusal {
    if error.encryption().is_some() { Refusal::Encrypted } else { Refusal::damaged(error) }
}

fn attachments(message: &[u8]) -> Result<Vec<Attachment>, Refusal> {
    let all = EmailAttachments::open(message, &ArchiveLimits::default()).map_err(refusal)?;
    let files = all.entries().iter().filter(|entry| !entry.inline).filter_map(|entry| {
        let bytes = all.data(entry.index)?.into();
        Some(Attachment { name: entry.name.clone(), media_type: entry.content_type.clone(), bytes })
    });
    Ok(files.collect())
}
