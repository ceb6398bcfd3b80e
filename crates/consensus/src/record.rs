//! Our own encoding of raft's entries, snapshots and hard state, for both disk and network.
//!
//! The `raft` crate's types use protobuf 2, whose parser can be made to overflow the stack, so it is
//! never given bytes. The tags below are part of the stored format: never change or reuse one.

use bytes::Bytes;
use raft::eraftpb;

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

impl Entry {
    pub fn position(&self) -> Position {
        Position { index: self.index, term: self.term }
    }
}

impl Snapshot {
    pub fn position(&self) -> Position {
        Position { index: self.index, term: self.term }
    }

    pub fn membership(&self) -> eraftpb::ConfState {
        eraftpb::ConfState { voters: self.voters.clone(), ..Default::default() }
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

/// Whether `voters` are distinct ids, none of them raft's "nobody", and include `member`.
pub fn is_group_of(member: u64, voters: &[u64]) -> bool {
    let distinct: std::collections::BTreeSet<_> = voters.iter().collect();
    distinct.len() == voters.len() && distinct.contains(&member) && !distinct.contains(&raft::INVALID_ID)
}

impl From<&eraftpb::Entry> for Entry {
    fn from(entry: &eraftpb::Entry) -> Self {
        Self { index: entry.index, term: entry.term, command: entry.data.clone() }
    }
}

impl From<&Entry> for eraftpb::Entry {
    fn from(entry: &Entry) -> Self {
        Self { index: entry.index, term: entry.term, data: entry.command.clone(), ..Default::default() }
    }
}

impl From<&eraftpb::Snapshot> for Snapshot {
    fn from(snapshot: &eraftpb::Snapshot) -> Self {
        let metadata = snapshot.get_metadata();
        Self {
            index: metadata.index,
            term: metadata.term,
            voters: metadata.get_conf_state().voters.clone(),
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
