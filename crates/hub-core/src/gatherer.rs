//! When a hub passes on the changes to its agents' work.

use std::{sync::Arc, time::Duration};

use outrigger_model::{App, Fleet, Moment};

use crate::Tuning;

/// Twice this is under the time after which an agent leaves a hub for being behind the others.
const WAIT_FOR_A_FULL_BATCH: Duration = Duration::from_secs(1);

/// The more apps have changed, the longer a hub goes on gathering changes. So each agent gets
/// them in one message, and when a region is lost the answers move before agents are set to work.
#[derive(Default)]
pub struct Gatherer {
    first_change: Option<Moment>,
    /// The wait starts again from here, since a region's loss is noticed before it is judged.
    first_failover: Option<Moment>,
}

impl Gatherer {
    /// Call it after each commit, and at the time that it returns. `None` means now.
    pub fn wait_until(&mut self, last: &Fleet, fleet: &Fleet, tuning: Tuning, now: Moment) -> Option<Moment> {
        let batch = tuning.batch.get();
        let changed = if last.members == fleet.members {
            fleet.apps_since(last).take(batch as usize).count()
        } else {
            fleet.apps.len().min(batch as usize)
        };
        let has_failed_over = |(_, old, new): (_, Option<&Arc<App>>, Option<&Arc<App>>)| {
            let trace = |app: Option<&Arc<App>>| Some(app?.plan.failover?.trace);
            trace(new).is_some() && trace(new) != trace(old)
        };
        if self.first_failover.is_none() && fleet.apps_since(last).any(has_failed_over) {
            self.first_failover = Some(now);
        }
        let start = self.first_failover.unwrap_or(*self.first_change.get_or_insert(now));
        let due = start + WAIT_FOR_A_FULL_BATCH * changed as u32 / batch;
        if now < due {
            return Some(due);
        }
        *self = Self::default();
        None
    }
}
