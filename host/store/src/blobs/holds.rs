//! Keeps packs from going while they are written or read, by any process.
//!
//! The length of the file `holds` is an epoch. A hold is a shared lock on the byte of the epoch that it began in, so
//! it costs no write, and the kernel drops it when its process dies. To wait for the holds that there are now, and
//! for no later one, upkeep starts a new epoch and watches the bytes before it.

use std::{fs::File, ops::Bound::Included, path::Path, sync::Arc};

use redb::{StorageBackend, backends::FileBackend};

use crate::{Result, StoreError};

/// The numbers are where each kind's bytes start.
#[derive(Clone, Copy)]
#[repr(u64)]
pub enum Use {
    /// From before a blob is stored, or found to be stored, until the rows that refer to it are committed.
    Writing = 1 << 40,
    /// From before a blob's location is looked up until its last byte is read.
    Reading = 2 << 40,
    /// While blobs that nothing refers to are dropped. Writers then rely on no stored blob.
    Collecting = 3 << 40,
}

/// Dropping it ends the hold.
pub struct Hold {
    _lock: FileBackend,
}

/// The holds of one kind that had begun at some moment.
pub struct EarlierHolds {
    file: FileBackend,
    kind: Use,
    epoch: u64,
}

#[derive(Clone)]
pub struct Holds(Arc<Path>);

impl Holds {
    pub fn new(folder: &Path) -> Holds {
        Holds(folder.join("holds").into())
    }

    fn open(&self) -> Result<FileBackend> {
        let file = File::options().read(true).write(true).create(true).truncate(false).open(&self.0);
        Ok(FileBackend::new(file.map_err(|cause| StoreError::Folder { path: self.0.to_path_buf(), cause })?))
    }

    /// Never waits.
    pub fn hold(&self, kind: Use) -> Result<Hold> {
        let file = self.open()?;
        let byte = Included(kind as u64 + file.len()?);
        file.lock_shared_range(byte, byte)?;
        Ok(Hold { _lock: file })
    }

    /// One process at a time may call it.
    pub fn earlier(&self, kind: Use) -> Result<EarlierHolds> {
        let earlier = self.present(kind)?;
        earlier.file.set_len(earlier.epoch + 1)?;
        Ok(earlier)
    }

    pub(super) fn present(&self, kind: Use) -> Result<EarlierHolds> {
        let file = self.open()?;
        Ok(EarlierHolds { epoch: file.len()?, file, kind })
    }
}

impl EarlierHolds {
    pub fn remain(&self) -> Result<bool> {
        Ok(self.file.query_lock_range(Included(self.kind as u64), Included(self.kind as u64 + self.epoch))?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_earlier_holds_of_the_same_kind_are_waited_for() {
        let folder = tempfile::tempdir().unwrap();
        let holds = Holds::new(folder.path());
        let (writing, _reading) = (holds.hold(Use::Writing).unwrap(), holds.hold(Use::Reading).unwrap());
        let earlier = holds.earlier(Use::Writing).unwrap();
        let _later = holds.hold(Use::Writing).unwrap();
        assert!(earlier.remain().unwrap());
        drop(writing);
        assert!(!earlier.remain().unwrap());
        assert!(holds.earlier(Use::Writing).unwrap().remain().unwrap());
    }
}
