//! Bringing one app's objects in the member to a revision, or removing them.
//!
//! The inventory lists an object before it is created and until it is deleted, so a pass may be cut
//! short anywhere and nothing is orphaned.

mod duplicates;
mod follow;
mod inspect;
mod installed;
mod jobs;
mod leftovers;
mod locks;
pub mod manifest;
pub mod pass;
mod pod_security;

pub mod prepare;
mod progress;
mod prune;
mod restarts;
pub mod sharing;
mod stuck_pods;
mod tenancy;
mod volumes;
mod write;
mod writer_role;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Instant,
};

use futures::{StreamExt, stream};
use outrigger_model::AppId;
use tokio::sync::watch;

pub use self::{
    installed::{CustomResources, Installed},
    locks::CreationLocks,
    pod_security::check_pods,
    prepare::RenderInput,
    tenancy::check_namespace,
};
use self::{
    jobs::has_run,
    manifest::Manifest,
    pass::{Pass, verdict},
    prepare::{Looked, Placed, Step},
    prune::Pruner,
    write::{Writer, Written},
};
use crate::{
    cron,
    member::{Actor, ApiError, Member},
    object::{ObjectKey, ObjectRef},
    record::Record,
    stored::{self, AppliedRevision, Inventory},
};

/// For each app.
const CONCURRENT_REQUESTS: usize = 16;

pub struct Applier {
    member: Arc<dyn Member>,
    claims: Arc<CreationLocks>,
    app: AppId,
    /// None until the inventory has been read.
    installed: watch::Sender<Option<Installed>>,
    /// The last pass's, and who made it.
    manifests: BTreeMap<ObjectKey, Manifest>,
    actor: Actor,
    /// That of the last pass.
    is_strict: bool,
    written: BTreeMap<ObjectKey, Written>,
    /// As of the last pass.
    may_delete_pods: bool,
    /// When the pods of the inventory's volume watch last changed. None until this agent has seen them.
    volume_changed_at: Option<Instant>,
    /// When each object that is not pruned yet left the app. An agent that restarts waits afresh.
    left_at: BTreeMap<ObjectKey, Instant>,
    /// When the first of them is due.
    prune_at: Option<Instant>,
}

impl Applier {
    pub fn new(member: Arc<dyn Member>, claims: Arc<CreationLocks>, app: AppId) -> Self {
        let (manifests, written) = Default::default();
        Self {
            member,
            claims,
            app,
            installed: watch::Sender::new(None),
            manifests,
            actor: Actor::Agent,
            is_strict: false,
            written,
            may_delete_pods: false,
            volume_changed_at: None,
            left_at: BTreeMap::new(),
            prune_at: None,
        }
    }

    pub fn subscribe(&self) -> watch::Receiver<Option<Installed>> {
        self.installed.subscribe()
    }

    pub fn objects(&self) -> impl Iterator<Item = &ObjectRef> {
        self.manifests.values().filter(|manifest| !manifest.is_implied).map(|manifest| &manifest.object)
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

    pub async fn apply(&mut self, render_input: RenderInput<'_>) -> Result<(), ApiError> {
        let (member, claims) = (self.member.clone(), self.claims.clone());
        let (inventory, placed) = tokio::join!(self.load(), render_input.place(&*member));
        let (mut inventory, Placed { manifests, unserved }) = (inventory?, placed?);
        let own = manifests.iter().map(|manifest| manifest.key().clone()).filter(|key| !key.is_namespace());
        let _claim = claims.take(own.collect())?;
        render_input.enforce_pod_security(&*member, &manifests).await?;
        let Looked { mut steps, unread } = render_input.look_up(&*member, manifests).await?;
        self.actor = render_input.actor();
        self.is_strict = render_input.copy.is_strict;

        let mut pass = Pass { errors: [unserved, unread].concat(), ..Pass::default() };
        let outcome = match render_input.copy.apply_policy.is_suspended {
            true if inventory.has_applied(&render_input.copy.revision) => {
                self.only_look(render_input, &steps, &mut inventory).await
            }
            true => Err(ApiError::Waiting("the suspension stops all writes".into())),
            false => self.write(render_input, &mut steps, &mut inventory, &mut pass).await,
        };
        self.may_delete_pods = inventory.is_strict && !render_input.copy.apply_policy.is_suspended;
        let keys: BTreeSet<_> = steps.iter().map(|(manifest, _)| manifest.key()).collect();
        self.written.retain(|key, _| keys.contains(key));
        self.update_report(|installed| installed.keep_only(&keys));
        self.note_what_to_follow(render_input, &steps);
        self.manifests = steps.into_iter().map(|(manifest, _)| (manifest.key().clone(), manifest)).collect();
        outcome
    }

    fn note_what_to_follow(&self, render_input: RenderInput<'_>, steps: &[Step]) {
        let manifests = || steps.iter().map(|(manifest, _)| manifest);
        let cron = render_input.copy.cron.as_ref().map(|order| cron::Applied {
            term: order.term,
            role: order.role,
            has_late_run: !order.late.is_empty(),
            actor: self.actor.clone(),
            jobs: manifests().filter_map(|manifest| manifest.cron.clone()).collect(),
        });
        let custom = manifests().filter(|manifest| manifest.may_have_an_operator()).map(Manifest::key);
        let custom_resources = CustomResources { keys: custom.cloned().collect(), actor: self.actor.clone() };
        self.update_report(|installed| {
            installed.cron = cron;
            installed.custom_resources = Some(custom_resources);
        });
    }

    /// For a suspended app, whose Jobs and pods go on.
    async fn only_look(
        &mut self,
        render_input: RenderInput<'_>,
        steps: &[Step],
        inventory: &mut Inventory,
    ) -> Result<(), ApiError> {
        if !inventory.is_strict {
            return Ok(());
        }
        self.learn(steps, &Pass::default()).await;
        let next = self.progress(render_input, steps, &Pass::default(), inventory).await;
        self.save(inventory, next).await
    }

    async fn write(
        &mut self,
        render_input: RenderInput<'_>,
        steps: &mut [Step],
        inventory: &mut Inventory,
        pass: &mut Pass,
    ) -> Result<(), ApiError> {
        let revision = &render_input.copy.revision;
        let intended = self.intend(render_input, steps, inventory).await;
        self.save(inventory, intended).await?;
        let steps = &*steps;
        let (started, due): (Vec<_>, _) =
            steps.iter().partition(|(manifest, _)| has_run(inventory, revision, manifest));
        let writer = Writer { member: &*self.member, actor: &self.actor, app: self.app.as_str() };
        pass.run(&writer, due, &self.written).await;
        for (manifest, live) in &started {
            let relabelled = writer.relabel(manifest, live.as_ref()).await;
            pass.errors.extend(relabelled.err().map(|error| (manifest.key().clone(), error)));
        }
        self.learn(steps, pass).await;

        let mut next = self.progress(render_input, steps, pass, inventory).await;
        let spared = self.spare(render_input.copy, steps, &next);
        if pass.errors.is_empty() {
            // The failure of a Job that has left the app is not this revision's.
            next.started.retain(|job| {
                job.state.is_none() || steps.iter().any(|(manifest, _)| *manifest.key() == job.key)
            });
            let workloads =
                steps.iter().map(|(manifest, _)| manifest).filter(|manifest| manifest.wants_pods());
            let workloads = Vec::from_iter(workloads.map(|manifest| manifest.key().clone()));
            let is_new =
                |key: &&ObjectKey| inventory.applied.as_ref().is_some_and(|old| !old.workloads.contains(key));
            self.update_report(|installed| {
                installed.newcomers.extend(workloads.iter().filter(is_new).cloned());
                installed.shape = render_input.copy.shape.clone();
                installed.writer = steps
                    .iter()
                    .find(|(manifest, _)| manifest.is_writer)
                    .map(|(manifest, _)| manifest.key().clone());
            });
            (next.applied, next.updating) =
                (Some(AppliedRevision { revision: revision.clone(), workloads }), false);
        }
        // What left the revision may have been replaced by something that could not be applied. So it is
        // pruned only if nothing is missing now that was not missing before.
        let missing: BTreeSet<_> = pass.errors.iter().map(|(key, _)| key.clone()).collect();
        let wanted: BTreeSet<_> = steps.iter().map(|(manifest, _)| manifest.key()).chain(&missing).collect();
        let has_surplus = next.objects.iter().any(|object| !wanted.contains(&object.key));
        let may_prune = missing.is_subset(&next.missing) && !missing.iter().any(ObjectKey::is_setting);
        if may_prune || !has_surplus {
            let is_absent = |key: &&ObjectKey| {
                !steps.iter().any(|(manifest, live)| manifest.key() == *key && live.is_some())
            };
            next.missing = missing.iter().filter(is_absent).cloned().collect();
        }
        // Also after a failure, for the sake of the Jobs that did start.
        self.save(inventory, next).await?;
        self.release_jobs(&started).await;
        let mut pruned = Ok(());
        if may_prune {
            let (left, outcome) = self.prune(inventory, &wanted.into_iter().chain(&spared).collect()).await;
            pruned = self.save(inventory, left).await.and(outcome);
        }
        verdict(&pass.errors).and(pruned)
    }

    pub async fn remove(&mut self) -> Result<(), ApiError> {
        let mut inventory = self.load().await?;
        self.actor = Actor::of(&self.app, inventory.service_account.as_deref(), inventory.is_trusted);
        (self.manifests, self.written) = Default::default();
        if inventory.applied.is_some() {
            // If the app is assigned again half way through, its revision must not count as applied.
            let emptying = Inventory { applied: None, jobs: None, ..inventory.clone() };
            self.save(&mut inventory, emptying).await?;
        }
        match self.prune(&inventory, &BTreeSet::new()).await {
            (_, Ok(())) => self.release().await,
            (left, failure) => self.save(&mut inventory, left).await.and(failure),
        }
    }

    /// Forgets the app. Its objects keep their marks, which hold nothing once there is no inventory.
    pub async fn release(&mut self) -> Result<(), ApiError> {
        (self.manifests, self.written) = Default::default();
        stored::erase(&*self.member, &self.record()).await?;
        self.installed.send_replace(Some(Installed::new(Inventory::empty(self.app.clone()))));
        Ok(())
    }

    /// Returns the inventory of what is left, which it does not store.
    async fn prune(
        &self,
        inventory: &Inventory,
        wanted: &BTreeSet<&ObjectKey>,
    ) -> (Inventory, Result<(), ApiError>) {
        let (mut objects, surplus): (Vec<_>, Vec<_>) =
            inventory.objects.iter().cloned().partition(|object| wanted.contains(&object.key));
        let failed = Pruner { member: &*self.member, actor: &self.actor, app: self.app.as_str() }
            .delete(surplus)
            .await;
        objects.extend(failed.iter().map(|(object, _)| object.clone()));
        objects.sort_by(|left, right| left.key.cmp(&right.key));
        let started = inventory.started.iter().filter(|job| wanted.contains(&job.key)).cloned().collect();
        let failed = Vec::from_iter(failed.into_iter().map(|(object, error)| (object.key, error)));
        (Inventory { objects, started, ..inventory.clone() }, verdict(&failed))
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
            installed.get_or_insert_with(|| Installed::new(inventory.clone())).inventory = inventory.clone();
        });
    }

    fn update_report(&self, change: impl FnOnce(&mut Installed)) {
        self.installed.send_modify(|installed| installed.iter_mut().next().map_or((), change));
    }

    fn record(&self) -> Record {
        Record::Inventory(self.app.clone())
    }
}

/// The results are in the order of the requests, so that the error that is reported is stable.
pub async fn concurrently<F: Future>(requests: Vec<F>) -> Vec<F::Output> {
    stream::iter(requests).buffered(CONCURRENT_REQUESTS).collect().await
}

#[cfg(test)]
mod tests;
