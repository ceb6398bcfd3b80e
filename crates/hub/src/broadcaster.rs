//! Shows each applied state and event to the rest of the hub.

use std::sync::Arc;

use outrigger_hub_core::Observer;
use outrigger_model::{Event, Fleet};
use tokio::sync::{broadcast, watch};

pub struct Broadcaster {
    pub fleet: watch::Sender<Arc<Fleet>>,
    pub trail: broadcast::Sender<Arc<Event>>,
}

impl Observer for Broadcaster {
    fn applied(
        &mut self,
        _index: u64,
        _term: u64,
        _command: &[u8],
        events: impl Iterator<Item = Arc<Event>>,
    ) {
        // Nobody listens yet while the log is replayed.
        events.for_each(|event| drop(self.trail.send(event)));
    }

    fn published(&mut self, fleet: Arc<Fleet>) {
        self.fleet.send_replace(fleet);
    }
}
