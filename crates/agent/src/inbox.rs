//! The work that the agent obeys, shared between the hubs' streams and the tasks that carry it out.

use std::sync::Arc;

use outrigger_agent_core::{Gate, Offer};
use outrigger_model::Epoch;
use outrigger_model::session::Work;
use tokio::sync::watch;

/// None until a hub has sent work in this run.
pub type LatestWork = watch::Receiver<Option<Arc<Work>>>;

pub struct Inbox {
    gate: Gate,
    work: watch::Sender<Option<Arc<Work>>>,
}

impl Inbox {
    pub fn new(floor: Epoch) -> Self {
        Self { gate: Gate { floor }, work: watch::Sender::new(None) }
    }

    pub fn subscribe(&self) -> LatestWork {
        self.work.subscribe()
    }

    pub fn latest(&self) -> Option<Arc<Work>> {
        self.work.borrow().clone()
    }

    pub fn highest(&self) -> Epoch {
        self.gate.highest(self.work.borrow().as_deref())
    }

    pub fn offer(&self, offered: Work) {
        let epoch = offered.epoch;
        self.work.send_if_modified(|current| {
            let outcome = self.gate.offer(current, offered);
            tracing::debug!(%epoch, ?outcome, "a hub sent work");
            outcome == Offer::Taken
        });
    }
}
