//! The record of which files an export wrote: the manifest, and a journal of what was written since.

use std::{
    collections::HashMap,
    fs::{self, File, TryLockError},
    io::{BufRead, BufReader, Write},
    path::{Path, PathBuf},
    time::SystemTime,
};

use serde::{Deserialize, Serialize};
use tidegate_model::id::{ContentHash, RecordId};

use super::{
    ExportError, MANIFEST,
    folder::{At, Folder},
    names,
};

/// Holds the journal and unfinished files. It exists only during an export, or after an interrupted one.
pub const WORK: &str = ".tidegate-export";

/// What export needs of a record, or of a line of the manifest.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub id: RecordId,
    pub version: u32,
    connection: String,
    content_hash: ContentHash,
    size: u64,
    /// Its file holds its text, and not its bytes.
    text: Option<TextFile>,
    source_meta: EntryMeta,
    file: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct TextFile {
    pub hash: ContentHash,
    pub size: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct EntryMeta {
    container_path: String,
}

impl Entry {
    pub fn wanted_path(&self) -> String {
        names::wanted_path(&self.connection, &self.source_meta.container_path)
            + self.text.as_ref().map_or("", |_| ".md")
    }

    pub fn file_hash(&self) -> ContentHash {
        self.text.as_ref().map_or(self.content_hash, |text| text.hash)
    }
}

/// A file that an earlier export wrote, or was about to. It is still export's only while it has these bytes.
pub struct Claim {
    pub file: Box<str>,
    /// The name that the file would have had with nothing in its way, where that is another.
    displaced_from: Option<Box<str>>,
    pub hash: ContentHash,
    pub size: u64,
    /// Only the manifest says that the file was really put in place.
    pub in_manifest: bool,
}

impl Claim {
    pub fn wanted_path(&self) -> &str {
        self.displaced_from.as_ref().unwrap_or(&self.file)
    }
}

pub type Claims = HashMap<RecordId, Vec<Claim>>;

pub struct Ledger {
    /// Locked for as long as the export runs.
    journal: File,
    journal_path: PathBuf,
    pub manifest_time: Option<SystemTime>,
}

impl Ledger {
    pub fn open(folder: &mut Folder) -> Result<(Ledger, Claims), ExportError> {
        let (journal_name, manifest_path) = (format!("{WORK}/journal"), folder.join(MANIFEST));
        if !folder.make_folder(WORK)? || folder.inspect(&journal_name)?.is_some_and(|it| !it.is_file()) {
            return Err(ExportError::NotOurs(folder.join(WORK)));
        }
        let journal_path = folder.join(&journal_name);
        let journal = File::options().read(true).append(true).create(true).open(&journal_path).at(&journal_path)?;
        match journal.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Err(ExportError::Busy),
            Err(TryLockError::Error(error)) => return Err(error).at(&journal_path),
        }
        let mut ledger = Ledger { journal, journal_path, manifest_time: None };

        let mut claims = Claims::new();
        if let Some(manifest) = folder.inspect(MANIFEST)? {
            let open = || File::open(&manifest_path).at(&manifest_path);
            if !manifest.is_file() || !read_claims(&open()?, &manifest_path, true, &mut claims)? {
                if ledger.journal.metadata().at(&ledger.journal_path)?.len() == 0 {
                    ledger.close(folder)?;
                }
                return Err(ExportError::NotOurs(manifest_path));
            }
            ledger.manifest_time = manifest.modified().ok();
        }
        // A crash may have cut a line short. Its file was never put in place, so the line can be passed over.
        read_claims(&ledger.journal, &ledger.journal_path, false, &mut claims)?;
        ledger.announce("\n")?;
        Ok((ledger, claims))
    }

    /// Goes before the file that it names, so that no crash leaves a file which nothing claims.
    pub fn announce(&mut self, line: &str) -> Result<(), ExportError> {
        self.journal.write_all(line.as_bytes()).at(&self.journal_path)
    }

    /// For when the manifest says all that the journal does.
    pub fn close(self, folder: &Folder) -> Result<(), ExportError> {
        fs::remove_dir_all(folder.join(WORK)).at(&folder.join(WORK))
    }
}

/// A record's JSON object, with `file` added, as one line.
pub fn manifest_line(record: &str, file: &str) -> String {
    format!("{},\"file\":{}}}\n", record.strip_suffix('}').unwrap_or(record), serde_json::Value::from(file))
}

/// Returns whether every line was one of export's.
fn read_claims(file: &File, path: &Path, in_manifest: bool, claims: &mut Claims) -> Result<bool, ExportError> {
    let mut all_ours = true;
    for line in BufReader::new(file).split(b'\n') {
        let line = line.at(path)?;
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
        let entry = serde_json::from_slice::<Entry>(line).ok();
        match entry
            .as_ref()
            .and_then(|entry| Some((entry, entry.file.as_deref().filter(|it| names::is_contained(it))?)))
        {
            Some((entry, file)) => {
                let displaced_from = Some(entry.wanted_path()).filter(|wanted| wanted != file).map(Into::into);
                let claim = Claim {
                    file: file.into(),
                    displaced_from,
                    hash: entry.file_hash(),
                    size: entry.text.as_ref().map_or(entry.size, |text| text.size),
                    in_manifest,
                };
                claims.entry(entry.id).or_insert_with(|| Vec::with_capacity(1)).push(claim);
            }
            None => all_ours &= line.is_empty(),
        }
    }
    Ok(all_ours)
}
