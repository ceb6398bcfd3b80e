//! Deleting what has left an app.

use std::time::{Duration, Instant};

use outrigger_manifests::is_kept;
use outrigger_model::session::SiteCopy;

use super::{Applier, concurrently, prepare::Step};
use crate::{
    member::{Actor, ApiError, Member},
    object::{ObjectKey, ObjectRef},
    stored::Inventory,
};

/// How long custom resources get to finish, before the operator that may hold their finalizers goes too.
const FINALIZER_PATIENCE: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(500);

impl Applier {
    /// The objects that have left the app and stay for now, since a file in a folder may be missing by mistake.
    pub(super) fn spare(&mut self, copy: &SiteCopy, steps: &[Step], inventory: &Inventory) -> Vec<ObjectKey> {
        // Under a new name as well as its old one, a CronJob or a single writer would run twice.
        let may_wait = |key: &&ObjectKey| {
            !key.is("batch", "CronJob") && (copy.shape.writer_role.is_none() || !serves_traffic(key))
        };
        let has_left = |key: &&ObjectKey| steps.iter().all(|(manifest, _)| manifest.key() != *key);
        let keys = inventory.objects.iter().map(|object| &object.key).filter(may_wait).filter(has_left);
        let (now, delay) = (Instant::now(), copy.apply_policy.prune_delay);
        self.left_at = keys.map(|key| (key.clone(), self.left_at.get(key).copied().unwrap_or(now))).collect();
        let waiting = self.left_at.iter().filter(|(_, since)| now.duration_since(**since) < delay);
        self.prune_at = waiting.clone().filter_map(|(_, since)| since.checked_add(delay)).min();
        let spared = Vec::from_iter(waiting.map(|(key, _)| key.clone()));
        self.update_report(|installed| {
            installed.unpruned = spared.iter().find(|key| serves_traffic(key)).cloned()
        });
        spared
    }

    /// Returns when a pass would prune what the last one spared.
    pub async fn prune_is_due(&self) {
        match self.prune_at {
            Some(due) => tokio::time::sleep_until(due.into()).await,
            None => std::future::pending().await,
        }
    }
}

fn serves_traffic(key: &ObjectKey) -> bool {
    key.is_workload() || key.is("", "Service") || key.group.ends_with("networking.k8s.io")
}

pub struct Pruner<'a> {
    pub member: &'a dyn Member,
    pub actor: &'a Actor,
    pub app: &'a str,
}

impl Pruner<'_> {
    /// Returns those that could not be deleted.
    pub async fn delete(&self, objects: Vec<ObjectRef>) -> Vec<(ObjectRef, ApiError)> {
        // A webhook whose pods are gone would refuse the rest. The roles go last: they may be the actor's own.
        let turn = |key: &ObjectKey| match key.group.as_str() {
            _ if key.is_custom() => 0,
            _ if key.is_admission() => 1,
            "rbac.authorization.k8s.io" => 3,
            _ => 2,
        };
        let mut failed = Vec::new();
        for now in 0..=3 {
            let due = Vec::from_iter(objects.iter().filter(|object| turn(&object.key) == now));
            let results = concurrently(due.iter().map(|object| self.delete_if_ours(object)).collect()).await;
            let mut deleted = Vec::new();
            for (object, result) in due.into_iter().zip(results) {
                match result {
                    Ok(was_ours) => deleted.extend(was_ours.then_some(object)),
                    Err(error) => failed.push((object.clone(), error.about("could not delete it"))),
                }
            }
            if now == 0 && objects.iter().any(|object| object.key.is_workload()) {
                let _ = tokio::time::timeout(FINALIZER_PATIENCE, self.gone(deleted)).await;
            }
        }
        failed
    }

    async fn delete_if_ours(&self, object: &ObjectRef) -> Result<bool, ApiError> {
        let found = self.member.get(self.actor, object).await?;
        // Someone may have asked, on the object itself, that it be kept.
        let found = found.filter(|live| live.owner() == Some(self.app) && !is_kept(&live.0));
        if let Some(live) = &found {
            self.member.delete(self.actor, object, live.uid()).await?;
            tracing::info!(app = self.app, object = %object.key, "pruned");
        }
        Ok(found.is_some())
    }

    async fn gone(&self, objects: Vec<&ObjectRef>) {
        for object in objects {
            while let Ok(Some(_)) = self.member.get(self.actor, object).await {
                tokio::time::sleep(POLL).await;
            }
        }
    }
}
