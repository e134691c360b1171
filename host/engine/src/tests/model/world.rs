//! A file store and its directory, which people keep changing.
//!
//! Parties are numbered: the people first, then the groups. A set of them is a byte with a bit for each.

use std::collections::{BTreeMap, BTreeSet};

use tidegate_model::contract::Failure;

pub const PEOPLE: [&str; 3] = ["ida", "kai", "lee"];
/// Each drive is the feed of its number. The people's and the memberships' follow.
pub const DRIVES: usize = 2;
pub const PEOPLE_FEED: usize = 2;
pub const MEMBERS_FEED: usize = 3;
pub const FEEDS: usize = 4;
pub const EXCLUDED: &str = "excluded";
const PAGE: usize = 3;

/// How the source tells of permissions and of changes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    /// Rules come with the listing.
    Listed,
    /// Scopes are deferred, and all else inherits.
    Hierarchical,
    /// Each file is deferred, and sharing is not reported.
    PerItem,
    /// As `Listed`, with no change log: every pass lists everything.
    Snapshot,
}

/// What a person does. The numbers pick among whatever exists then.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Edit {
    AddFile(u8),
    AddFolder(u8),
    Write(u8),
    Rename(u8, bool),
    Move(u8, u8),
    Share(u8, Option<u8>),
    Delete(u8),
    Restore,
    JoinOrLeave(u8, u8),
    DeleteOrRestorePerson(u8),
    ExpireCursors,
}

#[derive(Clone)]
struct Node {
    parent: Option<usize>,
    name: String,
    /// `None` for a folder.
    edits: Option<u32>,
    /// If it has permissions of its own.
    readers: Option<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sharing {
    Inherit,
    Deferred,
    With(u8),
}

/// A node as a listing shows it.
#[derive(Clone)]
pub struct Shown {
    pub parent: Option<usize>,
    pub name: String,
    pub url: String,
    pub edits: Option<u32>,
    pub sharing: Sharing,
}

#[derive(Clone)]
pub enum Entry {
    Node(Shown),
    /// A person or a membership, of which the id says everything.
    Present,
    Gone,
}

#[derive(Clone)]
pub struct Page {
    pub entries: Vec<(usize, Entry)>,
    /// It was asked for without a cursor.
    pub is_first: bool,
    pub next: Option<String>,
    pub more: bool,
}

/// A file as the mirror should have it.
#[derive(Debug, PartialEq)]
pub struct Expected {
    pub path: String,
    pub url: String,
    pub text: String,
    pub readers: Vec<&'static str>,
}

pub struct World {
    style: Style,
    nodes: BTreeMap<usize, Node>,
    next_id: usize,
    bin: Vec<Vec<(usize, Node)>>,
    people: BTreeSet<usize>,
    memberships: BTreeSet<usize>,
    /// For each feed, the id of each change. A change to a folder does not name its descendants.
    logs: [Vec<usize>; FEEDS],
    /// Cursors of another epoch have expired.
    epoch: usize,
    pub past: Past,
    /// The people whose deletion the mirror has committed. Only it can make up for their silent return.
    pub known_deleted: BTreeSet<usize>,
    /// A listing is under way that could miss both ends of a move between drives.
    pub is_being_listed: bool,
}

/// What has ever happened to nodes that could make a mirror delete them.
#[derive(Default)]
pub struct Past {
    pub deleted: BTreeSet<usize>,
    pub excluded: BTreeSet<usize>,
    pub changed_drive: BTreeSet<usize>,
    /// They changed drive more than once, or during a listing.
    pub elusive: BTreeSet<usize>,
    /// A drive's listing was refused, so the mirror need not wait for it.
    pub was_refused: bool,
}

pub fn membership(member: usize, group: usize) -> usize {
    member * 8 + group
}

/// The member and the group.
pub fn parties(membership: usize) -> (usize, usize) {
    (membership / 8, membership % 8)
}

/// A person, and the groups that they are in, however nested.
pub fn matched_by(person: usize, memberships: &BTreeSet<usize>) -> u8 {
    let widen = |set: u8| {
        let pairs = memberships.iter().map(|id| parties(*id));
        pairs.fold(set, |set, (member, group)| set | (set >> member & 1) << group)
    };
    widen(widen(1 << person))
}

/// A third of the files share their bytes.
pub fn text(id: usize, edits: u32) -> String {
    format!("file {} after edit {edits}", if id.is_multiple_of(3) { 0 } else { id })
}

impl World {
    pub fn new(style: Style) -> World {
        let root = |drive: usize| Node {
            parent: None,
            name: format!("drive{drive}"),
            edits: None,
            readers: Some(9_u8 << drive),
        };
        World {
            style,
            nodes: (0..DRIVES).map(|drive| (drive, root(drive))).collect(),
            next_id: DRIVES,
            bin: Vec::new(),
            people: (0..PEOPLE.len()).collect(),
            memberships: [membership(0, 4), membership(1, 3), membership(2, 4)].into(),
            logs: Default::default(),
            epoch: 0,
            past: Past::default(),
            known_deleted: BTreeSet::new(),
            is_being_listed: false,
        }
    }

    /// The node, then its ancestors.
    fn line(&self, id: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(id), |id| self.nodes[id].parent)
    }

    fn drive(&self, id: usize) -> usize {
        self.line(id).last().unwrap()
    }

    fn path(&self, id: usize) -> String {
        let mut names: Vec<_> = self.line(id).map(|id| self.nodes[&id].name.as_str()).collect();
        names.reverse();
        names.join("/")
    }

    fn pick(&self, choice: u8, is_fit: impl Fn(&Node) -> bool) -> Option<usize> {
        let fit: Vec<_> = self.nodes.iter().filter(|(_, node)| is_fit(node)).map(|(id, _)| *id).collect();
        fit.get(usize::from(choice).checked_rem(fit.len())?).copied()
    }

    fn change(&mut self, id: usize, change: impl FnOnce(&mut Node)) {
        let from = self.drive(id);
        change(self.nodes.get_mut(&id).unwrap());
        let to = self.drive(id);
        self.logs[to].push(id);
        if from != to {
            self.logs[from].push(id);
            if !self.past.changed_drive.insert(id) || self.is_being_listed {
                self.past.elusive.insert(id);
            }
        }
    }

    /// `None` if the edit has nothing to work on.
    pub fn apply(&mut self, edit: Edit) -> Option<()> {
        let (is_folder, is_inner) = (|node: &Node| node.edits.is_none(), |node: &Node| node.parent.is_some());
        match edit {
            Edit::AddFile(folder) | Edit::AddFolder(folder) => {
                let (id, edits) = (self.next_id, matches!(edit, Edit::AddFile(_)).then_some(0));
                let node = Node { parent: self.pick(folder, is_folder), name: format!("n{id}"), edits, readers: None };
                self.next_id += 1;
                self.nodes.insert(id, node);
                self.change(id, |_| {});
            }
            Edit::Write(file) => {
                self.change(self.pick(file, |node| !is_folder(node))?, |node| *node.edits.get_or_insert(0) += 1)
            }
            Edit::Rename(node, is_excluded) => {
                let id = self.pick(node, is_inner)?;
                let name = if is_excluded { EXCLUDED.into() } else { format!("r{}", self.logs.concat().len()) };
                self.past.excluded.extend(is_excluded.then_some(id));
                self.change(id, |node| node.name = name);
            }
            Edit::Move(node, folder) => {
                let (id, folder) = (self.pick(node, is_inner)?, self.pick(folder, is_folder)?);
                // Only a file keeps its id in another drive.
                let can_move = !is_folder(&self.nodes[&id]) || self.drive(id) == self.drive(folder);
                (can_move && self.line(folder).all(|ancestor| ancestor != id)).then_some(())?;
                self.change(id, |node| node.parent = Some(folder));
            }
            Edit::Share(node, readers) => {
                let id = self.pick(node, |node| readers.is_some() || is_inner(node))?;
                self.nodes.get_mut(&id)?.readers = readers;
                if self.style != Style::PerItem {
                    self.change(id, |_| {});
                }
            }
            Edit::Delete(node) => {
                let top = self.pick(node, is_inner)?;
                self.change(top, |_| {});
                let mut gone: Vec<_> =
                    self.nodes.keys().copied().filter(|id| self.line(*id).any(|at| at == top)).collect();
                gone.sort_by_key(|id| self.line(*id).count());
                self.past.deleted.extend(&gone);
                self.bin.push(gone.into_iter().filter_map(|id| self.nodes.remove_entry(&id)).collect());
            }
            Edit::Restore => {
                for (id, node) in self.bin.pop()? {
                    self.nodes.insert(id, node);
                    self.change(id, |_| {});
                }
            }
            Edit::JoinOrLeave(member, group) => {
                let id = membership(member.into(), PEOPLE.len() + usize::from(group));
                toggle(&mut self.memberships, id);
                self.logs[MEMBERS_FEED].push(id);
            }
            Edit::DeleteOrRestorePerson(person) => {
                let person = usize::from(person);
                self.logs[PEOPLE_FEED].push(person);
                if toggle(&mut self.people, person) && !self.known_deleted.contains(&person) {
                    self.logs[MEMBERS_FEED].extend(self.memberships.iter().filter(|id| parties(**id).0 == person));
                }
            }
            Edit::ExpireCursors => self.epoch += 1,
        }
        Some(())
    }

    fn show(&self, id: usize) -> Shown {
        let Node { parent, name, edits, readers } = self.nodes[&id].clone();
        let sharing = match (self.style, readers) {
            (Style::PerItem, _) if edits.is_some() => Sharing::Deferred,
            (Style::PerItem, _) | (_, None) => Sharing::Inherit,
            (Style::Hierarchical, Some(_)) => Sharing::Deferred,
            (_, Some(readers)) => Sharing::With(readers),
        };
        Shown { parent, name, url: format!("https://files.example/{}", self.path(id)), edits, sharing }
    }

    /// A deleted person keeps their memberships, but no listing shows them.
    fn held_by(&self, feed: usize) -> BTreeSet<usize> {
        let is_shown = |member| member >= PEOPLE.len() || self.people.contains(&member);
        match feed {
            PEOPLE_FEED => self.people.clone(),
            MEMBERS_FEED => self.memberships.iter().copied().filter(|id| is_shown(parties(*id).0)).collect(),
            drive => self.nodes.keys().copied().filter(|id| self.drive(*id) == drive).collect(),
        }
    }

    pub fn deleted_people(&self) -> Vec<usize> {
        (0..PEOPLE.len()).filter(|person| !self.people.contains(person)).collect()
    }

    pub fn has_log(&self) -> bool {
        self.style != Style::Snapshot
    }

    /// A cursor is an epoch, a place in the log and, during a full listing, the next id to list.
    pub fn list(&self, feed: usize, cursor: Option<&str>) -> Result<Page, Failure> {
        let (log, held) = (&self.logs[feed], self.held_by(feed));
        let start = (self.epoch, log.len(), Some(0));
        let (epoch, mut seen, mut listing) = cursor.map_or(start, |cursor| serde_json::from_str(cursor).unwrap());
        if epoch != self.epoch {
            return Err(Failure::CursorExpired);
        }
        let ids: BTreeSet<usize> = match listing {
            Some(from) => {
                let ids: BTreeSet<_> = held.range(from..).copied().take(PAGE).collect();
                listing = ids.last().filter(|last| Some(*last) != held.last()).map(|last| last + 1);
                ids
            }
            None => {
                let entries = &log[seen..log.len().min(seen + PAGE)];
                seen += entries.len();
                entries.iter().copied().collect()
            }
        };
        let entry = |id| match held.contains(&id) {
            true if feed < DRIVES => (id, Entry::Node(self.show(id))),
            true => (id, Entry::Present),
            false => (id, Entry::Gone),
        };
        let more = listing.is_some() || (self.has_log() && seen < log.len());
        let next = (more || self.has_log()).then(|| serde_json::to_string(&(epoch, seen, listing)).unwrap());
        Ok(Page { entries: ids.into_iter().map(entry).collect(), is_first: cursor.is_none(), next, more })
    }

    pub fn readers(&self, id: usize) -> Result<u8, Failure> {
        self.nodes.get(&id).ok_or(Failure::Gone)?;
        Ok(self.line(id).find_map(|id| self.nodes[&id].readers).unwrap())
    }

    pub fn content(&self, id: usize) -> Result<String, Failure> {
        Ok(text(id, self.nodes.get(&id).ok_or(Failure::Gone)?.edits.unwrap()))
    }

    /// By external id.
    pub fn files(&self) -> BTreeMap<String, Expected> {
        let files = self.nodes.iter().filter(|(_, node)| node.edits.is_some()).map(|(id, _)| *id);
        let expected = |id| {
            let is_reader = |person: &&usize| matched_by(**person, &self.memberships) & self.readers(id).unwrap() != 0;
            let readers = self.people.iter().filter(is_reader).map(|person| PEOPLE[*person]).collect();
            Expected { path: self.path(id), url: self.show(id).url, text: self.content(id).unwrap(), readers }
        };
        files.map(|id| (id.to_string(), expected(id))).collect()
    }
}

/// Returns whether `id` is now in the set.
fn toggle(set: &mut BTreeSet<usize>, id: usize) -> bool {
    !set.remove(&id) && set.insert(id)
}
