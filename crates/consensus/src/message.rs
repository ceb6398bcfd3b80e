//! Raft's messages as they cross the network, and the checks that need nothing but the message.

use bytes::Bytes;
use prost::Message as _;
use raft::eraftpb::{self, MessageType};

use crate::ReceiveError;
use crate::record::{self, Entry, MAX_COUNTER, Position, Snapshot};

/// Messages on different lanes may overtake each other, so that no heartbeat waits behind bulk data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Lane {
    Control,
    Log,
    Snapshot,
}

#[derive(Clone, Debug)]
pub struct Outgoing {
    pub to: u64,
    pub lane: Lane,
    pub bytes: Bytes,
}

/// A well-formed message from an authenticated peer.
#[derive(Debug)]
pub struct Incoming {
    pub(crate) sender: u64,
    pub(crate) message: eraftpb::Message,
}

/// Every kind that may cross the network, with its number there. Proposals may not: forwarded by raft,
/// a deposed leader's decision could still commit.
const KINDS: [(i32, MessageType); 11] = [
    (3, MessageType::MsgAppend),
    (4, MessageType::MsgAppendResponse),
    (5, MessageType::MsgRequestVote),
    (6, MessageType::MsgRequestVoteResponse),
    (7, MessageType::MsgSnapshot),
    (8, MessageType::MsgHeartbeat),
    (9, MessageType::MsgHeartbeatResponse),
    (13, MessageType::MsgTransferLeader),
    (14, MessageType::MsgTimeoutNow),
    (17, MessageType::MsgRequestPreVote),
    (18, MessageType::MsgRequestPreVoteResponse),
];

#[derive(Clone, PartialEq, prost::Message)]
struct Wire {
    #[prost(int32, tag = "1")]
    kind: i32,
    #[prost(uint64, tag = "2")]
    to: u64,
    #[prost(uint64, tag = "3")]
    from: u64,
    #[prost(uint64, tag = "4")]
    term: u64,
    #[prost(uint64, tag = "5")]
    log_term: u64,
    #[prost(uint64, tag = "6")]
    index: u64,
    #[prost(message, repeated, tag = "7")]
    entries: Vec<Entry>,
    #[prost(uint64, tag = "8")]
    commit: u64,
    #[prost(message, optional, tag = "9")]
    snapshot: Option<Snapshot>,
    #[prost(bool, tag = "10")]
    reject: bool,
    #[prost(uint64, tag = "11")]
    reject_hint: u64,
    #[prost(bytes = "bytes", tag = "12")]
    context: Bytes,
    #[prost(uint64, tag = "13")]
    commit_term: u64,
    /// Who should lead next. Raft puts this in `from`, which we keep for the real sender.
    #[prost(uint64, optional, tag = "14")]
    transferee: Option<u64>,
}

impl Outgoing {
    /// Gives `None` for a kind that may not cross the network.
    pub(crate) fn encode(sender: u64, message: &eraftpb::Message) -> Option<Self> {
        let &(kind, _) = KINDS.iter().find(|(_, kind)| *kind == message.msg_type)?;
        let wire = Wire {
            kind,
            to: message.to,
            from: sender,
            term: message.term,
            log_term: message.log_term,
            index: message.index,
            entries: message.entries.iter().map(Entry::from).collect(),
            commit: message.commit,
            snapshot: message.snapshot.as_ref().map(Snapshot::from),
            reject: message.reject,
            reject_hint: message.reject_hint,
            context: message.context.clone(),
            commit_term: message.commit_term,
            transferee: (message.msg_type == MessageType::MsgTransferLeader).then_some(message.from),
        };
        let lane = match message.msg_type {
            MessageType::MsgAppend => Lane::Log,
            MessageType::MsgSnapshot => Lane::Snapshot,
            _ => Lane::Control,
        };
        Some(Self { to: message.to, lane, bytes: wire.encode_to_vec().into() })
    }
}

impl Incoming {
    /// Reads what `sender`, whom the caller has authenticated, sent to `receiver`.
    pub fn decode(sender: u64, receiver: u64, bytes: &[u8]) -> Result<Self, ReceiveError> {
        let wire = Wire::decode(bytes).map_err(|error| ReceiveError::Malformed(error.to_string()))?;
        if wire.from != sender {
            return Err(ReceiveError::WrongSender { sender, claimed: wire.from });
        }
        if wire.to != receiver {
            return Err(ReceiveError::WrongReceiver { receiver, addressee: wire.to });
        }
        let &(_, kind) =
            KINDS.iter().find(|(number, _)| *number == wire.kind).ok_or(ReceiveError::Kind(wire.kind))?;
        if let Some(flaw) = wire.flaw(kind) {
            return Err(ReceiveError::Malformed(flaw.to_owned()));
        }
        let message = eraftpb::Message {
            msg_type: kind,
            to: wire.to,
            from: wire.transferee.unwrap_or(sender),
            term: wire.term,
            log_term: wire.log_term,
            index: wire.index,
            entries: wire.entries.iter().map(eraftpb::Entry::from).collect(),
            commit: wire.commit,
            snapshot: wire.snapshot.as_ref().map(eraftpb::Snapshot::from).into(),
            reject: wire.reject,
            reject_hint: wire.reject_hint,
            context: wire.context,
            commit_term: wire.commit_term,
            ..Default::default()
        };
        Ok(Self { sender, message })
    }
}

impl Wire {
    fn flaw(&self, kind: MessageType) -> Option<&'static str> {
        // Raft takes a message without a term for one of its own.
        if !(1..MAX_COUNTER).contains(&self.term) {
            return Some("its term is out of range");
        }
        if self.index.max(self.commit).max(self.reject_hint) >= MAX_COUNTER {
            return Some("an index is out of range");
        }
        if self.transferee.is_some() != (kind == MessageType::MsgTransferLeader) {
            return Some("a transfer, and nothing else, must name the next leader");
        }
        match kind {
            MessageType::MsgAppend if !self.is_sound_append() => Some("its entries are out of order"),
            MessageType::MsgSnapshot if !self.is_sound_snapshot() => Some("its snapshot is invalid"),
            _ => None,
        }
    }

    fn is_sound_append(&self) -> bool {
        let last_term = self.entries.last().map_or(self.log_term, |entry| entry.term);
        // To raft, an entry that is missing has term 0, and so would match.
        self.log_term > 0
            && last_term <= self.term
            && record::follow(Position { index: self.index, term: self.log_term }, &self.entries)
    }

    fn is_sound_snapshot(&self) -> bool {
        self.snapshot.as_ref().is_some_and(|snapshot| {
            snapshot.position().is_sound()
                && snapshot.term <= self.term
                && snapshot.members().is_sound()
                && snapshot.members().include(self.to)
        })
    }
}

#[cfg(test)]
mod tests;
