//! What is known to be in the member, for judging a site's health.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use outrigger_model::session::Drift;
use outrigger_model::{Shape, listed};

use super::{
    manifest::Manifest,
    sharing::{ignored_edits, is_autoscaled},
};
use crate::{
    cron,
    member::{Actor, Live},
    object::ObjectKey,
    stored::Inventory,
};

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
    /// Workloads that may have no pod, and that must still roll out the pods that they have.
    pub may_be_idle: BTreeSet<ObjectKey>,
    /// Kubernetes' own, for the objects that are waited for.
    pub reasons: BTreeMap<ObjectKey, String>,
    /// The ignored fields that are not as the revision declares them, though nobody else has set them.
    pub ignored_edits: BTreeMap<ObjectKey, String>,
    /// The pods of the inventory's volume watch have been seen, a moment ago, not to have started.
    pub is_volume_untouched: bool,
    /// An object that has left the app, that waits to be pruned, and without which the site might fail.
    pub unpruned: Option<ObjectKey>,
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
            may_be_idle: BTreeSet::new(),
            reasons: BTreeMap::new(),
            ignored_edits: BTreeMap::new(),
            is_volume_untouched: false,
            unpruned: None,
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
        self.may_be_idle.remove(key);
        self.ignored_edits.remove(key);
        let Some(live) = live else { return };
        let ignored = ignored_edits(manifest, live);
        if !ignored.is_empty() {
            self.ignored_edits.insert(key.clone(), listed(ignored));
        }
        if key.is_workload() {
            if self.generations.insert(key.clone(), live.generation()) != Some(live.generation()) {
                self.reasons.remove(key);
            }
            if manifest.has_autoscaler && manifest.rule.is_none() && !manifest.wants_pods() {
                self.may_be_idle.insert(key.clone());
            }
            self.autoscaled
                .extend(is_autoscaled(manifest, live).then(|| (key.clone(), manifest.title.clone())));
        }
    }

    pub fn note_reason(&mut self, key: &ObjectKey, reason: Option<String>) {
        match reason {
            // Between two tries to pull an image, the kubelet no longer says why the last one failed.
            Some(reason) if self.reasons.get(key).is_some_and(|last| last.starts_with(&reason)) => {}
            Some(reason) => drop(self.reasons.insert(key.clone(), reason)),
            None => drop(self.reasons.remove(key)),
        }
    }

    pub fn keep_only(&mut self, keys: &BTreeSet<&ObjectKey>) {
        self.generations.retain(|key, _| keys.contains(key));
        self.newcomers.retain(|key| keys.contains(key));
        self.autoscaled.retain(|key, _| keys.contains(key));
        self.may_be_idle.retain(|key| keys.contains(key));
        self.ignored_edits.retain(|key, _| keys.contains(key));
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

/// The app's custom resources, and who may read them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CustomResources {
    pub keys: BTreeSet<ObjectKey>,
    pub actor: Actor,
}
