//! An export whose files hold each record's text, in place of its bytes.

use std::{fs::File, io::Write, path::Path};

use serde::Serialize;
use tidegate_model::{id::ContentHash, record::Record};

use super::{
    ExportError, Summary,
    ledger::TextFile,
    update::{CopyError, Export},
    version,
};
use crate::{CancellationToken, Progress, Reader, RecordQuery};

#[derive(Serialize)]
struct Line<'a> {
    #[serde(flatten)]
    record: &'a Record,
    text: TextFile,
}

/// As [`export`](super::export). `text` gives a record's Markdown or, if it has none, `None`, and such a record is
/// left out and counted.
pub async fn export_text<E: std::fmt::Display>(
    text: impl AsyncFn(Record) -> Result<Option<String>, E>,
    reader: &Reader,
    query: RecordQuery,
    dir: &Path,
    stop: &CancellationToken,
    progress: &Progress,
) -> Result<Summary, ExportError> {
    let (mut export, mut without_text, mut failed) = (Export::begin(dir, stop.clone())?, 0, 0);
    for record in reader.records(query) {
        let record = record?;
        match text(record.clone()).await {
            Ok(Some(markdown)) => {
                let text =
                    TextFile { hash: ContentHash(blake3::hash(markdown.as_bytes())), size: markdown.len() as u64 };
                let is_wanted = export.add(&Line { record: &record, text })?;
                progress.update(|counts| counts.wanted += u64::from(is_wanted));
            }
            Ok(None) => without_text += 1,
            Err(cause) => {
                tracing::warn!("{} is left out: {cause}", record.source_meta.container_path);
                failed += 1;
            }
        }
        progress.update(|counts| counts.listed += 1);
    }
    let copy = async |id, number, file: &mut File| {
        let markdown =
            text(version(reader, id, number)?).await.map_err(|cause| CopyError::Unreadable(cause.to_string()))?;
        let markdown = markdown.ok_or_else(|| CopyError::Unreadable("its text is gone".into()))?;
        progress.update(|counts| {
            (counts.fetched, counts.bytes) = (counts.fetched + 1, counts.bytes + markdown.len() as u64)
        });
        file.write_all(markdown.as_bytes()).map_err(CopyError::Write)
    };
    let summary = export.finish(copy).await?;
    Ok(Summary { failed: summary.failed + failed, without_text: Some(without_text), ..summary })
}
