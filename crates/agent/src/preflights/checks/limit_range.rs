//! The defaults of a LimitRange, for when a dry run cannot give them. Pure.

use outrigger_manifests::items;
use serde_json::{Value, json};

/// Fills in the requests and limits that the pod's containers lack.
pub fn apply_defaults(pod: &mut Value, limit_range: &Value) {
    for limits in items(&limit_range["spec"]["limits"]).iter().filter(|limits| limits["type"] == "Container")
    {
        for list in ["/spec/initContainers", "/spec/containers"] {
            let containers = pod.pointer_mut(list).and_then(Value::as_array_mut).into_iter().flatten();
            for container in containers.filter_map(Value::as_object_mut) {
                let given = container.get("resources").cloned().unwrap_or_default();
                // In the order in which the API server falls back from one to the next.
                let new_limits = first_of([&given["limits"], &limits["default"], &limits["max"]]);
                let new_requests = first_of([
                    &given["requests"],
                    &given["limits"],
                    &limits["defaultRequest"],
                    &limits["default"],
                    &limits["max"],
                    &limits["min"],
                ]);
                let mut resources = given.as_object().cloned().unwrap_or_default();
                resources.insert("limits".into(), new_limits);
                resources.insert("requests".into(), new_requests);
                container.insert("resources".into(), resources.into());
            }
        }
    }
}

/// For each resource, the first amount that is given.
fn first_of<const N: usize>(sources: [&Value; N]) -> Value {
    let mut merged = json!({});
    for (name, amount) in sources.into_iter().rev().filter_map(Value::as_object).flatten() {
        merged[name] = amount.clone();
    }
    merged
}
