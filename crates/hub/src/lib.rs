//! One replica of the control plane: raft, the planner, the source, DNS and the gRPC services.
//!
//! `hub` holds what they share, `tasks` run in the background, and `grpc` answers calls.

mod backup;
mod broadcaster;
mod commit;
mod exemptions;
mod express;
mod files;
mod founding;
mod grpc;
mod hub;
mod intake;
mod lease;
mod limits;
mod links;
mod liveness_probe;
mod loops;
mod raft;
mod sessions;

mod membership;
mod metrics;

mod seal;
mod seal_keys;
mod source_readers;
mod tasks;
mod transport;
mod trust;

use std::{net::SocketAddr, path::PathBuf, time::Duration};

use anyhow::{Context, Result, anyhow};
use futures::FutureExt;
use outrigger_consensus::{Config, Disk};
use outrigger_source::Source;
use outrigger_telemetry::metrics::{Gauges, endpoint};
use outrigger_wire::HubIdentity;
use tokio::net::TcpListener;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

pub use crate::{
    backup::{Backup, MAX_BACKUP_BYTES},
    tasks::{BackupSchedule, Form, Webhook},
};
use crate::{
    express::Express,
    hub::{Hub, Settings},
    seal_keys::SealKeys,
};

pub struct Options {
    pub identity: PathBuf,
    pub data_dir: PathBuf,
    pub listen: SocketAddr,
    pub dns_listen: SocketAddr,
    pub metrics_listen: Option<SocketAddr>,
    pub health_listen: Option<SocketAddr>,
    pub prune_delay: Duration,
    pub dns: outrigger_dns::Settings,
    pub source: Option<Source>,
    pub snapshot_every: u64,
    pub certificate_lifetime: Duration,
    pub backups: Option<BackupSchedule>,
    pub webhooks: Vec<Webhook>,
}

/// Runs until `stop`, or until any part fails: a hub that is half alive would mislead its peers.
pub async fn run(options: Options, stop: CancellationToken) -> Result<()> {
    let identity = HubIdentity::load(&options.identity)?;
    let listener = TcpListener::bind(options.listen).await.with_context(|| {
        format!("cannot listen on {}; stop what is using it, or choose another with --listen", options.listen)
    })?;
    let dns_server = outrigger_dns::Server::bind(options.dns_listen)?;
    let disk = Disk::open(&options.data_dir, identity.name.as_str())?;
    let config = Config { snapshot_every: options.snapshot_every, ..Config::default() };
    let authority = outrigger_dns::Authority::new(&options.dns)?;
    let pins = outrigger_dns::PinBoard::open(&options.data_dir)?;
    // One thread may be busy with a large relay.
    let express = Express::start("express", 2)?;
    let name_server = Express::start("dns", 1)?;
    let settings = Settings {
        express: express.handle.clone(),
        raft: config,
        has_geoip: authority.has_geoip(),
        source: options.source.clone(),
        certificate_lifetime: options.certificate_lifetime,
        prune_delay: options.prune_delay,
    };
    options.backups.iter().try_for_each(BackupSchedule::prepare)?;
    let seal_keys = SealKeys::open(&options.data_dir, &identity)?;
    let hub = Hub::open(identity, seal_keys, disk, pins, settings)?;
    tracing::info!(hub = %hub.identity.name, grpc = %options.listen, dns = %dns_server.address(), "listening");

    let parts = CancellationToken::new();
    let source = async {
        match options.source {
            Some(source) => outrigger_source::run(source, hub.clone(), parts.clone()).await,
            None => std::future::pending().await,
        }
    };
    // Each has a task of its own, so that one that is busy delays no other.
    let mut running = tokio::task::JoinSet::new();
    running.spawn(grpc::serve(hub.clone(), listener));
    let measured = (hub.clone(), authority.clone(), options.backups.clone());
    let read = move |gauges: &Gauges| {
        let (hub, authority, backups) = &measured;
        metrics::read(hub, gauges);
        authority.measure(gauges);
        backups.iter().for_each(|schedule| schedule.measure(hub, gauges));
    };
    let endpoint = endpoint(options.metrics_listen, read).await?;
    running.spawn(endpoint.map(Ok));
    running.spawn(tasks::run(hub.clone(), authority.clone(), options.backups, options.webhooks));
    if let Some(address) = options.health_listen {
        // The socket belongs to the threads that make it.
        let listener = name_server.handle.spawn(TcpListener::bind(address)).await?;
        let listener = listener
            .with_context(|| format!("cannot listen on {address}; choose another with --health-listen"))?;
        let probe = liveness_probe::serve_probe(hub.clone(), listener);
        running.spawn_on(probe.map(|never| match never {}), &name_server.handle);
    }
    let dns = AbortOnDropHandle::new(name_server.handle.spawn(dns_server.run(authority, parts.clone())));
    let result = tokio::select! {
        biased;
        () = async { stop.cancelled().await; hub.step_down().await } => Ok(()),
        Some(ended) = running.join_next() => ended.map_err(anyhow::Error::from).flatten(),
        _ = dns => Err(anyhow!("the DNS server stopped; see the log above")),
        ended = source => ended.context("cannot read the source"),
    };
    parts.cancel();
    running.shutdown().await;
    if let Ok(group) = hub.group() {
        group.node.shutdown().await;
    }
    result
}
