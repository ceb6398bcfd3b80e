//! Hears one agent's reports, and sends it its work and revisions.

use std::{sync::Arc, time::Duration};

use futures::{StreamExt, stream, stream::BoxStream};
use outrigger_model::{ClusterName, Epoch, Fleet, Report, RevisionId, Testimony, Work, timers::HEARTBEAT};
use outrigger_planner::starting_revision;
use outrigger_state::Upkeep;
use outrigger_wire::{
    Caller, Identity,
    agent::{
        AttendRequest, AttendResponse, FetchRevisionRequest, FetchRevisionResponse, Heartbeat, Recall,
        RenewLeaseRequest, RenewLeaseResponse, TestifyRequest, TestifyResponse,
        agent_service_server::AgentService, assignment, attend_request::Message as FromAgent,
        attend_response::Message as ToAgent,
    },
    read_memories,
};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status, Streaming};

use super::{Reply, identity, invalid, parse};
use crate::{commit::command, hub::Hub, seal::gzip};

/// Only frees the stream. The agent counts as silent well before.
const IDLE_LIMIT: Duration = Duration::from_secs(10);
const CHUNK_BYTES: usize = 256 << 10;

pub struct Agents(pub Arc<Hub>);

/// The cluster and the key in a caller's certificate.
struct Speaker {
    cluster: ClusterName,
    key_fingerprint: Option<String>,
}

impl Speaker {
    fn of<T>(request: &Request<T>) -> Result<Self, Status> {
        let Identity::Agent(cluster) = identity(request)? else {
            return Err(Status::permission_denied("this call is for agents"));
        };
        let key_fingerprint =
            request.extensions().get::<Caller>().and_then(|caller| caller.key_fingerprint.clone());
        Ok(Self { cluster, key_fingerprint })
    }

    fn is_awaited(&self, fleet: &Fleet) -> bool {
        fleet.recovery.as_ref().is_some_and(|recovery| !recovery.testimonies.contains_key(&self.cluster))
    }

    /// A certificate stops counting when its cluster joins again with another key. Returns the cluster's UID.
    fn check<'a>(&self, fleet: &'a Fleet) -> Result<&'a str, Status> {
        let cluster = &self.cluster;
        match fleet.agents.get(cluster) {
            Some(agent) if Some(&agent.key_fingerprint) == self.key_fingerprint.as_ref() => {
                Ok(&agent.cluster_uid)
            }
            None => Err(Status::permission_denied(format!(
                "this hub has no record of the agent of {cluster}: it was revoked, or this hub is behind"
            ))),
            Some(_) => Err(Status::permission_denied(format!(
                "this key is not the one that {cluster} joined with; delete the agent's Secret outrigger-agent, and give it a token from `outrigger cluster token {cluster}`"
            ))),
        }
    }
}

#[tonic::async_trait]
impl AgentService for Agents {
    type AttendStream = ReceiverStream<Result<AttendResponse, Status>>;
    type FetchRevisionStream = BoxStream<'static, Result<FetchRevisionResponse, Status>>;

    async fn attend(&self, request: Request<Streaming<AttendRequest>>) -> Reply<Self::AttendStream> {
        let hub = self.0.clone();
        hub.group()?;
        let speaker = Speaker::of(&request)?;
        let mut incoming = request.into_inner();
        let Some(FromAgent::Hello(hello)) = next(&mut incoming).await? else {
            return Err(invalid("the first message must be a Hello"));
        };
        let cluster = &speaker.cluster;
        if hello.cluster != cluster.as_str() {
            return Err(Status::permission_denied(format!(
                "the agent of {cluster} may not speak for another cluster"
            )));
        }
        if speaker.check(&hub.view())? != hello.cluster_uid {
            return Err(Status::permission_denied(format!(
                "{cluster} joined from another cluster; delete the agent's Secret outrigger-agent, and give it a token"
            )));
        }

        let (outgoing, responses) = mpsc::channel(2);
        let obeyed = hello.epoch.map(Epoch::from).unwrap_or_default();
        tokio::spawn(async move {
            let ended = tokio::select! {
                ended = listen(&hub, &speaker.cluster, incoming) => ended,
                ended = instruct(&hub, &speaker, obeyed, &outgoing) => ended,
            };
            if let Err(status) = ended {
                tracing::debug!(cluster = %speaker.cluster, cause = status.message(), "an agent's stream ended");
                let _ = outgoing.try_send(Err(status));
            }
        });
        Ok(Response::new(ReceiverStream::new(responses)))
    }

    async fn renew_lease(&self, request: Request<RenewLeaseRequest>) -> Reply<RenewLeaseResponse> {
        let speaker = Speaker::of(&request)?;
        speaker.check(&self.0.view())?;
        let grant = self.0.grant_lease(&speaker.cluster, &request.into_inner().request).await?;
        Ok(Response::new(RenewLeaseResponse { grant }))
    }

    async fn testify(&self, request: Request<TestifyRequest>) -> Reply<TestifyResponse> {
        let (speaker, fleet) = (Speaker::of(&request)?, self.0.view());
        speaker.check(&fleet)?;
        let TestifyRequest { epoch, memories } = request.into_inner();
        let testimony = Testimony {
            epoch: epoch.map(Epoch::from).unwrap_or_default(),
            memories: read_memories(&memories).map_err(invalid)?,
        };
        if speaker.is_awaited(&fleet) {
            let change = Upkeep::Testify(speaker.cluster.clone(), testimony).into();
            self.0.commit(&command(Identity::Agent(speaker.cluster), None, change)).await?;
        }
        Ok(Response::new(TestifyResponse {}))
    }

    async fn fetch_revision(
        &self,
        request: Request<FetchRevisionRequest>,
    ) -> Reply<Self::FetchRevisionStream> {
        let speaker = Speaker::of(&request)?;
        let fleet = self.0.view();
        speaker.check(&fleet)?;
        let FetchRevisionRequest { revision, without_secrets } = request.into_inner();
        let (id, cluster): (RevisionId, _) = (parse(&revision)?, &speaker.cluster);
        // A revision may hold Secrets, so it goes whole only to clusters that are to run it.
        let may_have = fleet.apps.iter().any(|(name, app)| match app.plan.sites.get(cluster) {
            Some(site) => site.revision == id,
            None => {
                without_secrets
                    && app.plan.candidates.contains(cluster)
                    && *starting_revision(&fleet, name, app) == id
            }
        });
        let sealed = (fleet.revisions.get(&id).filter(|_| may_have).cloned()).ok_or_else(|| {
            Status::not_found(format!("{cluster} has no site with revision {}", id.short()))
        })?;
        let seal = self.0.seal.clone();
        let opened = tokio::task::spawn_blocking(move || {
            if !without_secrets {
                return seal.open(&id, &sealed);
            }
            let mut bundle = seal.open_bundle(&id, &sealed)?;
            bundle.redact();
            gzip(&bundle.into_json())
        });
        let objects = (opened.await.map_err(anyhow::Error::from).flatten())
            .map_err(|error| Status::internal(error.to_string()))?;
        let chunks: Vec<_> = objects
            .chunks(CHUNK_BYTES)
            .map(|chunk| FetchRevisionResponse { chunk: chunk.to_vec() })
            .collect();
        Ok(Response::new(stream::iter(chunks).map(Ok).boxed()))
    }
}

/// `None` for a kind of message that this release does not know.
async fn next(incoming: &mut Streaming<AttendRequest>) -> Result<Option<FromAgent>, Status> {
    let request = tokio::time::timeout(IDLE_LIMIT, incoming.message()).await;
    let request = request.map_err(|_| Status::deadline_exceeded("the agent went silent"))??;
    Ok(request.ok_or_else(|| Status::cancelled("the agent closed the stream"))?.message)
}

async fn listen(
    hub: &Hub,
    cluster: &ClusterName,
    mut incoming: Streaming<AttendRequest>,
) -> Result<(), Status> {
    let mut version = None;
    loop {
        let report = match next(&mut incoming).await? {
            Some(FromAgent::Report(report)) => Some(Report::try_from(report).map_err(invalid)?),
            _ => None,
        };
        let is_new = report.is_some();
        hub.hearing().hear_agent(cluster, &mut version, report, hub.now());
        if is_new {
            hub.new_evidence.notify_one();
        }
    }
}

async fn instruct(
    hub: &Hub,
    speaker: &Speaker,
    obeyed: Epoch,
    outgoing: &mpsc::Sender<Result<AttendResponse, Status>>,
) -> Result<(), Status> {
    let mut dispatches = hub.dispatch.subscribe();
    let mut heartbeats = tokio::time::interval(HEARTBEAT);
    heartbeats.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    let mut sent: Option<Arc<Work>> = None;
    loop {
        speaker.check(&hub.view())?;
        let dispatch = dispatches.borrow_and_update().clone();
        let message = match dispatch.news(&speaker.cluster, obeyed, sent.as_ref()) {
            Some(work) => {
                sent = Some(work.clone());
                let epoch = Some(dispatch.epoch.into());
                let mut work = outrigger_wire::agent::Work { epoch, ..work.as_ref().into() };
                for assignment in &mut work.assignments {
                    if let Some(assignment::Intent::RunWithDuty(run)) = &mut assignment.intent {
                        run.lease_key = Some(hub.seal.lease_key(&assignment.app, &speaker.cluster));
                    }
                }
                ToAgent::Work(work)
            }
            None => tokio::select! {
                Ok(()) = dispatches.changed() => continue,
                _ = heartbeats.tick() => match speaker.is_awaited(&hub.view()) {
                    true => ToAgent::Recall(Recall {}),
                    false => ToAgent::Heartbeat(Heartbeat {}),
                },
            },
        };
        let response = Ok(AttendResponse { message: Some(message) });
        outgoing
            .send_timeout(response, IDLE_LIMIT)
            .await
            .map_err(|_| Status::cancelled("the agent is not reading"))?;
    }
}
