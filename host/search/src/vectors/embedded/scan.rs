//! Finds the best vectors by looking at every one that is allowed.

use std::{cmp::Ordering, collections::BinaryHeap, io, num::NonZero, ops::Range, thread};

use super::{
    super::{KeySet, Neighbour},
    codec::{self, Probe},
    files::Files,
};

/// Read at a time. It stays in the processor's cache, and is all the memory that a scan takes for rows.
const BLOCK_BYTES: usize = 128 << 10;
/// Less is scanned before a thread has started.
const MIN_SHARE_BYTES: usize = 2 << 20;
/// More would only wait for memory.
const MAX_THREADS: usize = 8;

/// The better of two is the lesser, so a heap has the worst on top.
struct Ranked(Neighbour);

impl Ord for Ranked {
    fn cmp(&self, other: &Ranked) -> Ordering {
        other.0.similarity.total_cmp(&self.0.similarity).then(self.0.key.cmp(&other.0.key))
    }
}

impl PartialOrd for Ranked {
    fn partial_cmp(&self, other: &Ranked) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Ranked {
    fn eq(&self, other: &Ranked) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Ranked {}

pub(super) fn nearest(files: &Files, query: &[f32], allowed: &KeySet, k: usize) -> io::Result<Vec<Neighbour>> {
    let (slots, probe) = (files.slots()?, &Probe::new(query));
    let threads = thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS);
    let share = slots.div_ceil(threads).max(MIN_SHARE_BYTES / codec::coarse_bytes(files.dimensions));
    let scan = |start: usize| scan(files, start..slots.min(start + share), probe, allowed, k);
    let mut best = thread::scope(|scope| {
        let spawn = |start| thread::Builder::new().spawn_scoped(scope, move || scan(start));
        let others = (share..slots).step_by(share).map(spawn).collect::<io::Result<Vec<_>>>()?;
        let mut best = scan(0)?;
        for other in others {
            best.extend(other.join().expect("a scan does not panic")?);
        }
        io::Result::Ok(best)
    })?;
    best.sort();
    // A key that is removed and put again during the scan can be met in two slots.
    best.dedup();
    Ok(best.into_iter().take(k).map(|ranked| ranked.0).collect())
}

fn scan(files: &Files, slots: Range<usize>, probe: &Probe<'_>, allowed: &KeySet, k: usize) -> io::Result<Vec<Ranked>> {
    let width = codec::coarse_bytes(files.dimensions);
    let block = BLOCK_BYTES / width;
    let (mut rows, mut fine) = (vec![0; block * width], vec![0; files.dimensions]);
    let (mut best, mut to_beat) = (BinaryHeap::new(), f32::NEG_INFINITY);
    for start in slots.clone().step_by(block) {
        let keys = files.keys(start..slots.end.min(start + block))?;
        let wanted = Vec::from_iter((start..).zip(keys).filter(|(_, key)| allowed.contains(key)));
        let (Some(&(first, _)), Some(&(last, _))) = (wanted.first(), wanted.last()) else { continue };
        files.read_coarse(first, &mut rows[..(last + 1 - first) * width])?;
        for (slot, key) in wanted {
            let coarse = &rows[(slot - first) * width..][..width];
            if probe.at_most(coarse) < to_beat {
                continue;
            }
            files.read_fine(slot, &mut fine)?;
            if files.keys(slot..slot + 1)? != [key] {
                continue;
            }
            best.push(Ranked(Neighbour { key, similarity: probe.similarity(coarse, &fine) }));
            if best.len() > k {
                best.pop();
                to_beat = best.peek().map_or(f32::INFINITY, |worst| worst.0.similarity);
            }
        }
    }
    Ok(best.into_vec())
}
