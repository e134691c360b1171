//! Notices a document that kills the process, as one may by making the machine run out of memory.
//!
//! A file lists the extractions that have begun and not ended. What a new process finds there is a list of deaths.

use std::{
    fs::File,
    io::{Read, Seek, Write},
    path::{Path, PathBuf},
    sync::Mutex,
};

use tidegate_model::lock;
use tokio::sync::RwLock;

use super::TextKey;
use crate::{Result, error::At};

/// An operator's `kill -9` counts too, so one or two deaths prove nothing.
pub const MAX_DEATHS: usize = 5;

/// Only the holder of the index's turn has one.
pub struct Attempts {
    path: PathBuf,
    /// Each key once for every death, and once more while it is under way.
    begun: Mutex<(File, Vec<TextKey>)>,
    floor: RwLock<()>,
}

impl Attempts {
    pub fn path(search_folder: &Path) -> PathBuf {
        search_folder.join("attempts")
    }

    pub fn open(search_folder: &Path) -> Result<Attempts> {
        let (path, mut bytes) = (Attempts::path(search_folder), Vec::new());
        let mut file = File::options().read(true).write(true).create(true).truncate(false).open(&path).at(&path)?;
        file.read_to_end(&mut bytes).at(&path)?;
        let keys = bytes.as_chunks().0.iter().map(|key| TextKey(u128::from_be_bytes(*key))).collect();
        Ok(Attempts { path, begun: Mutex::new((file, keys)), floor: RwLock::new(()) })
    }

    fn change(&self, change: impl FnOnce(&mut Vec<TextKey>)) -> Result<()> {
        let (file, keys) = &mut *lock(&self.begun);
        change(keys);
        let bytes = Vec::from_iter(keys.iter().flat_map(|key| key.0.to_be_bytes()));
        // Some file systems write a file out whenever it is cut to nothing, so an unused byte stays.
        file.rewind()
            .and_then(|()| file.write_all(&bytes))
            .and_then(|()| file.set_len(bytes.len() as u64 + 1))
            .at(&self.path)
    }

    /// `None`, with `extraction` never started, if the process has died in it too often.
    pub async fn watch<T>(&self, key: TextKey, extraction: impl Future<Output = T>) -> Result<Option<T>> {
        let deaths = lock(&self.begun).1.iter().filter(|begun| **begun == key).count();
        if deaths >= MAX_DEATHS {
            return Ok(None);
        }
        // A suspect runs alone, so that its neighbours do not share its count.
        let _floor = if deaths == 0 { Ok(self.floor.read().await) } else { Err(self.floor.write().await) };
        let under_way = UnderWay(self, key);
        self.change(|keys| keys.push(key))?;
        let outcome = extraction.await;
        std::mem::forget(under_way);
        self.change(|keys| keys.retain(|begun| *begun != key))?;
        Ok(Some(outcome))
    }
}

/// An extraction that is cancelled is no death.
struct UnderWay<'a>(&'a Attempts, TextKey);

impl Drop for UnderWay<'_> {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            // At worst, it counts as one.
            _ = self.0.change(|keys| _ = keys.iter().rposition(|key| *key == self.1).map(|at| keys.remove(at)));
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    /// Begins extracting each key in one process, which then dies or is cancelled. Returns those that really began.
    fn begin(folder: &Path, keys: &[u128], dies: bool) -> Vec<u128> {
        let (attempts, begun) = (Attempts::open(folder).unwrap(), Mutex::new(Vec::new()));
        let extract = |key| {
            let begun = &begun;
            Box::pin(attempts.watch(TextKey(key), async move {
                lock(begun).push(key);
                std::future::pending::<()>().await
            }))
        };
        let mut extractions = Vec::from_iter(keys.iter().copied().map(extract));
        extractions.iter_mut().for_each(|extraction| _ = extraction.now_or_never());
        if dies {
            std::mem::forget(extractions);
        }
        lock(&begun).clone()
    }

    #[test]
    fn a_document_that_keeps_killing_the_process_is_given_up_and_its_neighbour_is_not() {
        let folder = tempfile::tempdir().unwrap();
        assert_eq!(begin(folder.path(), &[1, 2], true), [1, 2]);
        for _ in 1..MAX_DEATHS {
            assert_eq!(begin(folder.path(), &[1, 2], true), [1]);
        }
        assert_eq!(begin(folder.path(), &[1, 2], true), [2]);
    }

    #[test]
    fn being_cancelled_is_not_held_against_a_document() {
        let folder = tempfile::tempdir().unwrap();
        for _ in 0..=MAX_DEATHS {
            assert_eq!(begin(folder.path(), &[1, 2], false), [1, 2]);
        }
    }
}
