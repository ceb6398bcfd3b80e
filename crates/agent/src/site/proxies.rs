//! Following the Ingresses and Gateways that routes lead through. A Gateway may be another's, which no watch
//! of ours covers, so they are read at intervals.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use outrigger_model::session::Intent;
use outrigger_model::{AppId, Backend, Hostname, RevisionId, Route};
use tokio::sync::watch;

use super::SiteAssignment;
use crate::{
    apply::Installed,
    health::{Acceptance, GatewayObjects, Proxies, Proxy, proxy_of},
    member::{Actor, ApiError, Member, Selector},
    notify::set_if_changed,
    object::{ObjectKey, ObjectRef},
    object_status::gateway::{Parent, is_route},
    stored::Inventory,
};

const REFRESH: Duration = Duration::from_secs(5);
/// For one that is missing, has no address or has not accepted its routes yet. This is added to a cold start.
const RETRY: Duration = Duration::from_millis(500);
/// A controller may refuse a route until it has seen a listener that was applied with it. A refusal that lasts
/// this long fails the revision.
const REFUSAL_LASTS: Duration = Duration::from_secs(10);
/// How many parents, and how many Services, are read beside the app's own objects for one route.
const MAX_OTHERS: usize = 16;

/// What the applier knows that calls for a new read: the app's objects, and what is amiss with its routes.
type Applied = Option<(Inventory, Vec<String>)>;

/// By route: the revision that was applied when its Gateway was first seen to refuse it, and when that was.
type Refusals = BTreeMap<Hostname, (RevisionId, Instant)>;

pub(super) async fn keep_current(
    member: &dyn Member,
    app: &AppId,
    mut assigned: watch::Receiver<SiteAssignment>,
    mut installed: watch::Receiver<Option<Installed>>,
    proxies: watch::Sender<Proxies>,
) {
    let mut refusals = Refusals::new();
    loop {
        let (routes, has_fallback, is_strict) = match &*assigned.borrow_and_update() {
            SiteAssignment { intent: Intent::Run { routes, copy, .. }, addresses, .. } => {
                (routes.clone(), !addresses.is_empty(), copy.is_strict)
            }
            _ => (Vec::new(), false, false),
        };
        let known = applied(&installed.borrow_and_update());
        let inventory = known.as_ref().map(|(inventory, _)| inventory);
        let is_settled = |proxy: &Proxy| {
            let is_pending = is_strict && matches!(proxy.served.acceptance, Acceptance::Pending(_));
            (has_fallback || !proxy.hosts.is_empty()) && !is_pending
        };
        let (mut next, mut is_idle, mut is_waiting) = (Proxies::new(), true, false);
        for route in &routes {
            let Some(object) = proxy_of(app, &route.backend) else { continue };
            let found = match read(member, route, &object, inventory).await {
                Ok(Some(mut proxy)) => {
                    if is_strict {
                        proxy.absent_services = absent_services(member, &proxy, inventory).await;
                    }
                    Some(Ok(proxy))
                }
                Ok(None) => Some(Err("is missing".to_owned())),
                Err(ApiError::Rejected(cause)) => Some(Err(format!("cannot be read: {cause}"))),
                // An outage of the API is not the site's, so what was known stands.
                Err(_) => proxies.borrow().get(&route.hostname).cloned(),
            };
            is_idle = false;
            is_waiting |= !matches!(&found, Some(Ok(proxy)) if is_settled(proxy));
            next.extend(found.map(|found| (route.hostname.clone(), found)));
        }
        refusals = mark_lasting_refusals(&mut next, &refusals, inventory, Instant::now());
        set_if_changed(&proxies, next);
        let next_apply = async { installed.wait_for(|now| applied(now) != known).await.is_ok() };
        tokio::select! {
            changed = assigned.changed() => if changed.is_err() { return },
            true = next_apply, if !is_idle => {}
            () = tokio::time::sleep(if is_waiting { RETRY } else { REFRESH }), if !is_idle => {}
        }
    }
}

fn mark_lasting_refusals(
    proxies: &mut Proxies,
    earlier: &Refusals,
    inventory: Option<&Inventory>,
    now: Instant,
) -> Refusals {
    let mut refusals = Refusals::new();
    let applied =
        inventory.filter(|inventory| !inventory.updating).and_then(|inventory| inventory.applied.as_ref());
    let Some(revision) = applied.map(|applied| &applied.revision) else { return refusals };
    for (hostname, proxy) in proxies {
        let Ok(proxy) = proxy else { continue };
        if !matches!(proxy.served.acceptance, Acceptance::Refused(_)) {
            continue;
        }
        let since = match earlier.get(hostname) {
            Some((refused, since)) if refused == revision => *since,
            _ => now,
        };
        if now - since >= REFUSAL_LASTS {
            proxy.refused_revision = Some(revision.clone());
        }
        refusals.insert(hostname.clone(), (revision.clone(), since));
    }
    refusals
}

fn applied(installed: &Option<Installed>) -> Applied {
    let installed = installed.as_ref()?;
    let ailments = installed.ailing.iter().filter(|(key, _)| is_route(key));
    Some((installed.inventory.clone(), ailments.map(|(_, ailment)| ailment.clone()).collect()))
}

async fn read(
    member: &dyn Member,
    route: &Route,
    object: &ObjectRef,
    inventory: Option<&Inventory>,
) -> Result<Option<Proxy>, ApiError> {
    object.check_parts().map_err(ApiError::Rejected)?;
    let Some(live) = member.get(&Actor::Agent, object).await? else { return Ok(None) };
    let port = match route.backend {
        Backend::Gateway { port, .. } => port,
        Backend::Ingress { port, .. } | Backend::Service { port, .. } => {
            return Ok(Some(Proxy::of_ingress(&live.0, route, port)));
        }
    };
    let own = inventory.map_or(&[][..], |inventory| &inventory.objects);
    let mut objects = GatewayObjects {
        key: object.key.clone(),
        gateway: live.0,
        routes: BTreeMap::new(),
        parents: BTreeMap::new(),
    };
    for own in own.iter().filter(|own| is_route(&own.key)) {
        objects.routes.insert(own.key.clone(), member.get(&Actor::Agent, own).await?.map(|live| live.0));
    }
    read_other_parents(member, &mut objects, own).await?;
    let mut proxy = Proxy::of_gateway(&objects, route, port);
    proxy.lacks_inventory = inventory.is_none();
    // A shared Gateway is there before the app is, and an empty inventory does not show that the app has no route.
    if own.is_empty() && inventory.is_none_or(|inventory| inventory.applied.is_none()) {
        proxy.served.acceptance = Acceptance::Pending("its routes are not applied yet".into());
    }
    Ok(Some(proxy))
}

/// The view holds only Services that Outrigger applied. One that cannot be looked up is taken to exist.
async fn absent_services(
    member: &dyn Member,
    proxy: &Proxy,
    inventory: Option<&Inventory>,
) -> BTreeSet<ObjectKey> {
    let own = inventory.map_or(&[][..], |inventory| &inventory.objects);
    let is_anothers = |key: &&ObjectKey| key.is("", "Service") && !own.iter().any(|own| own.key == **key);
    let others: Vec<ObjectKey> = proxy.served.backends().into_iter().filter(is_anothers).cloned().collect();
    let mut absent = BTreeSet::new();
    for key in others.into_iter().take(MAX_OTHERS) {
        let kind = ObjectRef::new("v1", "Service", &key.namespace, "");
        if kind.check_parts().is_err() {
            continue;
        }
        // The agent may list Services wherever it runs apps, but need not be allowed to get one.
        let listed = member.list(&kind, Selector::Fields(&format!("metadata.name={}", key.name))).await;
        if listed.is_ok_and(|found| found.is_empty()) {
            absent.insert(key);
        }
    }
    absent
}

/// The ListenerSets that may add to the Gateway, and the parents that may be misspelt.
async fn read_other_parents(
    member: &dyn Member,
    objects: &mut GatewayObjects,
    own: &[ObjectRef],
) -> Result<(), ApiError> {
    let parents = objects.routes.values().flatten().flat_map(Parent::all_of);
    let mut keys: Vec<ObjectKey> = parents
        .filter(|parent| parent.must_answer() && parent.key != objects.key)
        .map(|parent| parent.key)
        .collect();
    keys.sort();
    keys.dedup();
    for key in keys.into_iter().take(MAX_OTHERS) {
        let parent = ObjectRef { key, version: "v1".into() };
        if parent.check_parts().is_err() {
            objects.parents.insert(parent.key, None);
            continue;
        }
        match member.get(&Actor::Agent, &parent).await {
            // One of the app's own is about to be created.
            Ok(None) if own.iter().any(|own| own.key == parent.key) => {}
            Ok(found) => drop(objects.parents.insert(parent.key, found.map(|live| live.0))),
            // The agent may be confined to other namespaces. The route's status still says whether it is accepted.
            Err(ApiError::Rejected(_)) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stored::AppliedRevision;

    #[test]
    fn a_refusal_fails_only_the_revision_under_which_it_has_lasted() {
        let start = Instant::now();
        let hostname: Hostname = "web.global.test".parse().unwrap();
        let mut refusals = Refusals::new();
        for (second, revision, has_failed) in
            [(0, 1, false), (9, 1, false), (10, 1, true), (11, 2, false), (21, 2, true)]
        {
            let revision = RevisionId::from_digest(&[revision; 32]);
            let applied = Some(AppliedRevision { revision: revision.clone(), workloads: Vec::new() });
            let inventory = Inventory { applied, ..Inventory::empty("demo/web".parse().unwrap()) };
            let mut proxy = Proxy::default();
            proxy.served.acceptance = Acceptance::Refused("no".into());
            let mut proxies = Proxies::from([(hostname.clone(), Ok(proxy))]);
            let now = start + Duration::from_secs(second);
            refusals = mark_lasting_refusals(&mut proxies, &refusals, Some(&inventory), now);
            let marked = &proxies[&hostname].as_ref().unwrap().refused_revision;
            assert_eq!(*marked, has_failed.then_some(revision), "after {second} s");
        }
    }
}
