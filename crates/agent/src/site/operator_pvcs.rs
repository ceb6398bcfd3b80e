//! Finds the PVCs that operators have made for an app's custom resources, by following owner references.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use outrigger_manifests::{items, pvcs_of_pod, text};
use outrigger_model::MAX_NAMED;
use tokio::{sync::watch, time::Instant};

use crate::{
    apply::CustomResources,
    member::{Actor, ApiError, Live, Member},
    notify::set_if_changed,
    object::{ObjectKey, ObjectRef},
};

/// An operator makes its PVCs soon after the resource is applied, and they should be known before the app serves.
const EAGER_POLL: Duration = Duration::from_secs(2);
const EAGER_FOR: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_secs(30);
/// Enough for a pod, its ReplicaSet, its Deployment and a resource that the operator keeps for itself.
const MAX_OWNER_DEPTH: usize = 4;

/// Never returns. An app with no custom resource costs no request.
pub async fn keep_current(
    member: &dyn Member,
    mut resources: watch::Receiver<Option<CustomResources>>,
    found: watch::Sender<Option<BTreeSet<String>>>,
) {
    let mut changed_at = Instant::now();
    loop {
        let latest = resources.borrow_and_update().clone();
        if let Some(latest) = &latest {
            match find(member, latest).await {
                Ok(pvcs) => set_if_changed(&found, Some(pvcs)),
                Err(error) => {
                    tracing::warn!(%error, "could not look for the PVCs of an app's custom resources")
                }
            }
        }
        let has_resources = latest.is_some_and(|latest| !latest.keys.is_empty());
        let pause = if changed_at.elapsed() < EAGER_FOR { EAGER_POLL } else { POLL };
        tokio::select! {
            () = tokio::time::sleep(pause), if has_resources => {}
            Ok(()) = resources.changed() => changed_at = Instant::now(),
            else => std::future::pending().await,
        }
    }
}

async fn find(member: &dyn Member, resources: &CustomResources) -> Result<BTreeSet<String>, ApiError> {
    let mut owners = Owners { member, resources, known: BTreeMap::new() };
    let mut found = BTreeSet::new();
    let namespaces = BTreeSet::from_iter(resources.keys.iter().map(|key| key.namespace.as_str()));
    for namespace in namespaces.into_iter().filter(|namespace| !namespace.is_empty()) {
        let mut unowned = BTreeSet::new();
        for pvc in member.pvcs(namespace).await? {
            let name = text(&pvc.0["metadata"]["name"]).to_owned();
            if owners.lead_to_the_app(namespace, &pvc).await? {
                found.insert(name);
            } else if items(&pvc.0["metadata"]["ownerReferences"]).iter().all(|owner| owner["kind"] != "Pod")
            {
                // One that a pod owns is an ephemeral volume.
                unowned.insert(name);
            }
        }
        if unowned.is_empty() {
            continue;
        }
        // A StatefulSet's PVCs have no owner by default, so only its pods show whose they are.
        for pod in member.pods(namespace, "").await? {
            let written = pvcs_of_pod(&pod.0["spec"])
                .filter(|(name, is_writable)| *is_writable && unowned.contains(*name));
            let written = Vec::from_iter(written.map(|(name, _)| name.to_owned()));
            if !written.is_empty() && owners.lead_to_the_app(namespace, &pod).await? {
                found.extend(written);
            }
        }
    }
    Ok(found.into_iter().take(MAX_NAMED).collect())
}

struct Owners<'a> {
    member: &'a dyn Member,
    resources: &'a CustomResources,
    /// The owners of each object that has been read.
    known: BTreeMap<ObjectKey, Vec<ObjectRef>>,
}

impl Owners<'_> {
    async fn lead_to_the_app(&mut self, namespace: &str, object: &Live) -> Result<bool, ApiError> {
        let mut owners = owners_of(namespace, object);
        for _ in 0..MAX_OWNER_DEPTH {
            if owners.iter().any(|owner| self.resources.keys.contains(&owner.key)) {
                return Ok(true);
            }
            let mut next = Vec::new();
            for owner in owners.into_iter().filter(|owner| !owner.key.is("", "Pod")) {
                next.extend(self.read(namespace, owner).await?);
            }
            owners = next;
        }
        Ok(false)
    }

    async fn read(&mut self, namespace: &str, owner: ObjectRef) -> Result<Vec<ObjectRef>, ApiError> {
        if let Some(known) = self.known.get(&owner.key) {
            return Ok(known.clone());
        }
        let actor = if owner.key.is_custom() { &self.resources.actor } else { &Actor::Agent };
        let owners = match self.member.get(actor, &owner).await {
            Ok(Some(live)) => owners_of(namespace, &live),
            // The trail ends at a kind that we may not read.
            Ok(None) | Err(ApiError::Rejected(_)) => Vec::new(),
            Err(error) => return Err(error),
        };
        self.known.insert(owner.key, owners.clone());
        Ok(owners)
    }
}

fn owners_of(namespace: &str, object: &Live) -> Vec<ObjectRef> {
    let references = items(&object.0["metadata"]["ownerReferences"]).iter();
    let owners = references.map(|owner| {
        ObjectRef::new(text(&owner["apiVersion"]), text(&owner["kind"]), namespace, text(&owner["name"]))
    });
    owners.filter(|owner| owner.check_parts().is_ok()).collect()
}
