//! What comes out of a replica: messages, writes, applied commands and snapshots, in a safe order.

use raft::eraftpb;

use super::{FinishedCompaction, RaftNode};
use crate::log::{Change, Cut};
use crate::record::{Entry, Position, Snapshot};
use crate::{Effects, Lane, NodeError, Outgoing, ProposeError, StateMachine};

impl<Machine: StateMachine, Ticket> RaftNode<Machine, Ticket> {
    /// Does all that the inputs so far call for, and then stores the compaction that has `finished`, if one has.
    pub fn process(
        &mut self,
        finished: Option<FinishedCompaction>,
        effects: &mut impl Effects<Ticket, Machine::Output>,
    ) -> Result<(), NodeError> {
        while self.raw.has_ready() {
            self.process_ready(effects)?;
        }
        effects.show(self.status());
        self.answer_orphans(effects);
        if let Some(finished) = finished {
            self.finish_compaction(finished)?;
        }
        // A restart finds a change of members that no snapshot has yet by replaying the log up to the commit index.
        if std::mem::take(&mut self.has_changed_members) {
            self.save_commit()?;
        }
        self.begin_compaction_if_due();
        effects.show(self.status());
        Ok(())
    }

    /// Whether a restart without a quorum would show an older state than the one shown now.
    pub fn has_unsaved_commit(&self) -> bool {
        self.applied.index > self.raw.store().hard_state.commit
    }

    /// Saves the commit index; call it after `process`, when nothing is waiting. Raft is safe without it,
    /// so `process` syncs for it alone only after a change of members.
    pub fn save_commit(&mut self) -> Result<(), NodeError> {
        if self.has_unsaved_commit() { self.save(None, Vec::new()) } else { Ok(()) }
    }

    fn process_ready(
        &mut self,
        effects: &mut impl Effects<Ticket, Machine::Output>,
    ) -> Result<(), NodeError> {
        let mut ready = self.raw.ready();
        for read in ready.take_read_states() {
            self.read =
                self.read.max((read.request_ctx.try_into().map_or(0, u64::from_be_bytes), read.index));
        }
        // Neither needs this sync: a leader's followers write while it does, and committed entries were
        // saved in an earlier round.
        let mut dropped = self.send(ready.take_messages(), effects);
        self.apply(ready.take_committed_entries(), effects)?;

        let snapshot = (!ready.snapshot().is_empty()).then(|| Snapshot::from(ready.snapshot()));
        if let Some(snapshot) = &snapshot {
            // Before the write, so that a snapshot that we cannot read does not replace one that we can.
            self.restore(snapshot)?;
        }
        let restored = snapshot.is_some();
        if ready.must_sync() {
            self.save(snapshot.map(Cut::Replace), ready.entries().iter().map(Entry::from).collect())?;
        }
        if restored {
            self.machine.publish(self.applied.index);
        }
        dropped.extend(self.send(ready.take_persisted_messages(), effects));

        let mut rest = self.raw.advance_append(ready);
        dropped.extend(self.send(rest.take_messages(), effects));
        self.apply(rest.take_committed_entries(), effects)?;
        self.change_members()?;
        self.raw.advance_apply();

        // Raft may not be stepped between `ready` and `advance`.
        for (peer, lane) in dropped {
            match lane {
                Lane::Snapshot => self.report_snapshot(peer, false),
                Lane::Control | Lane::Log => self.report_unreachable(peer),
            }
        }
        Ok(())
    }

    /// Returns where the messages that were dropped were going.
    fn send(
        &self,
        messages: Vec<eraftpb::Message>,
        effects: &mut impl Effects<Ticket, Machine::Output>,
    ) -> Vec<(u64, Lane)> {
        let mut dropped = Vec::new();
        for message in messages.iter().filter_map(|message| Outgoing::encode(self.raw.raft.id, message)) {
            let destination = (message.to, message.lane);
            if !effects.send(message) {
                dropped.push(destination);
            }
        }
        dropped
    }

    fn apply(
        &mut self,
        entries: Vec<eraftpb::Entry>,
        effects: &mut impl Effects<Ticket, Machine::Output>,
    ) -> Result<(), NodeError> {
        if entries.is_empty() {
            return Ok(());
        }
        self.ticks_since_apply = 0;
        let mut answers = Vec::new();
        for Entry { index, term, command: data, is_about_members } in entries.iter().map(Entry::from) {
            let answer = if data.is_empty() {
                Err(ProposeError::Unknown)
            } else {
                let output = self.machine.apply(index, term, &data);
                Ok((index, output.map_err(|cause| NodeError::Apply { index, cause })?))
            };
            self.next_members.extend(is_about_members.then(|| self.machine.members()));
            self.applied = Position { index, term };
            self.bytes_since_snapshot += data.len() as u64;
            answers.extend(self.proposals.take(self.applied).map(|ticket| (ticket, answer)));
        }
        self.machine.publish(self.applied.index);
        effects.show(self.status());
        for (ticket, answer) in answers {
            effects.answer(ticket, answer);
        }
        Ok(())
    }

    fn change_members(&mut self) -> Result<(), NodeError> {
        let index = self.applied.index;
        for next in std::mem::take(&mut self.next_members) {
            for step in self.members.steps_to(&next) {
                let changed = self.raw.apply_conf_change(&step);
                changed.map_err(|error| NodeError::Members { index, cause: error.to_string() })?;
            }
            self.members = next;
            self.has_changed_members = true;
        }
        // Raft would leave it leading a group that it is not in.
        if self.is_leader() && !self.members.voters.contains(&self.raw.raft.id) {
            let term = self.raw.raft.term;
            self.raw.raft.become_follower(term, raft::INVALID_ID);
        }
        Ok(())
    }

    fn restore(&mut self, snapshot: &Snapshot) -> Result<(), NodeError> {
        let index = snapshot.index;
        self.machine.restore(index, &snapshot.state).map_err(|cause| NodeError::Restore { index, cause })?;
        (self.applied, self.members) = (snapshot.position(), snapshot.members());
        self.bytes_since_snapshot = 0;
        tracing::info!(index, bytes = snapshot.state.len(), "caught up from the leader's snapshot");
        Ok(())
    }

    /// Every write carries the current term, vote and commit index.
    pub(super) fn save(&mut self, cut: Option<Cut>, entries: Vec<Entry>) -> Result<(), NodeError> {
        let change = Change { hard_state: self.raw.raft.hard_state().into(), cut, entries };
        // A restart applies the stored log up to the stored commit index. If the committed entry were not stored,
        // the file would be refused as damaged, or an older term's entry would be applied in its place.
        let commit = change.hard_state.commit;
        let stored_term = self.raw.store().term_after(&change, commit);
        let committed_term = self.raw.raft.raft_log.term(commit).ok();
        assert!(
            stored_term.is_some() && stored_term == committed_term,
            "commit index {commit} is ahead of the stored log"
        );
        self.writer.write(&change, None)?;
        self.raw.mut_store().absorb(change);
        Ok(())
    }
}
