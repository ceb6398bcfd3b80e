//! What the hubs ask of one agent.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use crate::{
    AppId, ApplyPolicy, Backend, CheckOptions, ClusterName, CronOrder, Epoch, FrontDoor, HealthCheck, Hook,
    HookCall, HookSpec, Hostname, HubName, IpNet, ProbeTiming, Region, RevisionId, Route, Shape,
    access::Revoked,
};

/// Its lists are sorted by [`crate::session::Keyed::key`].
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Work {
    pub epoch: Epoch,
    pub hubs: Vec<HubContact>,
    /// The ClusterMember's `addresses`.
    pub addresses: Vec<String>,
    /// Its `probeRanges`.
    pub probe_ranges: Vec<IpNet>,
    /// An app that is missing here is left alone. Only [`Intent::Remove`] deletes.
    pub assignments: Vec<Arc<Assignment>>,
    pub probes: Vec<Arc<ProbeTarget>>,
    /// What an override's selector sees of this cluster.
    pub labels: BTreeMap<String, String>,
    pub preflights: Vec<Arc<Preflight>>,
    /// To keep for hubs that are restored. `None` if a later release wrote it, and this one cannot read it.
    pub last_known_apps: Option<crate::LastKnownApps>,
    /// For the same purpose. In a delta it is empty unless it has changed.
    pub revoked: Revoked,
    /// An agent whose own is lower renews its certificate. See [`crate::Fleet::trust_generation`].
    pub trust_generation: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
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
    /// The one that is under way for the app. It is only logged.
    pub failover: Option<crate::FailoverTrace>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
#[allow(clippy::large_enum_variant, reason = "nearly all are runs")]
pub enum Intent {
    Run {
        copy: SiteCopy,
        routes: Vec<Route>,
        /// Routes added since the site started. They do not count towards its availability, and their
        /// front doors are reported once they have an endpoint: a new route must not fail a working one.
        /// The same goes for a [`crate::FormerRoute`].
        new_routes: BTreeSet<Hostname>,
        timing: ProbeTiming,
        /// Those that are to run now. `None` for an app that has no hooks.
        hooks: Option<Vec<HookCall>>,
    },
    Remove,
    /// Forget the app, and leave its objects.
    Release,
}

/// What decides an app's objects in one cluster, beside the cluster's labels.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SiteCopy {
    pub revision: RevisionId,
    pub shape: Shape,
    /// Whether the app may write cluster-scoped objects and other namespaces.
    pub trusted: bool,
    pub apply_policy: ApplyPolicy,
    /// What a guard and the hubs sign their messages with. A hub adds it as it sends the work.
    pub lease_key: Option<String>,
    /// With `None`, CronJobs are applied as they were declared.
    pub cron: Option<CronOrder>,
    /// False for a revision from before the fleet's upgrade was finished. That is applied and judged by the first
    /// release's rules wherever today's could restart a pod or move traffic.
    pub is_strict: bool,
}

/// Asks whether a cluster could run an app as its active site.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Preflight {
    pub app: AppId,
    pub copy: SiteCopy,
    /// The cluster runs that revision as a standby, which proves most of it.
    pub is_running: bool,
    /// The hooks that a takeover or the next upgrade would run there.
    pub hooks: BTreeMap<Hook, HookSpec>,
    pub routes: Vec<Route>,
    /// The cluster is not to be judged by the nodes that it has now.
    pub ignores_capacity: bool,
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
    pub options: CheckOptions,
}

impl Route {
    /// An Ingress or Gateway controller answers at its front door, whatever becomes of the app.
    pub fn is_behind_a_controller(&self) -> bool {
        !matches!(self.backend, Backend::Service { .. })
    }

    pub fn check_of(&self, front_door: FrontDoor) -> Check {
        let (hostname, kind) = (self.hostname.clone(), self.check.clone());
        Check { hostname, front_door, kind, options: self.check_options.clone() }
    }
}
