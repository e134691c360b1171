//! Extracts a record and its attachments, each distinct content once.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, Weak},
};

use bytes::Bytes;
use futures_util::TryStreamExt;
use tidegate_engine::Mirror;
use tidegate_model::{
    id::ContentHash,
    lock,
    record::Record,
    text::{Attachment, Extraction, NoText},
};
use tokio::sync::Semaphore;

use super::{
    Attempts, Cache, Text, TextKey,
    attempts::MAX_DEATHS,
    cache::{Entry, Extracted, File},
};
use crate::{
    Error, Result,
    extract::{Extractor, MAX_BYTES, Recipe},
};

/// How deep messages may lie within messages.
const MAX_DEPTH: usize = 8;

pub struct Texts {
    mirror: Mirror,
    extractor: Extractor,
    pub cache: Cache,
    /// Each extraction may take a core, and a guest's whole memory.
    slots: Semaphore,
    /// Whoever wants a content that is being extracted waits for its entry.
    under_way: Mutex<HashMap<TextKey, Weak<tokio::sync::Mutex<()>>>>,
}

fn unavailable(cause: impl ToString) -> Error {
    Error::Unavailable(cause.to_string())
}

impl File {
    fn of_record(record: &Record) -> File {
        let name = record.source_meta.container_path.rsplit('/').next().unwrap_or_default().into();
        File { name, media_type: record.media_type.clone(), hash: record.content_hash, size: record.size }
    }

    fn of_attachment(Attachment { name, media_type, bytes }: &Attachment) -> File {
        let (hash, size) = (ContentHash(blake3::hash(bytes)), bytes.len() as u64);
        File { name: name.clone(), media_type: media_type.clone().unwrap_or_default(), hash, size }
    }

    /// Where no byte need be read to know the outcome, that is the error.
    fn plan(&self, tenant: &str, depth: usize) -> std::result::Result<(Recipe, TextKey), NoText> {
        let recipe = Extractor::recipe(&self.name, &self.media_type)?;
        if self.size > MAX_BYTES {
            return Err(NoText::TooLarge(MAX_BYTES));
        }
        if depth > MAX_DEPTH {
            return Err(NoText::Stopped(format!("reads attachments at most {MAX_DEPTH} messages deep")));
        }
        let key = TextKey::new(tenant, self.hash, &recipe);
        Ok((recipe, key))
    }
}

/// The text without its attachments, and those.
fn open(key: TextKey, entry: Entry) -> (Text, Vec<File>) {
    let key = Some(key);
    match entry {
        Ok(Extracted { title, sections, attachments }) => {
            (Text { title, sections, key, ..Text::default() }, attachments)
        }
        Err(reason) => (Text { key, ..reason.into() }, Vec::new()),
    }
}

impl Texts {
    pub fn new(mirror: Mirror, extractor: Extractor, cache: Cache) -> Texts {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Texts { mirror, extractor, cache, slots: Semaphore::new((cores / 2).clamp(2, 4)), under_way: Mutex::default() }
    }

    /// `None` if that would take an extraction.
    pub fn cached(&self, record: &Record) -> Option<Text> {
        self.look_up(&record.tenant, &File::of_record(record), 0)
    }

    fn look_up(&self, tenant: &str, file: &File, depth: usize) -> Option<Text> {
        let key = match file.plan(tenant, depth) {
            Ok((_, key)) => key,
            Err(reason) => return Some(reason.into()),
        };
        let (mut text, attachments) = open(key, self.cache.get(key)?);
        for file in attachments {
            let attached = self.look_up(tenant, &file, depth + 1)?;
            text.attachments.push((file.name, attached));
        }
        Some(text)
    }

    /// It computes on the calling thread. Only the stage, which has the `attempts`, adds to the cache: anyone else
    /// might put back what an erasure has just removed.
    pub async fn get(&self, record: &Record, attempts: Option<&Attempts>) -> Result<Text> {
        if let Some(text) = self.cached(record) {
            return Ok(text);
        }
        let _slot = self.slots.acquire().await;
        let parts: Vec<Bytes> =
            self.mirror.content(record).map_err(unavailable)?.try_collect().await.map_err(unavailable)?;
        let bytes = Bytes::from(parts.concat());
        drop(parts);
        self.make(&record.tenant, &File::of_record(record), bytes, 0, attempts).await
    }

    async fn make(
        &self,
        tenant: &str,
        file: &File,
        bytes: Bytes,
        depth: usize,
        attempts: Option<&Attempts>,
    ) -> Result<Text> {
        let (recipe, key) = match file.plan(tenant, depth) {
            Ok(plan) => plan,
            Err(reason) => return Ok(reason.into()),
        };
        let turn = self.turn_of(key);
        let _turn = turn.lock().await;
        if let Some(text) = self.look_up(tenant, file, depth) {
            return Ok(text);
        }
        let (entry, contents) = match self.extract(key, &recipe, bytes, attempts).await? {
            Ok(Extraction { title, sections, attachments: contents }) => {
                let attachments = contents.iter().map(File::of_attachment).collect();
                (Ok(Extracted { title, sections, attachments }), contents)
            }
            Err(reason) => (Err(reason), Vec::new()),
        };
        if attempts.is_some() {
            self.cache.put(key, &entry)?;
        }
        let (mut text, files) = open(key, entry);
        for (file, content) in files.into_iter().zip(contents) {
            let attached = Box::pin(self.make(tenant, &file, content.bytes, depth + 1, attempts)).await?;
            text.attachments.push((file.name, attached));
        }
        Ok(text)
    }

    fn turn_of(&self, key: TextKey) -> Arc<tokio::sync::Mutex<()>> {
        let mut under_way = lock(&self.under_way);
        under_way.retain(|_, turn| turn.strong_count() > 0);
        let turn = under_way.get(&key).and_then(Weak::upgrade).unwrap_or_default();
        under_way.insert(key, Arc::downgrade(&turn));
        turn
    }

    async fn extract(
        &self,
        key: TextKey,
        recipe: &Recipe,
        bytes: Bytes,
        attempts: Option<&Attempts>,
    ) -> Result<std::result::Result<Extraction, NoText>> {
        // Compiling takes long, and a death meanwhile is not the document's doing.
        self.extractor.ready(recipe).await.map_err(unavailable)?;
        let extraction = self.extractor.extract(recipe, bytes);
        let Some(attempts) = attempts else { return extraction.await.map_err(unavailable) };
        let given_up = || {
            let reason =
                format!("was running when the process died, {MAX_DEATHS} times; `tidegate store reindex` tries again");
            Ok(Err(NoText::Stopped(reason)))
        };
        attempts.watch(key, extraction).await?.unwrap_or_else(given_up).map_err(unavailable)
    }
}
