//! The hub's gRPC services, all on one port, and who may call each.

mod admin;
mod agent;
mod controls;
mod diff;
mod dns;
mod events;
mod feed;
mod join;
mod lifecycle;
mod moves;
mod orders;
mod peer;
mod questions;
mod views;
mod write;

use std::{sync::Arc, time::Duration};

use anyhow::{Result, bail};
use outrigger_consensus::MAX_COMMAND_BYTES;
use outrigger_model::InvalidName;
use outrigger_state::Rejection;
use outrigger_wire::{
    Caller, FILE_DESCRIPTOR_SET, Identity,
    admin::admin_service_server::AdminServiceServer,
    agent::{agent_service_server::AgentServiceServer, join_service_server::JoinServiceServer},
    dns::{feed_service_server::FeedServiceServer, pin_service_server::PinServiceServer},
    peer::peer_service_server::PeerServiceServer,
};
use tokio::net::TcpListener;
use tonic::{Request, Status, service::interceptor::InterceptedService, transport::Server};

use crate::{
    commit::CommitError,
    hub::{Hub, NotBootstrapped},
};

const MAX_STREAMS_PER_CONNECTION: u32 = 256;
const KEEPALIVE: Duration = Duration::from_secs(10);
/// Anyone may send a join, so it is kept to little more than a signing request needs.
const MAX_JOIN_BYTES: usize = 16 << 10;
/// A diff carries a whole app.
const MAX_ADMIN_BYTES: usize = 2 * outrigger_model::MAX_REVISION_BYTES;

type Reply<T> = Result<tonic::Response<T>, Status>;

/// Returns only if serving fails.
pub async fn serve(hub: Arc<Hub>, listener: TcpListener) -> Result<()> {
    let incoming = outrigger_wire::accept(listener, &hub.identity.credentials)?;
    let (health, health_service) = tonic_health::server::health_reporter();
    health.set_serving::<AdminServiceServer<admin::Admin>>().await;
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(FILE_DESCRIPTOR_SET)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let peers =
        PeerServiceServer::new(peer::Peer::new(hub.clone())).max_decoding_message_size(2 * MAX_COMMAND_BYTES);

    let admin = AdminServiceServer::new(admin::Admin(hub.clone())).max_decoding_message_size(MAX_ADMIN_BYTES);

    // Each service is guarded as a whole, before any message is read, so a new call is never open by default.
    Server::builder()
        .max_concurrent_streams(MAX_STREAMS_PER_CONNECTION)
        .http2_keepalive_interval(Some(KEEPALIVE))
        .http2_keepalive_timeout(Some(KEEPALIVE))
        .add_service(
            JoinServiceServer::new(join::Join(hub.clone())).max_decoding_message_size(MAX_JOIN_BYTES),
        )
        .add_service(InterceptedService::new(admin, only(USERS)))
        .add_service(InterceptedService::new(
            AgentServiceServer::new(agent::Agents(hub.clone())),
            only(AGENTS),
        ))
        .add_service(InterceptedService::new(peers, only(HUBS)))
        .add_service(InterceptedService::new(
            FeedServiceServer::new(feed::Feed::new(hub.clone())),
            only(REPLICAS),
        ))
        .add_service(InterceptedService::new(PinServiceServer::new(feed::Pins(hub.clone())), only(FLEET)))
        .add_service(InterceptedService::new(health_service, only(FLEET)))
        .add_service(InterceptedService::new(reflection().build_v1()?, only(FLEET)))
        .add_service(InterceptedService::new(reflection().build_v1alpha()?, only(FLEET)))
        .serve_with_incoming(incoming)
        .await?;
    bail!("the gRPC listener closed")
}

type Callers = (&'static str, fn(&Identity) -> bool);

const USERS: Callers = ("users", |identity| matches!(identity, Identity::User(_)));
const AGENTS: Callers = ("agents", |identity| matches!(identity, Identity::Agent(_)));
const HUBS: Callers = ("hubs", |identity| matches!(identity, Identity::Hub(_)));
const REPLICAS: Callers = ("DNS replicas", |identity| matches!(identity, Identity::Replica(_)));
const FLEET: Callers = ("this fleet", |_| true);

fn only((name, admits): Callers) -> impl Fn(Request<()>) -> Result<Request<()>, Status> + Clone {
    move |request| match identity(&request)? {
        identity if admits(&identity) => Ok(request),
        identity => Err(Status::permission_denied(format!(
            "this call is for {name}, and the certificate is that of {identity}"
        ))),
    }
}

fn identity<T>(request: &Request<T>) -> Result<Identity, Status> {
    let identity = request.extensions().get::<Caller>().and_then(|caller| caller.identity.clone());
    identity
        .ok_or_else(|| Status::unauthenticated("this call needs a client certificate from this fleet's CA"))
}

fn parse<Name: std::str::FromStr<Err = InvalidName>>(text: &str) -> Result<Name, Status> {
    text.parse().map_err(invalid)
}

fn optional<Name: std::str::FromStr<Err = InvalidName>>(text: &str) -> Result<Option<Name>, Status> {
    (!text.is_empty()).then(|| parse(text)).transpose()
}

fn invalid(error: impl std::fmt::Display) -> Status {
    Status::invalid_argument(format!("{error:#}"))
}

fn internal(error: impl std::fmt::Display) -> Status {
    Status::internal(format!("{error:#}"))
}

impl From<NotBootstrapped> for Status {
    fn from(error: NotBootstrapped) -> Self {
        Status::unavailable(error.to_string())
    }
}

impl From<CommitError> for Status {
    fn from(error: CommitError) -> Self {
        let status = match &error {
            CommitError::NoQuorum | CommitError::NotBootstrapped(_) => Status::unavailable,
            CommitError::TooLarge => Status::invalid_argument,
            CommitError::Rejected(Rejection::BadToken { .. }) => Status::unauthenticated,
            CommitError::Rejected(Rejection::NameTaken(_) | Rejection::AlreadyJoined(_)) => {
                Status::already_exists
            }
            CommitError::Rejected(Rejection::NoSuchApp(_)) => Status::not_found,
            CommitError::Rejected(Rejection::TooManyTokens) => Status::resource_exhausted,
            CommitError::Rejected(_) => Status::failed_precondition,
        };
        status(error.to_string())
    }
}
