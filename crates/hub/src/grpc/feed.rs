//! Serves the DNS replicas their records.

use std::{sync::Arc, time::Duration};

use outrigger_model::Epoch;
use outrigger_model::traffic::TrafficTable;
use outrigger_wire::{
    Identity,
    dns::{FollowRequest, FollowResponse, feed_service_server::FeedService},
    write_contacts, write_pins,
};
use tokio::{sync::Mutex, time::timeout};
use tonic::{Request, Response, Status};

use super::{Reply, access::check_on_record, caller, identity, internal};
use crate::hub::Hub;

/// The longest that a call waits for news.
const WAIT: Duration = Duration::from_secs(2);

/// The bytes and the digest.
type Packed = Arc<(Vec<u8>, Vec<u8>)>;

pub struct Feed {
    hub: Arc<Hub>,
    /// Packed once for all replicas, and again only when a record has changed.
    last: Mutex<Option<(Arc<TrafficTable>, Packed)>>,
}

impl Feed {
    pub fn new(hub: Arc<Hub>) -> Self {
        Self { hub, last: Mutex::default() }
    }

    async fn pack(&self, table: Arc<TrafficTable>) -> Result<Packed, Status> {
        let mut last = self.last.lock().await;
        let is_same = |old: &TrafficTable| (&old.zones, &old.records) == (&table.zones, &table.records);
        if let Some((_, packed)) = last.as_ref().filter(|(old, _)| is_same(old)) {
            return Ok(packed.clone());
        }
        let copy = table.clone();
        let packed =
            tokio::task::spawn_blocking(move || outrigger_wire::pack(&copy)).await.map_err(internal)?;
        Ok(last.insert((table, Arc::new(packed.map_err(internal)?))).1.clone())
    }
}

#[tonic::async_trait]
impl FeedService for Feed {
    async fn follow(&self, request: Request<FollowRequest>) -> Reply<FollowResponse> {
        let Identity::Replica(name) = identity(&request)? else {
            return Err(Status::permission_denied("this call is for DNS replicas"));
        };
        let FollowRequest { applied, digest: held, trust_generation } = request.get_ref().clone();
        let applied = applied.map(Epoch::from).unwrap_or_default();
        self.hub.confirm(name.as_str(), applied, Default::default());
        self.hub.liveness().replica_trust.insert(name, trust_generation);

        let (mut served, mut pins) =
            (self.hub.traffic.unpinned.subscribe(), self.hub.traffic.pins.subscribe());
        let news = async {
            tokio::select! {
                _ = async { served.wait_for(|served| served.as_ref().is_some_and(|it| it.epoch > applied)).await.is_ok() } => {}
                _ = pins.changed() => {}
            }
        };
        let _ = timeout(WAIT, news).await;
        check_on_record(&self.hub, &caller(&request))?;
        let (table, fleet) = (self.hub.traffic.unpinned.borrow().clone(), self.hub.view());
        let table = table.ok_or_else(|| Status::unavailable("this hub is empty, or behind the others"))?;
        let epoch = table.epoch;
        let (bytes, digest) = &*self.pack(table).await?;
        Ok(Response::new(FollowResponse {
            epoch: Some(epoch.into()),
            publication: if *digest == held || epoch <= applied { Vec::new() } else { bytes.clone() },
            digest: digest.clone(),
            pins: write_pins(&self.hub.traffic.pins.current()),
            hubs: write_contacts(&fleet.hub_contacts()),
            access: serde_json::to_vec(&fleet.security.access).map_err(internal)?,
            trust_generation: fleet.trust_generation(),
        }))
    }
}
