//! Who may read what, by the answers that were committed. It shares no code with the engine's access rules.
//!
//! It learns *that* an answer was committed from the commit, and *what* the answer said from the source.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    line::Reading,
    world::{DRIVES, Entry, FEEDS, MEMBERS_FEED, PEOPLE_FEED, Page, Sharing, matched_by},
};

#[derive(Default)]
pub struct Oracle {
    feeds: [Feed; FEEDS],
    nodes: BTreeMap<usize, Node>,
}

#[derive(Default)]
struct Feed {
    holds: BTreeSet<usize>,
    /// What it no longer holds, with the question that said so, if one did.
    dropped: BTreeMap<usize, u64>,
    /// During a full listing, what that has not named yet.
    unlisted: Option<BTreeSet<usize>>,
    /// What a complete listing left out.
    to_sweep: BTreeSet<usize>,
}

/// The answer to the latest question counts, whichever was committed last.
struct Node {
    asked: u64,
    parent: Option<usize>,
    sharing: Sharing,
    /// The question that showed it to have moved.
    moved: u64,
    reading: Option<Reading>,
}

impl Oracle {
    pub fn commit_page(&mut self, number: usize, asked: u64, page: Page) {
        let feed = &mut self.feeds[number];
        feed.to_sweep.clear();
        if page.is_first {
            feed.unlisted = Some(feed.holds.clone());
        }
        for (id, entry) in page.entries {
            feed.unlisted.iter_mut().for_each(|unlisted| _ = unlisted.remove(&id));
            if let Entry::Gone = entry {
                feed.holds.remove(&id);
                feed.dropped.insert(id, asked);
                continue;
            }
            feed.holds.insert(id);
            feed.dropped.remove(&id);
            let Entry::Node(shown) = entry else { continue };
            let (parent, sharing) = (shown.parent, shown.sharing);
            let node = self.nodes.entry(id).or_insert(Node { asked, parent, sharing, moved: 0, reading: None });
            if node.asked <= asked {
                node.reading.take_if(|reading| sharing != Sharing::Deferred && reading.asked < asked);
                node.moved = if node.parent == parent { node.moved } else { asked };
                (node.asked, node.parent, node.sharing) = (asked, parent, sharing);
            }
        }
        if !page.more {
            feed.to_sweep = feed.unlisted.take().unwrap_or_default();
        }
    }

    /// The feed is between passes, so what its last full listing left out is gone. Returns whether anything was.
    pub fn commit_rest(&mut self, number: usize) -> bool {
        let feed = &mut self.feeds[number];
        let swept = std::mem::take(&mut feed.to_sweep);
        for id in &swept {
            feed.holds.remove(id);
            feed.dropped.insert(*id, 0);
        }
        !swept.is_empty()
    }

    pub fn commit_reading(&mut self, reading: Reading) {
        let node = self.nodes.get_mut(&reading.node).unwrap();
        if node.reading.as_ref().is_none_or(|last| last.asked < reading.asked) {
            node.reading = Some(reading);
        }
    }

    pub fn deleted_people(&self) -> BTreeSet<usize> {
        self.feeds[PEOPLE_FEED].dropped.keys().copied().collect()
    }

    pub fn is_listing_a_drive(&self) -> bool {
        self.feeds[..DRIVES].iter().any(|feed| feed.unlisted.is_some())
    }

    /// The node, then its ancestors. Pages of different ages can make a cycle.
    pub fn line(&self, id: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(id), |id| self.nodes.get(id)?.parent).take(self.nodes.len() + 1)
    }

    /// Those of `nodes` that `person` must not read.
    pub fn denied_to(&self, person: usize, nodes: impl Iterator<Item = usize>) -> Vec<usize> {
        let is_deleted = self.feeds[PEOPLE_FEED].dropped.contains_key(&person);
        let matched = if is_deleted { 0 } else { matched_by(person, &self.feeds[MEMBERS_FEED].holds) };
        nodes.filter(|id| self.readers(*id).unwrap_or(0) & matched == 0).collect()
    }

    fn readers(&self, id: usize) -> Option<u8> {
        for at in self.line(id) {
            let node = self.nodes.get(&at).filter(|_| self.is_held(at))?;
            match (&node.reading, node.sharing) {
                // What was read before it, or a folder above it, moved says nothing about it now.
                (Some(reading), _) => {
                    let moved = self.line(at).filter_map(|above| Some(self.nodes.get(&above)?.moved)).max()?;
                    return reading.readers.filter(|_| reading.asked > moved);
                }
                (None, Sharing::With(readers)) => return Some(readers),
                (None, Sharing::Deferred) => return None,
                (None, Sharing::Inherit) => {}
            }
        }
        None
    }

    /// Whether some drive lists it, and has not since removed a folder above it.
    fn is_held(&self, id: usize) -> bool {
        self.feeds[..DRIVES].iter().filter(|feed| feed.holds.contains(&id)).any(|feed| {
            let mut newest = 0;
            self.line(id).all(|at| {
                let is_removed = feed.dropped.get(&at).is_some_and(|removed| *removed > newest);
                newest = newest.max(self.nodes.get(&at).map_or(0, |node| node.asked));
                !is_removed
            })
        })
    }
}
