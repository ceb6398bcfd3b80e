//! The pull pods of all apps. It bounds their number, and deletes each that no check holds, including those that
//! an earlier run of the agent left.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use outrigger_manifests::text;
use outrigger_model::AppId;
use tokio::sync::Notify;

use super::pull_pod;
use crate::{
    member::{Actor, ApiError, Member, Selector},
    object::{ObjectKey, ObjectRef, derived_name},
};

/// They take the nodes' pod slots and bandwidth from the apps that run.
const MAX_PODS: usize = 32;
/// Pods that end together are deleted after one list.
const PACE: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_secs(10);
/// A pod may appear after its check has ended, if the request to create it was still on its way.
const REPEAT: Duration = Duration::from_secs(300);

#[derive(Default)]
pub struct PullPods {
    held: Mutex<BTreeSet<ObjectKey>>,
    released: Notify,
}

/// The name of one pod, which is deleted soon after this is dropped.
pub struct HeldPod {
    pub object: ObjectRef,
    all: Arc<PullPods>,
}

impl Drop for HeldPod {
    fn drop(&mut self) {
        self.all.held().remove(&self.object.key);
        self.all.released.notify_one();
    }
}

impl PullPods {
    fn held(&self) -> MutexGuard<'_, BTreeSet<ObjectKey>> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `None` while there are too many.
    pub fn hold(self: &Arc<Self>, app: &AppId, namespace: &str) -> Option<HeldPod> {
        let name = derived_name(app, &format!("pull-{:08x}", rand::random::<u32>()));
        let object = ObjectRef::new("v1", "Pod", namespace, &name);
        let mut held = self.held();
        if held.len() >= MAX_PODS {
            return None;
        }
        held.insert(object.key.clone());
        Some(HeldPod { object, all: self.clone() })
    }

    pub async fn keep_sweeping(&self, member: &dyn Member) {
        loop {
            let pause = match self.sweep(member).await {
                Ok(()) => REPEAT,
                Err(error) => {
                    tracing::debug!(%error, "could not delete the pods that pulled images; retrying");
                    RETRY
                }
            };
            let _ = tokio::time::timeout(pause, self.released.notified()).await;
            tokio::time::sleep(PACE).await;
        }
    }

    /// One pod or namespace that fails does not keep the others from being swept.
    pub async fn sweep(&self, member: &dyn Member) -> Result<(), ApiError> {
        let selector = format!("{}=true", pull_pod::LABEL);
        let mut namespaces = member.only_namespaces().to_vec();
        if namespaces.is_empty() {
            namespaces.push(String::new());
        }
        let mut outcome = Ok(());
        let mut pods = Vec::new();
        for namespace in &namespaces {
            match member.list(&ObjectRef::new("v1", "Pod", namespace, ""), Selector::Labels(&selector)).await
            {
                Ok(found) => pods.extend(found),
                Err(error) => outcome = Err(error),
            }
        }
        for pod in pods.iter().filter(|pod| pull_pod::is_one(&pod.0) && !pod.is_terminating()) {
            let metadata = &pod.0["metadata"];
            let object = ObjectRef::new("v1", "Pod", text(&metadata["namespace"]), text(&metadata["name"]));
            let is_held = self.held().contains(&object.key);
            if !is_held {
                outcome = outcome.and(member.delete(&Actor::Agent, &object, pod.uid()).await);
            }
        }
        outcome
    }
}
