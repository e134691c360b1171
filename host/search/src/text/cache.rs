//! Extracted text, in one file for each distinct content.
//!
//! No file is synced to disk. Each starts with its own checksum, so one that a crash tore is merely missing.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use tidegate_model::{
    id::{ContentHash, digest},
    text::{NoText, Section},
};

use crate::{
    Result,
    error::{At, if_present},
    extract::Recipe,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TextKey(pub u128);

impl TextKey {
    pub fn new(tenant: &str, hash: ContentHash, recipe: &Recipe) -> TextKey {
        TextKey(digest(&[tenant.as_bytes(), hash.0.as_bytes(), recipe.to_string().as_bytes()]))
    }
}

pub type Entry = std::result::Result<Extracted, NoText>;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Extracted {
    pub title: Option<String>,
    pub sections: Vec<Section>,
    /// Each has an entry of its own, which all its copies share.
    pub attachments: Vec<File>,
}

/// All that decides a document's text, or an attachment's.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct File {
    pub name: String,
    pub media_type: String,
    pub hash: ContentHash,
    pub size: u64,
}

pub struct Cache {
    folder: PathBuf,
}

impl Cache {
    pub fn new(search_folder: &Path) -> Cache {
        Cache { folder: search_folder.join("text") }
    }

    fn shard(&self, number: u8) -> PathBuf {
        self.folder.join(format!("{number:02x}"))
    }

    fn path(&self, key: TextKey) -> PathBuf {
        self.shard(key.0.to_be_bytes()[0]).join(format!("{:032x}", key.0))
    }

    /// `None` too if the entry cannot be read, since it can be made again.
    pub fn get(&self, key: TextKey) -> Option<Entry> {
        let bytes = fs::read(self.path(key)).ok()?;
        let (_, packed) = bytes.split_first_chunk().filter(|(sum, packed)| **sum == checksum(packed))?;
        rmp_serde::from_slice(&lz4_flex::block::decompress_size_prepended(packed).ok()?).ok()
    }

    pub fn put(&self, key: TextKey, entry: &Entry) -> Result<()> {
        let packed =
            lz4_flex::block::compress_prepend_size(&rmp_serde::to_vec_named(entry).expect("an entry is plain data"));
        let (path, shard) = (self.path(key), self.shard(key.0.to_be_bytes()[0]));
        fs::create_dir_all(&shard).at(&shard)?;
        fs::write(&path, [&checksum(&packed)[..], &packed].concat()).at(&path)
    }

    /// Removes every other entry, for good.
    pub fn retain(&self, used: &HashSet<TextKey>) -> Result<()> {
        for shard in (0..=u8::MAX).map(|number| self.shard(number)) {
            let mut has_changed = false;
            for entry in if_present(fs::read_dir(&shard)).at(&shard)?.into_iter().flatten() {
                let entry = entry.at(&shard)?;
                let key = entry.file_name().to_str().and_then(|name| u128::from_str_radix(name, 16).ok());
                if !key.is_some_and(|key| used.contains(&TextKey(key))) {
                    fs::remove_file(entry.path()).at(&entry.path())?;
                    has_changed = true;
                }
            }
            if has_changed {
                tidegate_engine::indexing::sync_folder(&shard).at(&shard)?;
            }
        }
        Ok(())
    }
}

fn checksum(packed: &[u8]) -> [u8; 16] {
    digest(&[packed]).to_be_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_torn_entry_is_missing() {
        let folder = tempfile::tempdir().unwrap();
        let (cache, key, entry) = (Cache::new(folder.path()), TextKey(7), Err(NoText::Damaged("cut short".into())));
        cache.put(key, &entry).unwrap();
        assert_eq!(cache.get(key), Some(entry));
        let whole = fs::read(cache.path(key)).unwrap();
        for at in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[at] ^= 1;
            for bytes in [&whole[..at], &flipped] {
                fs::write(cache.path(key), bytes).unwrap();
                assert_eq!(cache.get(key), None);
            }
        }
    }
}
