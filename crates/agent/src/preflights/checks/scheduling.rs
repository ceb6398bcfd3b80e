//! Whether the nodes that each pod may use have room for all of a takeover's pods. Pure.
//!
//! Its reasons are in the scheduler's words, without the counts of nodes.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use outrigger_manifests::{Amounts, add_amounts, requests_of_pod, resources, subtract_amounts};
use outrigger_model::listed;

use super::{
    answer::Answer,
    constraints::{describe_selection, repellent, selects, usable_nodes},
    pod_set::{self, PodSet},
    shared::{NodeCapacity, Nodes},
    spread,
    takeover::Takeover,
};
use crate::member::{HostPort, Member, Pod};

const REMEDY: &str = "or set placement.ignoreCapacity if nodes are added on demand";

pub fn check(
    member: &dyn Member,
    takeover: &Takeover<'_>,
    sets: &[PodSet<'_>],
    nodes: Option<&Nodes>,
    answer: &mut Answer,
) {
    let Some(first) = sets.first() else { return };
    let Some(nodes) = nodes else {
        let unseen = format!("so room for the pods of {} is not known", first.owner.title);
        if member.only_namespaces().is_empty() {
            answer.add_pending(format!(
                "its agent cannot list nodes and pods, {unseen}; check its ClusterRole"
            ));
        } else {
            answer.add_unknown(format!(
                "its agent is confined to namespaces and sees no nodes, {unseen}; set placement.ignoreCapacity to do without"
            ));
        }
        return;
    };
    let own_jobs = Vec::from_iter(nodes.pods.iter().filter(|(job, _)| pod_set::is_own_job(takeover, job)));
    for mut group in pod_set::concurrent(sets) {
        let mut ledger = Ledger { nodes, changed: BTreeMap::new() };
        own_jobs.iter().flat_map(|(_, pods)| *pods).for_each(|pod| ledger.release(pod));
        for set in &group {
            split_existing(set, nodes).0.iter().for_each(|pod| ledger.release(pod));
        }
        // The pods with the least choice go first, so that others do not take the only room that suits them.
        group.sort_by_cached_key(|set| {
            let size = resources(&requests_of_pod(set.spec()));
            (set.key().kind != "DaemonSet", usable_nodes(set.spec(), nodes).len(), Reverse(size))
        });
        for set in group {
            if let Err(reasons) = ledger.place(set) {
                let title = &set.owner.title;
                answer.add_problem(format!("not all pods of {title} could be scheduled: {reasons}; add a node that suits them, {REMEDY}"));
            }
        }
        if answer.has_problem() {
            return;
        }
    }
}

/// The set's scheduled pods: those that would make way, and those that would stay.
fn split_existing<'a>(set: &PodSet<'_>, nodes: &'a Nodes) -> (Vec<&'a Pod>, Vec<&'a Pod>) {
    let is_scheduled = |pod: &&Pod| !pod.node.is_empty() && !set.key().is_job();
    let mut leaving = Vec::from_iter(nodes.pods_of(set.key()).iter().filter(is_scheduled));
    let staying = leaving.split_off(set.removed(leaving.len() as u64) as usize);
    (leaving, staying)
}

/// The nodes' room, as pods are taken off and put on.
struct Ledger<'a> {
    nodes: &'a Nodes,
    changed: BTreeMap<&'a str, (Amounts, Vec<HostPort>)>,
}

impl<'a> Ledger<'a> {
    fn edit(&mut self, name: &'a str, room: &NodeCapacity) -> &mut (Amounts, Vec<HostPort>) {
        self.changed.entry(name).or_insert_with(|| (room.free.clone(), room.taken_ports.clone()))
    }

    fn release(&mut self, pod: &'a Pod) {
        let Some(room) = self.nodes.by_name.get(&pod.node) else { return };
        let (free, ports) = self.edit(&pod.node, room);
        add_amounts(free, &pod.requests, 1);
        ports.retain(|port| !pod.host_ports.contains(port));
    }

    /// What the node lacks for one more such pod.
    fn lack(
        &self,
        name: &str,
        room: &NodeCapacity,
        requests: &Amounts,
        ports: &[HostPort],
    ) -> Option<String> {
        let (free, taken) =
            self.changed.get(name).map_or((&room.free, &room.taken_ports), |(free, taken)| (free, taken));
        if let Some(port) = ports.iter().find(|port| taken.iter().any(|other| port.clashes_with(other))) {
            return Some(format!(
                "node(s) didn't have free ports for the requested pod ports ({})",
                port.port
            ));
        }
        let (resource, _) = requests.iter().find(|(name, amount)| free.get(*name).unwrap_or(&0) < *amount)?;
        Some(if resource == "pods" { "Too many pods".to_owned() } else { format!("Insufficient {resource}") })
    }

    fn place(&mut self, set: &PodSet<'_>) -> Result<(), String> {
        let (spec, nodes) = (set.spec(), self.nodes);
        let usable = usable_nodes(spec, nodes);
        if usable.is_empty() {
            return Err(why_no_node(set, nodes));
        }
        let requests = requests_of_pod(spec);
        let ports = HostPort::of_pod(spec);
        let mut rules = spread::rules(&set.pod, nodes);
        let (leaving, staying) = split_existing(set, nodes);
        for room in staying.iter().filter_map(|pod| nodes.by_name.get(&pod.node)) {
            rules.iter_mut().for_each(|rule| rule.add_pod(&room.node));
        }
        let is_daemon_set = set.key().kind == "DaemonSet";
        let mut left = set.added((leaving.len() + staying.len()) as u64);
        while left > 0 {
            // Each round goes over all nodes, since a pod in one domain may let another domain take more.
            let mut reasons = BTreeSet::new();
            let before = left;
            for &(name, room) in &usable {
                // Filling one node before the next keeps the most room in one piece for the sets that follow.
                while left > 0 {
                    let objection = || rules.iter().find_map(|rule| rule.objection(&room.node));
                    if let Some(reason) = self.lack(name, room, &requests, &ports).or_else(objection) {
                        reasons.insert(reason);
                        break;
                    }
                    let (free, taken) = self.edit(name, room);
                    subtract_amounts(free, &requests);
                    taken.extend(ports.iter().cloned());
                    rules.iter_mut().for_each(|rule| rule.add_pod(&room.node));
                    left -= 1;
                    if is_daemon_set {
                        break;
                    }
                }
            }
            if left == before {
                return Err(listed(reasons));
            }
            // It gets one pod a node, and a node that is too full for that stops no other.
            if is_daemon_set {
                break;
            }
        }
        Ok(())
    }
}

fn why_no_node(set: &PodSet<'_>, nodes: &Nodes) -> String {
    let selected = nodes.by_name.iter().filter(|(name, room)| selects(set.spec(), name, &room.node));
    let reasons = BTreeSet::from_iter(selected.filter_map(|(_, room)| repellent(set.spec(), &room.node)));
    if nodes.by_name.is_empty() {
        "no nodes available to schedule pods".to_owned()
    } else if reasons.is_empty() {
        format!(
            "node(s) didn't match Pod's node affinity/selector ({})",
            listed(describe_selection(set.spec()))
        )
    } else {
        listed(reasons)
    }
}
