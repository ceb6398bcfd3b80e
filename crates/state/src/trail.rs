//! Appends to the bounded audit trail.

use std::sync::Arc;

use outrigger_model::{Event, EventKind, Fleet, Issued, Note, WallTime};

const MAX_EVENTS: usize = 4096;

pub struct Trail {
    pub time: WallTime,
    pub actor: String,
    pub request_id: Option<String>,
}

impl Trail {
    pub fn append(&self, fleet: &mut Fleet, notes: Vec<Note>) {
        for note in notes {
            let sequence = fleet.last_event() + 1;
            let event = Arc::new(Event {
                sequence,
                time: self.time,
                actor: self.actor.clone(),
                request_id: self.request_id.clone(),
                note,
            });
            // Hubs of the first release keep no acts, and all hubs must come to the same state.
            if fleet.keeps_data() {
                fleet.trail.acts.keep(&event);
            }
            fleet.trail.events.push_back(event);
            if fleet.trail.events.len() > MAX_EVENTS {
                fleet.trail.events.pop_front();
            }
        }
    }
}

/// A note of an order, with its id and the operator's reason.
pub fn signed(kind: EventKind, message: String, issued: &Issued) -> Note {
    let message = if issued.reason.is_empty() { message } else { format!("{message} ({})", issued.reason) };
    Note::new(kind, message).order(issued.id)
}
