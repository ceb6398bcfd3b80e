//! Our own encoding of raft's entries, snapshots and hard state, for both disk and network.
//!
//! The `raft` crate's types use protobuf 2, whose parser can be made to overflow the stack, so it is
//! never given bytes. The tags below are part of the stored format: never change or reuse one.

use bytes::Bytes;
use raft::eraftpb::{self, EntryType};

use crate::Members;

/// A place in the log.
#[derive(Clone, Copy, PartialEq, prost::Message)]
pub struct Position {
    #[prost(uint64, tag = "1")]
    pub index: u64,
    #[prost(uint64, tag = "2")]
    pub term: u64,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Entry {
    #[prost(uint64, tag = "1")]
    pub index: u64,
    #[prost(uint64, tag = "2")]
    pub term: u64,
    #[prost(bytes = "bytes", tag = "3")]
    pub command: Bytes,
    #[prost(bool, tag = "4")]
    pub is_about_members: bool,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Snapshot {
    #[prost(uint64, tag = "1")]
    pub index: u64,
    #[prost(uint64, tag = "2")]
    pub term: u64,
    #[prost(uint64, repeated, tag = "3")]
    pub voters: Vec<u64>,
    #[prost(bytes = "bytes", tag = "4")]
    pub state: Bytes,
    #[prost(uint64, repeated, tag = "5")]
    pub learners: Vec<u64>,
}

#[derive(Clone, Copy, PartialEq, prost::Message)]
pub struct HardState {
    #[prost(uint64, tag = "1")]
    pub term: u64,
    #[prost(uint64, tag = "2")]
    pub vote: u64,
    #[prost(uint64, tag = "3")]
    pub commit: u64,
}

/// No real term or index comes near this, and raft adds to them without checking for overflow.
pub const MAX_COUNTER: u64 = 1 << 62;

impl Position {
    pub fn is_sound(self) -> bool {
        [self.index, self.term].iter().all(|counter| (1..MAX_COUNTER).contains(counter))
    }
}

impl Entry {
    pub fn position(&self) -> Position {
        Position { index: self.index, term: self.term }
    }
}

impl Snapshot {
    pub fn position(&self) -> Position {
        Position { index: self.index, term: self.term }
    }

    pub fn members(&self) -> Members {
        Members { voters: self.voters.clone(), learners: self.learners.clone() }
    }

    pub fn membership(&self) -> eraftpb::ConfState {
        let Members { voters, learners } = self.members();
        eraftpb::ConfState { voters, learners, ..Default::default() }
    }
}

/// Whether `entries` continue a log that ends at `previous`, with no gap and no falling term.
pub fn follow(mut previous: Position, entries: &[Entry]) -> bool {
    entries.iter().all(|entry| {
        let follows = previous.index.checked_add(1) == Some(entry.index) && entry.term >= previous.term;
        previous = entry.position();
        follows
    })
}

impl From<&eraftpb::Entry> for Entry {
    fn from(entry: &eraftpb::Entry) -> Self {
        let is_about_members = entry.entry_type == EntryType::EntryConfChange;
        let command = if is_about_members { &entry.context } else { &entry.data }.clone();
        Self { index: entry.index, term: entry.term, command, is_about_members }
    }
}

impl From<&Entry> for eraftpb::Entry {
    fn from(entry: &Entry) -> Self {
        let (blank, command) =
            (Self { index: entry.index, term: entry.term, ..Default::default() }, entry.command.clone());
        match entry.is_about_members {
            // By this type raft allows one at a time, and holds no election until it is applied. It would parse `data`.
            true => Self { entry_type: EntryType::EntryConfChange, context: command, ..blank },
            false => Self { data: command, ..blank },
        }
    }
}

impl From<&eraftpb::Snapshot> for Snapshot {
    fn from(snapshot: &eraftpb::Snapshot) -> Self {
        let metadata = snapshot.get_metadata();
        Self {
            index: metadata.index,
            term: metadata.term,
            voters: metadata.get_conf_state().voters.clone(),
            learners: metadata.get_conf_state().learners.clone(),
            state: snapshot.data.clone(),
        }
    }
}

impl From<&Snapshot> for eraftpb::Snapshot {
    fn from(snapshot: &Snapshot) -> Self {
        let mut converted = Self { data: snapshot.state.clone(), ..Default::default() };
        let metadata = converted.mut_metadata();
        metadata.index = snapshot.index;
        metadata.term = snapshot.term;
        metadata.set_conf_state(snapshot.membership());
        converted
    }
}

impl From<eraftpb::HardState> for HardState {
    fn from(state: eraftpb::HardState) -> Self {
        Self { term: state.term, vote: state.vote, commit: state.commit }
    }
}

impl From<HardState> for eraftpb::HardState {
    fn from(state: HardState) -> Self {
        Self { term: state.term, vote: state.vote, commit: state.commit, ..Default::default() }
    }
}
