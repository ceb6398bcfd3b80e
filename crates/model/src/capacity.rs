//! What apps ask of a cluster, and what a cluster has to offer.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    iter::Sum,
    ops::Add,
};

use serde::{Deserialize, Serialize};

use crate::{AppId, FewMap, Requirement};

/// As in a pod's requests. Sums and differences saturate.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Resources {
    pub millicores: u64,
    pub bytes: u64,
    pub pods: u64,
}

impl Resources {
    fn with(self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        Self {
            millicores: combine(self.millicores, other.millicores),
            bytes: combine(self.bytes, other.bytes),
            pods: combine(self.pods, other.pods),
        }
    }

    pub fn less(self, other: Self) -> Self {
        self.with(other, u64::saturating_sub)
    }

    pub fn at_least(self, other: Self) -> Self {
        self.with(other, u64::max)
    }

    pub fn times(self, count: u32) -> Self {
        self.with(self, |amount, _| amount.saturating_mul(count.into()))
    }

    pub fn covers(self, need: Self) -> bool {
        need.less(self) == Self::default()
    }

    /// How many times `need` fits.
    pub fn holds(self, need: Self) -> u64 {
        let each = self.with(need, |have, need| have.checked_div(need).unwrap_or(u64::MAX));
        each.millicores.min(each.bytes).min(each.pods)
    }
}

impl Add for Resources {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.with(other, u64::saturating_add)
    }
}

impl Sum for Resources {
    fn sum<Items: Iterator<Item = Self>>(items: Items) -> Self {
        items.fold(Self::default(), Add::add)
    }
}

impl fmt::Display for Resources {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { millicores, bytes, pods } = self;
        let plural = if *pods == 1 { "" } else { "s" };
        write!(formatter, "{millicores}m CPU and {}Mi in {pods} pod{plural}", bytes.div_ceil(1 << 20))
    }
}

/// What an agent sees of its nodes and pods.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Capacity {
    /// Over the nodes that take new pods.
    pub free: Resources,
    /// What is free on single nodes, leaving out those that another beats in every respect.
    pub roomiest: Vec<Resources>,
    /// The requests of each app's scheduled pods, which `free` is already short of.
    pub used: BTreeMap<AppId, Resources>,
    /// What is free on the nodes that `free` leaves out for their taints, by the key of each node's first taint.
    pub tainted: BTreeMap<String, Resources>,
}

/// A revision's workloads, so that the planner never has to open one. The key is `KIND NAME`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Footprint {
    pub workloads: FewMap<String, Workload>,
    /// What each override changes, in their order.
    pub variants: Vec<Variant>,
    /// `None` at the first feature level.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub contents: Option<Contents>,
}

/// What a revision has that cannot simply run in any site, or in several.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Contents {
    /// The first few PVCs, or claim templates, that it may write to.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub pvcs: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub has_cron_jobs: bool,
    /// It was accepted before the fleet's upgrade was finished. See [`crate::session::SiteCopy::is_strict`].
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub predates_upgrade: bool,
    /// Of the Deployments and StatefulSets that a Service selects, by `KIND NAME`.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub backends: BTreeMap<String, PodTemplate>,
    /// The first few keys of the node taints that its pods tolerate. An empty key stands for all.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub tolerated_taints: BTreeSet<String>,
    /// The first thing in it that only a trusted app may have.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub needs_trust: Option<String>,
}

/// What decides whether a new revision takes a workload's pods away for a while.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PodTemplate {
    /// Changes with whatever restarts the pods. It is keyed, since that includes Secrets.
    pub digest: String,
    pub update: UpdateStrategy,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum UpdateStrategy {
    /// An old pod stays until a new one is ready, or until someone deletes it.
    KeepsOldPods,
    /// Up to this many old pods stop before their replacements start.
    StopsPods(u32),
    /// Up to this share of them does, rounded down.
    StopsPercent(u32),
}

impl UpdateStrategy {
    pub fn stops_all_of(self, replicas: u32) -> bool {
        match self {
            _ if replicas == 0 => false,
            Self::KeepsOldPods => false,
            Self::StopsPods(count) => count >= replicas,
            Self::StopsPercent(percent) => percent >= 100,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Workload {
    /// For one that is autoscaled, the least.
    pub replicas: u32,
    pub pod: Resources,
    /// A DaemonSet or a Pod is not.
    pub is_scalable: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variant {
    pub audience: Audience,
    pub replicas: BTreeMap<String, u32>,
    pub pods: BTreeMap<String, Resources>,
}

/// The sites that an override is for.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Audience {
    pub selector: Vec<Requirement>,
    /// Only standbys, or only active sites.
    pub standby: Option<bool>,
}

impl Audience {
    pub fn includes<'a>(&self, label: impl Fn(&str) -> Option<&'a str>, as_standby: bool) -> bool {
        self.standby.is_none_or(|standby| standby == as_standby)
            && self.selector.iter().all(|requirement| requirement.test.passes(label(&requirement.key)))
    }
}
