//! Takes the names of erased records out of messages.

use std::collections::BTreeSet;

use aho_corasick::AhoCorasick;
use tidegate_model::rows::{Item, Version};

/// A shorter name would match the numbers and small words that messages are made of.
const MIN_CHARS: usize = 4;
const MARK: &str = "[erased]";

/// All that a message could call some records by.
#[derive(Default)]
pub struct Names(BTreeSet<String>);

pub struct Redactor(AhoCorasick);

impl Names {
    pub fn add_item(&mut self, item: &Item) {
        [&item.name, &item.external_id, &item.locator].into_iter().for_each(|name| self.add(name));
        item.meta.source_url.iter().for_each(|url| self.add_path(url));
        item.published.iter().for_each(|published| self.add_path(&published.path));
    }

    pub fn add_version(&mut self, version: &Version) {
        version.meta.source_url.iter().chain([&version.path]).for_each(|path| self.add_path(path));
    }

    fn add_path(&mut self, path: &str) {
        self.add(path);
        self.add(path.rsplit('/').next().unwrap_or(path));
    }

    fn add(&mut self, name: &str) {
        if name.chars().count() >= MIN_CHARS {
            self.0.insert(name.to_owned());
        }
    }

    pub fn redactor(&self) -> Redactor {
        Redactor(AhoCorasick::new(&self.0).expect("the names come to less than the 2 GiB that it can hold"))
    }
}

impl Redactor {
    /// Replaces each name that is not just a part of a longer word. Returns whether there was any.
    pub fn redact(&self, message: &mut String) -> bool {
        let joins = |left: &str, right: &str| {
            [left.chars().next_back(), right.chars().next()]
                .iter()
                .all(|it| it.is_some_and(|it| it.is_ascii_alphanumeric()))
        };
        let is_edge = |at: usize| !joins(&message[..at], &message[at..]);
        let found = self.0.find_overlapping_iter(message.as_str()).map(|it| (it.start(), it.end()));
        let found = BTreeSet::from_iter(found.filter(|(start, end)| is_edge(*start) && is_edge(*end)));
        let (mut redacted, mut done) = (String::new(), 0);
        for &(start, end) in &found {
            if start >= done {
                redacted.extend([&message[done..start], MARK]);
            }
            done = done.max(end);
        }
        *message = redacted + &message[done..];
        !found.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_go_and_the_rest_of_a_message_stays() {
        let mut names = Names::default();
        ["Deals/plan.txt", "plan", "1", "计划书草案"].into_iter().for_each(|path| names.add_path(path));
        for (message, expected) in [
            ("Deals/plan.txt: 1 failed", "[erased]: 1 failed"),
            ("plan.txt or `plan`, as planned", "[erased] or `[erased]`, as planned"),
            ("无法读取计划书草案文件", "无法读取[erased]文件"),
            ("an airplane", "an airplane"),
        ] {
            let mut redacted = message.to_owned();
            assert_eq!((names.redactor().redact(&mut redacted), &*redacted), (message != expected, expected));
        }
    }
}
