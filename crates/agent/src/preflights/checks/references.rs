//! Looks for what the app and its routes refer to and do not bring.

use std::collections::BTreeMap;

use outrigger_manifests::{needs, text};
use outrigger_model::Backend;

use super::{answer::Answer, shared::Shared, takeover::Takeover};
use crate::{
    apply::{concurrently, manifest::Manifest},
    member::{Actor, ApiError},
    object::{ObjectKey, ObjectRef},
};

const NETWORKING: &str = "networking.k8s.io/v1";

pub async fn check(shared: &Shared, takeover: &Takeover<'_>, answer: &mut Answer) -> Result<(), ApiError> {
    let mut wanted = Vec::from_iter(of_objects(takeover).into_values());
    if !takeover.is_probed() {
        wanted.extend(of_routes(takeover).into_values());
    }
    wanted.retain(|(object, _)| object.check_parts().is_ok());
    let requests = wanted.iter().map(|(object, _)| shared.member.get_recent(&Actor::Agent, object));
    let found = concurrently(requests.collect()).await;
    for ((object, user), found) in wanted.iter().zip(found) {
        let key = &object.key;
        match found {
            Ok(Some(_)) => {}
            Ok(None) if key.kind == "StorageClass" && has_volumes_of_class(shared, &key.name).await? => {}
            Ok(None) => match likely_maker(takeover, key) {
                Some(maker) => answer.add_unknown(format!(
                    "{key} is missing, and {user} needs it; only a standby would show that {maker} leads to it"
                )),
                None => answer.add_problem(format!("{key} is missing, and {user} needs it; create it")),
            },
            // A standby shows that it is there, and a pod's dry run shows it of a PriorityClass.
            Err(ApiError::Rejected(_)) if takeover.asked.is_running || key.kind == "PriorityClass" => {}
            Err(ApiError::Rejected(_)) => answer.add_unknown(format!(
                "its agent may not read {key}, which {user} needs; let it get that kind, or run a standby there"
            )),
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Each object with the first that refers to it.
type Wanted = BTreeMap<ObjectKey, (ObjectRef, String)>;

fn of_objects(takeover: &Takeover<'_>) -> Wanted {
    let jobs = takeover.hooks.iter().map(|(_, job)| job);
    let bodies = Vec::from_iter(takeover.manifests.iter().chain(jobs).map(|manifest| manifest.body.clone()));
    let mut wanted = Wanted::new();
    for (need, user) in needs(&bodies, takeover.home()) {
        let object = ObjectRef::new(need.api_version, need.kind, &need.namespace, &need.name);
        let hook = takeover.hooks.iter().find(|(_, job)| user == format!("Job {}", job.key().name));
        let user = hook.map_or(user, |(_, job)| job.title.clone());
        wanted.insert(object.key.clone(), (object, user));
    }
    wanted
}

fn of_routes(takeover: &Takeover<'_>) -> Wanted {
    let mut wanted = Wanted::new();
    for route in &takeover.asked.routes {
        let object = match &route.backend {
            Backend::Service { .. } => continue,
            Backend::Gateway { namespace, name, .. } => {
                ObjectRef::new("gateway.networking.k8s.io/v1", "Gateway", namespace, name)
            }
            Backend::Ingress { name, .. } => {
                let ingress = ObjectRef::new(NETWORKING, "Ingress", takeover.home(), name);
                match takeover.find(&ingress.key).map(|own| text(&own.body["spec"]["ingressClassName"])) {
                    Some("") => continue,
                    Some(class) => ObjectRef::new(NETWORKING, "IngressClass", "", class),
                    None => ingress,
                }
            }
        };
        if takeover.find(&object.key).is_none() {
            wanted.entry(object.key.clone()).or_insert((object, format!("the route {}", route.hostname)));
        }
    }
    wanted
}

/// A class needs no object where the volumes are made by hand.
async fn has_volumes_of_class(shared: &Shared, class: &str) -> Result<bool, ApiError> {
    match shared.list("PersistentVolume", "").await {
        Ok(volumes) => Ok(volumes.iter().any(|volume| volume.0["spec"]["storageClassName"] == class)),
        Err(ApiError::Rejected(_)) => Ok(false),
        Err(error) => Err(error),
    }
}

/// Operators name what they make after their resource, as in `db-app`, and make nothing before that exists.
fn likely_maker<'a>(takeover: &'a Takeover<'_>, missing: &ObjectKey) -> Option<&'a ObjectKey> {
    if takeover.asked.is_running {
        return None;
    }
    let words = |name: &str| format!("-{}-", name.replace('.', "-"));
    let may_make_it = |manifest: &&Manifest| {
        let key = manifest.key();
        manifest.may_have_an_operator()
            && key.group != "monitoring.coreos.com"
            && key.namespace == missing.namespace
            && words(&missing.name).contains(&words(&key.name))
    };
    takeover.manifests.iter().find(may_make_it).map(Manifest::key)
}
