//! Raft over a durable log, for any state machine and any transport.
//!
//! [`RaftNode`] is the whole protocol, with no thread, clock or socket of its own. [`Node`] drives one
//! from a thread; a simulator can drive the same code from a seed.

mod config;
mod disk;
mod driver;
mod error;
mod guard;
mod inbox;
mod log;
mod members;
mod message;
mod node;
mod ports;
mod proposals;
mod record;
mod replica;

pub use config::Config;
pub use disk::{Disk, DiskError, MemoryDisk};
pub use error::{NodeError, ProposeError, ReceiveError};
pub use members::{Members, Seed};
pub use message::{Incoming, Lane, Outgoing};
pub use node::Node;
pub use ports::{Answer, Effects, Encoder, StateMachine, Status, Transport};
pub use proposals::MAX_COMMAND_BYTES;
pub use replica::{Compaction, FinishedCompaction, RaftNode};

#[cfg(feature = "bugs")]
thread_local! {
    /// A deliberate bug: this thread acknowledges entries before they are synced.
    pub static SKIPS_SYNC: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
}
