//! What is known to be in the member, for judging a site's health.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use outrigger_model::{Drift, Shape};

use super::{manifest::Manifest, sharing::is_autoscaled};
use crate::{cron, member::Live, object::ObjectKey, site::CustomResources, stored::Inventory};

/// A controller that keeps changing the same thing must not fill the audit trail.
const SAME_DRIFT_PAUSE: Duration = Duration::from_secs(300);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Installed {
    pub inventory: Inventory,
    /// That in which the inventory's revision was last applied.
    pub shape: Shape,
    /// A single writer's workload, unless an operator runs it.
    pub writer: Option<ObjectKey>,
    /// What each workload's generation was once applied. A watch may not have caught up with that.
    pub generations: BTreeMap<ObjectKey, i64>,
    /// Workloads that were added to a running site, and so may never have had a pod.
    pub newcomers: BTreeSet<ObjectKey>,
    /// With the title that the hubs know each by.
    pub autoscaled: BTreeMap<ObjectKey, String>,
    /// What is amiss with the objects that the view does not cover, or that have a rule of the user's.
    pub ailing: BTreeMap<ObjectKey, String>,
    pub drift: Option<(Drift, Instant)>,
    /// These two are as of the last pass that got as far as writing, even if some object failed.
    pub cron: Option<cron::Applied>,
    pub custom_resources: Option<CustomResources>,
}

impl Installed {
    pub fn new(inventory: Inventory) -> Self {
        Self {
            inventory,
            shape: Shape::default(),
            writer: None,
            generations: BTreeMap::new(),
            newcomers: BTreeSet::new(),
            autoscaled: BTreeMap::new(),
            ailing: BTreeMap::new(),
            drift: None,
            cron: None,
            custom_resources: None,
        }
    }

    /// `ailment` is what its rule, or the built-in one, finds.
    pub fn observe(&mut self, manifest: &Manifest, live: Option<&Live>, ailment: Option<String>) {
        let key = manifest.key();
        self.ailing.remove(key);
        self.ailing.extend(ailment.map(|ailment| (key.clone(), ailment)));
        self.autoscaled.remove(key);
        if let Some(live) = live.filter(|_| key.is_workload()) {
            self.generations.insert(key.clone(), live.generation());
            self.autoscaled
                .extend(is_autoscaled(manifest, live).then(|| (key.clone(), manifest.title.clone())));
        }
    }

    pub fn keep_only(&mut self, keys: &BTreeSet<&ObjectKey>) {
        self.generations.retain(|key, _| keys.contains(key));
        self.newcomers.retain(|key| keys.contains(key));
        self.autoscaled.retain(|key, _| keys.contains(key));
        self.ailing.retain(|key, _| keys.contains(key));
    }

    pub fn note_drift(&mut self, description: String) {
        let is_repeat = |(last, at): &(Drift, Instant)| {
            last.description == description && at.elapsed() < SAME_DRIFT_PAUSE
        };
        if !self.drift.as_ref().is_some_and(is_repeat) {
            self.drift = Some((Drift { id: rand::random(), description }, Instant::now()));
        }
    }
}
