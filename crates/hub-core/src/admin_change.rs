//! The steps that a leader takes unasked to finish a change to the control plane.

use outrigger_model::access::{TrustChange, TrustStep};
use outrigger_model::{FeatureLevel, Fleet, HubChange, HubName, HubRecord, HubStep, Moment};
use outrigger_state::{AdminChange, FORMAT};

use crate::Liveness;

/// A learner that is further behind would hold up commits once its vote was needed.
const MAX_LEARNER_LAG: u64 = 256;

impl Liveness {
    pub(crate) fn admin_change_due(
        &self,
        fleet: &Fleet,
        own_name: &HubName,
        now: Moment,
    ) -> Option<AdminChange> {
        let has_caught_up = |(name, hub): &(&HubName, &HubRecord)| {
            let needed =
                hub.learner_since.map(|since| since.max(fleet.epoch.index.saturating_sub(MAX_LEARNER_LAG)));
            needed.is_some_and(|needed| self.applied_by(name) >= needed) && self.is_reachable(name, now)
        };
        if let Some((name, hub)) = fleet.hubs.iter().find(has_caught_up) {
            return Some(AdminChange::Hubs(HubChange {
                name: name.clone(),
                node_id: hub.node_id,
                step: HubStep::Promote,
            }));
        }
        if fleet.recovery.is_some() && fleet.recovery_waits_for().is_empty() {
            return Some(AdminChange::Resume);
        }
        let trust =
            fleet.security.trust.as_ref().filter(|trust| matches!(trust.step, TrustStep::Switched { .. }))?;
        let is_everywhere = self.hubs_short_of(fleet, own_name, trust.since).next().is_none();
        is_everywhere.then_some(AdminChange::Trust(TrustChange::Retire { after: trust.since }))
    }

    /// The other hubs that are not known to have applied that much.
    pub fn hubs_short_of<'a>(
        &'a self,
        fleet: &'a Fleet,
        own_name: &'a HubName,
        index: u64,
    ) -> impl Iterator<Item = &'a HubName> {
        fleet.hubs.keys().filter(move |name| *name != own_name && self.applied_by(name) < index)
    }

    /// The agents and DNS replicas that would be shut out if the old CA were dropped now.
    pub fn unrenewed(&self, fleet: &Fleet) -> Vec<String> {
        let wanted = fleet.trust_generation();
        let agents = fleet.agents.keys().filter(|cluster| self.agents.trust_generation(cluster) < wanted);
        let replicas = fleet
            .dns
            .replicas
            .keys()
            .filter(|name| self.replica_trust.get(*name).is_none_or(|held| *held < wanted));
        agents
            .map(|name| format!("agent {name}"))
            .chain(replicas.map(|name| format!("DNS replica {name}")))
            .collect()
    }

    /// Each hub and agent that is not known to follow the newest feature level, with what to do about it.
    pub fn upgrade_waits_for(&self, fleet: &Fleet, own_name: &HubName, now: Moment) -> Vec<String> {
        let mut causes = Vec::new();
        for hub in fleet.hubs.keys().filter(|hub| *hub != own_name) {
            // One that is away may have been rolled back since it last spoke.
            if !self.is_reachable(hub, now) {
                causes.push(format!(
                    "hub {hub} is not heard; bring it back, or run `outrigger hub remove {hub}`"
                ));
            } else if self.formats.get(hub).is_none_or(|format| *format < FORMAT.into()) {
                causes.push(format!("hub {hub} runs an earlier release; upgrade it"));
            }
        }
        for cluster in fleet.agents.keys() {
            match self.agents.feature_level(cluster, now) {
                None => causes.push(format!(
                    "the agent of {cluster} is not heard; bring it back, or run `outrigger cluster forget {cluster}`"
                )),
                Some(level) if level < FeatureLevel::NEWEST => {
                    causes.push(format!("the agent of {cluster} runs an earlier release; upgrade it"))
                }
                Some(_) => {}
            }
        }
        causes
    }

    /// The learners that may still have an empty disk.
    pub fn unseeded<'a>(&'a self, fleet: &'a Fleet) -> impl Iterator<Item = (&'a HubName, &'a HubRecord)> {
        fleet
            .hubs
            .iter()
            .filter(|(name, hub)| hub.learner_since.is_some_and(|since| self.applied_by(name) < since))
    }
}
