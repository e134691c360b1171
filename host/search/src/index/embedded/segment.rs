//! One segment, and a table of the records in it.

use std::{
    collections::{HashMap, hash_map::Entry},
    ops::Range,
    sync::Arc,
};

use serde::de::DeserializeOwned;
use tantivy::{
    DocId, SegmentReader, TantivyDocument,
    columnar::Column,
    schema::{Field, Value},
    store::StoreReader,
};
use tidegate_model::id::RecordId;
use uuid::Uuid;

use super::{FIELDS, failed};
use crate::{
    Result,
    index::{Group, Place},
    vectors::Key,
};

/// Groups by their digests, so that segments share them.
pub type Groups = HashMap<u64, Arc<Group>>;

pub struct Segment {
    pub reader: SegmentReader,
    /// It outlasts deletes, so it has deleted records too.
    pub table: Arc<Table>,
    store: StoreReader,
    vectors: Column<u64>,
}

#[derive(Default)]
pub struct Table {
    pub groups: Vec<(u64, Arc<Group>)>,
    rows: Vec<Row>,
}

pub struct Row {
    pub id: RecordId,
    pub passages: Range<DocId>,
    /// Its place in the table's `groups`.
    pub group: usize,
}

impl Row {
    pub fn place(&self, segment: usize, passage: DocId) -> Place {
        Place { record: self.id, index: passage - self.passages.start, address: (segment as u32, passage) }
    }
}

fn column(reader: &SegmentReader, field: Field) -> Result<Column<u64>> {
    Ok(reader.fast_fields().u64(FIELDS.schema.get_field_name(field))?)
}

impl Segment {
    pub fn new(reader: SegmentReader, table: Option<Arc<Table>>, groups: &mut Groups) -> Result<Segment> {
        let (store, vectors) = (reader.get_store_reader(2).map_err(failed)?, column(&reader, FIELDS.vector)?);
        let mut segment = Segment { reader, table: Arc::default(), store, vectors };
        segment.table = table.map_or_else(|| segment.read_table(groups).map(Arc::new), Ok)?;
        Ok(segment)
    }

    fn read_table(&self, groups: &mut Groups) -> Result<Table> {
        let fields = [FIELDS.id[0], FIELDS.id[1], FIELDS.length, FIELDS.group_digest];
        let columns = fields.iter().map(|field| column(&self.reader, *field)).collect::<Result<Vec<_>>>()?;
        let (mut table, mut places, mut first) = (Table::default(), HashMap::new(), 0);
        while first < self.reader.max_doc() {
            let left = u64::from(self.reader.max_doc() - first);
            let (high, low, length, digest) = match std::array::from_fn(|at| columns[at].first(first)) {
                [Some(high), Some(low), Some(length), Some(digest)] if (1..=left).contains(&length) => {
                    (high, low, length as DocId, digest)
                }
                _ => return Err(failed("a record's passages are out of order")),
            };
            let group = *places.entry(digest).or_insert(table.groups.len());
            if group == table.groups.len() {
                let shared = match groups.entry(digest) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(new) => new.insert(Arc::new(self.stored(first, FIELDS.group)?)),
                };
                table.groups.push((digest, shared.clone()));
            }
            table.rows.push(Row {
                id: RecordId(Uuid::from_u64_pair(high, low)),
                passages: first..first + length,
                group,
            });
            first += length;
        }
        Ok(table)
    }

    /// The records that are not deleted.
    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        self.table.rows.iter().filter(|row| !self.reader.is_deleted(row.passages.start))
    }

    pub fn group(&self, row: &Row) -> &Group {
        &self.table.groups[row.group].1
    }

    pub fn stored<T: DeserializeOwned>(&self, passage: DocId, field: Field) -> Result<T> {
        let document: TantivyDocument = self.store.get(passage)?;
        rmp_serde::from_slice(document.get_first(field).and_then(|it| it.as_bytes()).unwrap_or_default())
            .map_err(failed)
    }

    pub fn vector(&self, passage: DocId) -> Option<Key> {
        self.vectors.first(passage).filter(|key| *key != 0).map(Key)
    }
}
