//! A library that changes at random, and the truth about it.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use tidegate_sim::{
    Content,
    graph::{Permission, Quirks, User},
};

use crate::harness::{Mode, Tenant, ida, mei, omar};

pub const PAGE: usize = 8;
const FOLDERS: usize = 4;

/// Places in [`people`].
type Readers = BTreeSet<usize>;

pub fn people() -> [User; 3] {
    [ida(), mei(), omar()]
}

pub struct File {
    folder: usize,
    name: String,
    own_readers: Option<Readers>,
    pub hash: String,
    /// For the hash of each content that the mirror may hold, who has been able to read the file since it was written.
    exposure: BTreeMap<String, Readers>,
    pub is_deleted: bool,
}

struct Folder {
    name: String,
    readers: Readers,
    /// All who have been its readers since the mirror was last known to be level.
    recent_readers: Readers,
}

pub struct Source {
    pub tenant: Tenant,
    pub random: Rng,
    mode: Mode,
    folders: Vec<Folder>,
    /// By external id.
    pub files: BTreeMap<String, File>,
    names: usize,
}

impl Source {
    pub fn new(seed: u64, files: usize) -> Source {
        println!("TIDEGATE_SEED={seed}");
        let mode = Mode::BOTH[seed as usize % 2];
        let tenant = Tenant::new(mode, [""; 0]);
        tenant.graph.set_quirks(Quirks { page_size: Some(PAGE), ..Quirks::default() });
        let random = Rng::with_seed(seed);
        let mut source = Source { tenant, random, mode, folders: Vec::new(), files: BTreeMap::new(), names: 0 };
        for folder in 0..FOLDERS {
            let name = source.new_name();
            source.tenant.documents.add_folder(&name);
            source.folders.push(Folder { name, readers: Readers::new(), recent_readers: Readers::new() });
            source.share_folder(folder);
        }
        (0..files).for_each(|_| source.add());
        source.forget_the_past();
        source
    }

    pub fn path(&self, file: &File) -> String {
        format!("{}/{}", self.folders[file.folder].name, file.name)
    }

    pub fn readers<'a>(&'a self, file: &'a File) -> &'a Readers {
        file.own_readers.as_ref().unwrap_or(&self.folders[file.folder].readers)
    }

    /// Whether a mirror that lags behind may show these bytes to this person.
    pub fn may_show(&self, person: usize, id: &str, hash: &str) -> bool {
        self.files[id].exposure.get(hash).is_some_and(|readers| readers.contains(&person))
    }

    /// For when the mirror is level with the source, so that nothing earlier excuses it any more.
    pub fn forget_the_past(&mut self) {
        self.files.retain(|_, file| !file.is_deleted);
        self.files.values_mut().for_each(|file| file.exposure.clear());
        self.folders.iter_mut().for_each(|folder| folder.recent_readers.clear());
        self.note_exposure();
    }

    /// One change of any kind.
    pub fn change(&mut self) {
        let (id, folder) = (self.pick(), self.random.usize(..FOLDERS));
        match self.random.u8(..8) {
            0 => self.share_folder(folder),
            1 => self.share(&id),
            // The new bytes are not for those who have just lost the file.
            2 | 3 => {
                self.share(&id);
                self.write(&id);
            }
            4 => self.place(&id, folder),
            _ => self.change_all_but_access(),
        }
        self.note_exposure();
    }

    /// No API lets permissions and bytes be read at one moment, so only these changes are made in the middle of a run.
    pub fn change_all_but_access(&mut self) {
        let id = self.pick();
        match self.random.u8(..6) {
            0 | 1 => self.add(),
            2 => self.write(&id),
            3 => self.place(&id, self.files[&id].folder),
            4 => {
                let (folder, name) = (self.files[&id].folder, self.new_name());
                self.tenant.documents.rename(&self.folders[folder].name, &name);
                self.folders[folder].name = name;
            }
            _ => {
                self.tenant.documents.delete(&self.path(&self.files[&id]));
                self.file(&id).is_deleted = true;
            }
        }
        self.note_exposure();
    }

    fn note_exposure(&mut self) {
        self.folders.iter_mut().for_each(|folder| folder.recent_readers.extend(&folder.readers));
        for file in self.files.values_mut().filter(|file| !file.is_deleted) {
            let folder = &self.folders[file.folder];
            // Read by scope, a file has the rule that was last committed for its folder, which may be pages behind.
            let inherited = if self.mode == Mode::Hierarchical { &folder.recent_readers } else { &folder.readers };
            file.exposure.entry(file.hash.clone()).or_default();
            let readers = file.own_readers.as_ref().unwrap_or(inherited);
            file.exposure.values_mut().for_each(|exposed| exposed.extend(readers));
        }
    }

    fn add(&mut self) {
        let (folder, name, content) = (self.random.usize(..FOLDERS), self.new_name() + ".txt", self.new_content());
        let (hash, exposure) = (content.blake3(), BTreeMap::new());
        let file = File { folder, name, own_readers: None, hash, exposure, is_deleted: false };
        let path = self.path(&file);
        self.tenant.documents.put(&path, content);
        self.files.insert(self.tenant.documents.external_id(&path), file);
    }

    fn write(&mut self, id: &str) {
        let content = self.new_content();
        self.file(id).hash = content.blake3();
        self.tenant.documents.put(&self.path(&self.files[id]), content);
    }

    fn place(&mut self, id: &str, folder: usize) {
        let (from, name) = (self.path(&self.files[id]), self.new_name() + ".txt");
        let file = self.file(id);
        (file.folder, file.name) = (folder, name);
        self.tenant.documents.rename(&from, &self.path(&self.files[id]));
    }

    fn share(&mut self, id: &str) {
        let readers = self.share_path(&self.path(&self.files[id]));
        self.file(id).own_readers = Some(readers);
    }

    fn share_folder(&mut self, folder: usize) {
        self.folders[folder].readers = self.share_path(&self.folders[folder].name.clone());
    }

    fn share_path(&mut self, path: &str) -> Readers {
        let (readers, people) = (Readers::from([self.random.usize(..3), self.random.usize(..3)]), people());
        self.tenant.documents.share(path, readers.iter().map(|place| Permission::read(&people[*place])));
        readers
    }

    fn pick(&mut self) -> String {
        let live = Vec::from_iter(self.files.iter().filter(|(_, file)| !file.is_deleted));
        live[self.random.usize(..live.len())].0.clone()
    }

    fn file(&mut self, id: &str) -> &mut File {
        self.files.get_mut(id).unwrap()
    }

    fn new_name(&mut self) -> String {
        self.names += 1;
        format!("n{}", self.names)
    }

    /// A few are large enough for a pack of their own, and a few are the same as others.
    fn new_content(&mut self) -> Content {
        match self.random.u8(..20) {
            0 => Content::Generated { seed: self.random.u64(..), size: 600_000 },
            1 => "shared bytes".into(),
            _ => Content::Generated { seed: self.random.u64(..), size: self.random.u64(100..5000) },
        }
    }
}
