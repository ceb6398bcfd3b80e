//! What a node needs from its owner, and what it tells them.

use crate::{Members, Outgoing, ProposeError};

/// Gives the bytes that [`StateMachine::restore`] takes. It may run on another thread, while later commands are applied.
pub type Encoder = Box<dyn FnOnce() -> Vec<u8> + Send>;

/// The replicated state. Given the same commands, every copy must reach the same state.
pub trait StateMachine: Send + 'static {
    type Output: Send + 'static;

    /// Applies a committed command; raft's own empty entries are left out. An error means that the
    /// command is unreadable, and stops the node: skipping it would fork the state.
    fn apply(&mut self, index: u64, term: u64, command: &[u8]) -> Result<Self::Output, String>;
    /// Replaces the whole state.
    fn restore(&mut self, index: u64, snapshot: &[u8]) -> Result<(), String>;
    /// Captures the state as it is now. Raft stands still meanwhile, so leave the slow part to the encoder.
    fn snapshot(&self) -> Encoder;
    /// Whether applying a command may change [`members`](Self::members). It may add or remove one voter at most.
    fn is_about_members(&self, command: &[u8]) -> bool;
    /// Read after each such command.
    fn members(&self) -> Members;
    /// Called after each batch of applies or a restore, before proposers are answered.
    fn publish(&mut self, applied: u64);
}

pub trait Transport: Send + 'static {
    /// Never blocks, and returns false if the message was dropped. The fate of a snapshot that was
    /// taken must be reported: until then, the leader sends that follower no entries.
    fn send(&mut self, message: Outgoing) -> bool;
}

/// A command's index in the log and what applying it gave, or why there is none.
pub type Answer<Output> = Result<(u64, Output), ProposeError>;

/// Where a [`RaftNode`](crate::Replica) puts its output. These are calls rather than return values
/// because some must happen before the replica waits for its disk.
pub trait Effects<Ticket, Output> {
    /// As [`Transport::send`].
    fn send(&mut self, message: Outgoing) -> bool;
    /// Called once for each proposal.
    fn answer(&mut self, ticket: Ticket, answer: Answer<Output>);
    /// Called whenever the status may have changed.
    fn show(&mut self, status: Status);
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Status {
    pub term: u64,
    pub leader: Option<u64>,
    /// This node is the leader and has applied an entry of its own term, so also all earlier ones.
    pub leading: bool,
    /// This node knows a leader and has applied an entry of the current term.
    pub caught_up: bool,
    pub applied: u64,
    pub snapshot_index: u64,
    /// How many the log holds, in memory and on disk.
    pub entries: usize,
}
