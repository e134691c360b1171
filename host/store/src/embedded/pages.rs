//! Finds the bytes of a redb file that are in use, by redb's documented file format, version 3.
//!
//! Each page's checksum covers exactly its used bytes, and is kept in its parent. A page counts only once that
//! checksum matches, so a damaged or misread file gives an error and never a wrong answer.

use std::{fs::File, ops::Range};

use redb::{StorageBackend, backends::FileBackend};
use twox_hash::XxHash3_128;

use crate::{Result, StoreError};

pub const PAGE: u64 = 4096;
pub const HEADER: usize = 320;
const FILE_FORMAT: u8 = 3;
const PRIMARY_BIT: u8 = 1;
const PRIMARY_UNFLUSHED: u8 = 8;
const LEAF: u8 = 1;
const BRANCH: u8 = 2;
const PLAIN_TABLE: u8 = 3;

/// The database's file, through a handle of its own.
pub struct RawFile(pub FileBackend);

/// The newest commit, as the file's header names it.
pub struct Commit {
    pub header: [u8; HEADER],
    pub id: u64,
    /// The tables that readers see. A read transaction keeps their pages from being reused.
    pub data: Option<Node>,
    /// redb's own tables. Only the write lock keeps their pages from being reused.
    pub system: Option<Node>,
    /// Its writer died before it was known to be durable, so readers still see the commit before it.
    pub is_unflushed: bool,
}

#[derive(Clone, Copy)]
pub struct Node {
    page: u64,
    checksum: u128,
    /// The fixed widths of keys and values, if they have any. `None` is a tree whose values describe tables.
    widths: Option<(Option<usize>, Option<usize>)>,
}

/// A page that has matched its checksum.
pub struct Page<'a> {
    pub place: Range<u64>,
    pub used: &'a [u8],
    /// The rest of it, where redb may have left parts of rows that it has moved or removed.
    pub slack: &'a [u8],
}

fn bytes<const N: usize>(from: &[u8], at: usize) -> Option<[u8; N]> {
    from.get(at..)?.first_chunk().copied()
}

fn length(from: &[u8], at: usize) -> Option<usize> {
    Some(u32::from_le_bytes(bytes(from, at)?) as usize)
}

fn root(from: &[u8], flag: usize, at: usize) -> Option<Node> {
    let (page, checksum) = (u64::from_le_bytes(bytes(from, at)?), u128::from_le_bytes(bytes(from, at + 8)?));
    (*from.get(flag)? != 0).then_some(Node { page, checksum, widths: None })
}

fn damaged(offset: u64) -> StoreError {
    StoreError::Damaged(format!("the page at byte {offset} of rows.redb does not match its checksum"))
}

impl RawFile {
    pub fn new(file: File) -> RawFile {
        RawFile(FileBackend::new(file))
    }

    /// The caller must keep writers out.
    pub fn commit(&self) -> Result<Commit> {
        let mut header = [0; HEADER];
        self.0.read(0, &mut header)?;
        let slot = &header[64 + 128 * usize::from(header[9] & PRIMARY_BIT)..][..128];
        if bytes(slot, 112).map(u128::from_le_bytes) != Some(XxHash3_128::oneshot(&slot[..112])) {
            return Err(damaged(0));
        }
        if slot[0] != FILE_FORMAT || length(&header, 12) != Some(PAGE as usize) {
            return Err(StoreError::UnknownLayout);
        }
        let id = bytes(slot, 104).map_or(0, u64::from_le_bytes);
        let is_unflushed = header[9] & PRIMARY_UNFLUSHED != 0;
        Ok(Commit { header, id, data: root(slot, 1, 8), system: root(slot, 2, 40), is_unflushed })
    }

    /// Gives `visit` each page beneath `root`, but for the trees that start at an offset that is `known`.
    pub fn walk(
        &self,
        commit: &Commit,
        root: Option<Node>,
        known: impl Fn(u64) -> bool,
        mut visit: impl FnMut(Page) -> Result<()>,
    ) -> Result<()> {
        let (mut waiting, mut buffer, size) = (Vec::from_iter(root), Vec::new(), self.0.len()?);
        while let Some(node) = waiting.pop() {
            let place = commit.place(node.page);
            if known(place.start) {
                continue;
            }
            if place.end > size {
                return Err(damaged(place.start));
            }
            buffer.resize((place.end - place.start) as usize, 0);
            self.0.read(place.start, &mut buffer)?;
            let parts = node.read(&buffer, &mut waiting).and_then(|used| buffer.split_at_checked(used));
            let (used, slack) = parts
                .filter(|(used, _)| XxHash3_128::oneshot(used) == node.checksum)
                .ok_or_else(|| damaged(place.start))?;
            visit(Page { place, used, slack })?;
        }
        Ok(())
    }
}

impl Commit {
    fn place(&self, page: u64) -> Range<u64> {
        let pages = |at| length(&self.header, at).unwrap_or(0) as u64;
        let (order, region) = (page >> 59, (page >> 20) & 0xF_FFFF);
        let first = 1 + region * (pages(16) + pages(20)) + pages(16) + ((page & (0xF_FFFF >> order)) << order);
        first.saturating_mul(PAGE)..(first + (1 << order)).saturating_mul(PAGE)
    }
}

impl Node {
    /// Adds the page's children, and returns how many of its bytes are used.
    fn read(self, page: &[u8], children: &mut Vec<Node>) -> Option<usize> {
        let count = usize::from(u16::from_le_bytes(bytes(page, 2)?));
        let (last, (key_width, value_width)) = (count.checked_sub(1)?, self.widths.unwrap_or_default());
        match *page.first()? {
            BRANCH => {
                let (numbers, key_ends) = (8 + 16 * (count + 1), 8 + 24 * (count + 1));
                for child in 0..=count {
                    let checksum = u128::from_le_bytes(bytes(page, 8 + 16 * child)?);
                    children.push(Node {
                        page: u64::from_le_bytes(bytes(page, numbers + 8 * child)?),
                        checksum,
                        ..self
                    });
                }
                key_width.map_or_else(|| length(page, key_ends + 4 * last), |width| Some(key_ends + width * count))
            }
            LEAF => {
                let list = |width: Option<usize>| if width.is_some() { 0 } else { 4 * count };
                let value_ends = 4 + list(key_width);
                let keys = value_ends + list(value_width);
                let values =
                    key_width.map_or_else(|| length(page, 4 + 4 * last), |width| Some(keys + width * count))?;
                let end = |entry: usize| {
                    value_width.map_or_else(
                        || length(page, value_ends + 4 * entry),
                        |width| Some(values + width * (entry + 1)),
                    )
                };
                for entry in (0..count).filter(|_| self.widths.is_none()) {
                    let table = page.get(entry.checked_sub(1).map_or(Some(values), end)?..end(entry)?)?;
                    (*table.first()? == PLAIN_TABLE).then_some(())?;
                    let width = |flag: usize| length(table, flag + 1).filter(|_| table[flag] != 0);
                    children
                        .extend(root(table, 9, 10).map(|root| Node { widths: Some((width(42), width(47))), ..root }));
                }
                end(last)
            }
            _ => None,
        }
    }
}

/// A set of pages, a bit for each.
#[derive(Default)]
pub struct PageSet(Vec<u64>);

impl PageSet {
    pub fn insert(&mut self, place: Range<u64>) {
        self.0.resize(self.0.len().max((place.end / PAGE).div_ceil(64) as usize), 0);
        for page in place.start / PAGE..place.end / PAGE {
            self.0[(page / 64) as usize] |= 1 << (page % 64);
        }
    }

    pub fn contains(&self, offset: u64) -> bool {
        let page = offset / PAGE;
        self.0.get((page / 64) as usize).is_some_and(|bits| bits >> (page % 64) & 1 == 1)
    }
}
