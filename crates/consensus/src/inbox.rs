//! The bounded queue into the raft thread, which takes all of it at once.
//!
//! Messages and proposals are refused when it is full. Reports never are: they take one place a peer,
//! and a lost report of a snapshot would leave that follower waiting for ever.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::oneshot;

use crate::{Answer, Incoming, ProposeError};

/// Messages and proposals each get this much, so that a flood of proposals shuts out no heartbeat.
const MAX_ITEMS: usize = 4096;
const MAX_BYTES: usize = 64 << 20;

pub type Reply<Output> = oneshot::Sender<Answer<Output>>;

pub struct Inbox<Output> {
    state: Mutex<State<Output>>,
    arrived: Condvar,
}

struct State<Output> {
    batch: Option<Batch<Output>>,
    closed: bool,
}

pub struct Batch<Output> {
    pub messages: Queue<Incoming>,
    pub proposals: Queue<(Vec<u8>, Reply<Output>)>,
    pub unreachable: BTreeSet<u64>,
    /// Whether the last snapshot for each peer was delivered.
    pub snapshots: BTreeMap<u64, bool>,
    pub transfer_to: Option<u64>,
    /// The highest number of a read to begin.
    pub read: Option<u64>,
}

pub enum Taken<Output> {
    Batch(Batch<Output>),
    Nothing,
    Closed,
}

pub struct Queue<Item> {
    pub items: Vec<Item>,
    bytes: usize,
}

impl<Item> Queue<Item> {
    fn new() -> Self {
        Self { items: Vec::new(), bytes: 0 }
    }

    /// The last item may overshoot the limit, so that a snapshot of any size gets in.
    pub fn offer(&mut self, item: Item, bytes: usize) -> bool {
        let has_room = self.items.len() < MAX_ITEMS && self.bytes < MAX_BYTES;
        if has_room {
            self.items.push(item);
            self.bytes += bytes;
        }
        has_room
    }
}

impl<Output> Inbox<Output> {
    pub fn new() -> Self {
        Self { state: Mutex::new(State { batch: None, closed: false }), arrived: Condvar::new() }
    }

    /// Adds to the next batch. Gives `None` once the inbox is closed.
    pub fn put<T>(&self, add: impl FnOnce(&mut Batch<Output>) -> T) -> Option<T> {
        let mut state = self.state();
        if state.closed {
            return None;
        }
        self.arrived.notify_one();
        Some(add(state.batch.get_or_insert_with(|| Batch {
            messages: Queue::new(),
            proposals: Queue::new(),
            unreachable: BTreeSet::new(),
            snapshots: BTreeMap::new(),
            transfer_to: None,
            read: None,
        })))
    }

    pub fn take(&self, patience: Duration) -> Taken<Output> {
        let (mut state, _) = self
            .arrived
            .wait_timeout_while(self.state(), patience, |state| state.batch.is_none() && !state.closed)
            .unwrap_or_else(PoisonError::into_inner);
        if state.closed { Taken::Closed } else { state.batch.take().map_or(Taken::Nothing, Taken::Batch) }
    }

    pub fn close(&self) {
        let mut state = self.state();
        state.closed = true;
        for (_, reply) in state.batch.take().into_iter().flat_map(|batch| batch.proposals.items) {
            drop(reply.send(Err(ProposeError::Stopped)));
        }
        self.arrived.notify_one();
    }

    fn state(&self) -> MutexGuard<'_, State<Output>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
