//! The rules that keep the pods of one workload apart: required anti-affinity, and topology spread. Pure.
//!
//! Only the workload's own pods are counted, so a rule about other pods never raises an alarm.

use std::collections::BTreeMap;

use outrigger_manifests::{items, text};
use serde_json::Value;

use super::{
    constraints::{REQUIRED, matches_labels, selects, untolerated},
    shared::Nodes,
};
use crate::member::Node;

pub struct Rule<'a> {
    topology_key: &'a str,
    /// `None` for anti-affinity, which allows one pod in a domain.
    max_skew: Option<u64>,
    min_domains: usize,
    /// The workload's pods, by the value of the topology key.
    pods: BTreeMap<&'a str, u64>,
    /// In the emptiest domain.
    fewest: u64,
}

pub fn rules<'a>(pod: &'a Value, nodes: &'a Nodes) -> Vec<Rule<'a>> {
    let (spec, metadata) = (&pod["spec"], &pod["metadata"]);
    let is_about_itself = |term: &&Value| {
        let namespaces = items(&term["namespaces"]);
        matches_labels(&term["labelSelector"], &metadata["labels"])
            && (namespaces.is_empty() || namespaces.contains(&metadata["namespace"]))
    };
    let rule = |term: &'a Value| Rule {
        topology_key: text(&term["topologyKey"]),
        max_skew: term["maxSkew"].as_u64(),
        min_domains: term["minDomains"].as_u64().unwrap_or(1) as usize,
        pods: BTreeMap::new(),
        fewest: 0,
    };
    let apart = items(&spec["affinity"]["podAntiAffinity"][REQUIRED]).iter().filter(is_about_itself);
    let mut rules = Vec::from_iter(apart.map(rule));
    for term in items(&spec["topologySpreadConstraints"]).iter().filter(is_about_itself) {
        if term["whenUnsatisfiable"] != "DoNotSchedule" {
            continue;
        }
        let mut spread = rule(term);
        for (name, room) in &nodes.by_name {
            let is_selected = term["nodeAffinityPolicy"] == "Ignore" || selects(spec, name, &room.node);
            let is_tolerated = term["nodeTaintsPolicy"] != "Honor" || untolerated(spec, &room.node).is_none();
            if is_selected && is_tolerated {
                spread
                    .pods
                    .extend(room.node.labels.get(spread.topology_key).map(|domain| (domain.as_str(), 0)));
            }
        }
        rules.push(spread);
    }
    rules
}

impl<'a> Rule<'a> {
    pub fn add_pod(&mut self, node: &'a Node) {
        let Some(domain) = node.labels.get(self.topology_key) else { return };
        *self.pods.entry(domain).or_default() += 1;
        if self.pods.len() >= self.min_domains {
            self.fewest = self.pods.values().copied().min().unwrap_or_default();
        }
    }

    /// Why one more pod may not go there.
    pub fn objection(&self, node: &Node) -> Option<String> {
        let domain = node.labels.get(self.topology_key);
        let pods = domain.map(|domain| self.pods.get(domain.as_str()).copied().unwrap_or_default());
        let broken = match (self.max_skew, pods) {
            (None, Some(1..)) => "anti-affinity rules",
            (Some(max_skew), Some(pods)) if pods.saturating_sub(self.fewest) >= max_skew => {
                "topology spread constraints"
            }
            (Some(_), None) => "topology spread constraints",
            _ => return None,
        };
        Some(format!("node(s) didn't match pod {broken} ({})", self.topology_key))
    }
}
