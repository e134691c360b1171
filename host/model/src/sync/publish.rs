//! Derives each item's standing from the tree and the filters, and makes versions of what changed.

use std::sync::Arc;

use super::{Batch, Needs, Want};
use crate::{
    Timestamp,
    access::Access,
    effective::{Effective, Withheld},
    filter::Filter,
    id::{RecordId, digest_of},
    rows::{ChangeRow, Item, Op, Presence, Published, Refusal, Skip, SkipKind, Standing},
    tree::{Placement, Tree},
};

struct Assessment {
    placement: Arc<Placement>,
    skip: Option<Skip>,
    needs: Needs,
}

impl Batch {
    fn tree(&self) -> Tree {
        Tree::new(self.connection().policy.clone(), self.now)
    }

    /// What must be fetched for `ids`, each named once. Their ancestors must be loaded.
    pub fn wants(&self, filter: &Filter, ids: impl IntoIterator<Item = RecordId>) -> Vec<Want> {
        let mut tree = self.tree();
        let mut seen = std::collections::HashSet::new();
        let want = |id| {
            let item = self.rows.item(id).filter(|_| seen.insert(id))?;
            let needs = self.assess(&mut tree, filter, id, item).needs;
            needs.any().then(|| Want {
                id,
                needs,
                locator: item.locator.clone(),
                body: item.body.clone(),
                has_old_content: item.content.is_some(),
                has_children: item.emits_children,
                failure: item.failure.clone(),
            })
        };
        ids.into_iter().filter_map(want).collect()
    }

    /// Brings every loaded item up to date. Ancestors are included: a version that was derived through one
    /// must leave that ancestor's legacy saying so, or undoing the change would not reach the version.
    pub fn publish(&mut self, filter: &Filter) {
        let mut tree = self.tree();
        let items = self.rows.items.iter().filter_map(|(id, item)| Some((*id, item.as_deref()?)));
        let assessed: Vec<_> = items.map(|(id, item)| (id, self.assess(&mut tree, filter, id, item))).collect();
        for (id, assessment) in assessed {
            if let Some(mut item) = self.rows.items.get_mut(&id).and_then(Option::take) {
                self.publish_item(&tree, id, &mut item, assessment);
                self.rows.items.insert(id, Some(item));
            }
        }
    }

    fn assess(&self, tree: &mut Tree, filter: &Filter, id: RecordId, item: &Item) -> Assessment {
        let placement = tree.place(&self.rows, id, item);
        let skip = self.skip(filter, id, item, &placement);
        let needs = if placement.hidden.is_some() || skip.is_some() {
            Needs::default()
        } else if item.undescribed.is_some() {
            Needs { describe: true, ..Needs::default() }
        } else {
            let is_doubted =
                |from: Timestamp| item.access == Access::Deferred || item.read_at < from.max(placement.disturbed_above);
            Needs { describe: false, access: item.reread_from.is_some_and(is_doubted), content: item.lacks_content() }
        };
        Assessment { placement, skip, needs }
    }

    fn skip(&self, filter: &Filter, id: RecordId, item: &Item, placement: &Placement) -> Option<Skip> {
        if item.is_tombstoned() || item.undescribed.is_some() {
            return None;
        }
        if placement.hidden.is_some() {
            return item.standing.skip.clone();
        }
        if let Some(Refusal::Listed(reason)) = &item.refusal {
            return Some(Skip::new(SkipKind::Unsupported, reason));
        }
        item.body.as_ref()?;
        if !placement.rooted && filter.uses_paths() {
            let reason = "its container is unknown, so `include` and `exclude` cannot be applied";
            return item.live().is_none().then(|| Skip::new(SkipKind::UnknownParent, reason));
        }
        filter.skip(&placement.path, item, self.now).or_else(|| match &item.refusal {
            _ if self.rivals.get(&id).is_some_and(|rival| rival.is_live) => {
                Some(Skip::new(SkipKind::OtherConnection, "another connection already mirrors it"))
            }
            Some(Refusal::Unsupported(reason)) => Some(Skip::new(SkipKind::Unsupported, reason)),
            Some(Refusal::Oversize(limit)) if *limit >= filter.max_item_bytes() => Some(filter.oversize()),
            _ => None,
        })
    }

    fn publish_item(&mut self, tree: &Tree, id: RecordId, item: &mut Arc<Item>, assessment: Assessment) {
        let Assessment { placement, skip, needs } = assessment;
        let is_out = item.is_tombstoned() || skip.is_some() || item.body.is_none();
        if is_out && item.content.is_some() {
            Arc::make_mut(item).content = None;
        }
        if item.failure.is_some() && !needs.any() {
            Arc::make_mut(item).failure = None;
        }
        let url = (&placement.source_url, placement.url_follows);
        if !item.is_tombstoned() && (&item.meta.source_url, item.url_follows) != url {
            let item = Arc::make_mut(item);
            (item.meta.source_url, item.url_follows) = (url.0.clone(), url.1);
        }
        if !placement.rooted && item.presence == Presence::Present {
            item.claims
                .iter()
                .for_each(|feed| self.feed_mut(*feed).into_iter().for_each(|feed| feed.has_orphans = true));
        }
        let before = self.loaded.item(id);
        let has_new_meta = before.is_some_and(|before| before.meta != item.meta);
        let access = tree.access(item, &placement);
        let op = change(item, has_new_meta, &placement.path, &access);
        let is_postponed = op.is_some_and(|op| op != Op::Delete)
            && !self.announce
            && is_unsettled(&placement, &access, needs.any() && item.failure.is_none());
        let op = op.filter(|_| !is_postponed);

        let is_listed = self.listed.contains(&id);
        let was_skipped = before.is_some_and(|before| before.standing.skip.is_some());
        self.stats.skipped += u64::from(skip.is_some() && (is_listed || !was_skipped));
        match op {
            Some(Op::Delete) => self.stats.deleted += 1,
            Some(Op::Upsert) => {
                self.stats.ingested += 1;
                let connection = &mut self.writes.connection;
                connection.health.lag.observe(item.meta.modified_at, connection.synced_at, self.now);
            }
            Some(_) => self.stats.updated += u64::from(item.presence != Presence::Held && item.failure.is_none()),
            None => {
                self.stats.unchanged += u64::from(is_listed && item.live().is_some() && !is_postponed && !needs.any())
            }
        }

        let standing = Standing {
            skip,
            wanted: needs.any(),
            unannounced: is_postponed,
            expires_at: next_expiry(item, self.now),
            legacy: placement.legacy(item, &self.connection().policy),
            spread_to: item.standing.spread_to,
        };
        if item.standing != standing {
            Arc::make_mut(item).standing = standing;
        }
        if op.is_some() || has_new_meta {
            let former = before.and_then(Item::inline_version);
            let item = Arc::make_mut(item);
            if let Some((published, former)) = item.published.as_mut().zip(former) {
                (published.archived, published.archived_meta) = (true, op.is_none().then(|| digest_of(&former.meta)));
                self.writes.history.push((id, former));
            }
            op.into_iter().for_each(|op| self.add_version(id, item, op, &placement.path, &access));
        }
    }

    fn add_version(&mut self, id: RecordId, item: &mut Item, op: Op, path: &str, access: &Effective) {
        let last = item.published.as_ref();
        let number =
            last.map_or(0, |last| last.number).max(self.rivals.get(&id).map_or(0, |rival| rival.last_version)) + 1;
        let at = last.map_or(self.wall, |last| last.at.max(self.wall));
        item.published = match &item.content {
            Some(content) => Some(Published {
                number,
                at,
                op,
                path: path.to_owned(),
                hash: content.hash,
                size: content.size,
                access: access.clone(),
                archived: false,
                archived_meta: None,
            }),
            None => last.map(|last| Published {
                number,
                at,
                op,
                access: Withheld::Deleted.into(),
                archived: false,
                archived_meta: None,
                ..last.clone()
            }),
        };
        self.writes.changes.push(ChangeRow::Record(id, number));
    }
}

/// How the item now differs from its newest version.
fn change(item: &Item, has_new_meta: bool, path: &str, access: &Effective) -> Option<Op> {
    match (item.live(), &item.content) {
        (None, None) => None,
        (Some(_), None) => Some(Op::Delete),
        (None, Some(_)) => Some(Op::Upsert),
        (Some(last), Some(content)) if last.hash != content.hash => Some(Op::Upsert),
        (Some(last), _) if !last.access.is_equivalent(access) => Some(Op::Access),
        (Some(last), _) => {
            let differs = if last.archived { last.archived_meta != Some(digest_of(&item.meta)) } else { has_new_meta };
            (differs || last.path != path).then_some(Op::Metadata)
        }
    }
}

/// Whether the rest of the run is likely to change the item again. Reads honour its state at once, but a
/// version now would tell consumers of a delete that is only a move, or of a revocation that is only a re-read.
fn is_unsettled(placement: &Placement, access: &Effective, awaits_fetch: bool) -> bool {
    use Withheld::{Disturbed, Removed, Stale, UnknownDeny, UnknownParent, Unread};
    awaits_fetch
        || !placement.rooted
        || matches!(access.withheld(), Some(Disturbed | Removed | Stale | UnknownDeny(_) | UnknownParent | Unread))
}

/// When the next of the item's own grants expires. Its descendants hear of that through its legacy.
fn next_expiry(item: &Item, now: Timestamp) -> Option<Timestamp> {
    let own = match &item.access {
        Access::Rule(rule) if !item.is_tombstoned() => rule.all_of.as_slice(),
        _ => &[],
    };
    let outdated = item.content.as_ref().and_then(|content| content.outdated.as_ref()?.at(now).next_expiry());
    own.iter().flatten().filter_map(|grant| grant.expires_at).filter(|at| *at > now).chain(outdated).min()
}
