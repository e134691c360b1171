//! What the store can no longer answer for, since it was pruned or restored.

use serde::{Deserialize, Serialize};
use tidegate_model::Timestamp;
use tidegate_store::{ShelfWrites, Shelved, Snapshot};

use crate::Result;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Horizon {
    /// The changes up to this one are gone.
    pub pruned_through: u64,
    /// Some version that was current before this time is gone.
    pub history_from: Option<Timestamp>,
    /// For each restore, the last change of its backup and the number that the feed went on from. The numbers
    /// between were given out, if at all, by a store that was lost.
    pub restores: Vec<(u64, u64)>,
}

impl Shelved for Horizon {
    const SHELF: &'static str = "horizon";
}

impl Horizon {
    pub fn read(rows: &dyn Snapshot) -> Result<Horizon> {
        Ok(rows.shelved("")?.unwrap_or_default())
    }

    pub fn write(&self, writes: &mut ShelfWrites) {
        writes.put("", self);
    }

    /// Why a consumer that has read up to `after` cannot go on in a feed that ends at `last`, if it cannot.
    pub fn refuses(&self, after: u64, last: u64) -> Option<&'static str> {
        if after > last || self.restores.iter().any(|(kept, resumed)| *kept < after && after < *resumed) {
            Some("it is from another store, or from beyond the backup that this one was restored from")
        } else {
            (after < self.pruned_through).then_some("the changes that follow it were pruned")
        }
    }

    /// How far `after` is behind `last`, less the numbers that restores skipped.
    pub fn distance(&self, after: u64, last: u64) -> u64 {
        let skipped = self.restores.iter().map(|(kept, resumed)| resumed.saturating_sub(after.max(*kept) + 1));
        last.saturating_sub(after).saturating_sub(skipped.sum())
    }

    /// Notes a restore of a feed that ends at `last`, and returns the number to go on from.
    ///
    /// Nobody knows how far the lost feed got. But no feed gains a change a microsecond, so the time in microseconds
    /// is past it, also if it was itself restored. For two centuries more that is exact as a JSON number.
    pub fn restore(&mut self, last: u64, now: Timestamp) -> u64 {
        let resumed = now.0.max(0).unsigned_abs().max(last + 2);
        self.restores.push((last, resumed));
        resumed
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        /// Each step adds changes to the newest store, or restores any earlier state of any store.
        #[test]
        fn a_position_is_accepted_only_in_the_history_that_gave_it_out(
            steps in prop::collection::vec((any::<bool>(), any::<prop::sample::Index>()), 0..30),
        ) {
            // Each state is a horizon, and the states whose positions lead up to it.
            let mut states = vec![(Horizon::default(), 0, vec![0])];
            for (step, (is_restore, backup)) in (1..).zip(steps) {
                let (mut horizon, last, mut lineage) = if is_restore { backup.get(&states) } else { &states[step - 1] }.clone();
                let last = if is_restore { horizon.restore(last, Timestamp(1000 * step as i64)) } else { last + 7 };
                lineage.push(step);
                for (earlier, (_, position, _)) in states.iter().enumerate() {
                    prop_assert!(*position < last);
                    prop_assert_eq!(horizon.refuses(*position, last).is_none(), lineage.contains(&earlier));
                }
                states.push((horizon, last, lineage));
            }
        }
    }
}
