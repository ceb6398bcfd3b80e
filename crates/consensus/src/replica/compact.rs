//! Replacing the start of the log with a snapshot.

use super::Replica;
use crate::log::Cut;
use crate::record::{Position, Snapshot};
use crate::{Members, NodeError, StateMachine};

/// After this long with no entry the log is compacted early, so that the next burst does not compete with a snapshot.
const CALM_TICKS: usize = 50;

/// A snapshot that is yet to be encoded.
pub(crate) type Compaction = Box<dyn FnOnce() -> Snapshot + Send>;

impl<Machine: StateMachine, Ticket> Replica<Machine, Ticket> {
    pub(super) fn compact_if_due(&mut self) -> Result<(), NodeError> {
        let stored = &self.raw.store().snapshot;
        let entries = self.applied.index - stored.index;
        let has_new_members = self.members != stored.members();
        let is_calm = self.ticks_since_apply >= CALM_TICKS;
        let most_bytes = self.config.snapshot_bytes / if is_calm { 4 } else { 1 };
        let is_long = entries >= self.config.snapshot_every || self.bytes_since_snapshot >= most_bytes;
        if entries == 0 || !(has_new_members || (is_long && !self.is_compacting)) {
            return Ok(());
        }
        let (Position { index, term }, Members { voters, learners }) = (self.applied, self.members.clone());
        let of = move |state: Vec<u8>| Snapshot { index, term, voters, learners, state: state.into() };
        self.bytes_since_snapshot = 0;
        // A new member is seeded from the stored snapshot, so that one does not wait.
        match self.machine.snapshot_later().filter(|_| !has_new_members) {
            Some(encode) => {
                self.compaction = Some(Box::new(|| of(encode())));
                self.is_compacting = true;
            }
            None => self.compact(of(self.machine.snapshot()))?,
        }
        Ok(())
    }

    /// Whoever takes one runs it, and hands the result to `finish_compaction`.
    pub(crate) fn take_compaction(&mut self) -> Option<Compaction> {
        self.compaction.take()
    }

    pub(crate) fn finish_compaction(&mut self, snapshot: Snapshot) -> Result<(), NodeError> {
        self.is_compacting = false;
        // The leader may have sent a later one meanwhile.
        if snapshot.index > self.raw.store().snapshot.index { self.compact(snapshot) } else { Ok(()) }
    }

    fn compact(&mut self, snapshot: Snapshot) -> Result<(), NodeError> {
        let base = self.raw.store().base_after_snapshot(snapshot.index, &self.config);
        tracing::debug!(index = snapshot.index, bytes = snapshot.state.len(), "compacting the raft log");
        self.save(Some(Cut::Compact { snapshot, base }), Vec::new())
    }
}
