//! A node's timers and the size of its log.

use std::time::Duration;

#[derive(Clone, Debug)]
pub struct Config {
    /// The unit of raft's timers. A leader sends a heartbeat on every tick.
    pub tick: Duration,
    /// A follower stands for election after one to two times this many silent ticks. Fewer finds a
    /// dead leader sooner, and deposes a live one over a shorter stall.
    pub election_ticks: usize,
    /// Entries applied between snapshots. A quarter as many stay in the log afterwards, so that a
    /// follower that is slightly behind needs no snapshot.
    pub snapshot_every: u64,
    /// The same limit in bytes of commands. It bounds memory, since the log is also held there. In a calm
    /// spell a quarter of it suffices.
    pub snapshot_bytes: u64,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            tick: Duration::from_millis(100),
            election_ticks: 10,
            snapshot_every: 4096,
            snapshot_bytes: 16 << 20,
        }
    }
}

impl Config {
    pub(crate) fn for_raft(&self, id: u64, applied: u64) -> raft::Config {
        raft::Config {
            id,
            applied,
            election_tick: self.election_ticks,
            heartbeat_tick: 1,
            pre_vote: true,
            check_quorum: true,
            // A larger entry still goes, in a message of its own.
            max_size_per_msg: 1 << 20,
            max_inflight_msgs: 64,
            ..raft::Config::default()
        }
    }
}
