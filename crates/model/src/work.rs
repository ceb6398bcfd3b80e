//! What the hubs ask of one agent.

use std::collections::BTreeSet;

use crate::{
    AppId, ClusterName, Epoch, FrontDoor, HealthCheck, Hostname, HubName, ProbeTiming, Region, RevisionId,
    Route,
};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Work {
    pub epoch: Epoch,
    pub hubs: Vec<HubContact>,
    /// The ClusterMember's `addresses`.
    pub addresses: Vec<String>,
    /// An app that is missing here is left alone. Only [`Intent::Remove`] deletes.
    pub assignments: Vec<Assignment>,
    pub probes: Vec<ProbeTarget>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HubContact {
    pub name: HubName,
    pub region: Region,
    /// `host:port`.
    pub address: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Assignment {
    pub app: AppId,
    pub intent: Intent,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Intent {
    Run {
        revision: RevisionId,
        routes: Vec<Route>,
        /// Routes added since the site started. They do not count towards its availability, and their
        /// front doors are reported once they have an endpoint: a new route must not fail a working one.
        new_routes: BTreeSet<Hostname>,
        /// Whether the app may write cluster-scoped objects and other namespaces.
        trusted: bool,
        timing: ProbeTiming,
    },
    Remove,
}

/// A site in another region. It passes when every check does.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ProbeTarget {
    pub app: AppId,
    pub cluster: ClusterName,
    pub checks: Vec<Check>,
    /// Changes with `checks`, and comes back with the result.
    pub digest: u64,
    /// The site is starting, and traffic may be waiting for its first pass.
    pub eager: bool,
    pub timing: ProbeTiming,
}

/// What a probe's result is about: an app, a cluster, and the [`ProbeTarget::digest`].
pub type ProbeKey = (AppId, ClusterName, u64);

impl ProbeTarget {
    pub fn key(&self) -> ProbeKey {
        (self.app.clone(), self.cluster.clone(), self.digest)
    }
}

/// Passes when any of the front door's addresses does.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Check {
    pub hostname: Hostname,
    pub front_door: FrontDoor,
    pub kind: HealthCheck,
}
