//! What an agent says about its cluster. Reports stay out of the raft log.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use crate::{
    AppId, Capacity, CronReport, FeatureLevel, FencingToken, FewMap, FrontDoor, HookResults, Hostname,
    Region, RevisionId, Shape,
    session::{Certificates, ProbeKey},
};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Report {
    pub version: ReportVersion,
    /// When false, `sites` is out of date and is ignored; `probes` still counts.
    pub api_reachable: bool,
    /// The regions of the hubs that the agent hears from.
    pub reached_regions: BTreeSet<Region>,
    /// Only the sites that the agent has looked at since it started.
    pub sites: BTreeMap<AppId, Arc<SiteReport>>,
    /// Only the targets whose probes are decided.
    pub probes: BTreeMap<ProbeKey, ProbeResult>,
    /// `None` when the agent may not list nodes and pods, or has not yet.
    pub capacity: Option<Capacity>,
    /// The namespaces that the agent is confined to. Empty if it is not.
    pub only_namespaces: Vec<String>,
    pub preflights: BTreeMap<AppId, PreflightResult>,
    /// Of the credentials that the agent has stored.
    pub trust_generation: u64,
    /// The highest that the agent can follow.
    pub feature_level: FeatureLevel,
    /// Why the agent's last known state is not stored, so that a restart of the agent would lose it.
    pub last_known_state_problem: Option<String>,
}

/// The answer to a [`crate::session::Preflight`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PreflightResult {
    pub revision: RevisionId,
    /// What to fix.
    pub problem: Option<String>,
    /// What the agent could not find out, or has yet to, and what would let it. That is no fault of the cluster.
    pub unknown: Option<String>,
    /// Where the app does not run: those that its Ingresses and Gateways would serve.
    pub certificates: Certificates,
}

impl PreflightResult {
    pub fn passed(revision: RevisionId) -> Self {
        Self { revision, problem: None, unknown: None, certificates: Certificates::new() }
    }
}

/// A failure that no wait will mend, such as that of a Job.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RevisionFailure {
    pub revision: RevisionId,
    pub cause: String,
}

/// The latest correction of changes that someone else made to an app's objects.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Drift {
    /// Tells it from the one before.
    pub id: u64,
    pub description: String,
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
    pub front_doors: FewMap<Hostname, FrontDoor>,
    /// The shape in which `converged` is rolled out.
    pub shape: Shape,
    /// What the rollout waits for. Like `detail`, it holds no counter or time.
    pub pending: Option<String>,
    /// The replicas of each autoscaled workload, by `KIND NAME`.
    pub load: BTreeMap<String, u32>,
    pub drift: Option<Drift>,
    /// The kubelet has reported the end of every writer pod with this token, and no other can start.
    pub fenced: Option<FencingToken>,
    pub hooks: HookResults,
    /// The answer of the `lag` hook that has passed in `hooks`.
    pub lag: Option<Duration>,
    /// The writable PVCs that the app's custom resources have led to. `None` while that is not known.
    pub operator_pvcs: Option<BTreeSet<String>>,
    pub cron: Option<CronReport>,
    /// The Services behind its routes that have no ready endpoint while others do, as `Service NAMESPACE/NAME`.
    /// The site is still available.
    pub missing_backends: BTreeSet<String>,
    /// Those that its front doors last served to its own agent.
    pub certificates: Certificates,
    pub failure: Option<RevisionFailure>,
    /// The latest revision of which a container has started here with a writable PVC.
    pub ran_on_volume: Option<RevisionId>,
    /// It is not converged because an object that has left the app is kept for the prune delay.
    pub awaits_prune: bool,
}

impl SiteReport {
    pub fn new(availability: Availability, detail: impl Into<String>) -> Self {
        Self {
            availability,
            detail: detail.into(),
            converged: None,
            apply_error: None,
            front_doors: FewMap::default(),
            shape: Shape::default(),
            pending: None,
            load: BTreeMap::new(),
            drift: None,
            fenced: None,
            hooks: HookResults::new(),
            lag: None,
            operator_pvcs: None,
            cron: None,
            missing_backends: BTreeSet::new(),
            certificates: Certificates::new(),
            failure: None,
            ran_on_volume: None,
            awaits_prune: false,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Availability {
    /// Every route has a ready endpoint and its front door answers. With no route: all is applied and
    /// every workload has a ready pod.
    Available,
    /// A route has no ready endpoint. With no route: no workload has a ready pod.
    NoEndpoints,
    Unavailable,
    /// The answer to [`crate::session::Intent::Remove`] or [`crate::session::Intent::Release`], once that is done.
    Removed,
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
