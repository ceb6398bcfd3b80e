//! What a ResourceQuota charges for an object, under each of the names that it may limit. Pure.

use outrigger_manifests::{Amounts, amounts, items, limits_of_pod, requests_of_pod, text};
use serde_json::Value;

use super::pvcs::storage_class;
use crate::object::ObjectKey;

pub fn of_pod(pod: &Value) -> Amounts {
    let mut usage = Amounts::from([("count/pods".to_owned(), 1)]);
    for (name, amount) in requests_of_pod(&pod["spec"]) {
        usage.insert(format!("requests.{name}"), amount);
        // A quota limits an extended resource only under its `requests.` name.
        if !name.contains('/') {
            usage.insert(name, amount);
        }
    }
    for (name, amount) in limits_of_pod(&pod["spec"]) {
        if matches!(name.as_str(), "cpu" | "memory" | "ephemeral-storage") {
            usage.insert(format!("limits.{name}"), amount);
        }
    }
    usage
}

pub fn of_claim(claim: &Value) -> Amounts {
    let size = amounts(&claim["spec"]["resources"]["requests"]).get("storage").copied().unwrap_or_default();
    let mut usage = Amounts::from([("count/persistentvolumeclaims".to_owned(), 1)]);
    for prefix in [String::new(), format!("{}.storageclass.storage.k8s.io/", storage_class(claim))] {
        usage.insert(format!("{prefix}persistentvolumeclaims"), 1);
        usage.insert(format!("{prefix}requests.storage"), size);
    }
    usage
}

/// For any kind but pods and claims.
pub fn of_object(key: &ObjectKey, object: &Value) -> Amounts {
    let kind = key.kind.to_lowercase();
    let plural = match kind.strip_suffix('y') {
        Some(stem) if !stem.ends_with('a') => format!("{stem}ies"),
        _ if kind.ends_with('s') => format!("{kind}es"),
        _ => format!("{kind}s"),
    };
    if !key.group.is_empty() {
        return Amounts::from([(format!("count/{plural}.{}", key.group), 1)]);
    }
    let mut usage = Amounts::from([(format!("count/{plural}"), 1), (plural, 1)]);
    let spec = &object["spec"];
    if key.kind == "Service" && matches!(text(&spec["type"]), "NodePort" | "LoadBalancer") {
        let allocates = spec["allocateLoadBalancerNodePorts"] != false;
        let has_node_port = |port: &&Value| allocates || port["nodePort"].as_u64() > Some(0);
        usage.insert(
            "services.nodeports".into(),
            items(&spec["ports"]).iter().filter(has_node_port).count() as u64,
        );
        usage.insert("services.loadbalancers".into(), u64::from(spec["type"] == "LoadBalancer"));
    }
    usage
}

/// A quota that has scopes counts only the pods that are in all of them.
pub fn has_scopes(quota: &Value) -> bool {
    !items(&quota["spec"]["scopes"]).is_empty() || !scope_expressions(quota).is_empty()
}

pub fn counts_pod(quota: &Value, pod: &Value) -> bool {
    let spec = &pod["spec"];
    let meets = |expression: &Value| {
        let is_listed = items(&expression["values"]).contains(&spec["priorityClassName"]);
        let scope = text(&expression["scopeName"]);
        match text(&expression["operator"]) {
            "In" => scope == "PriorityClass" && is_listed,
            "NotIn" => scope == "PriorityClass" && !is_listed,
            "DoesNotExist" => !is_in_scope(scope, spec),
            _ => is_in_scope(scope, spec),
        }
    };
    items(&quota["spec"]["scopes"]).iter().all(|scope| is_in_scope(text(scope), spec))
        && scope_expressions(quota).iter().all(meets)
}

fn scope_expressions(quota: &Value) -> &[Value] {
    items(&quota["spec"]["scopeSelector"]["matchExpressions"])
}

fn is_in_scope(scope: &str, spec: &Value) -> bool {
    let is_best_effort = || {
        let mut all = requests_of_pod(spec).into_iter().chain(limits_of_pod(spec));
        !all.any(|(name, amount)| amount > 0 && (name == "cpu" || name == "memory"))
    };
    match scope {
        "Terminating" => !spec["activeDeadlineSeconds"].is_null(),
        "NotTerminating" => spec["activeDeadlineSeconds"].is_null(),
        "BestEffort" => is_best_effort(),
        "NotBestEffort" => !is_best_effort(),
        "PriorityClass" => !text(&spec["priorityClassName"]).is_empty(),
        "CrossNamespacePodAffinity" => {
            let affinity = spec["affinity"].to_string();
            affinity.contains("\"namespaces\":") || affinity.contains("\"namespaceSelector\":")
        }
        _ => false,
    }
}
