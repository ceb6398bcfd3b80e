//! Replacing the start of the log with a snapshot.
//!
//! Encoding a large state takes long enough to cost a leader its term, so the replica's owner does it aside.

use super::RaftNode;
use crate::log::Cut;
use crate::record::Snapshot;
use crate::{Encoder, NodeError, StateMachine};

/// After this long with no entry the log is compacted early, so that the next burst does not compete with a snapshot.
const CALM_TICKS: usize = 50;

/// A snapshot that is yet to be encoded.
pub struct Compaction {
    /// Complete but for its state.
    snapshot: Snapshot,
    encode: Encoder,
}

/// An encoded snapshot, for [`RaftNode::process`] to store.
pub struct FinishedCompaction(Snapshot);

impl Compaction {
    pub fn run(self) -> FinishedCompaction {
        let state = (self.encode)().into();
        FinishedCompaction(Snapshot { state, ..self.snapshot })
    }
}

impl<Machine: StateMachine, Ticket> RaftNode<Machine, Ticket> {
    /// Whoever takes one runs it, and hands the result to a later `process`. No other begins until then.
    pub fn take_compaction(&mut self) -> Option<Compaction> {
        self.compaction.take()
    }

    pub(super) fn begin_compaction_if_due(&mut self) {
        if self.is_compacting || !self.is_compaction_due() {
            return;
        }
        let snapshot = Snapshot {
            index: self.applied.index,
            term: self.applied.term,
            voters: self.members.voters.clone(),
            learners: self.members.learners.clone(),
            state: Default::default(),
        };
        self.compaction = Some(Compaction { snapshot, encode: self.machine.snapshot() });
        self.is_compacting = true;
        self.bytes_since_snapshot = 0;
    }

    fn is_compaction_due(&self) -> bool {
        let stored = &self.raw.store().snapshot;
        let entries = self.applied.index - stored.index;
        if entries == 0 {
            return false;
        }
        // A new member is seeded from the stored snapshot, which must therefore name it.
        let has_new_members = self.members != stored.members();
        let is_calm = self.ticks_since_apply >= CALM_TICKS;
        let most_bytes = self.config.snapshot_bytes / if is_calm { 4 } else { 1 };
        has_new_members || entries >= self.config.snapshot_every || self.bytes_since_snapshot >= most_bytes
    }

    /// Raft must have nothing left to save, since this write carries its commit index.
    pub(super) fn finish_compaction(&mut self, finished: FinishedCompaction) -> Result<(), NodeError> {
        let FinishedCompaction(snapshot) = finished;
        self.is_compacting = false;
        // The leader may have sent a later one meanwhile.
        if snapshot.index <= self.raw.store().snapshot.index {
            return Ok(());
        }
        let base = self.raw.store().base_after_snapshot(snapshot.index, &self.config);
        tracing::debug!(index = snapshot.index, bytes = snapshot.state.len(), "compacting the raft log");
        self.save(Some(Cut::Compact { snapshot, base }), Vec::new())
    }
}
