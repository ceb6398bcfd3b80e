//! Who is in a group, and the steps from one such list to the next.

use std::collections::BTreeSet;

use prost::Message;
use raft::eraftpb::{ConfChange, ConfChangeType};

use crate::record::Snapshot;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Members {
    pub voters: Vec<u64>,
    /// They are sent the log, and count towards no quorum.
    pub learners: Vec<u64>,
}

impl Members {
    /// Whether there is a voter, and the ids are distinct, with none of them raft's "nobody".
    pub(crate) fn is_sound(&self) -> bool {
        let distinct = BTreeSet::from_iter(self.all());
        !self.voters.is_empty()
            && distinct.len() == self.all().count()
            && !distinct.contains(&raft::INVALID_ID)
    }

    pub(crate) fn include(&self, id: u64) -> bool {
        self.all().any(|member| member == id)
    }

    fn all(&self) -> impl Iterator<Item = u64> {
        self.voters.iter().chain(&self.learners).copied()
    }

    pub(crate) fn steps_to(&self, next: &Self) -> Vec<ConfChange> {
        let step = |change_type, node_id| ConfChange { change_type, node_id, ..Default::default() };
        let voters = next.voters.iter().filter(|id| !self.voters.contains(id));
        let learners = next.learners.iter().filter(|id| !self.learners.contains(id));
        (voters.map(|id| step(ConfChangeType::AddNode, *id)))
            .chain(learners.map(|id| step(ConfChangeType::AddLearnerNode, *id)))
            .chain(self.all().filter(|id| !next.include(*id)).map(|id| step(ConfChangeType::RemoveNode, id)))
            .collect()
    }
}

/// A member's latest snapshot, with which a learner's empty disk joins the group.
#[derive(Clone, Default)]
pub struct Seed(pub(crate) Snapshot);

impl Seed {
    pub fn index(&self) -> u64 {
        self.0.index
    }

    /// For [`Disk::join`](crate::Disk::join). `None` if the snapshot is from before that learner was added.
    pub fn for_learner(&self, id: u64) -> Option<Vec<u8>> {
        self.0.learners.contains(&id).then(|| self.0.encode_to_vec())
    }
}
