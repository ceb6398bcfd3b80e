//! What has changed since the last round, and which apps that concerns.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use outrigger_model::session::{ProbeResult, Report};
use outrigger_model::{
    Agent, AppId, ClusterName, FeatureLevel, Fleet, Hold, Link, Member, Replica, ReplicaName, Shared, Zone,
    ZoneName, differences, side_by_side,
};

use crate::{Confirmations, Inputs, requeue::Urgency};

#[derive(Default)]
pub struct DirtySet {
    pub all: bool,
    /// The apps that a report is about.
    pub apps: BTreeMap<AppId, Urgency>,
    /// Those whose agent has come or gone, or has changed what it can do.
    pub clusters: BTreeSet<ClusterName>,
    pub capacity: bool,
    pub dns: bool,
}

/// What the last round went by, beside the apps.
#[derive(Debug, Default)]
pub struct Seen {
    setting: Setting,
    agents: Shared<BTreeMap<ClusterName, Arc<Agent>>>,
    reports: BTreeMap<ClusterName, Arc<Report>>,
    confirmations: Confirmations,
}

/// The parts of the fleet that any app's plan may go by.
#[derive(Debug, Default, PartialEq)]
struct Setting {
    members: Shared<BTreeMap<ClusterName, Arc<Member>>>,
    zones: BTreeMap<ZoneName, Zone>,
    replicas: BTreeMap<ReplicaName, Replica>,
    holds: Vec<Arc<Hold>>,
    feature_level: FeatureLevel,
}

impl Seen {
    pub fn catch_up(&mut self, inputs: Inputs<'_>) -> DirtySet {
        let mut dirty = DirtySet { all: self.follow_setting(inputs.fleet), ..DirtySet::default() };
        self.follow_reports(inputs, &mut dirty);
        self.follow_confirmations(inputs, &mut dirty);
        dirty
    }

    fn follow_setting(&mut self, fleet: &Fleet) -> bool {
        let setting = Setting {
            members: fleet.members.clone(),
            zones: fleet.dns.zones.clone(),
            replicas: fleet.dns.replicas.clone(),
            // A hold on one app changes that app too, so one tenant's orders do not have every app planned again.
            holds: fleet.holds.iter().filter(|hold| hold.kind.app().is_none()).cloned().collect(),
            feature_level: fleet.feature_level,
        };
        let has_joined = |agent: Option<&Arc<Agent>>| agent.map(|agent| agent.link != Link::NotJoined);
        let has_changed = setting != self.setting
            || (self.agents != fleet.agents
                && side_by_side(&self.agents, &fleet.agents)
                    .any(|(_, old, new)| has_joined(old) != has_joined(new)));
        self.setting = setting;
        self.agents = fleet.agents.clone();
        has_changed
    }

    fn follow_reports(&mut self, Inputs { fleet, observations, now, .. }: Inputs<'_>, dirty: &mut DirtySet) {
        let silence = Arc::default();
        let mut latest = Vec::new();
        for (cluster, old, new) in side_by_side(&self.reports, observations.all_fresh(now)) {
            if old.map(Arc::as_ptr) == new.map(Arc::as_ptr) {
                continue;
            }
            if old.map(abilities) != new.map(abilities) {
                dirty.clusters.insert(cluster.clone());
            }
            dirty.compare(fleet, old.unwrap_or(&silence), new.unwrap_or(&silence));
            latest.push((cluster.clone(), new.cloned()));
        }
        for (cluster, report) in latest {
            match report {
                Some(report) => self.reports.insert(cluster, report),
                None => self.reports.remove(&cluster),
            };
        }
    }

    /// Apps that wait for a name server depend on it. The others must hear when one takes back what it had confirmed.
    fn follow_confirmations(
        &mut self,
        Inputs { fleet, confirmations, .. }: Inputs<'_>,
        dirty: &mut DirtySet,
    ) {
        if self.confirmations == *confirmations {
            return;
        }
        dirty.dns = true;
        dirty.all |= confirmations.by_hubs < self.confirmations.by_hubs;
        for (id, old) in &self.confirmations.by_outputs {
            let Some(new) = confirmations.by_outputs.get(id).filter(|new| new.index >= old.index) else {
                dirty.all = true;
                continue;
            };
            for name in new.pending.difference(&old.pending) {
                if let Some(app) = name.parse().ok().and_then(|name| fleet.dns.hostnames.get(&name)) {
                    dirty.add(app, Urgency::Routine);
                }
            }
        }
        self.confirmations = confirmations.clone();
    }
}

fn abilities(report: &Arc<Report>) -> (bool, bool, &[String]) {
    (report.api_reachable, report.capacity.is_some(), &report.only_namespaces)
}

impl DirtySet {
    fn add(&mut self, app: &AppId, urgency: Urgency) {
        let highest = self.apps.entry(app.clone()).or_default();
        *highest = urgency.max(*highest);
    }

    fn compare(&mut self, fleet: &Fleet, old: &Report, new: &Report) {
        differences(&old.sites, &new.sites).for_each(|(app, ..)| self.add(app, Urgency::Routine));
        differences(&old.preflights, &new.preflights).for_each(|(app, ..)| self.add(app, Urgency::Routine));
        self.capacity |= old.capacity != new.capacity;
        if let Some((old, new)) = old.capacity.as_ref().zip(new.capacity.as_ref()) {
            differences(&old.used, &new.used).for_each(|(app, ..)| self.add(app, Urgency::Routine));
        }
        // These decide whether the agent's failing probes count.
        let has_a_pass = |report: &Report| report.probes.values().any(|result| *result == ProbeResult::Pass);
        let has_other_reach =
            old.reached_regions != new.reached_regions || has_a_pass(old) != has_a_pass(new);
        for ((app, cluster, _), was, is) in side_by_side(&old.probes, &new.probes) {
            let fails = matches!(is, Some(ProbeResult::Fail { .. }));
            if was != is || (fails && has_other_reach) {
                let in_doubt = if fails {
                    fleet.apps.get(app).and_then(|app| app.plan.sites.get(cluster))
                } else {
                    None
                };
                self.add(app, in_doubt.map_or(Urgency::Routine, Urgency::of_doubt_in));
            }
        }
    }
}
