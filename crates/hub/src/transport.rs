//! Carries raft's messages to the other hubs. Each lane has a connection of its own, so that a
//! heartbeat never waits behind a large entry or a snapshot.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use bytes::Bytes;
use futures::{StreamExt, stream};
use outrigger_consensus::Lane;
use outrigger_model::{HubName, HubRecord};
use outrigger_wire::peer::{RaftRequest, peer_service_client::PeerServiceClient};
use tokio::{
    sync::{Notify, mpsc},
    task::JoinSet,
};
use tonic::transport::Channel;

use crate::{hub::Hub, links::Link};

pub const FRAME_BYTES: usize = 256 << 10;
/// Raft sends again what a full queue drops.
const QUEUE: usize = 256;
const RECONNECT_PAUSE: Duration = Duration::from_millis(100);
pub const SNAPSHOT_DEADLINE: Duration = Duration::from_secs(600);

/// The link works for as long as `tasks` run. Returns its channel.
pub fn open_link(
    hub: &Arc<Hub>,
    name: &HubName,
    peer: &HubRecord,
    tasks: &mut JoinSet<()>,
) -> Result<Channel> {
    let mut lanes = Vec::new();
    let lost = Arc::new(Notify::new());
    for lane in [Lane::Control, Lane::Log, Lane::Snapshot] {
        // The channel's tasks, and the carrier, run where they are made.
        let _on_express = hub.settings.express.enter();
        let carrier = Carrier {
            hub: hub.clone(),
            name: name.clone(),
            node_id: peer.node_id,
            address: peer.address.clone(),
            lane,
            client: connect(hub, &peer.address, lane)?,
            lost: lost.clone(),
        };
        let (sender, queue) = mpsc::channel(if lane == Lane::Snapshot { 1 } else { QUEUE });
        match lane {
            Lane::Snapshot => tasks.spawn(carrier.send_snapshots(queue)),
            Lane::Control | Lane::Log => tasks.spawn(carrier.stream_messages(queue)),
        };
        lanes.push((lane, sender));
    }
    let channel = hub.keyring.channel(&peer.address)?;
    hub.raft.links.insert(peer.node_id, Link { lanes, channel: channel.clone() });
    Ok(channel)
}

struct Carrier {
    hub: Arc<Hub>,
    name: HubName,
    node_id: u64,
    address: String,
    lane: Lane,
    client: PeerServiceClient<Channel>,
    /// Signals that the control lane's connection has broken. The other lanes would take longer to notice.
    lost: Arc<Notify>,
}

fn connect(hub: &Hub, address: &str, lane: Lane) -> Result<PeerServiceClient<Channel>> {
    let channel = match lane {
        Lane::Control => hub.keyring.channel(address)?,
        Lane::Log | Lane::Snapshot => hub.keyring.bulk_channel(address)?,
    };
    Ok(PeerServiceClient::new(channel))
}

impl Carrier {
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
                    if self.lane == Lane::Control {
                        self.lost.notify_waiters();
                    }
                }
                () = self.lost.notified(), if self.lane == Lane::Log => {
                    // A new connection, since this one may be dead too. The address was checked for the first.
                    if let Ok(client) = connect(&self.hub, &self.address, self.lane) {
                        self.client = client;
                    }
                }
            }
            self.hub.raft.group.wait().await.node.report_unreachable(self.node_id);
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
            self.hub.raft.group.wait().await.node.report_snapshot(self.node_id, delivered);
        }
    }
}

fn frames(message: Bytes) -> impl Iterator<Item = RaftRequest> {
    (0..message.len()).step_by(FRAME_BYTES).map(move |start| {
        let end = message.len().min(start + FRAME_BYTES);
        RaftRequest { frame: message[start..end].to_vec(), last: end == message.len() }
    })
}
