//! A feed's passes: where one starts, and what each page does to the job chain.

use std::{collections::HashSet, ops::Range, time::Duration};

use serde::{Deserialize, Serialize};

use super::Listing;
use crate::{
    Timestamp,
    contract::{ConnectionInfo, Feed, IdRange, SyncResult},
    id::{FeedId, RecordId, digest},
    rows::{FeedRow, Job, Stage},
};

/// Graph sends runs of empty pages in the middle of a listing, and some servers send them for ever.
const MAX_BARREN_PAGES: u32 = 100;

/// A digest of everything that gives a cursor its meaning.
pub fn recipe(cursor_version: u32, is_directory: bool, info: &ConnectionInfo) -> u128 {
    let version = cursor_version.to_be_bytes();
    let endpoints = info.endpoints.iter().flat_map(|(name, url)| [name.as_bytes(), url.as_bytes()]);
    let fixed: [&[u8]; 4] = [&version, &[is_directory.into()], info.auth.as_bytes(), info.settings.as_bytes()];
    digest(&fixed.into_iter().chain(endpoints).collect::<Vec<_>>())
}

/// Where a feed starts in a run. A cassette carries this, so that a replay asks what the recording asked.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FeedStart {
    pub cursor: Option<String>,
    /// List everything after the changes since the cursor.
    pub relist: bool,
    /// The cursor lies inside an earlier run's pass, which may show the source only as it was then. So another follows.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub resumes: bool,
}

impl FeedRow {
    pub fn new(id: FeedId, spec: Feed, scope_entry: String, recipe: u128) -> FeedRow {
        FeedRow {
            id,
            spec,
            scope_entry,
            recipe,
            job: Job::default(),
            pass: 0,
            stage: Stage::Idle,
            swept: None,
            relist: false,
            doubted_at: Timestamp::default(),
            has_orphans: false,
            retired: false,
            cursor_at: None,
            confirmed_at: None,
            reconciled_at: None,
            forbidden: None,
            error: None,
            documents: 0,
            baseline: 0,
            missing: 0,
            holding: false,
            was_unconfirmed: false,
            revisited_to: None,
        }
    }

    /// A full listing that was interrupted is resumed rather than begun again. A scheduled reconciliation comes
    /// after the changes, so that it delays no revocation and turns no stated delete into an inferred one.
    pub fn plan_start(&self, recipe: u128, full: bool, reconcile_interval: Duration, now: Timestamp) -> FeedStart {
        let is_listing_all = self.stage == Stage::Listing { full: true };
        // One that failed may never get past that place, so the operator can have it begun again.
        let has_failed = self.error.is_some();
        if self.recipe != recipe || self.job.payload.is_none() || (full && (!is_listing_all || has_failed)) {
            return FeedStart::default();
        }
        let is_due = self.reconciled_at.is_none_or(|at| now.since(at) >= reconcile_interval);
        FeedStart {
            cursor: self.job.payload.clone(),
            relist: self.relist || (is_due && !is_listing_all),
            resumes: matches!(self.stage, Stage::Listing { .. }),
        }
    }

    /// Whether a permissions feed should run beside a content run.
    pub fn is_due(&self, recipe: u128, interval: Duration, now: Timestamp) -> bool {
        let is_settled = self.recipe == recipe && self.stage == Stage::Idle && !self.relist && !self.retired;
        let has_failed = self.error.is_some() || self.forbidden.is_some();
        !is_settled || has_failed || self.confirmed_at.is_none_or(|at| now.since(at) >= interval)
    }

    pub fn start_from(&mut self, start: FeedStart) {
        if self.job.payload != start.cursor && matches!(self.stage, Stage::Listing { .. }) {
            // The pages so far belong to another listing, so their claims must not count towards a sweep.
            self.stage = Stage::Listing { full: false };
        }
        self.job.payload = start.cursor;
        self.relist = start.relist;
    }

    /// Readies the row for the page that was asked for at `asked_at`, from `cursor`.
    pub fn begin_page(&mut self, cursor: Option<&str>, asked_at: Timestamp) {
        if cursor.is_none() || !matches!(self.stage, Stage::Listing { .. }) {
            self.pass += 1;
            self.baseline = self.documents + self.missing;
            self.stage = Stage::Listing { full: cursor.is_none() };
            self.has_orphans &= cursor.is_some();
            self.relist &= cursor.is_some() || asked_at < self.doubted_at;
        }
        self.set_forbidden(None);
        self.error = None;
    }

    pub fn set_forbidden(&mut self, reason: Option<String>) {
        if self.forbidden.is_some() != reason.is_some() {
            self.revisited_to = Some(RecordId::START);
        }
        self.forbidden = reason;
    }

    /// Replaces the job with its successor.
    pub fn end_page(&mut self, result: &SyncResult, now: Timestamp) {
        self.job.payload.clone_from(&result.next_payload);
        self.job.not_before = now + Duration::from_secs(result.delay_secs.unwrap_or(0).into());
        self.cursor_at = Some(now);
        if result.more {
            return;
        }
        self.confirmed_at = Some(now);
        let after = RecordId::START;
        self.stage = if self.stage == (Stage::Listing { full: true }) {
            self.reconciled_at = Some(now);
            Stage::Sweeping { within: None, after }
        } else if result.covered.is_empty() {
            Stage::Idle
        } else {
            Stage::Sweeping { within: Some(result.covered.clone()), after }
        };
    }

    /// The passes whose claims a sweep must look at. A window that only moves forward thus costs its own size, and
    /// not that of everything behind it.
    pub fn passes_to_sweep(&self, within: Option<&[IdRange]>) -> Range<u64> {
        let (Some((pass, swept)), Some(within)) = (&self.swept, within) else { return 0..self.pass };
        let is_swept = |range: &IdRange| {
            swept
                .as_ref()
                .is_none_or(|swept| swept.iter().any(|old| old.first <= range.first && range.last <= old.last))
        };
        (if within.iter().all(is_swept) { *pass } else { 0 })..self.pass
    }

    pub fn end_sweep(&mut self, within: Option<Vec<IdRange>>) {
        self.stage = Stage::Idle;
        self.swept = Some((self.pass, within));
    }

    /// Treats the feed as having listed nothing at all.
    pub fn retire(&mut self) {
        if !self.retired {
            self.begin_page(None, self.doubted_at);
            self.stage = Stage::Sweeping { within: None, after: RecordId::START };
            self.job.payload = None;
            self.retired = true;
        }
    }

    /// Has the feed's items derived afresh if the age of its last pass changes who reads them.
    pub fn review(&mut self, max_access_age: Duration, now: Timestamp) {
        let is_unconfirmed = self.confirmed_at.is_none_or(|at| now.since(at) > max_access_age);
        // While the feed is unconfirmed its items age one by one, so each run looks at them again.
        if is_unconfirmed || self.was_unconfirmed {
            self.was_unconfirmed = is_unconfirmed;
            self.revisited_to = Some(RecordId::START);
        }
    }
}

/// Counts the pages in a row that bring nothing new.
#[derive(Default)]
pub struct Barren {
    pages: HashSet<u128>,
    in_a_row: u32,
}

impl Barren {
    /// Notes a page, and says why the pass should stop here, if it should.
    pub fn note(&mut self, listing: &Listing) -> Option<String> {
        let ids: Vec<u8> = listing.ids().chain(listing.fact_ids()).flat_map(|id| id.0.into_bytes()).collect();
        let is_new = self.pages.insert(digest(&[&ids])) && !ids.is_empty();
        self.in_a_row = if is_new { 0 } else { self.in_a_row + 1 };
        let remedy = "the next run goes on from there, and one with `--full` begins again";
        (self.in_a_row >= MAX_BARREN_PAGES)
            .then(|| format!("{MAX_BARREN_PAGES} pages in a row brought nothing new; {remedy}"))
    }
}
