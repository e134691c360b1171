//! A source that answers as a test tells it to.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Mutex, MutexGuard},
};

use bytes::Bytes;
use futures_util::{FutureExt, stream::BoxStream};
use tidegate_egress::{DownloadError, Stats};
use tidegate_model::{
    Principal,
    access::{Access, Grant, Inheritance, Rule},
    contract::{
        Body, Cadence, Change, Content, Download, Failure, Feed, Item, Membership, Person, Response, SourceMeta,
        SyncResult,
    },
};
use tokio::sync::Notify;

use crate::source::{Answer, Source};

type Pages = VecDeque<Result<(SyncResult, Vec<Change>), Failure>>;

#[derive(Default)]
pub struct Scripted(Mutex<Script>);

#[derive(Default)]
pub struct Script {
    /// The next pages of the one feed. After them, nothing has changed.
    pub pages: Pages,
    /// The same by key, where there are several feeds.
    pub pages_of: HashMap<&'static str, Pages>,
    /// What a feed that has no next page lists without a cursor.
    pub everything: Vec<Change>,
    pub cadence: Option<Cadence>,
    /// By locator. Without one, the content is the locator itself.
    pub content: HashMap<String, Result<(&'static str, Vec<Change>), Failure>>,
    pub access: HashMap<String, Result<Access, Failure>>,
    /// The next `fetch-access` takes its answer, notifies the first, and waits for the second.
    pub gate: Option<(Arc<Notify>, Arc<Notify>)>,
    pub pages_asked: usize,
    pub fetched: Vec<String>,
}

impl Scripted {
    pub fn new() -> Arc<Scripted> {
        Arc::default()
    }

    pub fn script(&self) -> MutexGuard<'_, Script> {
        self.0.lock().unwrap()
    }

    /// Adds the last page of a pass.
    pub fn then(self: &Arc<Self>, changes: impl IntoIterator<Item = Change>) -> Arc<Self> {
        self.script().pages.push_back(Ok((page(false), changes.into_iter().collect())));
        self.clone()
    }

    pub fn then_in(self: &Arc<Self>, feed: &'static str, changes: impl IntoIterator<Item = Change>) -> Arc<Self> {
        self.script().pages_of.entry(feed).or_default().push_back(Ok((page(false), changes.into_iter().collect())));
        self.clone()
    }
}

pub fn page(more: bool) -> SyncResult {
    SyncResult { next_payload: Some("cursor".into()), more, ..SyncResult::default() }
}

pub fn feed(key: &str) -> Feed {
    Feed { key: key.into(), label: key.into(), cadence: Cadence::Content, locator: key.into() }
}

/// A document if it has a fingerprint, else a container.
pub fn item(id: &str, parent: Option<&str>, fingerprint: Option<&str>, access: Access) -> Item {
    let meta =
        SourceMeta { external_id: id.into(), name: id.into(), parent: parent.map(Into::into), ..Default::default() };
    let body = fingerprint.map(|fingerprint| Body { fingerprint: Some(fingerprint.into()), ..Body::default() });
    Item { meta, access, body, locator: id.into() }
}

pub fn listed(item: Item) -> Change {
    Change::Item(item.into())
}

pub fn document(id: &str, access: Access) -> Change {
    listed(item(id, None, Some("1"), access))
}

pub fn only(principals: impl IntoIterator<Item = Principal>) -> Access {
    let grants = principals.into_iter().map(|to| Grant { to, expires_at: None }).collect();
    Access::Rule(Rule { all_of: vec![grants], deny: Vec::new(), parent: Inheritance::Replace, unmapped: 0 })
}

pub fn person(id: Principal, emails: &[&str]) -> Person {
    let emails = Some(emails.iter().map(|name| format!("{name}@acme.example")).collect());
    Person { id, name: None, emails, guest: Some(false), enabled: Some(true), managers: None }
}

pub fn member(member: Principal, group: Principal) -> Change {
    Change::MemberAdded(Membership { group, member })
}

impl Source for Scripted {
    fn feeds<'a>(&'a self, scope_entry: &'a str) -> Answer<'a, Vec<Feed>> {
        let cadence = self.script().cadence.unwrap_or(Cadence::Content);
        async move { Ok(vec![Feed { cadence, ..feed(scope_entry) }]) }.boxed()
    }

    fn sync<'a>(&'a self, feed: &'a Feed, cursor: Option<&'a str>) -> Answer<'a, (SyncResult, Vec<Change>)> {
        let mut script = self.script();
        script.pages_asked += 1;
        let own = script.pages_of.get_mut(feed.key.as_str()).and_then(Pages::pop_front);
        let rest = if cursor.is_none() { script.everything.clone() } else { Vec::new() };
        std::future::ready(own.or_else(|| script.pages.pop_front()).unwrap_or(Ok((page(false), rest)))).boxed()
    }

    fn fetch_content<'a>(&'a self, locator: &'a str, _: Option<Response>) -> Answer<'a, (Content, Vec<Change>)> {
        let mut script = self.script();
        script.fetched.push(locator.into());
        std::future::ready(match script.content.get(locator).cloned() {
            Some(answer) => answer.map(|(text, children)| (Content::Bytes(text.into()), children)),
            None => Ok((Content::Bytes(locator.to_owned().into()), Vec::new())),
        })
        .boxed()
    }

    fn fetch_access<'a>(&'a self, locator: &'a str) -> Answer<'a, Access> {
        let mut script = self.script();
        let (answer, gate) = (script.access[locator].clone(), script.gate.take());
        async move {
            if let Some((reached, open)) = gate {
                reached.notify_one();
                open.notified().await;
            }
            answer
        }
        .boxed()
    }

    fn fetch_item<'a>(&'a self, _: &'a str) -> Answer<'a, Item> {
        async { Err(Failure::Unsupported("no fetch-item".into())) }.boxed()
    }

    fn download<'a>(&'a self, _: &'a Download, _: u64) -> BoxStream<'a, Result<Bytes, DownloadError>> {
        unreachable!("its content is inline")
    }

    fn stats(&self) -> Stats {
        Stats::default()
    }

    fn take_refusals(&self) -> Vec<String> {
        Vec::new()
    }
}
