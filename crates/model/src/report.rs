//! What an agent says about its cluster. Reports stay out of the raft log.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
};

use serde::{Deserialize, Serialize};

use crate::{AppId, Hostname, ProbeKey, Region, RevisionId};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Report {
    pub version: ReportVersion,
    /// When false, `sites` is out of date and is ignored; `probes` still counts.
    pub api_reachable: bool,
    /// The regions of the hubs that the agent hears from.
    pub reached_regions: BTreeSet<Region>,
    /// Only the sites that the agent has looked at since it started.
    pub sites: BTreeMap<AppId, SiteReport>,
    /// Only the targets whose probes are decided.
    pub probes: BTreeMap<ProbeKey, ProbeResult>,
}

/// Tells a changed report from a repeated one. `boot` is random for each run of an agent.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct ReportVersion {
    pub boot: u64,
    pub sequence: u64,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SiteReport {
    pub availability: Availability,
    /// Why it is not available or not converged. Holds no counter or time, since a change is a commit.
    pub detail: String,
    /// The revision that is applied and fully rolled out, if any is.
    pub converged: Option<RevisionId>,
    /// Set while the wanted revision cannot be applied without a person: the object and the cause.
    pub apply_error: Option<String>,
    pub front_doors: BTreeMap<Hostname, FrontDoor>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Availability {
    /// Every route has a ready endpoint and its front door answers. With no route: all is applied and
    /// every workload has a ready pod.
    Available,
    /// A route has no ready endpoint. With no route: no workload has a ready pod.
    NoEndpoints,
    Unavailable,
    /// The answer to [`crate::Intent::Remove`], once all is deleted.
    Removed,
}

/// Where clients reach one route of one site.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FrontDoor {
    pub addresses: BTreeSet<IpAddr>,
    pub port: u16,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ProbeResult {
    Pass,
    /// It passed, and has since failed too few times to fail. That votes for a site, but verifies none.
    Faltering,
    Fail {
        cause: String,
    },
}
