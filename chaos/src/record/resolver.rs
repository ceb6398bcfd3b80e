//! A caching resolver, as a client has in front of the hubs.

use std::{
    net::{IpAddr, SocketAddr},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use hickory_proto::op::ResponseCode;
use outrigger_demo::ask;
use tokio::{sync::Mutex, time::timeout};

/// How long a client waits for an address.
const PATIENCE: Duration = Duration::from_secs(5);

/// It caches one answer, so use it for one name.
pub struct Resolver(Mutex<State>);

impl Resolver {
    pub fn new(servers: Vec<SocketAddr>) -> Self {
        Self(Mutex::new(State { servers, cached: None }))
    }

    pub async fn resolve(&self, hostname: &str) -> Result<IpAddr> {
        let lookup = async { self.0.lock().await.resolve(hostname).await };
        timeout(PATIENCE, lookup).await.ok().with_context(|| unanswered(hostname))?
    }
}

fn unanswered(hostname: &str) -> String {
    format!("no name server answered for {hostname}")
}

struct State {
    servers: Vec<SocketAddr>,
    /// An address, and when it expires.
    cached: Option<(IpAddr, Instant)>,
}

impl State {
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
