//! One member of a raft group, with no thread, clock or socket: what goes into it.
//!
//! The caller feeds it any number of inputs and then calls [`RaftNode::process`], which syncs once for
//! all of them. Given the same seed, disk and inputs, it does the same. After an error, drop it.

mod compact;
mod process;

use raft::eraftpb::{Message, MessageType};
use raft::{RawNode, SnapshotStatus, StateRole};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

pub use self::compact::{Compaction, FinishedCompaction};
use crate::disk::Writer;
use crate::guard::{self, Ruling, Standing};
use crate::log::Log;
use crate::proposals::Proposals;
use crate::record::{Entry, Position};
use crate::{Config, Disk, Effects, Incoming, Members, NodeError, ProposeError, Seed, StateMachine, Status};

/// A `Ticket` is whatever the caller needs to pass an answer on to the proposer.
pub struct RaftNode<Machine, Ticket> {
    raw: RawNode<Log>,
    writer: Writer,
    machine: Machine,
    config: Config,
    proposals: Proposals<Ticket>,
    applied: Position,
    members: Members,
    /// Those that applied entries have called for, and that raft has yet to be told of.
    next_members: Vec<Members>,
    /// Since the last `process`.
    has_changed_members: bool,
    bytes_since_snapshot: u64,
    ticks_since_apply: usize,
    compaction: Option<Compaction>,
    is_compacting: bool,
    random: Xoshiro256PlusPlus,
    election_timeout: usize,
    /// The latest read that a quorum has confirmed, and the commit index when it began.
    read: (u64, u64),
}

impl<Machine: StateMachine, Ticket> RaftNode<Machine, Ticket> {
    /// Restores `machine` from the snapshot. The first `process` applies the rest and publishes.
    pub fn new(disk: Disk, config: Config, mut machine: Machine, seed: u64) -> Result<Self, NodeError> {
        let id = disk.node_id();
        let (writer, log) = disk.into_parts().ok_or(NodeError::NotBootstrapped)?;
        let applied = log.snapshot.position();
        let members = log.snapshot.members();
        machine
            .restore(applied.index, &log.snapshot.state)
            .map_err(|cause| NodeError::Restore { index: applied.index, cause })?;
        // Publishing the snapshot on the way to a later commit would show a state that we had left.
        if log.hard_state.commit == applied.index {
            machine.publish(applied.index);
        }
        let invalid = |error: raft::Error| NodeError::Config(error.to_string());
        let logger = slog::Logger::root(slog::Discard, slog::o!());
        let mut raw = RawNode::new(&config.for_raft(id, applied.index), log, &logger).map_err(invalid)?;
        if members.voters == [id] {
            raw.campaign().map_err(invalid)?;
        }
        Ok(Self {
            raw,
            writer,
            machine,
            election_timeout: config.election_ticks,
            config,
            proposals: Proposals::new(),
            applied,
            members,
            next_members: Vec::new(),
            has_changed_members: false,
            bytes_since_snapshot: 0,
            ticks_since_apply: 0,
            compaction: None,
            is_compacting: false,
            read: (0, 0),
            random: Xoshiro256PlusPlus::seed_from_u64(seed),
        })
    }

    pub fn tick(&mut self) {
        // Raft draws its timeouts from the thread's generator. Ours replaces it, so that runs repeat.
        if self.raw.raft.election_elapsed == 0 {
            let shortest = self.config.election_ticks;
            self.election_timeout = self.random.random_range(shortest..2 * shortest);
        }
        self.raw.raft.set_randomized_election_timeout(self.election_timeout);
        self.raw.tick();
        self.ticks_since_apply = self.ticks_since_apply.saturating_add(1);
    }

    pub fn step(&mut self, Incoming { sender, message }: Incoming) -> Result<(), NodeError> {
        let raft = &self.raw.raft;
        let ours = Standing {
            term: raft.term,
            is_leader: self.is_leader(),
            committed: raft.raft_log.committed,
            last_index: raft.raft_log.last_index(),
        };
        // It may be a leader that joined while we were away.
        let is_peer = sender != raft.id;
        let kind = message.msg_type;
        match if is_peer { guard::rule(&ours, &message) } else { Ruling::Ignore } {
            Ruling::RolledBack => return Err(NodeError::RolledBack { acknowledged: message.commit }),
            Ruling::Ignore => tracing::debug!(sender, ?kind, "ignored a raft message"),
            Ruling::Step => {
                if let Err(error) = self.raw.step(message) {
                    tracing::debug!(sender, ?kind, %error, "raft refused a message");
                }
            }
        }
        Ok(())
    }

    /// Appends commands as one batch. Those that are refused are answered at once. An empty command is
    /// raft's own no-op, which the machine never sees, so its outcome is [`ProposeError::Unknown`].
    pub fn propose(
        &mut self,
        commands: impl IntoIterator<Item = (Vec<u8>, Ticket)>,
        effects: &mut impl Effects<Ticket, Machine::Output>,
    ) {
        // An earlier term's proposals may hold the indexes that these are about to get.
        self.answer_orphans(effects);
        let mut next = Position { index: self.raw.raft.raft_log.last_index() + 1, term: self.raw.raft.term };
        let mut batch = Message { msg_type: MessageType::MsgPropose, ..Default::default() };
        // Before an entry of its own term has committed, a new leader could overlook its predecessor's change.
        let mut may_change_members = self.status().leading && !self.raw.raft.has_pending_conf();
        for (command, ticket) in commands {
            let is_about_members = self.machine.is_about_members(&command);
            let turn = if is_about_members && !may_change_members { Err(ProposeError::Busy) } else { Ok(()) };
            if let Err(refusal) = self.admit(&command).and(turn) {
                effects.answer(ticket, Err(refusal));
                continue;
            }
            may_change_members &= !is_about_members;
            self.proposals.insert(next, command.len(), ticket);
            batch
                .entries
                .push((&Entry { command: command.into(), is_about_members, ..Default::default() }).into());
            next.index += 1;
        }
        if !batch.entries.is_empty() {
            let appended = self.raw.raft.step(batch);
            assert!(appended.is_ok(), "raft dropped proposals that were admitted: {appended:?}");
        }
    }

    /// Has a quorum confirm that this node still leads. Numbers must rise. A read may be lost, and a later one
    /// stands for those before it.
    pub fn begin_read(&mut self, number: u64) {
        if self.status().leading {
            self.raw.read_index(number.to_be_bytes().to_vec());
        }
    }

    /// The latest read for which the published state holds all that was committed, anywhere, when it began.
    pub fn confirmed_read(&self) -> Option<u64> {
        let (number, index) = self.read;
        (index > 0 && index <= self.applied.index).then_some(number)
    }

    pub fn report_unreachable(&mut self, peer: u64) {
        self.raw.report_unreachable(peer);
    }

    pub fn report_snapshot(&mut self, peer: u64, delivered: bool) {
        let status = if delivered { SnapshotStatus::Finish } else { SnapshotStatus::Failure };
        self.raw.report_snapshot(peer, status);
    }

    /// Asks the leader, whoever that is, to hand over to `to`. Nothing says whether it did but the status.
    pub fn transfer_leader(&mut self, to: u64) {
        if self.members.voters.contains(&to) {
            self.raw.transfer_leader(to);
        }
    }

    /// Each change of members is followed by a compaction, and this has the new ones once that has finished.
    pub fn seed(&self) -> Seed {
        Seed(self.raw.store().snapshot.clone())
    }

    pub fn status(&self) -> Status {
        let raft = &self.raw.raft;
        let leader = Some(raft.leader_id).filter(|id| *id != raft::INVALID_ID);
        let caught_up = leader.is_some() && self.applied.term == raft.term;
        Status {
            term: raft.term,
            leader,
            leading: caught_up && self.is_leader(),
            caught_up,
            applied: self.applied.index,
            snapshot_index: self.raw.store().snapshot.index,
            entries: self.raw.store().entries.len(),
        }
    }

    fn is_leader(&self) -> bool {
        self.raw.raft.state == StateRole::Leader
    }

    fn admit(&self, command: &[u8]) -> Result<(), ProposeError> {
        if !self.is_leader() {
            Err(ProposeError::NotLeader)
        } else if self.raw.raft.lead_transferee.is_some() {
            Err(ProposeError::Busy)
        } else {
            self.proposals.room_for(command.len())
        }
    }

    fn answer_orphans(&mut self, effects: &mut impl Effects<Ticket, Machine::Output>) {
        let leading_in = self.is_leader().then_some(self.raw.raft.term);
        for ticket in self.proposals.take_orphans(leading_in) {
            effects.answer(ticket, Err(ProposeError::Unknown));
        }
    }
}
