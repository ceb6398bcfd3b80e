//! This hub's place in its raft group.

use std::sync::Mutex;

use outrigger_consensus::{Disk, Node};
use outrigger_model::{Fleet, Roster};
use outrigger_state::Rejection;
use tokio::sync::{SetOnce, watch};

use crate::links::Links;

pub struct Raft {
    pub node_id: u64,
    /// The newest that this hub knows of, which may be ahead of its state. It signals only a change of hubs.
    pub roster: watch::Sender<Roster>,
    pub links: Links,
    /// The disk, until raft takes it.
    pub idle_disk: Mutex<Option<Disk>>,
    pub group: SetOnce<Group>,
}

/// The raft group that this hub belongs to.
pub struct Group {
    pub node: Node<Result<(), Rejection>>,
    /// The hubs and the incarnation that the group began with.
    pub founding: Fleet,
}

impl Raft {
    pub fn new(node_id: u64) -> Self {
        Self {
            node_id,
            roster: Default::default(),
            links: Links::default(),
            idle_disk: Mutex::default(),
            group: SetOnce::new(),
        }
    }
}
