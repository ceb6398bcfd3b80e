//! Following the Ingresses and Gateways that routes lead through. A Gateway may be another's, which no watch
//! of ours covers, so they are read at intervals.

use std::time::Duration;

use outrigger_model::{AppId, Backend, Intent, Route};
use tokio::sync::watch;

use super::Brief;
use crate::{
    apply::Installed,
    health::{Proxies, Proxy, proxy_of},
    member::{Actor, ApiError, Member},
    notify::set_if_changed,
    object::ObjectRef,
};

const REFRESH: Duration = Duration::from_secs(5);
/// For one that is missing or has no address yet. This is added to a cold start.
const RETRY: Duration = Duration::from_millis(500);

pub(super) async fn keep_current(
    member: &dyn Member,
    app: &AppId,
    mut brief: watch::Receiver<Brief>,
    installed: watch::Receiver<Option<Installed>>,
    proxies: watch::Sender<Proxies>,
) {
    loop {
        let (routes, has_fallback) = match &*brief.borrow_and_update() {
            Brief { intent: Intent::Run { routes, .. }, addresses, .. } => {
                (routes.clone(), !addresses.is_empty())
            }
            _ => (Vec::new(), false),
        };
        let objects =
            Vec::from_iter(installed.borrow().iter().flat_map(|known| known.inventory.objects.clone()));
        let (mut next, mut is_idle, mut is_waiting) = (Proxies::new(), true, false);
        for route in &routes {
            let Some(object) = proxy_of(app, &route.backend) else { continue };
            let found = match read(member, route, &object, &objects).await {
                Ok(Some(proxy)) => Some(Ok(proxy)),
                Ok(None) => Some(Err("is missing".to_owned())),
                Err(ApiError::Rejected(cause)) => Some(Err(format!("cannot be read: {cause}"))),
                // An outage of the API is not the site's, so what was known stands.
                Err(_) => proxies.borrow().get(&route.hostname).cloned(),
            };
            is_idle = false;
            is_waiting |= !matches!(&found, Some(Ok(proxy)) if has_fallback || !proxy.hosts.is_empty());
            next.extend(found.map(|found| (route.hostname.clone(), found)));
        }
        set_if_changed(&proxies, next);
        tokio::select! {
            changed = brief.changed() => if changed.is_err() { return },
            () = tokio::time::sleep(if is_waiting { RETRY } else { REFRESH }), if !is_idle => {}
        }
    }
}

async fn read(
    member: &dyn Member,
    route: &Route,
    object: &ObjectRef,
    own: &[ObjectRef],
) -> Result<Option<Proxy>, ApiError> {
    object.check_parts().map_err(ApiError::Rejected)?;
    let Some(live) = member.get(&Actor::Agent, object).await? else { return Ok(None) };
    if !matches!(route.backend, Backend::Gateway { .. }) {
        return Ok(Some(Proxy::of_ingress(&live.0, &route.hostname)));
    }
    let mut attached = Vec::new();
    for own in own.iter().filter(|own| own.key.group == object.key.group && own.key.kind.ends_with("Route")) {
        attached.extend(member.get(&Actor::Agent, own).await?.map(|live| live.0));
    }
    Ok(Some(Proxy::of_gateway(&live.0, &attached, &route.hostname)))
}
