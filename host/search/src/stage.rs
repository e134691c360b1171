//! Brings the index up to date, under its turn.
//!
//! Records are extracted side by side and indexed in the feed's order. Each commit carries the position of its last
//! record, and adding a record replaces it, so after a kill the rest is simply done again.

use std::{
    collections::{BTreeMap, HashSet, VecDeque},
    fs,
    sync::{Arc, atomic::Ordering},
    time::{Duration, Instant},
};

use tidegate_engine::{
    At as Moment, CancellationToken, Reader, RecordQuery,
    indexing::{Counts, Report},
};
use tidegate_model::{
    Timestamp,
    id::{RecordId, digest},
    lock,
    record::Record,
};
use tokio::task::JoinHandle;

use crate::{
    Error, Result, Shared, Text, block_on,
    chunk::chunks,
    error::{At, catching_damage},
    index::{Document, Group, Position, Snapshot, Writer},
    text::{Attempts, TextKey, kind},
};

/// Each page is read from a snapshot of the store that ends at once.
const PAGE: usize = 500;
/// How far extraction runs ahead of the index.
const AHEAD: usize = 8;
/// The wait doubles with each commit: a few changes show soon, and a long job makes few segments.
const FIRST_COMMIT: Duration = Duration::from_secs(1);
const SLOWEST_COMMIT: Duration = Duration::from_secs(16);
/// The writer's queue is in memory, and only a commit waits for it.
const MAX_UNCOMMITTED_BYTES: usize = 64 << 20;
/// Indexing takes several times a text's size in memory.
const LARGE_BYTES: usize = 4 << 20;
/// Why a record has no text, if that may pass. It is found by name, and tried again.
const UNAVAILABLE: &str = "unavailable";

/// How far this process has come with its present job.
#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    pub is_embedding: bool,
    /// Changes, or else passages.
    pub done: u64,
    pub total: u64,
}

impl Position {
    /// Whether the feed can go on from here.
    pub(crate) fn is_valid(self, reader: &Reader) -> bool {
        [self.seq, self.seen].iter().all(|seq| reader.check_position(*seq).is_ok())
    }

    /// Of an empty index. The feed reads content in the order that it was stored in, so it is used if it is whole.
    fn start(reader: &Reader) -> Result<Position> {
        let seq = reader.last_seq()?;
        let listing = Position { seq, seen: seq, listed_to: Some(RecordId::START) };
        Ok(Some(Position::default()).filter(|start| start.is_valid(reader)).unwrap_or(listing))
    }

    /// The next records to index or remove, each with the position after it.
    fn next(self, reader: &Reader) -> Result<Vec<(Position, Option<Record>)>> {
        let here = Position { seen: reader.last_seq()?, ..self };
        let Some(after) = self.listed_to else {
            let changes = reader.newest_changes(self.seq, PAGE)?;
            return Ok(changes.into_iter().map(|(seq, record)| (Position { seq, ..here }, record)).collect());
        };
        let page = reader.records_page(&RecordQuery { as_of: Some(NEWEST), ..RecordQuery::default() }, after, PAGE)?;
        let listed =
            page.items.into_iter().map(|record| (Position { listed_to: Some(record.id), ..here }, Some(record)));
        Ok(listed.chain([(Position { listed_to: page.next, ..here }, None)]).collect())
    }
}

/// As of this time, each record is as the feed last told of it.
const NEWEST: Timestamp = Timestamp(i64::MAX);

fn document(record: Record, text: &Text, no_text: Option<&str>) -> Document {
    let (chunks, empty) = chunks(text);
    let Record { id, version, tenant, connection_id: connection, access, content_hash: hash, source_meta, .. } = record;
    Document {
        id,
        version,
        hash,
        group: Group { tenant, connection, access, no_text: no_text.map(str::to_owned) },
        path: source_meta.container_path,
        texts: text.parts().iter().filter_map(|(_, part)| part.key).collect(),
        chunks: chunks.into_iter().chain(empty).collect(),
    }
}

enum Step {
    Put(Box<Document>),
    /// Its text is cached, and too large to be held beside others'.
    PutLarge(Box<Record>),
    Remove(RecordId),
    Pass,
}

impl Shared {
    /// Indexes the changes that the feed has now. An index that is damaged, or that the feed cannot go on from, is
    /// built again. With `retries`, so are the records whose text was unavailable.
    pub(crate) fn index_text(self: &Arc<Shared>, stop: &CancellationToken, retries: bool) -> Result<()> {
        if self.is_suspect.swap(false, Ordering::Relaxed) {
            self.clear_if_damaged()?;
        }
        let attempt = || catching_damage(|| self.advance(stop, retries));
        match attempt() {
            Err(Error::Index(_)) if self.clear_if_damaged()? => attempt(),
            outcome => outcome,
        }
    }

    fn clear_if_damaged(&self) -> Result<bool> {
        let is_damaged = !self.index.is_sound()?;
        if is_damaged {
            tracing::warn!("the search index is damaged, so it is built again");
            self.index.clear()?;
        }
        Ok(is_damaged)
    }

    fn advance(self: &Arc<Shared>, stop: &CancellationToken, retries: bool) -> Result<()> {
        let (snapshot, reader) = (self.index.read()?, self.feed()?);
        let (end, mut unavailable) = (reader.last_seq()?, Vec::new());
        let mut position = match snapshot.filter(|snapshot| snapshot.position().is_valid(&reader)) {
            Some(snapshot) => {
                let is_due = |group: &Group| retries && group.no_text.as_deref() == Some(UNAVAILABLE);
                snapshot.each_record(&mut |id, group, _| unavailable.extend(is_due(group).then_some(id)));
                snapshot.position()
            }
            None => self.index.clear().and_then(|()| Position::start(&reader))?,
        };
        let total = reader.changes_after(position.seq)?;
        drop(reader);
        let is_done = |position: Position| position.listed_to.is_none() && position.seq >= end;
        if is_done(position) && unavailable.is_empty() {
            return Ok(());
        }
        *lock(&self.progress) = Progress { total, ..Progress::default() };
        let mut line = Line::new(self, stop, position)?;
        let mut feed = || {
            while !is_done(position) {
                let page = position.next(&self.feed()?)?;
                // A prune may leave the last number unused.
                position = page.last().map_or(Position { seq: end, ..position }, |(last, _)| *last);
                page.into_iter().try_for_each(|(after, record)| line.add(after, record, false))?;
                line.add(position, None, false)?;
            }
            for id in &unavailable {
                let reader = self.feed()?;
                let (record, seen) = (reader.record(*id, Moment::Time(NEWEST))?, reader.last_seq()?);
                drop(reader);
                line.add(Position { seen, ..position }, record, true)?;
            }
            line.drain(0)
        };
        match feed() {
            outcome @ (Ok(()) | Err(Error::Stopped)) => line.commit().and(outcome),
            failure => failure,
        }
    }

    /// A retry that fails again changes nothing, and is not logged again.
    async fn prepare(&self, record: Record, attempts: &Attempts, is_retry: bool) -> Result<Step> {
        Ok(Step::Put(Box::new(match self.texts.get(&record, Some(attempts)).await {
            Ok(text) if text.bytes() > LARGE_BYTES => return Ok(Step::PutLarge(record.into())),
            Ok(text) => document(record, &text, text.no_text.as_ref().map(kind)),
            Err(Error::Unavailable(_)) if is_retry => return Ok(Step::Pass),
            Err(error @ Error::Unavailable(_)) => {
                tracing::warn!(tenant = record.tenant, "{} is indexed by name alone, since {error}", record.id);
                document(record, &Text::default(), Some(UNAVAILABLE))
            }
            Err(error) => return Err(error),
        })))
    }

    /// Tells `status` and waiting searches where the index stands.
    pub(crate) fn report(&self, is_embedding: bool, error: Option<String>) -> Result<()> {
        let snapshot = self.index.read().unwrap_or_default();
        let position = snapshot.as_ref().map(|it| it.position()).unwrap_or_default();
        let connections = snapshot.as_deref().map(count).unwrap_or_default();
        let report =
            Report { seq: position.seq, is_listing: position.listed_to.is_some(), is_embedding, error, connections };
        report.write(&self.data_dir).at(&self.folder)
    }

    /// Vectors that were missing still are, and a model's failure stands, until the model has had a whole turn.
    pub(crate) fn report_progress(&self, has_new_passages: bool) -> Result<()> {
        let last = Report::read(&self.data_dir).unwrap_or_default();
        let is_embedding = lock(&self.setup).semantic.is_some() && (has_new_passages || last.is_embedding);
        self.report(is_embedding, last.error.filter(|_| is_embedding))
    }

    /// Drops the cached text that no indexed record uses.
    pub(crate) fn drop_unused_text(&self, snapshot: Option<&dyn Snapshot>) -> Result<()> {
        self.texts.cache.retain(&snapshot.map_or_else(|| Ok(HashSet::new()), Snapshot::texts)?)
    }
}

fn count(snapshot: &dyn Snapshot) -> BTreeMap<u64, Counts> {
    let mut connections = BTreeMap::<_, Counts>::new();
    snapshot.each_record(&mut |_, group, passages| {
        let counts = connections.entry(group.connection.0).or_default();
        counts.documents += 1;
        match &group.no_text {
            Some(kind) => *counts.without_text.entry(kind.clone()).or_default() += 1,
            None => counts.passages += u64::from(passages),
        }
    });
    connections
}

enum Pending {
    Ready(Step),
    Working(JoinHandle<Result<Step>>),
}

/// The records on their way into the index.
struct Line {
    shared: Arc<Shared>,
    attempts: Arc<Attempts>,
    stop: CancellationToken,
    queue: VecDeque<(Position, Pending)>,
    writer: Box<dyn Writer>,
    written: Position,
    committed: Position,
    /// Some text, or a removal, waits for a commit.
    uncommitted_bytes: Option<usize>,
    patience: Duration,
    commit_at: Instant,
}

impl Line {
    fn new(shared: &Arc<Shared>, stop: &CancellationToken, position: Position) -> Result<Line> {
        fs::create_dir_all(&shared.folder).at(&shared.folder)?;
        Ok(Line {
            shared: shared.clone(),
            attempts: Attempts::open(&shared.folder)?.into(),
            stop: stop.child_token(),
            queue: VecDeque::new(),
            writer: shared.index.write()?,
            written: position,
            committed: position,
            uncommitted_bytes: None,
            patience: FIRST_COMMIT,
            commit_at: Instant::now() + FIRST_COMMIT,
        })
    }

    fn add(&mut self, after: Position, record: Option<Record>, is_retry: bool) -> Result<()> {
        let pending = match record {
            None => Pending::Ready(Step::Pass),
            Some(record) if record.deleted => Pending::Ready(Step::Remove(record.id)),
            Some(record) => {
                let (shared, attempts, stop) = (self.shared.clone(), self.attempts.clone(), self.stop.clone());
                Pending::Working(tokio::task::spawn_blocking(move || {
                    block_on(stop.run_until_cancelled(shared.prepare(record, &attempts, is_retry)))
                        .unwrap_or(Err(Error::Stopped))
                }))
            }
        };
        self.queue.push_back((after, pending));
        self.drain(AHEAD)
    }

    /// Writes the oldest records, until only `left` are on their way. A slow one keeps none before it from a commit.
    fn drain(&mut self, left: usize) -> Result<()> {
        while self.queue.len() > left {
            if self.stop.is_cancelled() {
                return Err(Error::Stopped);
            }
            if Instant::now() >= self.commit_at || self.uncommitted_bytes > Some(MAX_UNCOMMITTED_BYTES) {
                self.commit()?;
            }
            let step = match &mut self.queue[0].1 {
                Pending::Ready(step) => Ok(std::mem::replace(step, Step::Pass)),
                Pending::Working(task) => match block_on(async { tokio::time::timeout(FIRST_COMMIT, task).await }) {
                    Ok(outcome) => outcome.unwrap_or_else(|error| Err(error.into())),
                    Err(_) => continue,
                },
            };
            let (after, _) = self.queue.pop_front().expect("it is not empty");
            self.write(step?)?;
            self.written = after;
            lock(&self.shared.progress).done += 1;
        }
        Ok(())
    }

    fn write(&mut self, step: Step) -> Result<()> {
        match step {
            Step::Put(document) => {
                let bytes = document.chunks.iter().map(|chunk| chunk.text.len() + 256).sum::<usize>();
                *self.uncommitted_bytes.get_or_insert(0) += bytes;
                self.writer.put(*document)?;
            }
            Step::PutLarge(record) => self.write_large(*record)?,
            Step::Remove(id) => {
                self.uncommitted_bytes.get_or_insert(0);
                self.writer.remove(id);
            }
            Step::Pass => {}
        }
        Ok(())
    }

    /// It may kill the process as well as a parser may, and is watched in the same way until it is committed.
    fn write_large(&mut self, record: Record) -> Result<()> {
        let (attempts, key) =
            (self.attempts.clone(), TextKey(digest(&[record.id.0.as_bytes(), record.content_hash.0.as_bytes()])));
        let text = block_on(self.shared.texts.get(&record, None))?;
        let index = async {
            self.write(Step::Put(document(record.clone(), &text, None).into()))?;
            self.commit()
        };
        block_on(attempts.watch(key, index))?.unwrap_or_else(|| {
            tracing::warn!(
                tenant = record.tenant,
                "{} is indexed by name alone, since the process kept dying of it",
                record.id
            );
            self.write(Step::Put(document(record, &Text::default(), Some("stopped")).into()))
        })
    }

    fn commit(&mut self) -> Result<()> {
        if self.uncommitted_bytes.take().is_some() || self.written != self.committed {
            self.writer.commit(self.written)?;
            self.shared.report_progress(true)?;
            (self.committed, self.patience) = (self.written, (self.patience * 2).min(SLOWEST_COMMIT));
        }
        self.commit_at = Instant::now() + self.patience;
        Ok(())
    }
}

impl Drop for Line {
    /// An extraction writes to the cache, so none may outlive the turn.
    fn drop(&mut self) {
        self.stop.cancel();
        for (_, pending) in self.queue.drain(..) {
            if let Pending::Working(task) = pending {
                _ = block_on(task);
            }
        }
    }
}
