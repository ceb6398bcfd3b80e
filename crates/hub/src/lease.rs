//! Grants leases. A grant rests on a read that began after its request arrived, so none follows a revocation.

use std::time::Duration;

use outrigger_guard::Request;
use outrigger_model::{ClusterName, FencingToken};
use outrigger_wire::peer::{ReadIndexRequest, peer_service_client::PeerServiceClient};
use tokio::time::timeout;
use tonic::Status;

use crate::{hub::Hub, raft::Group};

/// The guard has asked again several times by then.
const PATIENCE: Duration = Duration::from_secs(3);

fn no_quorum() -> Status {
    Status::unavailable("no quorum of hubs confirmed the lease; see `outrigger hub list`")
}

impl Hub {
    pub async fn grant_lease(&self, cluster: &ClusterName, message: &[u8]) -> Result<Vec<u8>, Status> {
        let unsigned = || Status::permission_denied(format!("the request is not from a guard in {cluster}"));
        let (seal, claimed) = (self.seal(), Request::peek(message).ok_or_else(unsigned)?.app);
        let signed =
            seal.lease_keys(&claimed, cluster).find_map(|key| Some((Request::open(message, &key)?, key)));
        let (request, key) = signed.ok_or_else(unsigned)?;
        let app = request.app.parse().map_err(|_| unsigned())?;
        if self.is_displaced() {
            return Err(no_quorum());
        }
        timeout(PATIENCE, self.catch_up(self.group()?)).await.ok().flatten().ok_or_else(no_quorum)?;
        match self.view().lease_for(&app, cluster, FencingToken(request.token)) {
            Some(lease) => Ok(request.grant(lease, &key)),
            None => Err(Status::failed_precondition(format!(
                "{app} may not write in {cluster} with token {}",
                request.token
            ))),
        }
    }

    /// The leader's own answer to [`ReadIndexRequest`].
    pub async fn read_index(&self, group: &Group) -> Result<u64, Status> {
        let is_confirmed =
            self.raft_status().leading && timeout(PATIENCE, group.node.read()).await == Ok(true);
        is_confirmed.then(|| self.view().epoch.index).ok_or_else(no_quorum)
    }

    /// A follower asks the leader, so that a writer outlasts the loss of its own link to that.
    async fn catch_up(&self, group: &Group) -> Option<()> {
        let leader = self.raft_status().leader?;
        if leader == self.raft.node_id {
            return self.read_index(group).await.ok().map(drop);
        }
        let channel = self.raft.links.channel(leader)?;
        let index =
            PeerServiceClient::new(channel).read_index(ReadIndexRequest {}).await.ok()?.into_inner().index;
        self.fleet.subscribe().wait_for(|fleet| fleet.epoch.index >= index).await.ok().map(drop)
    }
}
