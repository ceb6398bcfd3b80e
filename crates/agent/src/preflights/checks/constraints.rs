//! Which nodes a pod may use, whatever runs on them. The API server has no dry run for this. Pure.

use outrigger_manifests::{items, text};
use serde_json::Value;

use super::shared::{NodeCapacity, Nodes};
use crate::member::{Node, Taint};

pub const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

pub fn usable_nodes<'a>(spec: &Value, nodes: &'a Nodes) -> Vec<(&'a str, &'a NodeCapacity)> {
    let all = nodes.by_name.iter().map(|(name, room)| (name.as_str(), room));
    all.filter(|(name, room)| selects(spec, name, &room.node) && repellent(spec, &room.node).is_none())
        .collect()
}

/// By its `nodeName`, `nodeSelector` and required node affinity.
pub fn selects(spec: &Value, name: &str, node: &Node) -> bool {
    let label = |key: &str| node.labels.get(key).map(String::as_str);
    let meets_term = |term: &Value| {
        let (expressions, fields) = (items(&term["matchExpressions"]), items(&term["matchFields"]));
        // An empty term matches nothing, and the only field is the node's name.
        expressions.len() + fields.len() > 0
            && expressions.iter().all(|expression| meets(expression, label(text(&expression["key"]))))
            && fields.iter().all(|expression| meets(expression, Some(name)))
    };
    let mut selector = spec["nodeSelector"].as_object().into_iter().flatten();
    let affinity = &spec["affinity"]["nodeAffinity"][REQUIRED];
    ["", name].contains(&text(&spec["nodeName"]))
        && selector.all(|(key, value)| label(key) == Some(text(value)))
        && (affinity.is_null() || items(&affinity["nodeSelectorTerms"]).iter().any(meets_term))
}

/// What keeps the pod off a node that it selects.
pub fn repellent(spec: &Value, node: &Node) -> Option<String> {
    if !node.ready {
        return Some("node(s) were not ready".to_owned());
    }
    if node.is_cordoned {
        return Some("node(s) were unschedulable".to_owned());
    }
    let Taint { key, value, .. } = untolerated(spec, node)?;
    Some(format!("node(s) had untolerated taint {{{key}: {value}}}"))
}

pub fn untolerated<'a>(spec: &Value, node: &'a Node) -> Option<&'a Taint> {
    let tolerates = |toleration: &Value, taint: &Taint| {
        ["", taint.effect.as_str()].contains(&text(&toleration["effect"]))
            && ["", taint.key.as_str()].contains(&text(&toleration["key"]))
            && (toleration["operator"] == "Exists" || text(&toleration["value"]) == taint.value)
    };
    node.taints.iter().find(|taint| !items(&spec["tolerations"]).iter().any(|one| tolerates(one, taint)))
}

/// Whether a label selector matches a pod's labels. A missing selector matches nothing.
pub fn matches_labels(selector: &Value, labels: &Value) -> bool {
    let mut exact = selector["matchLabels"].as_object().into_iter().flatten();
    let mut expressions = items(&selector["matchExpressions"]).iter();
    selector.is_object()
        && exact.all(|(key, value)| labels[key] == *value)
        && expressions.all(|expression| meets(expression, labels[text(&expression["key"])].as_str()))
}

fn meets(expression: &Value, value: Option<&str>) -> bool {
    let values = items(&expression["values"]);
    let is_listed = value.is_some_and(|value| values.iter().any(|one| one == value));
    let order = || {
        let bound: i64 = text(values.first()?).parse().ok()?;
        Some(value?.parse::<i64>().ok()?.cmp(&bound))
    };
    match text(&expression["operator"]) {
        "In" => is_listed,
        "NotIn" => !is_listed,
        "Exists" => value.is_some(),
        "DoesNotExist" => value.is_none(),
        "Gt" => order().is_some_and(|order| order.is_gt()),
        "Lt" => order().is_some_and(|order| order.is_lt()),
        _ => false,
    }
}

/// The labels that the pod asks of a node, for a message.
pub fn describe_selection(spec: &Value) -> Vec<String> {
    let selector = spec["nodeSelector"].as_object().into_iter().flatten();
    let mut parts = Vec::from_iter(selector.map(|(key, value)| format!("{key}={}", text(value))));
    let terms = items(&spec["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"]).iter();
    for expression in
        terms.flat_map(|term| items(&term["matchExpressions"]).iter().chain(items(&term["matchFields"])))
    {
        let values = Vec::from_iter(items(&expression["values"]).iter().map(text)).join(",");
        parts.push(format!("{} {} [{values}]", text(&expression["key"]), text(&expression["operator"])));
    }
    parts.extend(spec["nodeName"].as_str().map(|name| format!("nodeName {name}")));
    parts
}
