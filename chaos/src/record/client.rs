//! A visitor behind a caching resolver.

use std::{
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use hickory_proto::op::ResponseCode;
use outrigger_demo::{Region, WebApp, ask, fetch_within};
use outrigger_promises::Request;
use tokio::{sync::Mutex, task::JoinSet, time::timeout};

use super::{Log, PERIOD, every};

/// How long a visitor waits for an address, and then for a page. With `PERIOD`, it also bounds the requests under way.
const PATIENCE: Duration = Duration::from_secs(5);

pub(super) async fn visit(log: Log, servers: Vec<SocketAddr>, regions: Vec<Region>, app: WebApp) {
    let resolver = Mutex::new(Resolver { servers, cached: None });
    let client = Arc::new(Client { resolver, regions, app });
    let mut ticks = every(PERIOD);
    let mut requests = JoinSet::new();
    loop {
        ticks.tick().await;
        while requests.try_join_next().is_some() {}
        let (log, client) = (log.clone(), client.clone());
        requests.spawn(async move {
            let failed = |error: anyhow::Error| Request::Failed(format!("{error:#}"));
            let sample =
                log.clock.sample(async { client.get().await.map_or_else(failed, Request::Served) }).await;
            log.edit(|history| history.requests.push(sample));
        });
    }
}

struct Client {
    resolver: Mutex<Resolver>,
    regions: Vec<Region>,
    app: WebApp,
}

impl Client {
    /// The region that served the page.
    async fn get(&self) -> Result<String> {
        let hostname = self.app.hostname();
        let lookup = async { self.resolver.lock().await.resolve(&hostname).await };
        let address = timeout(PATIENCE, lookup).await.ok().with_context(|| unanswered(&hostname))??;
        let region = self.regions.iter().find(|region| region.address == address);
        let region = region.with_context(|| format!("{address} is no region's address"))?;
        let page = fetch_within(PATIENCE, (address, self.app.port).into(), &hostname).await?;
        ensure!(page == region.cluster, "the page from {} says {page:?}", region.cluster);
        Ok(region.name.clone())
    }
}

fn unanswered(hostname: &str) -> String {
    format!("no name server answered for {hostname}")
}

struct Resolver {
    servers: Vec<SocketAddr>,
    /// An address, and when it expires.
    cached: Option<(IpAddr, Instant)>,
}

impl Resolver {
    /// Takes the servers in turn. It moves on from one that fails, and believes one that says there is no address.
    async fn resolve(&mut self, hostname: &str) -> Result<IpAddr> {
        if let Some((address, _)) = self.cached.filter(|(_, expires)| Instant::now() < *expires) {
            return Ok(address);
        }
        for _ in 0..self.servers.len() {
            self.servers.rotate_left(1);
            let Some(server) = self.servers.first() else { break };
            let Ok(reply) = ask(*server, hostname).await else { continue };
            if matches!(reply.code, ResponseCode::NoError | ResponseCode::NXDomain) {
                let address = reply.addresses.first();
                let address = *address.with_context(|| format!("{server} has no address for {hostname}"))?;
                self.cached = Some((address, Instant::now() + reply.ttl));
                return Ok(address);
            }
        }
        bail!(unanswered(hostname))
    }
}
