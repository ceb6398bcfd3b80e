//! The steps that a leader takes unasked to finish a change to the control plane.

use outrigger_model::{Fleet, HubChange, HubName, HubRecord, HubStep, Moment, TrustChange, TrustStep};
use outrigger_state::{FORMAT, Upkeep};

use crate::Hearing;

/// A learner that is further behind would hold up commits once its vote was needed.
const MAX_LEARNER_LAG: u64 = 256;

impl Hearing {
    pub(crate) fn upkeep_due(&self, fleet: &Fleet, own_name: &HubName, now: Moment) -> Option<Upkeep> {
        let has_caught_up = |(name, hub): &(&HubName, &HubRecord)| {
            let needed =
                hub.learner_since.map(|since| since.max(fleet.epoch.index.saturating_sub(MAX_LEARNER_LAG)));
            needed.is_some_and(|needed| self.applied_by(name) >= needed) && self.is_reachable(name, now)
        };
        if let Some((name, hub)) = fleet.hubs.iter().find(has_caught_up) {
            return Some(Upkeep::Hubs(HubChange {
                name: name.clone(),
                node_id: hub.node_id,
                step: HubStep::Promote,
            }));
        }
        if fleet.recovery.is_some() && fleet.recovery_waits_for().is_empty() {
            return Some(Upkeep::Resume);
        }
        let trust = fleet.trust.as_ref().filter(|trust| matches!(trust.step, TrustStep::Switched { .. }))?;
        let is_everywhere = self.hubs_short_of(fleet, own_name, trust.since).next().is_none();
        is_everywhere.then_some(Upkeep::Trust(TrustChange::Retire { after: trust.since }))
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
            .replicas
            .keys()
            .filter(|name| self.replica_trust.get(*name).is_none_or(|held| *held < wanted));
        agents
            .map(|name| format!("agent {name}"))
            .chain(replicas.map(|name| format!("DNS replica {name}")))
            .collect()
    }

    /// The hubs that an upkeep command would stop, since their release cannot read it.
    pub fn outdated<'a>(&'a self, fleet: &'a Fleet) -> impl Iterator<Item = &'a HubName> {
        let cannot_read =
            |name: &&HubName| self.formats.get(*name).is_some_and(|format| *format < FORMAT.into());
        fleet.hubs.keys().filter(move |_| fleet.format < FORMAT).filter(cannot_read)
    }

    /// The learners that may still have an empty disk.
    pub fn unseeded<'a>(&'a self, fleet: &'a Fleet) -> impl Iterator<Item = (&'a HubName, &'a HubRecord)> {
        fleet
            .hubs
            .iter()
            .filter(|(name, hub)| hub.learner_since.is_some_and(|since| self.applied_by(name) < since))
    }
}
