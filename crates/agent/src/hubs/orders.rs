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
