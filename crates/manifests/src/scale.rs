//! Setting a workload's replicas, which for an autoscaled one means the least that it is scaled to.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{
    group,
    object::{is_scalable, title_beside},
    text, title,
};

fn is_hpa(object: &Value) -> bool {
    group(object) == "autoscaling" && object["kind"] == "HorizontalPodAutoscaler"
}

pub fn is_autoscaler(object: &Value) -> bool {
    is_hpa(object) || (group(object) == "keda.sh" && object["kind"] == "ScaledObject")
}

fn scaled_by(scaler: &Value, home: &str) -> String {
    let target = &scaler["spec"]["scaleTargetRef"];
    title_beside(scaler, home, target["kind"].as_str().unwrap_or("Deployment"), text(&target["name"]))
}

pub fn count(value: &Value) -> Option<u32> {
    u32::try_from(value.as_u64()?).ok()
}

/// By the title of the workload that each scales, with an HPA's `minReplicas`.
pub fn autoscalers(objects: &[Value], home: &str) -> BTreeMap<String, Option<u32>> {
    let least = |scaler: &Value| is_hpa(scaler).then(|| count(&scaler["spec"]["minReplicas"]).unwrap_or(1));
    let scalers = objects.iter().filter(|object| is_autoscaler(object));
    scalers.map(|scaler| (scaled_by(scaler, home), least(scaler))).collect()
}

pub fn set_replicas(objects: &mut [Value], home: &str, counts: &BTreeMap<String, u32>) {
    let mut counts = counts.clone();
    for hpa in objects.iter_mut().filter(|object| is_hpa(object)) {
        if let Some(wanted) = counts.get_mut(&scaled_by(hpa, home)) {
            // At zero an HPA would stop working.
            *wanted = (*wanted).min(count(&hpa["spec"]["maxReplicas"]).unwrap_or(u32::MAX)).max(1);
            set(hpa, "minReplicas", *wanted);
        }
    }
    for workload in objects.iter_mut().filter(|object| is_scalable(object)) {
        if let Some(wanted) = counts.get(&title(workload, home)) {
            set(workload, "replicas", *wanted);
        }
    }
}

fn set(object: &mut Value, field: &str, count: u32) {
    if let Some(Value::Object(spec)) = object.get_mut("spec") {
        spec.insert(field.to_owned(), count.into());
    }
}
