//! One round of the leader's planning: from the agents' reports to the entries that it proposes.

use std::{collections::BTreeSet, mem};

use outrigger_model::{Fleet, HubName, Moment, WallTime};
use outrigger_planner::{Confirmations, Inputs, Observations, Planner};
use outrigger_state::{AdminChange, Change};

use crate::{Liveness, Scheduler, Tuning};

/// A copy of what a hub knows beside the replicated state, so that reports go on arriving while it plans.
pub struct PlannerInput {
    pub observations: Observations,
    pub connected_hubs: BTreeSet<HubName>,
    pub confirmations: Confirmations,
    /// The hub has just started or thawed, so `observations` is no evidence.
    pub abstains: bool,
    pub now: Moment,
    admin_change: Option<AdminChange>,
}

impl PlannerInput {
    pub fn with<'a>(&'a self, fleet: &'a Fleet, wall: WallTime) -> Inputs<'a> {
        let Self { observations, connected_hubs, confirmations, now, .. } = self;
        Inputs { fleet, observations, connected_hubs, confirmations, now: *now, wall }
    }
}

impl Liveness {
    pub fn planner_input(&self, fleet: &Fleet, own_name: &HubName, now: Moment) -> PlannerInput {
        let is_heard = |name: &&HubName| *name == own_name || self.is_reachable(name, now);
        PlannerInput {
            observations: self.agents.clone(),
            connected_hubs: fleet.hubs.keys().filter(is_heard).cloned().collect(),
            confirmations: Confirmations {
                by_hubs: self.applied_by_all(fleet, own_name),
                by_outputs: self.outputs.clone(),
            },
            abstains: self.abstains(now),
            now,
            admin_change: self.admin_change_due(fleet, own_name, now),
        }
    }
}

#[derive(Default)]
pub struct Lead {
    tuning: Tuning,
    term: u64,
    pub planner: Planner,
    pub scheduler: Scheduler,
}

impl Lead {
    pub fn new(tuning: Tuning) -> Self {
        Self { tuning, ..Self::default() }
    }

    /// `input` is `None` unless the hub leads. Then nothing is decided, and every wait starts again.
    ///
    /// The entries are never forwarded or repeated: what does not commit is decided afresh, by whoever leads then.
    pub fn round(
        &mut self,
        term: u64,
        fleet: &Fleet,
        input: Option<PlannerInput>,
        now: Moment,
        wall: WallTime,
    ) -> Vec<Change> {
        let input = input.filter(|input| !input.abstains);
        if mem::replace(&mut self.term, term) != term || input.is_none() || fleet.recovery.is_some() {
            self.planner = Planner::default();
        }
        let mut entries = Vec::new();
        if let Some(input) = input {
            if fleet.recovery.is_none() {
                entries = self.decide(input.with(fleet, wall));
            }
            entries.extend(input.admin_change.map(Change::from));
        }
        self.scheduler.after_round(self.planner.wake_at, now);
        entries
    }

    /// The hubs apply one entry while the next is on its way.
    fn decide(&mut self, inputs: Inputs<'_>) -> Vec<Change> {
        let batch = self.tuning.batch.get() as usize;
        let mut changes = self.planner.round(inputs, batch);
        let mut entries = Vec::new();
        while !changes.is_empty() {
            entries.push(Change::Decide {
                term: self.term,
                connected_hubs: mem::take(&mut changes.connected_hubs),
                links: mem::take(&mut changes.links),
                decisions: changes.decisions.drain(..changes.decisions.len().min(batch)).collect(),
            });
        }
        entries
    }
}
