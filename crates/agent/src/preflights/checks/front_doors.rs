//! Whether a controller would serve the app's Ingresses and HTTPRoutes, where no probe can show that yet.

use outrigger_manifests::{items, text};
use outrigger_model::Backend;
use serde_json::Value;

use super::{answer::Answer, takeover::Takeover};
use crate::{
    health::proxy_of,
    member::{Actor, ApiError, Member, Selector},
    object::{ObjectKey, ObjectRef},
    object_status::gateway::is_route,
};

/// One that is missing, or may not be read, is named by the check of references.
pub async fn check(
    member: &dyn Member,
    takeover: &Takeover<'_>,
    answer: &mut Answer,
) -> Result<(), ApiError> {
    if takeover.is_probed() {
        return Ok(());
    }
    for route in &takeover.asked.routes {
        let Some(proxy) = proxy_of(&takeover.asked.app, &route.backend) else { continue };
        match (&route.backend, takeover.find(&proxy.key)) {
            // A stopped writer's Ingress has an address if it is served, and the hubs ask for that.
            (Backend::Ingress { .. }, Some(own))
                if !takeover.asked.is_running && text(&own.body["spec"]["ingressClassName"]).is_empty() =>
            {
                check_any_ingress_class(member, &proxy.key, answer).await?;
            }
            (Backend::Gateway { .. }, None) if proxy.check_parts().is_ok() => {
                match member.get_recent(&Actor::Agent, &proxy).await {
                    Ok(Some(gateway)) => check_gateway(takeover, &proxy.key, &gateway.0, answer),
                    Ok(None) | Err(ApiError::Rejected(_)) => {}
                    Err(error) => return Err(error),
                }
            }
            _ => {}
        }
    }
    Ok(())
}

/// Controllers take an Ingress with no class by rules of their own, so any class is taken as a sign of one.
async fn check_any_ingress_class(
    member: &dyn Member,
    ingress: &ObjectKey,
    answer: &mut Answer,
) -> Result<(), ApiError> {
    match member.list(&ObjectRef::new("networking.k8s.io/v1", "IngressClass", "", ""), Selector::All).await {
        Ok(classes) if !classes.is_empty() => {}
        Ok(_) | Err(ApiError::Rejected(_)) => answer.add_unknown(format!(
            "no IngressClass shows that a controller would serve {ingress}; install one, or run a standby there"
        )),
        Err(error) => return Err(error),
    }
    Ok(())
}

fn check_gateway(takeover: &Takeover<'_>, key: &ObjectKey, gateway: &Value, answer: &mut Answer) {
    let names_it = |parent: &Value| parent["name"] == key.name && parent["namespace"] == key.namespace;
    let attaches_from_outside = takeover.manifests.iter().any(|route| {
        is_route(route.key())
            && route.key().namespace != key.namespace
            && items(&route.body["spec"]["parentRefs"]).iter().any(names_it)
    });
    let takes_other_namespaces = items(&gateway["spec"]["listeners"])
        .iter()
        .any(|listener| matches!(text(&listener["allowedRoutes"]["namespaces"]["from"]), "All" | "Selector"));
    let is_programmed = items(&gateway["status"]["conditions"])
        .iter()
        .any(|condition| condition["type"] == "Programmed" && condition["status"] == "True");
    if attaches_from_outside && !takes_other_namespaces {
        let home = takeover.home();
        answer.add_problem(format!("{key} takes no routes from {home}; set allowedRoutes in its listener"));
    } else if !is_programmed {
        answer.add_unknown(format!("{key} is not Programmed; is its controller running?"));
    }
}
