//! The upkeep that `serve` does by itself.

use std::time::{Duration, Instant};

use super::{Patience, PruneOptions, Pruned};
use crate::{Result, service::Service};

const LOOK_EVERY: Duration = Duration::from_mins(1);
const RETRY_AFTER: Duration = Duration::from_mins(15);

/// A prune reads the whole store. At this pace, history outstays its retention by a tenth at most.
fn prune_every(retention: Duration) -> Duration {
    (retention / 10).clamp(LOOK_EVERY, Duration::from_hours(24))
}

/// Prunes while the config has `retention_days`, and finishes erasures that were cut short, until the service stops.
pub async fn run(service: Service) {
    let (mut configs, mut last) = (service.watch_config(), None);
    while !service.stop().is_cancelled() {
        let retention = configs.borrow_and_update().retention;
        let is_due = |period| {
            last.is_none_or(|(under, at): (_, Instant)| under != period || at.elapsed() >= prune_every(period))
        };
        let due = retention.filter(|period| is_due(*period));
        let pause = match step(&service, due).await {
            Ok(()) => {
                last = due.map(|period| (period, Instant::now())).or(last);
                LOOK_EVERY
            }
            Err(_) if service.stop().is_cancelled() => return,
            Err(error) => {
                tracing::error!(retry_secs = RETRY_AFTER.as_secs(), "upkeep failed: {error}");
                RETRY_AFTER
            }
        };
        service.stop().run_until_cancelled(tokio::time::timeout(pause, configs.changed())).await;
    }
}

async fn step(service: &Service, retention: Option<Duration>) -> Result<()> {
    let (mirror, patience) = (service.mirror(), Patience { stop: service.stop().clone(), ..Patience::default() });
    if retention.is_some() {
        let Pruned { versions, changes, collected, .. } =
            mirror.prune(PruneOptions { retention, dry_run: false }, patience).await?;
        tracing::info!(versions, changes, bytes_freed = collected.bytes_freed, "pruned the store");
    } else {
        mirror.finish_erasing(patience).await?;
    }
    Ok(())
}
