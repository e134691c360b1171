//! An organisation of any size, in which who reads what follows from arithmetic.

use std::collections::BTreeSet;

use crate::graph::{Directory, Grantee, Library, Permission, User};

const SUBGROUPS: usize = 8;
const FILES_PER_FOLDER: usize = 100;

/// Groups form a tree with a few cycles, each person is in three, and each folder is granted to two.
#[derive(Clone, Copy)]
pub struct Organisation {
    pub people: usize,
    pub groups: usize,
    pub files: usize,
}

impl Organisation {
    pub fn person(number: usize) -> User {
        User::new(&format!("Person {number}"), &format!("person-{number}@acme.example"))
    }

    pub fn path(file: usize) -> String {
        format!("{}/document-{file}.txt", folder_path(file / FILES_PER_FOLDER))
    }

    /// The files inherit the library's readers, until `share`.
    pub fn fill(self, directory: &Directory, library: &Library) {
        (0..self.groups).for_each(|group| directory.add_group(&name(group)));
        for group in 0..self.groups {
            self.groups_above(group).for_each(|above| directory.add_member(&name(above), name(group).as_str()));
        }
        for number in 0..self.people {
            let person = Organisation::person(number);
            directory.add_user(&person);
            self.groups_of(number).iter().for_each(|group| directory.add_member(&name(*group), &person));
        }
        (0..self.files).for_each(|file| library.put(&Organisation::path(file), file.to_string().as_str()));
    }

    pub fn share(self, library: &Library) {
        for folder in 0..self.files.div_ceil(FILES_PER_FOLDER) {
            let readers = self.readers_of(folder).map(|group| Permission::read(Grantee::SecurityGroup(name(group))));
            library.share(&folder_path(folder), readers);
        }
    }

    /// The numbers of the files that this person may read.
    pub fn readable_by(self, person: usize) -> impl Iterator<Item = usize> {
        let (mut groups, mut next) = (BTreeSet::new(), self.groups_of(person).to_vec());
        while let Some(group) = next.pop() {
            if groups.insert(group) {
                next.extend(self.groups_above(group));
            }
        }
        let is_readable =
            move |file: &usize| self.readers_of(file / FILES_PER_FOLDER).iter().any(|it| groups.contains(it));
        (0..self.files).filter(is_readable)
    }

    fn groups_of(self, person: usize) -> [usize; 3] {
        [1, 2, 3].map(|turn| (person * 7919 + turn * 104_729) % self.groups)
    }

    /// Its parent, and for every seventh group its first child as well.
    fn groups_above(self, group: usize) -> impl Iterator<Item = usize> {
        let child = Some(group * SUBGROUPS + 1).filter(|child| group % 7 == 6 && *child < self.groups);
        group.checked_sub(1).map(|group| group / SUBGROUPS).into_iter().chain(child)
    }

    /// Any group, and one near the top, so that a person reads a like share at each size.
    fn readers_of(self, folder: usize) -> [usize; 2] {
        [folder * 31, 1 + folder % 71].map(|group| group % self.groups)
    }
}

fn name(group: usize) -> String {
    format!("Group {group}")
}

fn folder_path(folder: usize) -> String {
    format!("department-{}/team-{folder}", folder / 100)
}
