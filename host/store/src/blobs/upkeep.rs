//! Packs as wholes: listing, copying, rewriting and deleting them.

use std::{
    collections::HashMap,
    fs, io,
    ops::Range,
    path::{Path, PathBuf},
};

use bytes::Bytes;
use object_store::{ObjectStoreExt, PutPayload};
use serde::{Deserialize, Serialize};
use tidegate_model::rows::BlobLocation;
use uuid::Uuid;

use super::{
    Blobs, PACKS, PART_BYTES,
    pack::{self, Pack},
};
use crate::{Result, Shelved, StoreError};

/// Marks, by its id, a pack that is missing or has bytes that are wrong. Its blobs are stored anew when they next come.
#[derive(Serialize, Deserialize)]
pub struct DamagedPack {}

impl Shelved for DamagedPack {
    const SHELF: &'static str = "damaged-packs";
}

#[derive(Default)]
pub struct PackList {
    pub lengths: HashMap<Uuid, u64>,
    /// Packs that are being written, or whose writer died, each with its length so far.
    pub unfinished: Vec<(PathBuf, u64)>,
}

/// A new pack, made of stretches of others.
pub struct PackBuilder<'a> {
    from: &'a Blobs,
    pack: Pack,
    parts: Vec<Bytes>,
    buffered: u64,
}

impl Blobs {
    pub fn data_dir(&self) -> &Path {
        &self.data_dir
    }

    /// Blocks. `object_store` would not list the unfinished ones.
    pub fn list(&self) -> Result<PackList> {
        let folder = self.data_dir.join(PACKS);
        let list = || -> io::Result<_> {
            let mut list = PackList::default();
            for entry in fs::read_dir(&folder)? {
                let entry = entry?;
                let name = entry.file_name().to_string_lossy().into_owned();
                let (id, suffix) = name.split_once('#').unwrap_or((&name, ""));
                let Some(id) = id.parse().ok().filter(|parsed| pack::path(*parsed).as_ref() == id) else { continue };
                match entry.metadata() {
                    Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                    found if suffix.is_empty() => _ = list.lengths.insert(id, found?.len()),
                    found => list.unfinished.push((entry.path(), found?.len())),
                }
            }
            Ok(list)
        };
        list().map_err(|cause| StoreError::Folder { path: folder.clone(), cause })
    }

    /// Returns once the packs are gone for good. Those that are gone already do not matter. Blocks.
    pub fn delete(&self, packs: &[Uuid], unfinished: &[PathBuf]) -> Result<()> {
        let folder = self.data_dir.join(PACKS);
        let packs = packs.iter().map(|pack| folder.join(pack::path(*pack).as_ref()));
        for path in packs.chain(unfinished.iter().cloned()) {
            match fs::remove_file(&path) {
                Err(cause) if cause.kind() != io::ErrorKind::NotFound => {
                    return Err(StoreError::Folder { path, cause });
                }
                _ => {}
            }
        }
        sync_folder(&folder).map_err(|cause| StoreError::Folder { path: folder, cause })
    }

    /// Copies a pack of this `length`, under its own id. Returns once the copy is durable.
    pub async fn copy(&self, pack: Uuid, length: u64, to: &Blobs) -> Result<()> {
        let mut builder =
            PackBuilder { from: self, pack: Pack::named(to, pack).await?, parts: Vec::new(), buffered: 0 };
        builder.add(pack, 0..length).await?;
        builder.finish().await
    }
}

/// Makes the creation, renaming and removal of a folder's files durable.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { fs::File::open(folder)?.sync_all() } else { Ok(()) }
}

impl<'a> PackBuilder<'a> {
    pub async fn begin(blobs: &'a Blobs) -> Result<PackBuilder<'a>> {
        Ok(PackBuilder { from: blobs, pack: Pack::begin(blobs).await?, parts: Vec::new(), buffered: 0 })
    }

    pub fn length(&self) -> u64 {
        self.pack.length + self.buffered
    }

    /// Appends some bytes of `pack` as they are, and returns where they now start.
    pub async fn add(&mut self, pack: Uuid, bytes: Range<u64>) -> Result<BlobLocation> {
        let location = BlobLocation { pack: self.pack.id, offset: self.length() };
        for start in bytes.clone().step_by(PART_BYTES) {
            let part = start..bytes.end.min(start + PART_BYTES as u64);
            self.buffered += part.end - part.start;
            self.parts.push(self.from.objects.get_range(&pack::path(pack), part).await?);
            if self.buffered >= PART_BYTES as u64 {
                self.flush().await?;
            }
        }
        Ok(location)
    }

    /// Returns once the pack is durable.
    pub async fn finish(mut self) -> Result<()> {
        self.flush().await?;
        self.pack.finish().await
    }

    async fn flush(&mut self) -> Result<()> {
        self.buffered = 0;
        self.pack.append(PutPayload::from_iter(self.parts.drain(..))).await
    }
}
