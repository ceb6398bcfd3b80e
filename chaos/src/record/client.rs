//! A visitor behind a caching resolver.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use outrigger_demo::{Region, WebApp, fetch_within};
use outrigger_promises::Request;
use tokio::task::JoinSet;

use super::{Log, PERIOD, Resolver, every};

/// How long a visitor waits for a page. With `PERIOD`, it also bounds the requests under way.
const PATIENCE: Duration = Duration::from_secs(5);

pub(super) async fn visit(log: Log, servers: Vec<SocketAddr>, regions: Vec<Region>, app: WebApp) {
    let resolver = Resolver::new(servers);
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
    resolver: Resolver,
    regions: Vec<Region>,
    app: WebApp,
}

impl Client {
    /// The region that served the page.
    async fn get(&self) -> Result<String> {
        let hostname = self.app.hostname();
        let address = self.resolver.resolve(&hostname).await?;
        let region = self.regions.iter().find(|region| region.address == address);
        let region = region.with_context(|| format!("{address} is no region's address"))?;
        let page = fetch_within(PATIENCE, (address, self.app.port).into(), &hostname).await?;
        ensure!(page == region.cluster, "the page from {} says {page:?}", region.cluster);
        Ok(region.name.clone())
    }
}
