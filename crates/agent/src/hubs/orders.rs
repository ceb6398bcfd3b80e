//! Which of the hubs' instructions the agent obeys: the newest, from whichever hub sends it first.

use std::sync::Arc;

use outrigger_model::{Epoch, Work};
use tokio::sync::watch;

/// None until a hub has sent work in this run.
pub type LatestWork = watch::Receiver<Option<Arc<Work>>>;

pub struct Orders {
    /// The highest epoch that an earlier run obeyed.
    floor: Epoch,
    work: watch::Sender<Option<Arc<Work>>>,
}

impl Orders {
    pub fn new(floor: Epoch) -> Self {
        Self { floor, work: watch::Sender::new(None) }
    }

    pub fn subscribe(&self) -> LatestWork {
        self.work.subscribe()
    }

    pub fn highest(&self) -> Epoch {
        self.work.borrow().as_ref().map_or(self.floor, |work| work.epoch)
    }

    pub fn offer(&self, offered: Work) {
        self.work.send_if_modified(|current| {
            let highest = current.as_ref().map_or(self.floor, |work| work.epoch);
            if offered.epoch < highest {
                // Routine: one hub is always the last to learn of a change.
                tracing::debug!(offered = %offered.epoch, %highest, "refused older work");
                return false;
            }
            if current.as_deref() == Some(&offered) {
                return false;
            }
            *current = Some(Arc::new(offered));
            true
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_below_the_highest_epoch_is_refused() {
        let epoch = |incarnation, index| Epoch { incarnation, index };
        let orders = Orders::new(epoch(1, 10));
        let cases = [
            ("below what was stored", epoch(1, 9), None),
            ("what was stored", epoch(1, 10), Some(epoch(1, 10))),
            ("newer", epoch(1, 12), Some(epoch(1, 12))),
            ("from a hub that is behind", epoch(1, 11), Some(epoch(1, 12))),
            ("after a restore", epoch(2, 1), Some(epoch(2, 1))),
        ];
        for (name, offered, obeyed) in cases {
            orders.offer(Work { epoch: offered, ..Work::default() });
            assert_eq!(orders.subscribe().borrow().as_ref().map(|work| work.epoch), obeyed, "{name}");
        }
    }
}
