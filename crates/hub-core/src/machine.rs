//! Connects raft to the state machine.

use std::sync::Arc;

use outrigger_consensus::{Encoder, Members, StateMachine};
use outrigger_model::{Event, Fleet};
use outrigger_state::Rejection;

/// Is shown what a hub applies.
pub trait Observer: Send + 'static {
    fn applied(&mut self, index: u64, term: u64, command: &[u8], events: impl Iterator<Item = Arc<Event>>);
    /// The state after a batch of entries.
    fn published(&mut self, fleet: Arc<Fleet>);
}

pub struct Machine<O> {
    fleet: Fleet,
    observer: O,
}

impl<O> Machine<O> {
    pub fn new(observer: O) -> Self {
        Self { fleet: Fleet::default(), observer }
    }
}

impl<O: Observer> StateMachine for Machine<O> {
    type Output = Result<(), Rejection>;

    fn apply(&mut self, index: u64, term: u64, command: &[u8]) -> Result<Self::Output, String> {
        let decoded = outrigger_state::decode_command(command).map_err(|error| error.to_string())?;
        let last_event = self.fleet.last_event();
        let outcome = outrigger_state::apply(&mut self.fleet, index, term, decoded);
        let events = &self.fleet.trail.events;
        let new_events = events.range(events.partition_point(|event| event.sequence <= last_event)..);
        self.observer.applied(index, term, command, new_events.cloned());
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
        self.observer.published(Arc::new(self.fleet.clone()));
    }
}
