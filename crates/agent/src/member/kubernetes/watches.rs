//! One watch for each kind that health and capacity depend on.

use std::{collections::BTreeMap, fmt::Debug, pin::pin, time::Duration};

use futures::{
    StreamExt,
    future::{join_all, select_all},
};
use k8s_openapi::NamespaceResourceScope;
use kube::{
    Api, Client, Resource,
    runtime::watcher::{self, Event},
};
use serde::de::DeserializeOwned;
use tokio::sync::watch;

use super::trim;
use crate::{
    backoff::Backoff,
    last_cause::LastCause,
    member::{Cache, Pod, View},
    object::{MANAGED_LABEL, ObjectKey},
};

/// The server ends each watch after this long, which is how a silent one is told from a hung one.
const WATCH_SECONDS: u32 = 25;
pub const READ_TIMEOUT: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 5);
const LONGEST_RETRY: Duration = Duration::from_secs(2);

fn all() -> watcher::Config {
    watcher::Config::default().timeout(WATCH_SECONDS)
}

/// EndpointSlices inherit their Service's labels.
pub fn only_ours() -> watcher::Config {
    all().labels(&format!("{MANAGED_LABEL}=true"))
}

pub async fn follow_cluster(client: &Client, view: &watch::Sender<View>, pods: &watch::Sender<Cache<Pod>>) {
    let unfinished = all().fields("status.phase!=Succeeded,status.phase!=Failed");
    tokio::join!(
        follow_apps(client, None, view),
        follow(Api::all(client.clone()), all(), view, trim::node, |view| &mut view.nodes),
        follow(Api::all(client.clone()), unfinished, pods, trim::pod, |pods| pods),
    );
}

/// For an agent that has only Roles. It sees no nodes, and so tells no capacity.
pub async fn follow_namespaces(client: &Client, namespaces: &[String], view: &watch::Sender<View>) {
    let parts = Vec::from_iter(namespaces.iter().map(|_| watch::Sender::new(View::default())));
    let mut receivers = Vec::from_iter(parts.iter().map(watch::Sender::subscribe));
    let following =
        join_all(namespaces.iter().zip(&parts).map(|(name, part)| follow_apps(client, Some(name), part)));
    let joining = async {
        while select_all(receivers.iter_mut().map(|part| Box::pin(part.changed()))).await.0.is_ok() {
            view.send_replace(parts.iter().fold(View::empty(), |all, part| all.join(&part.borrow())));
        }
    };
    tokio::join!(following, joining);
}

async fn follow_apps(client: &Client, namespace: Option<&str>, view: &watch::Sender<View>) {
    fn api<K: Resource<DynamicType = (), Scope = NamespaceResourceScope>>(
        client: &Client,
        namespace: Option<&str>,
    ) -> Api<K> {
        namespace
            .map_or_else(|| Api::all(client.clone()), |namespace| Api::namespaced(client.clone(), namespace))
    }
    tokio::join!(
        follow(api(client, namespace), only_ours(), view, trim::service, |view| &mut view.services),
        follow(api(client, namespace), only_ours(), view, trim::endpoint_slice, |view| &mut view
            .endpoint_slices),
        follow(api(client, namespace), only_ours(), view, trim::deployment, |view| &mut view.deployments),
        follow(api(client, namespace), only_ours(), view, trim::stateful_set, |view| &mut view.stateful_sets),
        follow(api(client, namespace), only_ours(), view, trim::daemon_set, |view| &mut view.daemon_sets),
    );
}

async fn follow<K, T, State>(
    api: Api<K>,
    config: watcher::Config,
    view: &watch::Sender<State>,
    trim: fn(K) -> T,
    cache: fn(&mut State) -> &mut Cache<T>,
) where
    K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + 'static,
    T: Clone + PartialEq,
{
    let mut backoff = Backoff::up_to(LONGEST_RETRY);
    let mut last_cause = LastCause::default();
    loop {
        // Every error leads to a new list, since a resumed watch gives no sign of having caught up.
        let mut events = pin!(watcher::watcher(api.clone(), config.clone()));
        let mut listing = Listing::default();
        while let Some(event) = events.next().await {
            match event {
                Ok(event) => {
                    if matches!(event, Event::Apply(_) | Event::Delete(_)) {
                        backoff.reset();
                    }
                    view.send_if_modified(|view| listing.absorb(event, trim, cache(view)));
                }
                Err(error) => {
                    let cause = error.to_string();
                    if last_cause.is_new(&cause) {
                        tracing::warn!(kind = %K::kind(&()), cause, "a watch failed; listing again");
                    }
                    break;
                }
            }
        }
        // What was known stands for the moment that one new list takes, and no longer.
        if listing.pending.is_some() {
            view.send_if_modified(|view| cache(view).take().is_some());
        }
        backoff.wait().await;
    }
}

/// Holds a list back until it is whole, so that half of one is never mistaken for deletions.
struct Listing<T> {
    pending: Cache<T>,
}

impl<T> Default for Listing<T> {
    fn default() -> Self {
        Self { pending: Some(BTreeMap::new()) }
    }
}

impl<T: Clone + PartialEq> Listing<T> {
    /// Says whether `cache` changed.
    fn absorb<K: Resource<DynamicType = ()>>(
        &mut self,
        event: Event<K>,
        trim: fn(K) -> T,
        cache: &mut Cache<T>,
    ) -> bool {
        match event {
            Event::Init => {
                *self = Self::default();
                false
            }
            Event::InitApply(object) => {
                self.pending.get_or_insert_default().insert(key(&object), trim(object));
                false
            }
            Event::InitDone => {
                *cache = self.pending.take();
                true
            }
            Event::Apply(object) => cache.as_mut().is_some_and(|cache| {
                let (key, trimmed) = (key(&object), trim(object));
                cache.insert(key, trimmed.clone()) != Some(trimmed)
            }),
            Event::Delete(object) => {
                cache.as_mut().is_some_and(|cache| cache.remove(&key(&object)).is_some())
            }
        }
    }
}

fn key<K: Resource<DynamicType = ()>>(object: &K) -> ObjectKey {
    let (namespace, name) = (object.meta().namespace.as_deref(), object.meta().name.as_deref());
    ObjectKey::new(&K::group(&()), &K::kind(&()), namespace.unwrap_or_default(), name.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Service;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_list_counts_only_once_it_is_whole() {
        let service = |name| -> Service {
            serde_json::from_value(json!({"metadata": {"namespace": "demo", "name": name}})).unwrap()
        };
        let steps = [
            (Event::Init, None),
            (Event::InitApply(service("a")), None),
            (Event::InitDone, Some("a")),
            (Event::Apply(service("b")), Some("ab")),
            (Event::Init, Some("ab")),
            (Event::InitApply(service("b")), Some("ab")),
            (Event::InitDone, Some("b")),
            (Event::Delete(service("b")), Some("")),
        ];
        let (mut listing, mut cache) = (Listing::default(), None);
        for (step, (event, expected)) in steps.into_iter().enumerate() {
            listing.absorb(event, trim::service, &mut cache);
            let names =
                cache.as_ref().map(|cache| cache.keys().map(|key| key.name.as_str()).collect::<String>());
            assert_eq!(names.as_deref(), expected, "step {step}");
        }
    }
}
