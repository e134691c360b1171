//! The `http` sink's batches.

use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use tidegate_model::{Timestamp, config::Sink, id::RecordId};

use crate::{Change, Reader, RecordQuery, Result};

/// With its envelope, a body stays under the 1 MiB that many servers accept by default. A larger change goes alone.
const MAX_BATCH_BYTES: usize = 1_000_000;
/// Other tenants' changes are passed over this many at a time, so that no batch is long in the making.
const MAX_SCANNED: usize = 10_000;
const IS_JSON: &str = "a change is JSON, as it was checked to be when it was stored";

pub struct Batch {
    /// The position once it is delivered.
    pub seq: u64,
    /// `None` if the sink's tenant has no change up to `seq`.
    pub body: Option<Vec<u8>>,
    /// Where a restart goes on once it is delivered.
    pub restarted_to: Option<RecordId>,
}

#[derive(Serialize)]
struct Body<'a> {
    sink: &'a str,
    tenant: &'a str,
    changes: Vec<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    restart: Option<Restart>,
}

/// A part of all the tenant's records, for a target whose position the feed cannot go on from.
#[derive(Serialize)]
struct Restart {
    seq: u64,
    first: bool,
    last: bool,
    records: Vec<Box<RawValue>>,
}

/// What to post to a target that has the changes up to `after`, or is part of the way through a restart.
pub fn next(reader: &Reader, sink: &Sink, after: u64, restarted_to: Option<RecordId>, size: u32) -> Result<Batch> {
    // A sink that a restored store has never heard of may have been fed by the store that was lost.
    let is_unknown = after == 0 && !reader.horizon.restores.is_empty();
    let last = reader.last_seq()?;
    match restarted_to {
        _ if is_unknown || reader.horizon.refuses(after, last).is_some() => {
            restart(reader, sink, last, RecordId::START, size)
        }
        Some(start) => restart(reader, sink, after, start, size),
        None => batch(reader.changes(after), sink, after, size),
    }
}

/// Records may be newer than `seq`. The changes after it then repeat what they say.
fn restart(reader: &Reader, sink: &Sink, seq: u64, start: RecordId, size: u32) -> Result<Batch> {
    // The newest versions, since the feed would never correct a passing state that did not become one.
    let as_of = Some(Timestamp(i64::MAX));
    let query = RecordQuery { tenant: Some(sink.tenant.clone()), as_of, ..RecordQuery::default() };
    let page = reader.records_page(&query, start, size as usize)?;
    let (mut records, mut bytes, mut restarted_to) = (Vec::new(), 0, page.next);
    for (at, record) in page.items.iter().enumerate() {
        let json = to_raw_value(record).expect(IS_JSON);
        bytes += json.get().len() + 1;
        if bytes > MAX_BATCH_BYTES && at > 0 {
            restarted_to = Some(page.items[at - 1].id);
            break;
        }
        records.push(json);
    }
    let restart = Some(Restart { seq, first: start == RecordId::START, last: restarted_to.is_none(), records });
    let body = Body { sink: &sink.name, tenant: &sink.tenant, changes: Vec::new(), restart };
    Ok(Batch { seq, body: Some(serde_json::to_vec(&body).expect(IS_JSON)), restarted_to })
}

/// The first batch of `changes`, which are those after `after`.
fn batch(changes: impl Iterator<Item = Result<Change>>, sink: &Sink, after: u64, size: u32) -> Result<Batch> {
    let mut body = Body { sink: &sink.name, tenant: &sink.tenant, changes: Vec::new(), restart: None };
    let (mut seq, mut bytes) = (after, 0);
    for change in changes.take(MAX_SCANNED) {
        let change = change?;
        if change.tenant() == sink.tenant {
            let json = to_raw_value(&change).expect(IS_JSON);
            bytes += json.get().len() + 1;
            if body.changes.len() == size as usize || (bytes > MAX_BATCH_BYTES && !body.changes.is_empty()) {
                break;
            }
            body.changes.push(json);
        }
        seq = change.seq;
    }
    Ok(Batch {
        seq,
        body: (!body.changes.is_empty()).then(|| serde_json::to_vec(&body).expect(IS_JSON)),
        restarted_to: None,
    })
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use tidegate_model::{Principal, config::Target};

    use super::*;
    use crate::ChangeSubject;

    fn change(seq: u64, is_own: bool, bytes: usize) -> Change {
        let (principal, tenant) = (Principal::Email("a@b.test".into()), if is_own { "own" } else { "other" }.into());
        let subject = ChangeSubject::Principal { principal, connection: "c".repeat(bytes), tenant };
        Change { seq, op: "principal", id: uuid::Uuid::nil(), subject }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn batches_are_bounded_and_together_are_the_tenants_feed(
            feed in prop::collection::vec((any::<bool>(), prop_oneof![6 => Just(1), 2 => Just(600_000), 1 => Just(1_100_000)]), 0..10),
            size in 1..4u32,
        ) {
            let feed = Vec::from_iter((1..).zip(feed).map(|(seq, (is_own, bytes))| change(seq, is_own, bytes)));
            let sink = Sink { name: "s".into(), tenant: "own".into(), target: Target::Folder("unused".into()) };
            let (mut after, mut delivered) = (0, Vec::new());
            while after < feed.len() as u64 {
                let batch = batch(feed[after as usize..].iter().cloned().map(Ok), &sink, after, size).unwrap();
                prop_assert!(std::mem::replace(&mut after, batch.seq) < batch.seq);
                let Some(body) = batch.body else { continue };
                let json: serde_json::Value = serde_json::from_slice(&body).unwrap();
                let changes = json["changes"].as_array().unwrap();
                prop_assert!(changes.len() <= size as usize && (body.len() <= 1 << 20 || changes.len() == 1));
                delivered.extend(changes.iter().map(|it| it["seq"].as_u64().unwrap()));
            }
            prop_assert_eq!(delivered, Vec::from_iter(feed.iter().filter(|it| it.tenant() == "own").map(|it| it.seq)));
        }
    }
}
