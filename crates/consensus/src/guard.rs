//! Checks a well-formed message against our own state, where raft would panic or go wrong on it.

use raft::eraftpb::{Message, MessageType};

/// The part of a node's state that the checks need.
pub struct Standing {
    pub term: u64,
    pub is_leader: bool,
    pub committed: u64,
    pub last_index: u64,
}

#[derive(Debug, PartialEq)]
pub enum Ruling {
    Step,
    Ignore,
    /// The leader remembers an acknowledgement that our disk does not.
    RolledBack,
}

pub fn rule(ours: &Standing, message: &Message) -> Ruling {
    match message.msg_type {
        // A heartbeat commits only what we acknowledged to this leader. Before doing that we saved both
        // the entries and the leader's term.
        MessageType::MsgHeartbeat if message.term >= ours.term && message.commit > ours.committed => {
            if message.commit > ours.last_index || message.term > ours.term {
                Ruling::RolledBack
            } else {
                Ruling::Step
            }
        }
        MessageType::MsgAppendResponse if message.term == ours.term && message.index > ours.last_index => {
            Ruling::Ignore
        }
        // A follower would pass it on a second time, which raft does not survive.
        MessageType::MsgTransferLeader if !ours.is_leader || message.term != ours.term => Ruling::Ignore,
        _ => Ruling::Step,
    }
}

#[cfg(test)]
mod tests {
    use MessageType::{MsgAppendResponse, MsgHeartbeat, MsgTransferLeader};
    use Ruling::{Ignore, RolledBack, Step};

    use super::*;

    #[test]
    fn rulings() {
        let cases = [
            ("commit at our last entry", false, MsgHeartbeat, 5, 20, Step),
            ("commit past our last entry", false, MsgHeartbeat, 5, 21, RolledBack),
            ("an old leader's commit", false, MsgHeartbeat, 4, 21, Step),
            ("a new leader's first heartbeat", false, MsgHeartbeat, 6, 0, Step),
            ("a commit in a term we never saved", false, MsgHeartbeat, 6, 11, RolledBack),
            ("our last entry acknowledged", true, MsgAppendResponse, 5, 20, Step),
            ("an entry we never had acknowledged", true, MsgAppendResponse, 5, 21, Ignore),
            ("an answer that deposes us", true, MsgAppendResponse, 6, 21, Step),
            ("transfer at the leader", true, MsgTransferLeader, 5, 0, Step),
            ("transfer at a follower", false, MsgTransferLeader, 5, 0, Ignore),
            ("transfer from a later term", true, MsgTransferLeader, 6, 0, Ignore),
        ];
        for (name, is_leader, msg_type, term, index, expected) in cases {
            let ours = Standing { term: 5, is_leader, committed: 10, last_index: 20 };
            let message = Message { msg_type, term, index, commit: index, ..Default::default() };
            assert_eq!(rule(&ours, &message), expected, "{name}");
        }
    }
}
