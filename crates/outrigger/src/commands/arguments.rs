//! Arguments that several commands share. The structs have no doc comments, which clap would show in
//! place of the command's.

use std::{fmt, num::NonZeroU32, path::PathBuf, time::Duration};

use anyhow::{Result, anyhow};
use outrigger_model::{ClusterName, Region};
use outrigger_wire::admin::{self, place};

use super::parse_duration;

#[derive(clap::Args)]
pub struct Reason {
    /// Why, in one line, for the audit trail
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    pub reason: String,
}

#[derive(clap::Args)]
pub struct Wait {
    /// Return once the order is stored
    #[arg(long)]
    pub no_wait: bool,
    /// How long to wait; the order stays in force either way
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = parse_duration, conflicts_with = "no_wait")]
    pub timeout: Duration,
}

impl Wait {
    /// `None` with `--no-wait`. `see` is the command that shows what the order waits for.
    pub async fn until<T>(&self, see: &str, end: impl Future<Output = Result<T>>) -> Result<Option<T>> {
        if self.no_wait {
            return Ok(None);
        }
        let limit = self.timeout;
        let late = |_| anyhow!("the order stands, but is not done after {limit:?}; see `outrigger {see}`");
        tokio::time::timeout(limit, end).await.map_err(late)?.map(Some)
    }
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct Place {
    /// The cluster
    cluster: Option<ClusterName>,
    /// All the clusters of this region
    #[arg(long)]
    region: Option<Region>,
}

impl Place {
    pub fn message(&self) -> Option<admin::Place> {
        let cluster = self.cluster.as_ref().map(|name| place::Place::Cluster(name.to_string()));
        let region = self.region.as_ref().map(|name| place::Place::Region(name.to_string()));
        Some(admin::Place { place: cluster.or(region) })
    }

    pub fn covers(&self, cluster: &admin::Cluster) -> bool {
        self.cluster.iter().any(|name| name.as_str() == cluster.name)
            || self.region.iter().any(|name| name.as_str() == cluster.region)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cluster.iter().try_for_each(|cluster| write!(formatter, "{cluster}"))?;
        self.region.iter().try_for_each(|region| write!(formatter, "region {region}"))
    }
}

#[derive(clap::Args)]
pub struct NameServer {
    /// A MaxMind database, for the countries and continents in a DNSZone's areas; read at the start
    #[arg(long, value_name = "FILE")]
    geoip: Option<PathBuf>,
    /// The most UDP replies a second to one /24 or /56; beyond it, clients are sent to TCP [default: no limit]
    #[arg(long, value_name = "N")]
    dns_rate_limit: Option<NonZeroU32>,
}

impl From<NameServer> for outrigger_dns::Settings {
    fn from(NameServer { geoip, dns_rate_limit }: NameServer) -> Self {
        Self { geoip, rate_limit: dns_rate_limit }
    }
}

/// Empty for `None`, as proto3 has it.
pub fn or_empty(value: Option<&impl ToString>) -> String {
    value.map(ToString::to_string).unwrap_or_default()
}
