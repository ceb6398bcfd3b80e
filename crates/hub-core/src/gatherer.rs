//! When a hub passes on the changes to its agents' work.

use std::time::Duration;

use outrigger_model::{Fleet, Moment};

use crate::Tuning;

/// Well under the time after which an agent leaves a hub for being behind the others.
const LONGEST_GATHERING: Duration = Duration::from_secs(1);

/// The more apps have changed, the longer a hub goes on gathering changes. So each agent gets
/// them in one message, and when a region is lost the answers move before agents are set to work.
#[derive(Default)]
pub struct Gatherer {
    first_change: Option<Moment>,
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
        let due = *self.first_change.get_or_insert(now) + LONGEST_GATHERING * changed as u32 / batch;
        if now < due {
            return Some(due);
        }
        self.first_change = None;
        None
    }
}
