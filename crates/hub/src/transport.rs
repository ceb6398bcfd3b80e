//! Carries raft's messages to the other hubs. Each lane has a connection of its own, so that a
//! heartbeat never waits behind a large entry or a snapshot.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use bytes::Bytes;
use futures::{StreamExt, stream};
use outrigger_consensus::{Lane, Outgoing, Transport};
use outrigger_model::{HubName, HubRecord};
use outrigger_wire::peer::{RaftRequest, peer_service_client::PeerServiceClient};
use tokio::sync::mpsc;
use tonic::transport::Channel;

use crate::hub::Hub;

const FRAME_BYTES: usize = 256 << 10;
/// Raft sends again what a full queue drops.
const QUEUE: usize = 256;
const RECONNECT_PAUSE: Duration = Duration::from_millis(100);
const SNAPSHOT_DEADLINE: Duration = Duration::from_secs(600);

pub struct Lanes(Vec<(u64, Lane, mpsc::Sender<Bytes>)>);

impl Lanes {
    pub fn open<'a>(
        hub: &Arc<Hub>,
        peers: impl Iterator<Item = (&'a HubName, &'a HubRecord)>,
    ) -> Result<Self> {
        let mut lanes = Vec::new();
        for (name, peer) in peers {
            for lane in [Lane::Control, Lane::Log, Lane::Snapshot] {
                let client = PeerServiceClient::new(outrigger_wire::channel(
                    &peer.address,
                    &hub.identity.credentials,
                )?);
                let link = Link { hub: hub.clone(), name: name.clone(), node_id: peer.node_id, client };
                let (sender, queue) = mpsc::channel(if lane == Lane::Snapshot { 1 } else { QUEUE });
                match lane {
                    Lane::Snapshot => tokio::spawn(link.send_snapshots(queue)),
                    Lane::Control | Lane::Log => tokio::spawn(link.stream_messages(queue)),
                };
                lanes.push((peer.node_id, lane, sender));
            }
        }
        Ok(Self(lanes))
    }
}

impl Transport for Lanes {
    fn send(&mut self, message: Outgoing) -> bool {
        let lane = self.0.iter().find(|(to, lane, _)| (*to, *lane) == (message.to, message.lane));
        lane.is_some_and(|(_, _, queue)| queue.try_send(message.bytes).is_ok())
    }
}

struct Link {
    hub: Arc<Hub>,
    name: HubName,
    node_id: u64,
    client: PeerServiceClient<Channel>,
}

impl Link {
    /// One call carries every message until the connection breaks, which its keepalive notices.
    async fn stream_messages(mut self, mut queue: mpsc::Receiver<Bytes>) {
        while let Some(first) = queue.recv().await {
            // A broken call's request body can outlive it, and must not keep hold of the queue.
            let (feed, body) = mpsc::channel(1);
            let messages = stream::iter([first]).chain(tokio_stream::wrappers::ReceiverStream::new(body));
            let pump = async {
                while let Some(message) = queue.recv().await {
                    if feed.send(message).await.is_err() {
                        return std::future::pending().await;
                    }
                }
            };
            tokio::select! {
                () = pump => return,
                ended = self.client.raft(messages.flat_map(|message| stream::iter(frames(message)))) => {
                    let cause = ended.err().map(|status| outrigger_wire::describe(&status));
                    tracing::debug!(peer = %self.name, cause, "the raft stream ended");
                }
            }
            self.hub.group.wait().await.node.report_unreachable(self.node_id);
            tokio::time::sleep(RECONNECT_PAUSE).await;
            while queue.try_recv().is_ok() {}
        }
    }

    async fn send_snapshots(mut self, mut queue: mpsc::Receiver<Bytes>) {
        while let Some(snapshot) = queue.recv().await {
            let bytes = snapshot.len();
            let sent =
                tokio::time::timeout(SNAPSHOT_DEADLINE, self.client.raft(stream::iter(frames(snapshot))))
                    .await;
            let delivered = matches!(sent, Ok(Ok(_)));
            tracing::info!(peer = %self.name, bytes, delivered, "sent a snapshot");
            self.hub.group.wait().await.node.report_snapshot(self.node_id, delivered);
        }
    }
}

fn frames(message: Bytes) -> impl Iterator<Item = RaftRequest> {
    (0..message.len()).step_by(FRAME_BYTES).map(move |start| {
        let end = message.len().min(start + FRAME_BYTES);
        RaftRequest { frame: message[start..end].to_vec(), last: end == message.len() }
    })
}
