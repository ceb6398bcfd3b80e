//! A dry run of one pod of each set. The API server takes a workload whose pods it will refuse, so only this
//! meets Pod Security, LimitRanges, and the policies and webhooks that match pods.

use std::collections::BTreeMap;

use outrigger_manifests::{items, text};
use serde_json::Value;

use super::{answer::Answer, limit_range, pod_set::PodSet, shared::Shared, takeover::Takeover};
use crate::{
    apply::{concurrently, prepare::explain_refusal},
    member::{Actor, ApiError, Member, Write},
    object::{ObjectKey, ObjectRef},
};

/// The latest pod of each set that the API server admitted. A refusal by a quota returns none.
#[derive(Default)]
pub struct Admitted(BTreeMap<ObjectKey, Value>);

impl Admitted {
    /// Puts the admitted pod into each set, and drops the sets that have none.
    pub async fn dry_run(
        &mut self,
        shared: &Shared,
        takeover: &Takeover<'_>,
        sets: &mut Vec<PodSet<'_>>,
        answer: &mut Answer,
    ) -> Result<(), ApiError> {
        for set in sets.iter_mut() {
            allow_for_absent_objects(&mut set.pod, takeover);
        }
        let results =
            concurrently(sets.iter().map(|set| try_pod(&*shared.member, takeover, set)).collect()).await;
        for (mut set, result) in std::mem::take(sets).into_iter().zip(results) {
            match result {
                Ok(pod) => {
                    self.0.insert(set.key().clone(), pod.clone());
                    set.pod = pod;
                }
                // Quotas come last in admission, so all else has passed. Pods that are in the way may be the app's own.
                Err(ApiError::Rejected(cause)) if cause.contains("exceeded quota") => {
                    set.quota_refusal = Some(without_pod_name(&cause).to_owned());
                    match self.0.get(set.key()) {
                        Some(earlier) => set.pod = earlier.clone(),
                        None => {
                            for range in shared.list("LimitRange", &set.key().namespace).await?.iter() {
                                limit_range::apply_defaults(&mut set.pod, &range.0);
                            }
                        }
                    }
                }
                Err(ApiError::Rejected(cause) | ApiError::Immutable(cause)) => {
                    judge_refusal(takeover, &set, without_pod_name(&cause), answer);
                    continue;
                }
                Err(error) => return Err(error.about(format!("the pods of {}", set.owner.title))),
            }
            sets.push(set);
        }
        Ok(())
    }
}

async fn try_pod(member: &dyn Member, takeover: &Takeover<'_>, set: &PodSet<'_>) -> Result<Value, ApiError> {
    let copy = &takeover.asked.copy;
    // Controllers create pods with their own rights, so the app's account needs that right only for a bare Pod.
    let actor = match set.key().is("", "Pod") {
        true => Actor::of(&takeover.asked.app, copy.apply_policy.service_account.as_deref(), copy.trusted),
        false => Actor::Agent,
    };
    let object = ObjectRef::new("v1", "Pod", &set.key().namespace, text(&set.pod["metadata"]["name"]));
    match member.write(&actor, &object, Write::DryRun(&set.pod)).await {
        Ok(admitted) => Ok(admitted.0),
        Err(error) if set.key().is("", "Pod") => Err(explain_refusal(error, &actor)),
        Err(error) => Err(error),
    }
}

fn account_of(pod: &Value) -> ObjectKey {
    let spec = &pod["spec"];
    let name = spec["serviceAccountName"].as_str().or(spec["serviceAccount"].as_str()).unwrap_or_default();
    let name = if name.is_empty() { "default" } else { name };
    ObjectKey::new("", "ServiceAccount", text(&pod["metadata"]["namespace"]), name)
}

/// Does to the pod what admission would do if the revision's own objects were there already.
fn allow_for_absent_objects(pod: &mut Value, takeover: &Takeover<'_>) {
    let account_key = account_of(pod);
    for range in takeover.of_kind("LimitRange", &account_key.namespace) {
        if takeover.absent.contains_key(range.key()) {
            limit_range::apply_defaults(pod, &range.body);
        }
    }
    let Some(spec) = pod["spec"].as_object_mut() else { return };
    if let Some(account) = takeover.absent.get(&account_key) {
        spec.remove("serviceAccountName");
        spec.remove("serviceAccount");
        let has_pull_secrets = spec.get("imagePullSecrets").is_some_and(|secrets| !items(secrets).is_empty());
        if !has_pull_secrets && account["imagePullSecrets"].is_array() {
            spec.insert("imagePullSecrets".into(), account["imagePullSecrets"].clone());
        }
        if account["automountServiceAccountToken"] == false {
            spec.entry("automountServiceAccountToken").or_insert(false.into());
        }
    }
    let classes = [
        ("priorityClassName", "scheduling.k8s.io", "PriorityClass"),
        ("runtimeClassName", "node.k8s.io", "RuntimeClass"),
    ];
    for (field, group, kind) in classes {
        let class = ObjectKey::new(group, kind, "", spec.get(field).map_or("", text));
        if takeover.absent.contains_key(&class) {
            spec.remove(field);
        }
    }
}

fn judge_refusal(takeover: &Takeover<'_>, set: &PodSet<'_>, cause: &str, answer: &mut Answer) {
    let (title, namespace) = (&set.owner.title, &set.key().namespace);
    let is_about_account = cause.to_lowercase().replace(' ', "").contains("serviceaccount");
    let lacks_its_account =
        takeover.absent.keys().any(|key| key.is("", "ServiceAccount") && key.namespace == *namespace);
    if cause.starts_with("User ") && !set.key().is("", "Pod") {
        answer.add_unknown(format!(
            "its agent may not create pods in {namespace}, which a dry run of {title} needs; upgrade its chart"
        ));
    } else if cause.contains("serviceaccount \"default\" not found")
        || cause.contains("status unknown for quota")
    {
        // A controller fills in each of these a moment after the namespace or the quota is made.
        answer.add_pending(format!("the pods of {title} cannot be tried yet: {cause}"));
    } else if is_about_account && lacks_its_account {
        answer.add_unknown(format!(
            "the pods of {title} cannot be tried without the app's ServiceAccount; run a standby there: {cause}"
        ));
    } else if cause.contains("violates PodSecurity") && takeover.unlabelled.contains(namespace) {
        answer.add_unknown(format!(
            "the pods of {title} cannot be tried until Namespace {namespace} has the app's labels; add them: {cause}"
        ));
    } else {
        answer.add_problem(format!(
            "the pods of {title} would be refused, so change them or the rule in this cluster: {cause}"
        ));
    }
}

/// The name of a pod that was only tried would send the reader looking for it.
pub fn without_pod_name(cause: &str) -> &str {
    match cause.split_once("\" is forbidden: ") {
        Some((start, rest)) if start.starts_with("pods \"") => rest,
        _ => cause,
    }
}
