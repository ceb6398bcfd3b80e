//! A name server that follows the hubs, keeps its answers on disk, and serves them with every hub gone.

mod copy;
mod follow;
mod standing;

use std::{fs, net::SocketAddr, path::PathBuf, sync::Arc};

use anyhow::{Context, Result, anyhow, ensure};
use outrigger_dns::{Authority, Server, Settings};
use outrigger_model::access::UserRole;
use outrigger_telemetry::metrics::{Gauges, endpoint};
use outrigger_wire::{
    Caller, ClientConfig, Identity,
    dns::{
        ExchangePinsRequest, ExchangePinsResponse,
        pin_service_server::{PinService, PinServiceServer},
    },
    offered_pins, write_pins,
};
use tokio::{net::TcpListener, task::JoinSet};
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status};

use crate::{copy::Copy, standing::Standing};

pub struct Options {
    pub identity: PathBuf,
    pub data_dir: PathBuf,
    pub dns_listen: SocketAddr,
    pub pin_listen: SocketAddr,
    pub metrics_listen: Option<SocketAddr>,
    pub settings: Settings,
}

/// Runs until `stop`. Outages are retried for ever; an error is something that a person must fix.
pub async fn run(options: Options, stop: CancellationToken) -> Result<()> {
    let Options { identity, data_dir, dns_listen, pin_listen, metrics_listen, settings } = options;
    let config = ClientConfig::load(&identity)?;
    ensure!(
        matches!(config.credentials.identity(), Some(Identity::Replica(_))),
        "{} is not a DNS replica's identity; make one with `outrigger dns add`",
        identity.display()
    );
    fs::create_dir_all(&data_dir).with_context(|| format!("cannot create {}", data_dir.display()))?;
    let authority = Authority::new(&settings)?;
    let copy = Arc::new(Copy::open(&data_dir, authority.clone())?);
    let standing = Arc::new(Standing::open(&data_dir, config)?);
    let server = Server::bind(dns_listen)?;
    let listener = TcpListener::bind(pin_listen).await;
    let listener = listener
        .with_context(|| format!("cannot listen on {pin_listen}; choose another with --pin-listen"))?;
    tracing::info!(dns = %server.address(), pins = %pin_listen, "listening");

    let mut tasks = JoinSet::new();
    let measured = (authority.clone(), copy.clone(), standing.keyring.clone());
    let read = move |gauges: &Gauges| {
        let (authority, copy, keyring) = &measured;
        authority.measure(gauges);
        gauges.certificate(keyring.life());
        let help = "Since a hub last answered this DNS replica, or since it started.";
        gauges.one("outrigger_replica_silence_seconds", help, copy.silence().as_secs_f64());
    };
    tasks.spawn(endpoint(metrics_listen, read).await?);
    tasks.spawn(copy.clone().keep_serving());
    tasks.spawn(follow::follow_all(copy.clone(), standing.clone()));
    tasks.spawn(standing.clone().keep_renewing());
    tasks.spawn(standing.clone().keep_saving());
    let incoming = outrigger_wire::accept(listener, standing.keyring.clone());
    let pins = tonic::transport::Server::builder()
        .serve_with_incoming(PinServiceServer::new(Pins(copy, standing)), incoming);
    tokio::select! {
        biased;
        () = stop.cancelled() => Ok(()),
        () = server.run(authority, stop.clone()) => Err(anyhow!("the DNS server stopped; see the log above")),
        ended = pins => Err(anyhow!("the listener for pins closed: {ended:?}")),
        ended = tasks.join_next() => Err(anyhow!("a part of the replica stopped, which is a bug: {ended:?}")),
    }
}

struct Pins(Arc<Copy>, Arc<Standing>);

#[tonic::async_trait]
impl PinService for Pins {
    async fn exchange_pins(
        &self,
        request: Request<ExchangePinsRequest>,
    ) -> Result<Response<ExchangePinsResponse>, Status> {
        // A replica asks the hubs for their pins, so no hub has a reason to call.
        let rights = request
            .extensions()
            .get::<Caller>()
            .and_then(|caller| caller.rights(&self.1.known.borrow().access));
        if !rights.is_some_and(|rights| rights.reach(UserRole::Operator)) {
            return Err(Status::permission_denied(
                "this call needs the certificate of an operator of the whole fleet",
            ));
        }
        let (pins, unsaved) = self.0.pins.exchange(offered_pins(request)?).await;
        Ok(Response::new(ExchangePinsResponse {
            pins: write_pins(&pins),
            unsaved: unsaved.unwrap_or_default(),
        }))
    }
}
