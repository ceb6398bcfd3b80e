//! The PersistentVolumeClaims that a takeover would add, and whether each would get a volume.

use outrigger_manifests::{amounts, items, text};
use serde_json::{Value, json};

use super::{answer::Answer, pod_set::PodSet, shared::Shared, takeover::Takeover};
use crate::{
    apply::manifest::Manifest,
    member::{Actor, ApiError, Write},
    object::ObjectRef,
};

const KIND: &str = "PersistentVolumeClaim";

/// A number of claims that are alike.
pub struct NewPvcs {
    /// One of them, with the cluster's default StorageClass if it names none.
    pub claim: Value,
    pub count: u64,
    /// For a message.
    subject: String,
}

pub async fn check(
    shared: &Shared,
    takeover: &Takeover<'_>,
    sets: &[PodSet<'_>],
    answer: &mut Answer,
) -> Result<Vec<NewPvcs>, ApiError> {
    let mut added = Vec::new();
    for (key, claim) in takeover.absent.iter().filter(|(key, _)| key.is("", KIND)) {
        added.push(NewPvcs { claim: claim.clone(), count: 1, subject: key.to_string() });
    }
    for set in sets {
        for mut claims in of_templates(shared, set).await? {
            let object =
                ObjectRef::new("v1", KIND, &set.key().namespace, text(&claims.claim["metadata"]["name"]));
            object.check_parts().map_err(ApiError::Rejected)?;
            match shared.member.write(&Actor::Agent, &object, Write::DryRun(&claims.claim)).await {
                Ok(admitted) => claims.claim = admitted.0,
                Err(ApiError::Rejected(cause)) if cause.contains("is forbidden: User") => {
                    let subject = &claims.subject;
                    answer.add_unknown(format!(
                        "its agent may not try {subject}; add that kind to agent.rules"
                    ));
                    continue;
                }
                Err(error) => return Err(error.about(&claims.subject)),
            }
            added.push(claims);
        }
    }
    for claims in added.iter().chain(&pending(shared, takeover).await?) {
        check_volumes(shared, takeover, claims, answer).await?;
    }
    Ok(added)
}

/// The app's own that exist and have no volume yet, as a stopped writer's may.
async fn pending(shared: &Shared, takeover: &Takeover<'_>) -> Result<Vec<NewPvcs>, ApiError> {
    let keys = takeover.manifests.iter().map(Manifest::key);
    let mut pending = Vec::new();
    for key in keys.filter(|key| key.is("", KIND) && !takeover.absent.contains_key(key)) {
        let object = ObjectRef::new("v1", KIND, &key.namespace, &key.name);
        match shared.member.get_recent(&Actor::Agent, &object).await {
            Ok(Some(live)) if live.0["status"]["phase"] == "Pending" => {
                pending.push(NewPvcs { claim: live.0, count: 1, subject: key.to_string() });
            }
            Ok(_) | Err(ApiError::Rejected(_)) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(pending)
}

/// Those that a StatefulSet, or a pod's ephemeral volume, would make and that do not exist.
async fn of_templates(shared: &Shared, set: &PodSet<'_>) -> Result<Vec<NewPvcs>, ApiError> {
    let (key, spec) = (set.key(), &set.owner.body["spec"]);
    let claims = |name: &str, template: &Value, count: u64| {
        let mut metadata =
            json!({"name": format!("{name}-{}-preflight", key.name), "namespace": key.namespace});
        for field in ["labels", "annotations"] {
            if template["metadata"][field].is_object() {
                metadata[field] = template["metadata"][field].clone();
            }
        }
        let claim = json!({"apiVersion": "v1", "kind": KIND, "metadata": metadata, "spec": template["spec"]});
        NewPvcs { claim, count, subject: format!("the claim {name} of {}", set.owner.title) }
    };
    let mut added = Vec::new();
    for volume in items(&set.spec()["volumes"]).iter().filter(|volume| volume["ephemeral"].is_object()) {
        let template = &volume["ephemeral"]["volumeClaimTemplate"];
        added.push(claims(text(&volume["name"]), template, set.wanted.saturating_sub(set.existing)));
    }
    let templates = items(&spec["volumeClaimTemplates"]);
    if !templates.is_empty() && set.existing < set.wanted {
        let existing = shared.member.pvcs(&key.namespace).await?;
        let first = spec["ordinals"]["start"].as_u64().unwrap_or(0);
        let ordinals = first..first.saturating_add(set.wanted);
        for template in templates {
            let name = text(&template["metadata"]["name"]);
            let start = format!("{name}-{}-", key.name);
            let names = existing.iter().map(|claim| text(&claim.0["metadata"]["name"]));
            let found = names.filter_map(|name| name.strip_prefix(&start)?.parse::<u64>().ok());
            let kept = found.filter(|ordinal| ordinals.contains(ordinal)).count() as u64;
            added.push(claims(name, template, set.wanted.saturating_sub(kept)));
        }
    }
    added.retain(|claims| claims.count > 0);
    Ok(added)
}

pub fn storage_class(claim: &Value) -> &str {
    let annotated = &claim["metadata"]["annotations"]["volume.beta.kubernetes.io/storage-class"];
    annotated.as_str().unwrap_or(text(&claim["spec"]["storageClassName"]))
}

async fn has_provisioner(shared: &Shared, class: &str) -> Result<bool, ApiError> {
    let object = ObjectRef::new("storage.k8s.io/v1", "StorageClass", "", class);
    if class.is_empty() || object.check_parts().is_err() {
        return Ok(false);
    }
    match shared.member.get_recent(&Actor::Agent, &object).await {
        Ok(found) => Ok(found.is_some_and(|class| class.0["provisioner"] != "kubernetes.io/no-provisioner")),
        // The check of references names a class that the agent may not read.
        Err(ApiError::Rejected(_)) => Ok(true),
        Err(error) => Err(error),
    }
}

/// Where nothing provisions a volume for a claim, one must be waiting for it.
async fn check_volumes(
    shared: &Shared,
    takeover: &Takeover<'_>,
    NewPvcs { claim, count, subject }: &NewPvcs,
    answer: &mut Answer,
) -> Result<(), ApiError> {
    let brings_storage =
        takeover.absent.keys().any(|key| matches!(&*key.kind, "PersistentVolume" | "StorageClass"));
    let class = storage_class(claim);
    if brings_storage || has_provisioner(shared, class).await? {
        return Ok(());
    }
    let volumes = match shared.list("PersistentVolume", "").await {
        Err(ApiError::Rejected(_)) => {
            answer.add_unknown(format!(
                "nothing provisions a volume for {subject}, and its agent may not list PersistentVolumes; let it"
            ));
            return Ok(());
        }
        volumes => volumes?,
    };
    let size = |amount: &Value| amounts(amount).get("storage").copied().unwrap_or_default();
    let suits = |volume: &Value| {
        let (spec, wanted) = (&volume["spec"], &claim["spec"]);
        let reserved_in = text(&spec["claimRef"]["namespace"]);
        volume["status"]["phase"] == "Available"
            && storage_class(volume) == class
            && (reserved_in.is_empty() || claim["metadata"]["namespace"] == reserved_in)
            && wanted["volumeName"].as_str().is_none_or(|name| volume["metadata"]["name"] == name)
            && size(&spec["capacity"]) >= size(&wanted["resources"]["requests"])
            && items(&wanted["accessModes"]).iter().all(|mode| items(&spec["accessModes"]).contains(mode))
    };
    if (volumes.iter().filter(|volume| suits(&volume.0)).count() as u64) < *count {
        answer.add_problem(if class.is_empty() {
            format!(
                "{subject} would stay Pending: no persistent volumes available for this claim and no storage class \
                 is set; name a StorageClass, or make one the default"
            )
        } else {
            format!(
                "{subject} would stay Pending: StorageClass {class} has no provisioner, and no available \
                 PersistentVolume suits the claim; create one"
            )
        });
    }
    Ok(())
}
