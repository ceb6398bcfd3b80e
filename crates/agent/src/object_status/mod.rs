//! The health of single objects. Deployments, StatefulSets and DaemonSets are judged from the view instead.

pub mod gateway;

use outrigger_manifests::{evaluate_rule, items, text};
use serde_json::Value;

use crate::{member::Live, object::ObjectKey};

/// The first of these that a custom resource has is its verdict.
const SUMMARY_CONDITIONS: [&str; 5] = ["Ready", "Available", "Programmed", "Established", "Accepted"];

/// What is amiss, as the rest of a sentence about the object. It quotes no message, which could keep changing.
pub async fn ailment(key: &ObjectKey, live: &Live, rule: Option<&str>, is_strict: bool) -> Option<String> {
    if rule.is_none() && gateway::is_route(key) {
        return gateway::ailment(&live.0, is_strict);
    }
    let Some(rule) = rule else { return built_in(key, &live.0) };
    let (rule, object) = (rule.to_owned(), live.0.clone());
    // Off the threads that send heartbeats.
    match tokio::task::spawn_blocking(move || evaluate_rule(&rule, &object)).await.ok()? {
        Ok(is_healthy) => (!is_healthy).then(|| "does not meet its rule in spec.health".to_owned()),
        Err(cause) => Some(format!("cannot be judged by its rule in spec.health: {cause}")),
    }
}

fn built_in(key: &ObjectKey, object: &Value) -> Option<String> {
    let (spec, status) = (&object["spec"], &object["status"]);
    let is = |kind: &str, state: &str| condition(status, kind).is_some_and(|found| found["status"] == state);
    let unless = |is_well: bool, ailment: &str| (!is_well).then(|| ailment.to_owned());
    match (key.group.as_str(), key.kind.as_str()) {
        ("batch", "Job") if is("Failed", "True") => {
            Some(with_reason("has failed", condition(status, "Failed")))
        }
        ("batch", "Job") => unless(is("Complete", "True") || spec["suspend"] == true, "has not finished"),
        ("", "Pod") => unless(is("Ready", "True") || status["phase"] == "Succeeded", "is not ready"),
        // One that is Pending may wait for its first pod, whose workload then shows it.
        ("", "PersistentVolumeClaim") => unless(status["phase"] != "Lost", "has lost its volume"),
        ("apps", "ReplicaSet") | ("", "ReplicationController") => {
            let ready = status["readyReplicas"].as_u64().unwrap_or(0);
            unless(ready >= spec["replicas"].as_u64().unwrap_or(1), "has pods that are not ready")
        }
        _ if key.is_definition() => unless(is("Established", "True"), "is not established"),
        ("apiregistration.k8s.io", _) => unless(is("Available", "True"), "is not available"),
        _ if key.is_custom() => by_conditions(object),
        _ => None,
    }
}

/// As in kstatus, one that has no status at all is taken to be healthy.
fn by_conditions(object: &Value) -> Option<String> {
    let (status, generation) = (&object["status"], &object["metadata"]["generation"]);
    let summary = SUMMARY_CONDITIONS.iter().find_map(|kind| condition(status, kind));
    let seen =
        [Some(status), summary].into_iter().flatten().filter_map(|part| part["observedGeneration"].as_i64());
    if seen.into_iter().any(|seen| Some(seen) < generation.as_i64()) {
        return Some("has a change that its controller has not seen".to_owned());
    }
    let abnormal = ["Stalled", "Reconciling"].iter().filter_map(|kind| condition(status, kind));
    if let Some(found) = abnormal.into_iter().find(|found| found["status"] == "True") {
        return Some(with_reason(&format!("is {}", text(&found["type"])), Some(found)));
    }
    let found = summary.filter(|found| found["status"] != "True")?;
    Some(with_reason(&format!("is not {}", text(&found["type"])), Some(found)))
}

fn condition<'a>(status: &'a Value, kind: &str) -> Option<&'a Value> {
    items(&status["conditions"]).iter().find(|condition| condition["type"] == kind)
}

fn with_reason(ailment: &str, condition: Option<&Value>) -> String {
    match condition.map_or("", |condition| text(&condition["reason"])) {
        "" => ailment.to_owned(),
        reason => format!("{ailment} ({})", &reason[..reason.floor_char_boundary(64)]),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn has(kind: &str, state: &str) -> Value {
        json!({"conditions": [{"type": kind, "status": state, "reason": "Why", "message": "3 of 7"}]})
    }

    async fn judge(kind: &str, status: Value, rule: Option<&str>) -> String {
        let (group, kind) = kind.split_once('/').unwrap();
        let live = Live(json!({"metadata": {"generation": 2}, "status": status}));
        ailment(&ObjectKey::new(group, kind, "demo", "a"), &live, rule, true).await.unwrap_or_default()
    }

    #[tokio::test]
    async fn each_kind_is_judged_by_its_own_signs() {
        let cases = [
            ("batch/Job", has("Complete", "True"), ""),
            ("batch/Job", json!({}), "has not finished"),
            ("batch/Job", has("Failed", "True"), "has failed (Why)"),
            ("/Pod", has("Ready", "False"), "is not ready"),
            ("/PersistentVolumeClaim", json!({"phase": "Pending"}), ""),
            ("/PersistentVolumeClaim", json!({"phase": "Lost"}), "has lost its volume"),
            ("autoscaling/HorizontalPodAutoscaler", has("Ready", "False"), ""),
            ("example.com/Widget", Value::Null, ""),
            ("example.com/Widget", has("Ready", "True"), ""),
            ("example.com/Widget", has("Ready", "Unknown"), "is not Ready (Why)"),
            ("example.com/Widget", has("Stalled", "True"), "is Stalled (Why)"),
            (
                "example.com/Widget",
                json!({"observedGeneration": 1}),
                "has a change that its controller has not seen",
            ),
            ("gateway.networking.k8s.io/Gateway", has("Programmed", "False"), "is not Programmed (Why)"),
        ];
        for (kind, status, expected) in cases {
            assert_eq!(judge(kind, status.clone(), None).await, expected, "{kind} {status}");
        }
    }

    #[tokio::test]
    async fn a_rule_replaces_the_built_in_judgement() {
        let rule = Some("self.status.phase == 'Up'");
        assert_eq!(judge("batch/Job", json!({"phase": "Up"}), rule).await, "");
        assert!(judge("example.com/Widget", has("Ready", "True"), rule).await.contains("does not meet"));
        assert!(
            judge("example.com/Widget", json!({}), Some("self.metadata"))
                .await
                .contains("neither true nor false")
        );
    }
}
