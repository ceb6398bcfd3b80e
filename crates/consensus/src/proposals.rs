//! Commands that a leader has put in its log and not yet answered, and the bounds on them.

use std::collections::BTreeMap;

use crate::ProposeError;
use crate::record::Position;

/// The largest command. A transport must carry a message of this size and a little more.
pub const MAX_COMMAND_BYTES: usize = 32 << 20;
const MAX_WAITING: usize = 4096;
const MAX_WAITING_BYTES: usize = 2 * MAX_COMMAND_BYTES;

pub struct Proposals<Ticket> {
    by_index: BTreeMap<u64, Waiting<Ticket>>,
    bytes: usize,
}

struct Waiting<Ticket> {
    term: u64,
    bytes: usize,
    ticket: Ticket,
}

impl<Ticket> Proposals<Ticket> {
    pub fn new() -> Self {
        Self { by_index: BTreeMap::new(), bytes: 0 }
    }

    pub fn room_for(&self, bytes: usize) -> Result<(), ProposeError> {
        if bytes > MAX_COMMAND_BYTES {
            Err(ProposeError::TooLarge)
        } else if self.by_index.len() >= MAX_WAITING || self.bytes + bytes > MAX_WAITING_BYTES {
            Err(ProposeError::Busy)
        } else {
            Ok(())
        }
    }

    pub fn insert(&mut self, at: Position, bytes: usize, ticket: Ticket) {
        self.bytes += bytes;
        self.by_index.insert(at.index, Waiting { term: at.term, bytes, ticket });
    }

    /// Takes the ticket for an applied entry. The same index in another term is another leader's entry.
    pub fn take(&mut self, applied: Position) -> Option<Ticket> {
        if self.by_index.get(&applied.index)?.term != applied.term {
            return None;
        }
        let waiting = self.by_index.remove(&applied.index)?;
        self.bytes -= waiting.bytes;
        Some(waiting.ticket)
    }

    /// Takes every ticket but those of the term in which we lead, if we do.
    pub fn take_orphans(&mut self, leading_in: Option<u64>) -> Vec<Ticket> {
        let mut orphans = Vec::new();
        while let Some(oldest) = self.by_index.first_entry().filter(|e| Some(e.get().term) != leading_in) {
            let waiting = oldest.remove();
            self.bytes -= waiting.bytes;
            orphans.push(waiting.ticket);
        }
        orphans
    }
}
