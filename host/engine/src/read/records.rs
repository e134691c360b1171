//! Records, now and in the past.

use tidegate_model::{
    Principal, Timestamp,
    id::RecordId,
    record::Record,
    rows::{Item, Op, Version},
};

use super::{Reader, batches, view::View};
use crate::{Error, Result, ledger::BATCH};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum At {
    #[default]
    Now,
    Time(Timestamp),
    Version(u32),
}

#[derive(Clone, Debug, Default)]
pub struct RecordQuery {
    /// Only what this person may read. Without it, the operator's view.
    pub viewer: Option<Principal>,
    pub as_of: Option<Timestamp>,
    /// A connection's or a connector's name.
    pub connection: Option<String>,
    pub tenant: Option<String>,
}

impl RecordQuery {
    fn admits(&self, record: &Record) -> bool {
        let names = [&record.connection, &record.source_meta.connector];
        self.connection.as_ref().is_none_or(|name| names.contains(&name))
            && self.tenant.as_ref().is_none_or(|tenant| *tenant == record.tenant)
    }
}

impl Reader {
    /// The documents that are live, or were at `as_of`, in the order of their ids.
    pub fn records(&self, query: RecordQuery) -> impl Iterator<Item = Result<Record>> {
        let (mut view, mut after) = (View::new(self), RecordId::START);
        batches(move || {
            let found = self.rows.scan_items(after, BATCH)?;
            let Some((last, _)) = found.last() else { return Ok(None) };
            after = *last;
            let mut records = Vec::with_capacity(found.len());
            for rows in found.chunk_by(|a, b| a.0 == b.0) {
                records.extend(self.selected(&mut view, rows, &query)?);
            }
            Ok(Some(records))
        })
    }

    /// The record that `rows` make, if `query` selects it.
    pub(super) fn selected(
        &self,
        view: &mut View,
        rows: &[(RecordId, Item)],
        query: &RecordQuery,
    ) -> Result<Option<Record>> {
        let record = self.resolve_for(view, rows, query.as_of.map_or(At::Now, At::Time), query.viewer.as_ref())?;
        Ok(record.filter(|record| query.admits(record)))
    }

    /// `None` if the record was not live then. Asked for by its number, a tombstone is returned too.
    pub fn record(&self, id: RecordId, at: At) -> Result<Option<Record>> {
        self.record_for(id, at, None)
    }

    /// As `record`, but `None` too if `viewer` may not read it.
    pub fn record_for(&self, id: RecordId, at: At, viewer: Option<&Principal>) -> Result<Option<Record>> {
        self.resolve_for(&mut View::new(self), &self.rows.items(&[id])?, at, viewer)
    }

    /// Those of `ids` that `who` may read now, in the order given.
    pub fn readable(&self, who: &Principal, ids: &[RecordId]) -> Result<Vec<RecordId>> {
        let (view, mut readable) = (&mut View::new(self), Vec::new());
        for id in ids {
            readable
                .extend(self.resolve_for(view, &self.rows.items(&[*id])?, At::Now, Some(who))?.map(|record| record.id));
        }
        Ok(readable)
    }

    /// A person sees an old version only if they may read both it and the present one.
    pub(super) fn resolve_for(
        &self,
        view: &mut View,
        rows: &[(RecordId, Item)],
        at: At,
        viewer: Option<&Principal>,
    ) -> Result<Option<Record>> {
        let record = self.resolve(view, rows, at, viewer)?;
        let Some(who) = viewer.filter(|_| at != At::Now) else { return Ok(record) };
        let Some(record) = record else { return Ok(None) };
        let may_read_present = self.resolve(view, rows, At::Now, viewer)?.is_some();
        let connection = self.connection(record.connection_id)?;
        Ok((may_read_present && view.admits(who, &connection, &record.access)?).then_some(record))
    }

    /// Every version as it was made, tombstones included, oldest first.
    pub fn versions(&self, id: RecordId) -> Result<Vec<Record>> {
        let versions = self.stored_versions(&self.items(&[id])?, 1..=u32::MAX)?;
        versions.into_iter().map(|version| self.shown(id, version)).collect()
    }

    /// The ids that `text` names as a record id, an external id or a source URL. Deleted, skipped and failing
    /// items are found too. Only a URL takes a scan.
    pub fn find(&self, text: &str) -> Result<Vec<RecordId>> {
        let candidates: Vec<_> = text.trim().parse().into_iter().chain(self.ids_of(text)?).collect();
        let mut ids: Vec<_> = self.items(&candidates)?.into_iter().map(|(id, _)| id).collect();
        if ids.is_empty() && text.contains("://") {
            ids = self.find_by_url(text.trim())?;
        }
        ids.sort_unstable();
        ids.dedup();
        Ok(ids)
    }

    /// Browsers and mail programs escape a URL as they please, so URLs are compared decoded.
    fn find_by_url(&self, url: &str) -> Result<Vec<RecordId>> {
        let decoded = |url| percent_encoding::percent_decode_str(url).collect::<Vec<u8>>();
        let wanted = decoded(url);
        let (mut exact, mut alike, mut after) = (Vec::new(), Vec::new(), RecordId::START);
        loop {
            let found = self.rows.scan_items(after, BATCH)?;
            let Some((last, _)) = found.last() else { return Ok(if exact.is_empty() { alike } else { exact }) };
            after = *last;
            for (id, item) in &found {
                match item.meta.source_url.as_deref() {
                    _ if !self.shows(item.connection)? => {}
                    Some(own) if own == url => exact.push(*id),
                    Some(own) if percent_encoding::percent_decode_str(own).eq(wanted.iter().copied()) => {
                        alike.push(*id)
                    }
                    _ => {}
                }
            }
        }
    }

    /// `rows` are all connections' rows for one id. `viewer` narrows only the present.
    fn resolve(
        &self,
        view: &mut View,
        rows: &[(RecordId, Item)],
        at: At,
        viewer: Option<&Principal>,
    ) -> Result<Option<Record>> {
        if let (At::Time(time), Some(horizon)) = (at, self.horizon.history_from)
            && time < horizon
        {
            return Err(Error::HistoryPruned(horizon));
        }
        let newest = rows.iter().max_by_key(|(_, item)| item.published.as_ref().map(|published| published.number));
        let Some((id, item)) = newest else { return Ok(None) };
        if !self.shows(item.connection)? {
            return Ok(None);
        }
        let version = match at {
            At::Now => return view.live(*id, item, viewer),
            At::Version(number) => self.stored_versions(rows, number..=number)?.pop(),
            At::Time(time) => match item.inline_version().filter(|version| version.at <= time) {
                Some(version) => Some(version),
                None => self.version_at(rows, item.published.as_ref().map_or(0, |it| it.number), time)?,
            }
            .filter(|version| version.op != Op::Delete),
        };
        version.map(|version| self.shown(*id, version)).transpose()
    }

    /// Reads back from the version numbered `last`, no further than it must.
    fn version_at(&self, rows: &[(RecordId, Item)], mut last: u32, time: Timestamp) -> Result<Option<Version>> {
        const STEP: u32 = 16;
        while last > 0 {
            let before = last.saturating_sub(STEP);
            let versions = self.stored_versions(rows, before + 1..=last)?;
            if let Some(version) = versions.into_iter().rfind(|version| version.at <= time) {
                return Ok(Some(version));
            }
            last = before;
        }
        Ok(None)
    }

    fn stored_versions(
        &self,
        rows: &[(RecordId, Item)],
        numbers: std::ops::RangeInclusive<u32>,
    ) -> Result<Vec<Version>> {
        let Some((id, _)) = rows.first() else { return Ok(Vec::new()) };
        let inline = rows.iter().filter_map(|(_, item)| item.inline_version());
        let mut versions: Vec<_> = inline.filter(|version| numbers.contains(&version.number)).collect();
        if versions.is_empty() || numbers.start() != numbers.end() {
            versions.extend(self.rows.history(*id, numbers)?);
            versions.sort_by_key(|version| version.number);
        }
        Ok(versions)
    }

    fn shown(&self, id: RecordId, version: Version) -> Result<Record> {
        Ok(Record::new(id, &*self.connection(version.connection)?, version))
    }
}
