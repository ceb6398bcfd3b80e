//! Leaves to others the fields that are theirs, when an object that exists is applied again. Pure.

use outrigger_manifests::{items, text};
use serde_json::{Value, json};

use super::manifest::Manifest;
use crate::member::{Live, is_ours};

const REPLICAS: [&str; 2] = ["f:spec", "f:replicas"];

/// Whether an autoscaler sets its replicas. `kubectl scale` is no autoscaler, and counts as drift.
pub fn is_autoscaled(manifest: &Manifest, live: &Live) -> bool {
    let is_scaler =
        |entry: &Value| entry["subresource"] == "scale" && !text(&entry["manager"]).starts_with("kubectl");
    manifest.has_autoscaler || live.managers_of(&REPLICAS).any(is_scaler)
}

pub fn body_for(manifest: &Manifest, live: &Live, is_adopting: bool) -> Value {
    let mut body = manifest.body.clone();
    let mut copies_a_value = false;
    if is_autoscaled(manifest, live) {
        let current = live.0["spec"]["replicas"].as_u64();
        let floor = manifest
            .floor
            .map(u64::from)
            .filter(|floor| current.is_some_and(|now| (1..*floor).contains(&now)));
        // To drop a field that nobody else holds yet would reset it to 1.
        let kept = current.filter(|_| live.managers_of(&REPLICAS).any(is_ours));
        copies_a_value = floor.or(kept).is_some();
        set(&mut body, "/spec/replicas", floor.or(kept).map(Value::from));
    }
    for (pointer, path) in injected_fields(manifest).into_iter().filter(|_| !is_adopting) {
        let path = Vec::from_iter(path.iter().map(String::as_str));
        if live.managers_of(&path).any(|entry| !is_ours(entry)) {
            set(&mut body, &pointer, None);
        }
    }
    for pointer in manifest.ignored.iter().filter(|pointer| manifest.body.pointer(pointer).is_some()) {
        copies_a_value = true;
        set(&mut body, pointer, live.0.pointer(pointer).cloned());
    }
    if copies_a_value {
        // Or a change that was made since it was read would be undone.
        body["metadata"]["resourceVersion"] = live.0["metadata"]["resourceVersion"].clone();
    }
    body
}

/// The fields that manifests give a placeholder for, and a controller fills in: as a pointer, and as a path
/// in `managedFields`.
fn injected_fields(manifest: &Manifest) -> Vec<(String, Vec<String>)> {
    let plain = |pointer: &str| {
        (pointer.to_owned(), pointer.split('/').skip(1).map(|key| format!("f:{key}")).collect())
    };
    let key = manifest.key();
    match (key.group.as_str(), key.kind.as_str()) {
        ("admissionregistration.k8s.io", _) => {
            let webhooks = items(&manifest.body["webhooks"]).iter().enumerate().map(|(index, webhook)| {
                let item = format!("k:{}", json!({"name": webhook["name"]}));
                let path = ["f:webhooks", &item, "f:clientConfig", "f:caBundle"].map(str::to_owned);
                (format!("/webhooks/{index}/clientConfig/caBundle"), path.into())
            });
            webhooks.collect()
        }
        ("apiextensions.k8s.io", _) => vec![plain("/spec/conversion/webhook/clientConfig/caBundle")],
        ("apiregistration.k8s.io", _) => vec![plain("/spec/caBundle")],
        (_, "ClusterRole") if !manifest.body["aggregationRule"].is_null() => vec![plain("/rules")],
        _ => Vec::new(),
    }
}

fn set(body: &mut Value, pointer: &str, value: Option<Value>) {
    let Some((parent, key)) = pointer.rsplit_once('/') else { return };
    let key = key.replace("~1", "/").replace("~0", "~");
    match (body.pointer_mut(parent), value) {
        (Some(Value::Object(fields)), Some(value)) => drop(fields.insert(key, value)),
        (Some(Value::Object(fields)), None) => drop(fields.remove(&key)),
        (Some(Value::Array(items)), Some(value)) => {
            if let Some(item) = key.parse().ok().and_then(|index: usize| items.get_mut(index)) {
                *item = value;
            }
        }
        _ => {}
    }
}

/// A merge patch that ends the claims of whatever tool applied an adopted object before. While they stand,
/// a field that leaves the manifests would stay in the object.
pub fn handover(live: &Live) -> Option<Value> {
    let is_former = |entry: &&Value| {
        let manager = text(&entry["manager"]);
        let tools = ["kubectl", "helm", "argocd", "kustomize-controller", "before-first-apply"];
        entry["subresource"].is_null() && tools.iter().any(|tool| manager.starts_with(tool))
    };
    let (former, kept): (Vec<_>, Vec<_>) = live.managers().iter().partition(is_former);
    let version = &live.0["metadata"]["resourceVersion"];
    (!former.is_empty()).then(|| json!({"metadata": {"resourceVersion": version, "managedFields": kept}}))
}

/// Who last wrote to it, other than ourselves and to its status.
pub fn last_editor(live: &Live) -> Option<&str> {
    let others = live.managers().iter().filter(|entry| !is_ours(entry) && entry["subresource"] != "status");
    // An entry from the `scale` subresource has no time.
    let latest = others.max_by_key(|entry| (entry["time"].is_null(), text(&entry["time"])));
    latest.map(|entry| text(&entry["manager"]))
}
