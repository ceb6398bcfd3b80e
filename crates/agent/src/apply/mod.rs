//! Bringing one app's objects in the member to a revision, or removing them.
//!
//! The inventory lists an object before it is created and until it is deleted, so a pass may be cut
//! short anywhere and nothing is orphaned.

mod manifest;
mod prepare;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use futures::{StreamExt, stream};
use outrigger_model::{AppId, RevisionId};
use serde_json::Value;
use tokio::sync::watch;

use self::{
    manifest::Manifest,
    prepare::{Prepared, prepare},
};
use crate::{
    member::{ApiError, Member},
    object::{ObjectKey, ObjectRef},
    stored::{self, AppliedRevision, Inventory, Record, StartedJobs},
};

/// For each app.
const CONCURRENT_REQUESTS: usize = 16;

/// What is known to be in the member, for judging health.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Installed {
    pub inventory: Inventory,
    /// What each workload's generation was once applied. A watch may not have caught up with that.
    pub generations: BTreeMap<ObjectKey, i64>,
}

pub struct Applier {
    member: Arc<dyn Member>,
    app: AppId,
    /// None until the inventory has been read.
    installed: watch::Sender<Option<Installed>>,
}

impl Applier {
    pub fn new(member: Arc<dyn Member>, app: AppId) -> Self {
        Self { member, app, installed: watch::Sender::new(None) }
    }

    pub fn subscribe(&self) -> watch::Receiver<Option<Installed>> {
        self.installed.subscribe()
    }

    /// Reads the inventory from the member. That is done for each pass, since a write that timed out may
    /// have landed, and so that an inventory that someone deleted is written again.
    pub async fn load(&self) -> Result<Inventory, ApiError> {
        let stored = stored::load(&*self.member, &self.record()).await?;
        let known = self.installed.borrow().as_ref().map(|installed| installed.inventory.clone());
        let inventory = match (stored, known) {
            (Some(stored), _) => stored,
            (None, Some(known)) if !known.objects.is_empty() => {
                stored::store(&*self.member, &self.record(), &known).await?;
                known
            }
            (None, _) => Inventory::empty(self.app.clone()),
        };
        self.publish(&inventory);
        Ok(inventory)
    }

    pub async fn apply(
        &self,
        revision: &RevisionId,
        bodies: &[Value],
        trusted: bool,
    ) -> Result<(), ApiError> {
        let (inventory, prepared) =
            tokio::join!(self.load(), prepare(&*self.member, &self.app, bodies, trusted));
        let (mut inventory, Prepared { manifests, held_back }) = (inventory?, prepared?);
        let intended = with_intent(&inventory, revision, &manifests);
        self.save(&mut inventory, intended).await?;

        let mut next = inventory.clone();
        let outcome = self.apply_in_stages(revision, &manifests, &mut next).await;
        let outcome = outcome.and(held_back.map_or(Ok(()), Err));
        if outcome.is_ok() {
            let workloads = manifests.iter().filter(|manifest| manifest.wants_pods());
            let workloads = workloads.map(|manifest| manifest.key().clone()).collect();
            next.applied = Some(AppliedRevision { revision: revision.clone(), workloads });
            next.updating = false;
        }
        // Also after a failure, for the sake of the Jobs that did start.
        self.save(&mut inventory, next).await?;
        outcome?;
        self.prune(&mut inventory, &manifests.iter().map(Manifest::key).collect()).await
    }

    pub async fn remove(&self) -> Result<(), ApiError> {
        let mut inventory = self.load().await?;
        if inventory.applied.is_some() {
            // If the app is assigned again half way through, its revision must not count as applied.
            let emptying = Inventory { applied: None, jobs: None, ..inventory.clone() };
            self.save(&mut inventory, emptying).await?;
        }
        self.prune(&mut inventory, &BTreeSet::new()).await?;
        stored::erase(&*self.member, &self.record()).await?;
        self.publish(&Inventory::empty(self.app.clone()));
        Ok(())
    }

    async fn apply_in_stages(
        &self,
        revision: &RevisionId,
        manifests: &[Manifest],
        inventory: &mut Inventory,
    ) -> Result<(), ApiError> {
        let jobs = inventory.jobs.take().filter(|jobs| jobs.revision == *revision);
        let fresh = || StartedJobs { revision: revision.clone(), keys: BTreeSet::new() };
        let started = &mut inventory.jobs.insert(jobs.unwrap_or_else(fresh)).keys;
        let mut stages = BTreeMap::<_, Vec<_>>::new();
        for manifest in manifests.iter().filter(|manifest| !started.contains(manifest.key())) {
            stages.entry(manifest.stage()).or_default().push(manifest);
        }
        let mut errors = Vec::new();
        for stage in stages.into_values() {
            let requests = stage.iter().map(|manifest| self.member.apply(&manifest.object, &manifest.body));
            let results = concurrently(requests.collect()).await;
            for (manifest, result) in stage.into_iter().zip(results) {
                let key = manifest.key();
                match result {
                    Ok(_) if key.is("batch", "Job") => drop(started.insert(key.clone())),
                    Ok(applied) if key.is_workload() => self.installed.send_modify(|installed| {
                        if let Some(installed) = installed {
                            installed.generations.insert(key.clone(), applied.generation);
                        }
                    }),
                    Ok(_) => {}
                    Err(error) => errors.push(error.about(key)),
                }
            }
            // New pods must not start on settings that were refused. An outage is different: it may be a
            // webhook that waits for those very pods.
            if errors.iter().any(|error| matches!(error, ApiError::Rejected(_))) {
                break;
            }
        }
        gravest(errors)
    }

    async fn prune(&self, inventory: &mut Inventory, wanted: &BTreeSet<&ObjectKey>) -> Result<(), ApiError> {
        let (mut objects, surplus): (Vec<_>, Vec<_>) =
            inventory.objects.iter().cloned().partition(|object| wanted.contains(&object.key));
        let results = concurrently(surplus.iter().map(|object| self.delete_if_ours(object)).collect()).await;
        let mut errors = Vec::new();
        for (object, result) in surplus.into_iter().zip(results) {
            if let Err(error) = result {
                errors.push(error.about(format_args!("could not delete {}", object.key)));
                objects.push(object);
            }
        }
        objects.sort_by(|left, right| left.key.cmp(&right.key));
        self.save(inventory, Inventory { objects, ..inventory.clone() }).await?;
        gravest(errors)
    }

    async fn delete_if_ours(&self, object: &ObjectRef) -> Result<(), ApiError> {
        if let Some(found) = self.member.get(object).await?
            && found.owner.as_deref() == Some(self.app.as_str())
        {
            self.member.delete(object, &found.uid).await?;
            tracing::info!(app = %self.app, object = %object.key, "pruned");
        }
        Ok(())
    }

    async fn save(&self, current: &mut Inventory, next: Inventory) -> Result<(), ApiError> {
        if *current != next {
            stored::store(&*self.member, &self.record(), &next).await?;
            self.publish(&next);
            *current = next;
        }
        Ok(())
    }

    fn publish(&self, inventory: &Inventory) {
        self.installed.send_modify(|installed| {
            let mut generations = installed.take().map(|installed| installed.generations).unwrap_or_default();
            generations.retain(|key, _| inventory.objects.iter().any(|object| object.key == *key));
            *installed = Some(Installed { inventory: inventory.clone(), generations });
        });
    }

    fn record(&self) -> Record {
        Record::Inventory(self.app.clone())
    }
}

/// The inventory to store before applying. What is never pruned is never listed.
fn with_intent(inventory: &Inventory, revision: &RevisionId, manifests: &[Manifest]) -> Inventory {
    let objects = inventory.objects.iter().chain(manifests.iter().map(|manifest| &manifest.object));
    let by_key: BTreeMap<_, _> =
        objects.filter(|object| !object.key.is_never_pruned()).map(|object| (&object.key, object)).collect();
    Inventory {
        objects: by_key.into_values().cloned().collect(),
        updating: !inventory.has_applied(revision),
        ..inventory.clone()
    }
}

/// The first error that needs a person, else the first.
fn gravest(errors: Vec<ApiError>) -> Result<(), ApiError> {
    errors.into_iter().min_by_key(|error| matches!(error, ApiError::Unavailable(_))).map_or(Ok(()), Err)
}

/// The results are in the order of the requests, so that the error that is reported is stable.
async fn concurrently<F: Future>(requests: Vec<F>) -> Vec<F::Output> {
    stream::iter(requests).buffered(CONCURRENT_REQUESTS).collect().await
}

#[cfg(test)]
mod tests;
