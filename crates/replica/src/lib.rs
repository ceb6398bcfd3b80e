//! A name server that follows the hubs, keeps its answers on disk, and serves them with every hub gone.

mod copy;
mod follow;

use std::{fs, net::SocketAddr, path::PathBuf, sync::Arc};

use anyhow::{Context, Result, anyhow, ensure};
use outrigger_dns::{Authority, Server, Settings};
use outrigger_wire::{
    ClientConfig, Identity,
    dns::{
        ExchangePinsRequest, ExchangePinsResponse,
        pin_service_server::{PinService, PinServiceServer},
    },
    offered_pins, write_pins,
};
use tokio::{net::TcpListener, task::JoinSet};
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status};

use crate::copy::Copy;

pub struct Options {
    pub identity: PathBuf,
    pub data_dir: PathBuf,
    pub dns_listen: SocketAddr,
    pub pin_listen: SocketAddr,
    pub settings: Settings,
}

/// Runs until `stop`. Outages are retried for ever; an error is something that a person must fix.
pub async fn run(options: Options, stop: CancellationToken) -> Result<()> {
    let Options { identity, data_dir, dns_listen, pin_listen, settings } = options;
    let ClientConfig { hubs, credentials } = ClientConfig::load(&identity)?;
    ensure!(
        matches!(credentials.identity(), Some(Identity::Replica(_))),
        "{} is not a DNS replica's identity; make one with `outrigger dns add`",
        identity.display()
    );
    fs::create_dir_all(&data_dir).with_context(|| format!("cannot create {}", data_dir.display()))?;
    let authority = Authority::new(&settings)?;
    let copy = Arc::new(Copy::open(&data_dir, authority.clone())?);
    let server = Server::bind(dns_listen)?;
    let listener = TcpListener::bind(pin_listen).await;
    let listener = listener
        .with_context(|| format!("cannot listen on {pin_listen}; choose another with --pin-listen"))?;
    tracing::info!(dns = %server.address(), pins = %pin_listen, "listening");

    let mut tasks = JoinSet::new();
    tasks.spawn(copy.clone().keep_serving());
    for hub in hubs {
        tasks.spawn(follow::follow(
            copy.clone(),
            hub.name,
            outrigger_wire::channel(&hub.address, &credentials)?,
        ));
    }
    let pins = tonic::transport::Server::builder().serve_with_incoming(
        PinServiceServer::new(Pins(copy)),
        outrigger_wire::accept(listener, &credentials)?,
    );
    tokio::select! {
        biased;
        () = stop.cancelled() => Ok(()),
        () = server.run(authority, stop.clone()) => Err(anyhow!("the DNS server stopped; see the log above")),
        ended = pins => Err(anyhow!("the listener for pins closed: {ended:?}")),
        ended = tasks.join_next() => Err(anyhow!("a part of the replica stopped, which is a bug: {ended:?}")),
    }
}

struct Pins(Arc<Copy>);

#[tonic::async_trait]
impl PinService for Pins {
    async fn exchange_pins(
        &self,
        request: Request<ExchangePinsRequest>,
    ) -> Result<Response<ExchangePinsResponse>, Status> {
        let board = &self.0.pins;
        board.merge(offered_pins(request)?).await.map_err(|error| Status::internal(format!("{error:#}")))?;
        Ok(Response::new(ExchangePinsResponse { pins: write_pins(&board.current()) }))
    }
}
