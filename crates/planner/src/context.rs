//! One app's view of a round of planning, and the questions that every rule asks of it.

use std::cell::Cell;

use outrigger_model::{App, AppId, Claim, ClusterName, FailoverMode, Hold, Link, Member, Site};

use crate::{
    Inputs,
    probers::Probers,
    requeue::{Clock, Dependencies},
    stable_hash::StableHash,
};

pub struct Context<'a> {
    pub inputs: Inputs<'a>,
    pub probers: &'a Probers,
    pub id: &'a AppId,
    pub app: &'a App,
    pub freeze: Option<&'a Hold>,
    pub clock: Clock,
    dependencies: Cell<Dependencies>,
    id_hash: StableHash,
}

impl<'a> Context<'a> {
    pub fn new(inputs: Inputs<'a>, probers: &'a Probers, id: &'a AppId, app: &'a App) -> Self {
        Self {
            inputs,
            probers,
            id,
            app,
            freeze: inputs.fleet.freeze_of(id),
            clock: Clock::at(inputs.now),
            dependencies: Cell::default(),
            id_hash: StableHash::new().and(id.as_str()),
        }
    }

    pub fn dependencies(&self) -> Dependencies {
        self.dependencies.get()
    }

    pub fn depend_on_other_clusters(&self) {
        self.dependencies.update(|so_far| Dependencies { other_clusters: true, ..so_far });
    }

    pub fn depend_on_other_apps(&self) {
        self.dependencies.update(|so_far| Dependencies { other_apps: true, ..so_far });
    }

    pub fn depend_on_dns(&self) {
        self.dependencies.update(|so_far| Dependencies { dns: true, ..so_far });
    }

    /// Whether traffic may leave a failed site with no order.
    pub fn is_automatic(&self) -> bool {
        self.app.spec.failover.mode == FailoverMode::Automatic && self.freeze.is_none()
    }

    pub fn is_suspended(&self) -> bool {
        self.app.spec.apply_policy.is_suspended
    }

    pub fn is_draining(&self, cluster: &ClusterName) -> bool {
        self.inputs.fleet.drain_of(cluster).is_some()
    }

    /// Whether the cluster's agent would refuse the app for its namespace.
    pub fn is_confined(&self, cluster: &ClusterName) -> bool {
        let Some(latest) = self.inputs.observations.fresh(cluster, self.inputs.now) else { return false };
        let only = &latest.report.only_namespaces;
        !only.is_empty() && !only.iter().any(|namespace| namespace == self.id.namespace())
    }

    pub fn eligible(&self) -> impl Iterator<Item = (&'a ClusterName, &'a Member)> + use<'a> {
        let (members, app) = (&self.inputs.fleet.members, self.app);
        let members = members.iter().map(|(name, member)| (name, &**member));
        members.filter(|(name, member)| app.selects(name, member))
    }

    /// `None` unless it is eligible.
    pub fn member(&self, cluster: &ClusterName) -> Option<(&'a ClusterName, &'a Member)> {
        let (name, member) = self.inputs.fleet.members.get_key_value(cluster)?;
        self.app.selects(name, member).then_some((name, member))
    }

    /// Lower is better: the place in `prefer`, then a hash that spreads apps.
    pub fn preference(&self, cluster: &ClusterName) -> (usize, u64) {
        let place = self.app.spec.placement.prefer.iter().position(|name| name == cluster);
        (place.unwrap_or(usize::MAX), self.spread(cluster))
    }

    pub fn spread(&self, cluster: &ClusterName) -> u64 {
        self.id_hash.and(cluster.as_str()).finish()
    }

    /// A failed site keeps its workload, so that it can be examined and can recover.
    pub fn may_recover(&self, cluster: &ClusterName, site: &Site) -> bool {
        let member = self.inputs.fleet.members.get(cluster);
        site.has_failed()
            && member.is_some_and(|member| self.app.selects(cluster, member))
            && self.app.claim != Claim::Deleted
            && !self.is_draining(cluster)
    }

    pub fn link(&self, cluster: &ClusterName) -> Link {
        if !self.app.plan.sites.contains_key(cluster) {
            self.depend_on_other_clusters();
        }
        match self.inputs.fleet.link(cluster) {
            Link::NotJoined => Link::NotJoined,
            _ => self.inputs.observations.link(cluster, self.inputs.now),
        }
    }

    pub fn is_reporting(&self, cluster: &ClusterName) -> bool {
        self.link(cluster) == Link::Reporting
    }
}
