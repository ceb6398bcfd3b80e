//! Asks a provider's own name servers whether a change has arrived.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};
use outrigger_dns::client;
use outrigger_model::Hostname;
use outrigger_model::traffic::TrafficTable;

use crate::{Output, Pending, PendingNames, Writers};

const AT_ONCE: usize = 16;

/// The output for external-dns. Every hub writes [`crate::Endpoints`], so the leader only has to ask.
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
}

impl Output for Confirmer {
    const WRITERS: Writers = Writers::Leader;
    /// Each name takes two queries at each of the provider's servers.
    const REREAD_AFTER: Duration = Duration::from_secs(600);

    fn reread(&mut self) {
        self.seen.clear();
    }

    async fn apply(&mut self, table: &Arc<TrafficTable>) -> Result<PendingNames> {
        let served = table.records_in(&self.domain).filter(|record| !record.targets.is_empty());
        let wanted = BTreeMap::from_iter(served.map(|record| (record.hostname.clone(), record.addresses())));
        self.seen.retain(|name, addresses| wanted.get(name) == Some(addresses));
        let unseen = Vec::from_iter(wanted.keys().filter(|name| !self.seen.contains_key(name)).cloned());
        let mut pending = PendingNames::new();
        for server in self.servers.iter().filter(|_| !unseen.is_empty()) {
            let address = client::locate(server).await?;
            // A server that does not have the zone is not asked for every name in it.
            client::addresses(address, &self.domain)
                .await
                .with_context(|| format!("cannot confirm at {server}"))?;
            let ask = |name| ask(address, name);
            let answers: Vec<_> =
                (stream::iter(unseen.clone()).map(ask).buffer_unordered(AT_ONCE).try_collect().await)
                    .with_context(|| format!("cannot confirm at {server}"))?;
            for (name, found) in answers {
                if found.is_none() {
                    pending.insert(name.to_string(), Pending::Unanswered);
                } else if found.as_ref() != wanted.get(&name) {
                    pending.entry(name.to_string()).or_insert(Pending::Propagating);
                }
            }
        }
        self.seen = wanted.into_iter().filter(|(name, _)| !pending.contains_key(name.as_str())).collect();
        Ok(pending)
    }
}

/// An error code for one name says nothing of the others, so it counts only as a missing answer.
async fn ask(server: SocketAddr, name: Hostname) -> Result<(Hostname, Option<BTreeSet<IpAddr>>)> {
    match client::addresses(server, &name).await {
        Ok(found) => Ok((name, Some(found))),
        Err(error) if error.is::<client::ErrorCode>() => Ok((name, None)),
        Err(error) => Err(error),
    }
}
