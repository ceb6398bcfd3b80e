//! Watches on whichever kinds the apps have, to learn of drift and of changes in health. They carry only
//! metadata, are shared by all apps, and end with their last subscriber.

use std::{
    collections::BTreeMap,
    pin::pin,
    sync::{Arc, Mutex, PoisonError, Weak},
    time::Duration,
};

use futures::{StreamExt, stream};
use kube::{
    Api, Client,
    api::{DynamicObject, PartialObjectMeta},
    runtime::watcher::{self, Event},
};
use tokio::sync::broadcast::{self, error::RecvError};
use tokio_util::task::AbortOnDropHandle;

use super::{discovery::Discovery, watches};
use crate::{
    backoff::Backoff,
    last_cause::LastCause,
    member::Changes,
    object::{ObjectKey, ObjectRef},
};

/// A subscriber that falls further behind looks at all its objects of the kind.
const BACKLOG: usize = 256;
/// A kind that may not be watched is asked for this often, and otherwise left to the resync.
const LONGEST_RETRY: Duration = Duration::from_secs(30);

struct Watch {
    sender: broadcast::Sender<Option<ObjectKey>>,
    _task: AbortOnDropHandle<()>,
}

pub struct Watches {
    client: Client,
    discovery: Arc<Discovery>,
    /// By an object with no name, and with no namespace where all are watched.
    running: Mutex<BTreeMap<ObjectKey, Weak<Watch>>>,
}

impl Watches {
    pub fn new(client: Client, discovery: Arc<Discovery>) -> Self {
        Self { client, discovery, running: Mutex::default() }
    }

    pub fn subscribe(&self, kind: ObjectRef) -> Changes {
        let mut running = self.running.lock().unwrap_or_else(PoisonError::into_inner);
        running.retain(|_, watch| watch.strong_count() > 0);
        let watch = running.get(&kind.key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let (sender, key) = (broadcast::Sender::new(BACKLOG), kind.key.clone());
            let task =
                tokio::spawn(follow(self.client.clone(), self.discovery.clone(), kind, sender.clone()));
            let watch = Arc::new(Watch { sender, _task: AbortOnDropHandle::new(task) });
            running.insert(key, Arc::downgrade(&watch));
            watch
        });
        let changes = stream::unfold((watch.sender.subscribe(), watch), async |(mut receiver, watch)| {
            match receiver.recv().await {
                Err(RecvError::Closed) => None,
                received => Some((received.ok().flatten(), (receiver, watch))),
            }
        });
        changes.boxed()
    }
}

async fn follow(
    client: Client,
    discovery: Arc<Discovery>,
    kind: ObjectRef,
    sender: broadcast::Sender<Option<ObjectKey>>,
) {
    let (mut backoff, mut last_cause) = (Backoff::up_to(LONGEST_RETRY), LastCause::default());
    let key = |object: PartialObjectMeta<DynamicObject>| ObjectKey {
        namespace: object.metadata.namespace.unwrap_or_default(),
        name: object.metadata.name.unwrap_or_default(),
        ..kind.key.clone()
    };
    loop {
        if let Ok(Some(found)) = discovery.find(&kind).await {
            let api = match kind.key.namespace.as_str() {
                "" => Api::all_with(client.clone(), &found.resource),
                namespace => Api::namespaced_with(client.clone(), namespace, &found.resource),
            };
            let mut events = pin!(watcher::watcher(api, watches::only_ours()));
            while let Some(event) = events.next().await {
                let change = match event {
                    Ok(Event::Init | Event::InitApply(_)) => continue,
                    // Anything may have happened before this list.
                    Ok(Event::InitDone) => None,
                    Ok(Event::Apply(object) | Event::Delete(object)) => {
                        backoff.reset();
                        Some(key(object))
                    }
                    Err(error) => {
                        let cause = error.to_string();
                        if last_cause.is_new(&cause) {
                            tracing::warn!(kind = kind.key.kind, cause, "cannot watch for drift; retrying");
                        }
                        break;
                    }
                };
                let _ = sender.send(change);
            }
        }
        backoff.wait().await;
    }
}
