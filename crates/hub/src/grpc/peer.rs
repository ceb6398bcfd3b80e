//! Answers the other hubs.

use std::{
    sync::{Arc, Once, OnceLock},
    time::{Duration, Instant},
};

use outrigger_hub_core::RelayedReport;
use outrigger_model::session::{Report, ReportVersion};
use outrigger_model::{Epoch, FeatureLevel, HubName, timers::COMMIT_DEADLINE};
use outrigger_wire::{
    Identity,
    peer::{
        Heard, IntroduceRequest, IntroduceResponse, ProposeRequest, ProposeResponse, RaftRequest,
        RaftResponse, ReadIndexRequest, ReadIndexResponse, RelayRequest, RelayResponse, SeedRequest,
        SeedResponse, peer_service_server::PeerService,
    },
};
use tonic::{Request, Response, Status, Streaming};

use super::{Reply, blocking, gather, identity, invalid, parse};
use crate::{hub::Hub, raft::Group};

/// The largest snapshot that a hub will take in.
const MAX_MESSAGE_BYTES: usize = 1 << 30;
/// During a bootstrap, one founder calls the next before that has had its turn.
const BOOTSTRAP_SKEW: Duration = Duration::from_secs(3);

pub struct Peer {
    hub: Arc<Hub>,
    first_call: OnceLock<Instant>,
    warned_of_empty_disk: Once,
}

impl Peer {
    pub fn new(hub: Arc<Hub>) -> Self {
        Self { hub, first_call: OnceLock::new(), warned_of_empty_disk: Once::new() }
    }

    /// This hub's group, and the name and node id in it of the hub that is calling.
    fn caller<T>(&self, request: &Request<T>) -> Result<(&Group, HubName, u64), Status> {
        let group = self.hub.group().inspect_err(|_| {
            let first_call = self.first_call.get_or_init(Instant::now);
            if first_call.elapsed() < BOOTSTRAP_SKEW {
                return;
            }
            self.warned_of_empty_disk.call_once(|| {
                tracing::warn!(
                    "the other hubs have a raft group, and this hub's data folder is empty. Unless it is being \
                     bootstrapped or added, the folder was lost: put it back, or run `outrigger hub remove` and `outrigger hub add`"
                );
            });
        })?;
        let roster = self.hub.raft.roster.borrow();
        match identity(request)? {
            Identity::Hub(name) if let Some(hub) = roster.hubs.get(&name) => Ok((group, name, hub.node_id)),
            other => Err(Status::permission_denied(format!("{other} is not in this raft group"))),
        }
    }
}

#[tonic::async_trait]
impl PeerService for Peer {
    async fn raft(&self, request: Request<Streaming<RaftRequest>>) -> Reply<RaftResponse> {
        let (group, name, from) = self.caller(&request)?;
        let mut frames = request.into_inner();
        let mut message = Vec::new();
        while let Some(RaftRequest { frame, last }) = frames.message().await? {
            if message.len() + frame.len() > MAX_MESSAGE_BYTES {
                return Err(Status::resource_exhausted("the raft message is over 1 GiB"));
            }
            message.extend(frame);
            if !self.hub.raft.roster.borrow().has(&name, from) {
                return Err(Status::permission_denied(format!("hub {name} has left this raft group")));
            }
            if last {
                group.node.receive(from, &std::mem::take(&mut message)).map_err(invalid)?;
            }
        }
        Ok(Response::new(RaftResponse {}))
    }

    async fn propose(&self, request: Request<ProposeRequest>) -> Reply<ProposeResponse> {
        let (group, ..) = self.caller(&request)?;
        let bytes = request.into_inner().command;
        // An entry that cannot be read would stop every hub.
        let command = outrigger_state::decode_command(&bytes).map_err(invalid)?;
        let outcome =
            tokio::time::timeout(COMMIT_DEADLINE, self.hub.propose_here(group, &command, bytes)).await;
        let (index, outcome) = outcome
            .map_err(|_| Status::unavailable("no quorum confirmed the change"))?
            .map_err(|error| Status::unavailable(error.to_string()))?;
        let rejection = outcome.err().map(|rejection| serde_json::to_vec(&rejection)).transpose();
        let rejection = rejection.map_err(|error| Status::internal(error.to_string()))?.unwrap_or_default();
        Ok(Response::new(ProposeResponse { index, rejection }))
    }

    async fn read_index(&self, request: Request<ReadIndexRequest>) -> Reply<ReadIndexResponse> {
        let (group, ..) = self.caller(&request)?;
        Ok(Response::new(ReadIndexResponse { index: self.hub.read_index(group).await? }))
    }

    async fn relay(&self, request: Request<RelayRequest>) -> Reply<RelayResponse> {
        let (group, known) = (self.hub.group()?, self.hub.raft.roster.borrow().clone());
        // The caller may have joined while this hub was away.
        if let Some(roster) = request.get_ref().roster.clone() {
            self.hub.learn(roster.try_into().map_err(invalid)?);
        }
        let (caller, roster) = (self.caller(&request), Some((&known).into()));
        let RelayRequest { applied, heard, node_id, format, source, reads_source, .. } = request.into_inner();
        let applied = applied.map(Epoch::from).unwrap_or_default();
        let is_ours = applied.incarnation == group.founding.epoch.incarnation;
        let name = match caller {
            Ok((_, name, expected)) if is_ours && node_id == expected => name,
            _ if !is_ours && !known.supersedes => {
                return Err(Status::failed_precondition("it is from another bootstrap"));
            }
            // The roster tells it that it has been removed or replaced.
            _ => return Ok(Response::new(RelayResponse { wanted: Vec::new(), roster })),
        };
        self.hub.liveness().formats.insert(name.clone(), format);
        self.hub.source_readers.record(&name, &source);
        self.hub.source_readers.note_read(&name, reads_source.then(|| self.hub.now()));
        let heard = heard.into_iter().map(relayed_report).collect::<Result<_, _>>()?;
        let receipt = self.hub.liveness().take_relay(name, applied.index, heard, self.hub.now());
        if receipt.has_new_evidence {
            self.hub.sessions.planner_wakeup.notify_one();
        }
        Ok(Response::new(RelayResponse {
            wanted: receipt.wanted.iter().map(ToString::to_string).collect(),
            roster,
        }))
    }

    async fn introduce(&self, _: Request<IntroduceRequest>) -> Reply<IntroduceResponse> {
        let hub = &self.hub;
        Ok(Response::new(IntroduceResponse {
            name: hub.identity.name.to_string(),
            region: hub.identity.region.to_string(),
            node_id: hub.raft.node_id,
            empty: hub.group().is_err(),
            fleet: hub.seal().fleet_name(),
            feature_level: FeatureLevel::NEWEST.number(),
        }))
    }

    async fn seed(&self, request: Request<Streaming<SeedRequest>>) -> Reply<SeedResponse> {
        let (hub, (first, seed)) =
            (self.hub.clone(), gather(request.into_inner(), |request| &request.chunk).await?);
        blocking(move || hub.join(&first.founding, &seed)).await.map(|()| Response::new(SeedResponse {}))
    }
}

fn relayed_report(heard: Heard) -> Result<RelayedReport, Status> {
    Ok(RelayedReport {
        cluster: parse(&heard.cluster)?,
        age: Duration::from_millis(heard.age_ms),
        version: ReportVersion { boot: heard.boot, sequence: heard.sequence },
        report: heard.report.map(Report::try_from).transpose().map_err(invalid)?.map(Arc::new),
    })
}
