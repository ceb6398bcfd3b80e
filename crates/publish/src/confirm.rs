//! Asks a provider's own name servers whether a change has arrived.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
};

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};
use outrigger_dns::client;
use outrigger_model::{Hostname, Publication};

const AT_ONCE: usize = 16;

pub struct Confirmer {
    servers: Vec<String>,
    domain: Hostname,
    /// What every server was last seen to answer.
    seen: BTreeMap<Hostname, BTreeSet<IpAddr>>,
}

impl Confirmer {
    pub fn new(servers: &[String], domain: &Hostname) -> Self {
        Self { servers: servers.to_vec(), domain: domain.clone(), seen: BTreeMap::new() }
    }

    pub fn forget(&mut self) {
        self.seen.clear();
    }

    /// The names for which some server still gives other addresses.
    pub async fn lagging(&mut self, publication: &Publication) -> Result<BTreeSet<Hostname>> {
        let served = publication.records_in(&self.domain).filter(|record| !record.targets.is_empty());
        let wanted = BTreeMap::from_iter(served.map(|record| (record.hostname.clone(), record.addresses())));
        self.seen.retain(|name, addresses| wanted.get(name) == Some(addresses));
        let unseen = Vec::from_iter(wanted.keys().filter(|name| !self.seen.contains_key(name)).cloned());
        let mut lagging = BTreeSet::new();
        for server in self.servers.iter().filter(|_| !unseen.is_empty()) {
            let address = client::locate(server).await?;
            let ask = |name: Hostname| async move {
                client::addresses(address, &name).await.map(|found| (name, found))
            };
            let answers: Vec<_> =
                (stream::iter(unseen.clone()).map(ask).buffer_unordered(AT_ONCE).try_collect().await)
                    .with_context(|| format!("cannot confirm at {server}"))?;
            lagging.extend(
                answers
                    .into_iter()
                    .filter(|(name, found)| wanted.get(name) != Some(found))
                    .map(|(name, _)| name),
            );
        }
        self.seen = wanted.into_iter().filter(|(name, _)| !lagging.contains(name)).collect();
        Ok(lagging)
    }
}
