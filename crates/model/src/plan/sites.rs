//! Where one app runs, what was concluded of each site, and what DNS says.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    net::IpAddr,
    time::Duration,
};

use serde::{Deserialize, Serialize};

use crate::{
    Backup, ClusterName, CronPlan, DataRecord, FewMap, FormerRoute, FrontDoor, Hook, HookRun, Hostname,
    Region, Restore, RevisionId, Rollout, RouteEdit, Upgrade, WriterLease, WriterRole, is_default, listed,
    status::Blocker,
};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    pub sites: FewMap<ClusterName, Site>,
    /// No set is empty.
    pub records: FewMap<Hostname, BTreeSet<IpAddr>>,
    /// What the planner is waiting for, if the app is not yet where it should be.
    pub waiting: Option<String>,
    /// The clusters that a failback returns traffic to.
    #[serde(default)]
    pub homes: BTreeSet<ClusterName>,
    /// An operator moved traffic away from a working home, so it does not return unasked.
    #[serde(default)]
    pub stays_by_order: bool,
    /// An order, a drain or the first placement has yet to run its course, which a freeze lets it do.
    #[serde(default)]
    pub is_settling: bool,
    /// The last move of traffic and its cause. It outlasts the audit trail.
    #[serde(default)]
    pub last_move: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failover: Option<crate::LatestFailover>,
    #[serde(default)]
    pub rollout: Rollout,
    #[serde(default, skip_serializing_if = "is_default")]
    pub shift: Option<Shift>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub data: Option<DataRecord>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cron: Option<CronPlan>,
    /// Of the resource that it was made for. An edit is not carried out just because it is accepted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub generation: i64,
    #[serde(flatten)]
    pub readiness: Readiness,
    #[serde(flatten)]
    pub sizing: Sizing,
    #[serde(flatten)]
    pub lifecycle: LifecyclePlan,
    #[serde(flatten)]
    pub edits: RouteEdits,
}

/// Whether the app would have somewhere to go.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Readiness {
    /// For each region that serves the app, why the app would have nowhere to go if it were lost.
    #[serde(default, skip_serializing_if = "is_default")]
    pub blockers: BTreeMap<Region, Blocker>,
    /// Only at the first feature level, where it stands for all of `blockers`.
    pub failover_blocker: Option<String>,
    /// Clusters with no site that are checked as places for a cold start.
    #[serde(default, skip_serializing_if = "is_default")]
    pub candidates: BTreeSet<ClusterName>,
}

/// What the sites' replica counts go by.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sizing {
    /// For a division by capacity: each active cluster's weight, as of the last change among them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub shares: BTreeMap<ClusterName, u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub load: Load,
}

/// What a stateful app needs beyond a place to run.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LifecyclePlan {
    #[serde(rename = "seat", default, skip_serializing_if = "is_default")]
    pub writer_lease: Option<WriterLease>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub hooks: BTreeMap<Hook, HookRun>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub upgrade: Option<Upgrade>,
    /// Oldest first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub backups: Vec<Backup>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub restore: Option<Restore>,
}

/// What is left of the routes as they were before an edit.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RouteEdits {
    /// Set by an edit that lowers the TTL, until the answers from before it have expired and drained.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub former_ttl: Option<FormerTtl>,
    /// Oldest first. Their answers are not in `records`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub former_routes: Vec<FormerRoute>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub route_edit: Option<Box<RouteEdit>>,
}

/// Traffic that is moving in steps. The sites on both sides are published.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shift {
    pub from: BTreeSet<ClusterName>,
    pub to: BTreeSet<ClusterName>,
    /// Of the answers, those that are given as they will be afterwards.
    pub percent: u32,
    /// An automatic failback, which no order or drain keeps going.
    pub is_unasked: bool,
}

impl fmt::Display for Shift {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}% of traffic has left {}", self.percent, listed(&self.from))
    }
}

/// The replicas that each autoscaled workload last had, over all the sites in DNS.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Load {
    pub replicas: BTreeMap<String, u32>,
    /// Traffic is moving, or has lately. The active sites are sized for this load, and it is not updated.
    pub is_held: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct FormerTtl {
    pub ttl: Duration,
    /// The log index of the edit.
    pub lowered_at: u64,
}

impl Plan {
    /// The sites that DNS points at.
    pub fn published(&self) -> impl Iterator<Item = (&ClusterName, &Site)> {
        self.sites.iter().filter(|(_, site)| site.traffic == Traffic::Published)
    }

    pub fn is_published(&self, cluster: &ClusterName) -> bool {
        self.sites.get(cluster).is_some_and(|site| site.traffic == Traffic::Published)
    }

    /// Whether a name keeps its last answer, for want of a verified one. That leads to no published site.
    pub fn keeps_last_answer(&self) -> bool {
        self.records.iter().any(|(hostname, addresses)| {
            let doors = || self.published().filter_map(|(_, site)| site.front_doors.get(hostname));
            addresses.iter().any(|address| !doors().any(|door| door.addresses.contains(address)))
        })
    }

    /// The cluster whose writer has been told to stop, and is not yet known to have.
    pub fn unfenced(&self) -> Option<&ClusterName> {
        self.lifecycle
            .writer_lease
            .as_ref()
            .filter(|writer| writer.step == crate::Step::Fence)
            .map(|writer| &writer.cluster)
    }

    /// Whether DNS still points at a site that has failed.
    pub fn is_blocked(&self) -> bool {
        self.published().any(|(_, site)| site.has_failed())
    }

    /// Gives a revision whose rollout has halted another trial, and returns that halt.
    pub fn retry_rollout(&mut self) -> Option<crate::Halt> {
        let halt = self.rollout.halt.take()?;
        self.rollout.trial = None;
        self.rollout.has_passed = false;
        self.lifecycle.upgrade.take_if(|upgrade| upgrade.has_failed && upgrade.stage == crate::Stage::Over);
        Some(halt)
    }

    pub fn is_at_home(&self) -> bool {
        self.homes.iter().all(|home| self.is_published(home))
    }
}

/// One app in one cluster.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Site {
    pub region: Region,
    pub role: Role,
    pub traffic: Traffic,
    pub health: Health,
    /// The evidence for `health`, or an alert about a healthy site.
    pub reason: String,
    /// `tolerate` or `startTimeout` ran out.
    pub overdue: bool,
    pub revision: RevisionId,
    /// The last revision that was seen fully rolled out.
    pub converged: Option<RevisionId>,
    pub apply_error: Option<String>,
    pub front_doors: FewMap<Hostname, FrontDoor>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub shape: Shape,
    /// What its rollout waits for, in its agent's words.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pending: Option<String>,
    /// The id of the last correction of drift that is in the audit trail.
    #[serde(default, skip_serializing_if = "is_default")]
    pub drift_seen: u64,
    /// Only at the first feature level, where it stands for an entry in [`DataRecord::replicas`].
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_replica: bool,
    /// It has yet to take the plan's [`RouteEdit`].
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_earlier_routes: bool,
}

impl Site {
    pub fn new(region: Region, revision: RevisionId) -> Self {
        Self {
            region,
            role: Role::Standby,
            traffic: Traffic::Never,
            health: Health::Starting,
            reason: crate::status::NOT_REPORTED_YET.to_owned(),
            overdue: false,
            revision,
            converged: None,
            apply_error: None,
            front_doors: FewMap::default(),
            shape: Shape::default(),
            pending: None,
            drift_seen: 0,
            has_replica: false,
            has_earlier_routes: false,
        }
    }

    /// All that is amiss with it, for a status.
    pub fn message(&self) -> String {
        let mut parts = Vec::new();
        for part in
            [Some(&self.reason), self.apply_error.as_ref(), self.pending.as_ref()].into_iter().flatten()
        {
            if !part.is_empty() && !parts.contains(&part.as_str()) {
                parts.push(part);
            }
        }
        parts.join("; ")
    }

    pub fn is_wanted(&self) -> bool {
        matches!(self.role, Role::Active | Role::Standby)
    }

    /// Whether it is to be replaced.
    pub fn has_failed(&self) -> bool {
        self.health == Health::Down || self.overdue
    }

    pub fn is_converged(&self) -> bool {
        self.converged.as_ref() == Some(&self.revision)
    }

    pub fn phase(&self) -> Phase {
        match (self.role, self.traffic) {
            (Role::Removing, _) => Phase::Removing,
            (Role::Retiring, _) => Phase::Draining,
            _ if self.health == Health::Starting => Phase::Starting,
            _ if !self.is_converged() => Phase::Updating,
            (_, Traffic::Published) => Phase::Serving,
            _ => Phase::Running,
        }
    }
}

/// How one site's copy differs from the revision.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    /// Set only for an app whose standbys differ from its active sites.
    pub as_standby: bool,
    /// By `KIND NAME`. For a workload that is autoscaled, the least.
    pub replicas: BTreeMap<String, u32>,
    /// Set for every site of a single writer.
    #[serde(rename = "duty", default, skip_serializing_if = "is_default")]
    pub writer_role: Option<WriterRole>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    /// Takes traffic, or will once it is verified.
    Active,
    Standby,
    /// No longer wanted; runs until its removal is safe.
    Retiring,
    /// Its agent has been told to delete it.
    Removing,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Traffic {
    Never,
    Published,
    /// Out of DNS, but caches and open connections may still lead to it.
    Withdrawn,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Health {
    Starting,
    Healthy,
    Degraded,
    Unobserved,
    Unknown,
    Down,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Starting,
    Updating,
    Serving,
    Running,
    Draining,
    Removing,
}

/// Whether a cluster's agent is heard.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Link {
    NotJoined,
    Reporting,
    ApiLost,
    Silent,
}

macro_rules! display_as_variant {
    ($($type:ty),*) => {$(
        impl fmt::Display for $type {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(self, formatter)
            }
        }
    )*};
}

display_as_variant!(Role, Health, Phase, Link, crate::EventKind);
