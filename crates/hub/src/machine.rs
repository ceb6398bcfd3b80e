//! Connects raft to the state machine, and shows each applied state to the rest of the hub.

use std::sync::Arc;

use outrigger_consensus::{Encoder, Members, StateMachine};
use outrigger_model::{Event, Fleet};
use outrigger_state::Rejection;
use tokio::sync::{broadcast, watch};

pub struct Machine {
    fleet: Fleet,
    published: watch::Sender<Arc<Fleet>>,
    trail: broadcast::Sender<Arc<Event>>,
}

impl Machine {
    pub fn new(published: watch::Sender<Arc<Fleet>>, trail: broadcast::Sender<Arc<Event>>) -> Self {
        Self { fleet: Fleet::default(), published, trail }
    }
}

impl StateMachine for Machine {
    type Output = Result<(), Rejection>;

    fn apply(&mut self, index: u64, term: u64, command: &[u8]) -> Result<Self::Output, String> {
        let command = outrigger_state::decode_command(command).map_err(|error| error.to_string())?;
        let told = self.fleet.last_event();
        let outcome = outrigger_state::apply(&mut self.fleet, index, term, command);
        let events = &self.fleet.events;
        for event in events.range(events.partition_point(|event| event.sequence <= told)..) {
            // Nobody listens yet while the log is replayed.
            drop(self.trail.send(event.clone()));
        }
        Ok(outcome)
    }

    fn restore(&mut self, _index: u64, snapshot: &[u8]) -> Result<(), String> {
        self.fleet = outrigger_state::decode_fleet(snapshot).map_err(|error| error.to_string())?;
        Ok(())
    }

    fn snapshot(&self) -> Encoder {
        let fleet = self.fleet.clone();
        Box::new(move || outrigger_state::encode_fleet(&fleet))
    }

    fn is_about_members(&self, command: &[u8]) -> bool {
        outrigger_state::is_about_hubs(command)
    }

    fn members(&self) -> Members {
        let (voters, learners) = self.fleet.node_ids();
        Members { voters, learners }
    }

    fn publish(&mut self, applied: u64) {
        self.fleet.epoch.index = applied;
        self.published.send_replace(Arc::new(self.fleet.clone()));
    }
}
