//! Which clusters may run an app, and how its replicas are shared among them.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};

use crate::{App, ClusterName, Fleet, Member, Region};

pub const CLUSTER_LABEL: &str = "outrigger.dev/cluster";
pub const REGION_LABEL: &str = "outrigger.dev/region";
pub const ZONE_LABEL: &str = "outrigger.dev/zone";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Placement {
    /// All must hold.
    pub selector: Vec<Requirement>,
    pub prefer: Vec<ClusterName>,
    pub active: ActiveCount,
    pub standby: u32,
    /// Empty means any.
    pub allowed_regions: Vec<Region>,
    pub tolerations: Vec<Toleration>,
    pub spread: Spread,
    pub division: Division,
    /// A standby's replicas, as a share of an active site's.
    pub standby_percent: u32,
    pub ignore_capacity: bool,
}

impl Default for Placement {
    fn default() -> Self {
        Self {
            selector: Vec::new(),
            prefer: Vec::new(),
            active: ActiveCount::Exactly(1),
            standby: 1,
            allowed_regions: Vec::new(),
            tolerations: Vec::new(),
            spread: Spread::default(),
            division: Division::Copied,
            standby_percent: 100,
            ignore_capacity: false,
        }
    }
}

/// Why an app may not be in a cluster at all.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exclusion<'a> {
    Namespace,
    Selector,
    Region,
    Taint(&'a Taint),
}

impl App {
    pub fn selects(&self, name: &ClusterName, member: &Member) -> bool {
        self.exclusion(name, member).is_none()
    }

    pub fn exclusion<'a>(&self, name: &ClusterName, member: &'a Member) -> Option<Exclusion<'a>> {
        let placement = &self.spec.placement;
        if !member.allowed_namespaces.is_empty() && !member.allowed_namespaces.contains(&self.namespace) {
            Some(Exclusion::Namespace)
        } else if !member.matches(name, &placement.selector) {
            Some(Exclusion::Selector)
        } else if !placement.allowed_regions.is_empty() && !placement.allowed_regions.contains(&member.region)
        {
            Some(Exclusion::Region)
        } else {
            placement
                .untolerated(member)
                .find(|taint| taint.effect == Effect::NoExecute)
                .map(Exclusion::Taint)
        }
    }
}

impl Placement {
    /// Each of these keeps a new site out.
    pub fn untolerated<'a>(&self, member: &'a Member) -> impl Iterator<Item = &'a Taint> {
        member.taints.iter().filter(|taint| !self.tolerations.iter().any(|given| given.covers(taint)))
    }
}

impl Member {
    pub fn matches(&self, name: &ClusterName, selector: &[Requirement]) -> bool {
        selector.iter().all(|requirement| requirement.test.passes(self.label(name, &requirement.key)))
    }

    pub fn label<'a>(&'a self, name: &'a ClusterName, key: &str) -> Option<&'a str> {
        match key {
            CLUSTER_LABEL => Some(name.as_str()),
            REGION_LABEL => Some(self.region.as_str()),
            ZONE_LABEL if self.zone.is_some() => self.zone.as_deref(),
            key => self.labels.get(key).map(String::as_str),
        }
    }

    /// Everything that a selector sees.
    pub fn all_labels(&self, name: &ClusterName) -> BTreeMap<String, String> {
        let own = [(CLUSTER_LABEL, name.as_str()), (REGION_LABEL, self.region.as_str())];
        let own = own.into_iter().chain(self.zone.as_deref().map(|zone| (ZONE_LABEL, zone)));
        self.labels.clone().into_iter().chain(own.map(|(key, value)| (key.into(), value.into()))).collect()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ActiveCount {
    Exactly(u32),
    All,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Requirement {
    pub key: String,
    pub test: LabelTest,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum LabelTest {
    In(Vec<String>),
    NotIn(Vec<String>),
    Exists,
    DoesNotExist,
}

impl LabelTest {
    pub fn passes(&self, value: Option<&str>) -> bool {
        let is_listed = |values: &[String]| values.iter().any(|listed| Some(listed.as_str()) == value);
        match self {
            Self::In(values) => is_listed(values),
            Self::NotIn(values) => !is_listed(values),
            Self::Exists => value.is_some(),
            Self::DoesNotExist => value.is_none(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Taint {
    pub key: String,
    pub value: String,
    pub effect: Effect,
}

impl fmt::Display for Taint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let equals = if self.value.is_empty() { "" } else { "=" };
        write!(formatter, "{}{equals}{}:{:?}", self.key, self.value, self.effect)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Effect {
    /// No new site starts there.
    NoSchedule,
    /// Sites also leave, once they are replaced.
    NoExecute,
}

/// What is `None` matches anything.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Toleration {
    pub key: Option<String>,
    pub value: Option<String>,
    pub effect: Option<Effect>,
}

impl Toleration {
    fn covers(&self, taint: &Taint) -> bool {
        self.key.iter().all(|key| *key == taint.key)
            && self.value.iter().all(|value| *value == taint.value)
            && self.effect.is_none_or(|effect| effect == taint.effect)
    }
}

/// Limits on an app's sites, active and standby together.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spread {
    pub max_per_region: Option<u32>,
    pub max_per_zone: Option<u32>,
}

/// How each workload's replicas go to the active sites.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Division {
    Copied,
    /// The first that matches a cluster counts. With none, it weighs 1.
    Weighted(Vec<Weight>),
    ByCapacity,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Weight {
    pub selector: Vec<Requirement>,
    pub weight: u32,
}

impl Fleet {
    pub fn weight_of(&self, cluster: &ClusterName, weights: &[Weight]) -> u32 {
        let member = self.members.get(cluster);
        let matching = weights.iter().find(|one| member.is_some_and(|it| it.matches(cluster, &one.selector)));
        matching.map_or(1, |one| one.weight)
    }
}
