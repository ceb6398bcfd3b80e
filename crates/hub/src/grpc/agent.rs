//! The calls that agents make.

use std::{sync::Arc, time::Duration};

use futures::{StreamExt, stream, stream::BoxStream};
use outrigger_model::session::Subscription;
use outrigger_model::{Epoch, LastKnownState, RevisionId};
use outrigger_wire::{
    agent::{
        AttendRequest, AttendResponse, FetchRevisionRequest, FetchRevisionResponse, RenewLeaseRequest,
        RenewLeaseResponse, TestifyRequest, TestifyResponse, UploadLastKnownStateRequest,
        UploadLastKnownStateResponse, agent_service_server::AgentService,
        attend_request::Message as FromAgent,
    },
    read_last_known_apps,
};
use tokio::{
    sync::{mpsc, watch},
    time::timeout,
};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status, Streaming};

use super::{
    Reply,
    agent_caller::AgentCaller,
    internal, invalid,
    last_known_state::{Uploads, commit_if_awaited},
    parse,
    session::{next, receive_reports, send_work},
};
use crate::hub::Hub;

/// The agent may have had its assignment from a hub that is a moment ahead.
const CATCH_UP: Duration = Duration::from_secs(1);
const CHUNK_BYTES: usize = 256 << 10;

pub struct Agents {
    hub: Arc<Hub>,
    uploads: Uploads,
}

impl Agents {
    pub fn new(hub: Arc<Hub>) -> Self {
        Self { hub, uploads: Uploads::new() }
    }
}

#[tonic::async_trait]
impl AgentService for Agents {
    type AttendStream = BoxStream<'static, Result<AttendResponse, Status>>;
    type FetchRevisionStream = BoxStream<'static, Result<FetchRevisionResponse, Status>>;

    async fn attend(&self, request: Request<Streaming<AttendRequest>>) -> Reply<Self::AttendStream> {
        let hub = self.hub.clone();
        hub.group()?;
        let agent_caller = AgentCaller::of(&request)?;
        let mut incoming = request.into_inner();
        let Some(FromAgent::Hello(hello)) = next(&mut incoming).await?.message else {
            return Err(invalid("the first message must be a Hello"));
        };
        let cluster = &agent_caller.cluster;
        if hello.cluster != cluster.as_str() {
            return Err(Status::permission_denied(format!(
                "the agent of {cluster} may not speak for another cluster"
            )));
        }
        if agent_caller.check(&hub.view())? != hello.cluster_uid {
            return Err(Status::permission_denied(format!(
                "{cluster} joined from another cluster; delete the agent's Secret outrigger-agent, and give it a token"
            )));
        }

        // It would drop what it does not know, and run a standby's CronJobs.
        if outrigger_model::FeatureLevel::from_wire(hello.feature_level) < hub.view().feature_level {
            return Err(Status::failed_precondition(format!(
                "the agent of {cluster} is too old for this fleet, whose upgrade has been finished; upgrade it"
            )));
        }

        let (outgoing, responses) = mpsc::channel(2);
        let subscription = Subscription {
            obeyed: hello.epoch.map(Epoch::from).unwrap_or_default(),
            stand_by: hello.stand_by,
        };
        let (subscription, subscriptions) = watch::channel(subscription);
        tokio::spawn(async move {
            let ended = tokio::select! {
                ended = receive_reports(&hub, &agent_caller.cluster, incoming, &subscription) => ended,
                ended = send_work(&hub, &agent_caller, subscriptions, &outgoing) => ended,
            };
            if let Err(status) = ended {
                tracing::debug!(cluster = %agent_caller.cluster, cause = status.message(), "an agent's stream ended");
                let _ = outgoing.try_send(Box::new(Err(status)));
            }
        });
        Ok(Response::new(ReceiverStream::new(responses).map(|response| *response).boxed()))
    }

    async fn renew_lease(&self, request: Request<RenewLeaseRequest>) -> Reply<RenewLeaseResponse> {
        let agent_caller = AgentCaller::of(&request)?;
        let grant = self.hub.grant_lease(&agent_caller.cluster, &request.into_inner().request).await?;
        Ok(Response::new(RenewLeaseResponse { grant }))
    }

    async fn testify(&self, request: Request<TestifyRequest>) -> Reply<TestifyResponse> {
        let agent_caller = AgentCaller::of(&request)?;
        let TestifyRequest { epoch, last_known_apps } = request.into_inner();
        let last_known_state = LastKnownState {
            epoch: epoch.map(Epoch::from).unwrap_or_default(),
            last_known_apps: read_last_known_apps(&last_known_apps).map_err(invalid)?,
            // Only agents of the first release make this call, and they keep no such list.
            revoked: Default::default(),
        };
        commit_if_awaited(&self.hub, agent_caller, last_known_state).await?;
        Ok(Response::new(TestifyResponse {}))
    }

    async fn upload_last_known_state(
        &self,
        request: Request<Streaming<UploadLastKnownStateRequest>>,
    ) -> Reply<UploadLastKnownStateResponse> {
        let agent_caller = AgentCaller::of(&request)?;
        self.uploads.take(&self.hub, agent_caller, request.into_inner()).await?;
        Ok(Response::new(UploadLastKnownStateResponse {}))
    }

    async fn fetch_revision(
        &self,
        request: Request<FetchRevisionRequest>,
    ) -> Reply<Self::FetchRevisionStream> {
        let agent_caller = AgentCaller::of(&request)?;
        let FetchRevisionRequest { revision, without_secrets, max_bytes } = request.into_inner();
        let (id, cluster): (RevisionId, _) = (parse(&revision)?, &agent_caller.cluster);
        let mut work = self.hub.sessions.work.subscribe();
        let is_assigned = work.wait_for(|work| work.may_have(cluster, &id, without_secrets));
        let may_have = matches!(timeout(CATCH_UP, is_assigned).await, Ok(Ok(_)));
        let fleet = self.hub.view();
        let sealed = (fleet.revisions.get(&id).filter(|_| may_have).cloned()).ok_or_else(|| {
            Status::not_found(format!("{cluster} has no site with revision {}", id.short()))
        })?;
        if max_bytes > 0 && sealed.0.len() > max_bytes as usize {
            return Err(Status::out_of_range(format!("revision {} is over {max_bytes} bytes", id.short())));
        }
        let seal = self.hub.seal();

        let open =
            move || if without_secrets { seal.open_redacted(&id, &sealed) } else { seal.open(&id, &sealed) };
        let objects = self.hub.limits.on_a_thread(open).await.map_err(internal)?;
        let chunks: Vec<_> = objects
            .chunks(CHUNK_BYTES)
            .map(|chunk| FetchRevisionResponse { chunk: chunk.to_vec() })
            .collect();
        Ok(Response::new(stream::iter(chunks).map(Ok).boxed()))
    }
}
