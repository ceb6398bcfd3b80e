//! The way to each other hub, by its node id.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use bytes::Bytes;
use outrigger_consensus::{Lane, Outgoing, Transport};
use tokio::sync::mpsc;
use tonic::transport::Channel;

#[derive(Clone, Default)]
pub struct Links(Arc<Mutex<BTreeMap<u64, Link>>>);

pub struct Link {
    pub lanes: Vec<(Lane, mpsc::Sender<Bytes>)>,
    /// For calls other than raft's.
    pub channel: Channel,
}

impl Links {
    fn all(&self) -> MutexGuard<'_, BTreeMap<u64, Link>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn insert(&self, node_id: u64, link: Link) {
        self.all().insert(node_id, link);
    }

    pub fn close(&self, node_id: u64) {
        self.all().remove(&node_id);
    }

    pub fn channel(&self, node_id: u64) -> Option<Channel> {
        self.all().get(&node_id).map(|link| link.channel.clone())
    }
}

impl Transport for Links {
    fn send(&mut self, message: Outgoing) -> bool {
        let all = self.all();
        let lane =
            all.get(&message.to).and_then(|link| link.lanes.iter().find(|(lane, _)| *lane == message.lane));
        lane.is_some_and(|(_, queue)| queue.try_send(message.bytes).is_ok())
    }
}
