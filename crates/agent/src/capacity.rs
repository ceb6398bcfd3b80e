//! How much room the member has, from its nodes and pods.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use outrigger_manifests::resources;
use outrigger_model::{Capacity, Resources};
use tokio::sync::watch;

use crate::{
    member::{Cache, Pod, View},
    reporter::Reporter,
};

/// Pods come and go all the time, and each new figure is a new report.
const PACE: Duration = Duration::from_millis(500);
/// It delays a restarted agent's first heartbeat, so it is well short of the time that makes one silent.
const FIRST_COUNT: Duration = Duration::from_secs(1);
const MAX_ROOMIEST: usize = 16;
const MAX_TAINTS: usize = 16;

/// The hubs cannot judge a cluster that tells no capacity, so the first report waits for this.
pub async fn count_once(
    mut view: watch::Receiver<View>,
    mut pods: watch::Receiver<Cache<Pod>>,
    reporter: &Reporter,
) {
    let listed = async {
        pods.wait_for(Option::is_some).await.is_ok() && view.wait_for(View::is_complete).await.is_ok()
    };
    let _ = tokio::time::timeout(FIRST_COUNT, listed).await;
    reporter.set_capacity(capacity(&view.borrow(), &pods.borrow()));
}

pub async fn report_capacity(
    mut view: watch::Receiver<View>,
    mut pods: watch::Receiver<Cache<Pod>>,
    reporter: Arc<Reporter>,
) {
    loop {
        reporter.set_capacity(capacity(&view.borrow_and_update(), &pods.borrow_and_update()));
        tokio::time::sleep(PACE).await;
        tokio::select! {
            Ok(()) = view.changed() => {}
            Ok(()) = pods.changed() => {}
            else => return,
        }
    }
}

fn capacity(view: &View, pods: &Cache<Pod>) -> Option<Capacity> {
    let nodes = view.nodes.as_ref().filter(|_| view.is_complete())?.iter();
    let open = nodes.filter(|(_, node)| node.ready && !node.is_cordoned);
    let mut free: BTreeMap<_, _> =
        open.map(|(key, node)| (key.name.as_str(), (node, resources(&node.allocatable)))).collect();
    let mut used = BTreeMap::<_, Resources>::new();
    for pod in pods.as_ref()?.values().filter(|pod| !pod.node.is_empty()) {
        if let Some((_, left)) = free.get_mut(pod.node.as_str()) {
            *left = left.less(resources(&pod.requests));
        }
        let of_workload = || view.workload(pod.workload.as_ref()?)?.app.as_ref();
        if let Some(app) = pod.app.as_ref().or_else(of_workload) {
            let sum = used.entry(app.clone()).or_default();
            *sum = *sum + resources(&pod.requests);
        }
    }
    let (mut nodes, mut tainted) = (Vec::new(), BTreeMap::<_, Resources>::new());
    for (node, left) in free.into_values().filter(|(_, left)| left.pods > 0) {
        match node.taints.first() {
            None => nodes.push(left),
            Some(taint) if tainted.len() < MAX_TAINTS || tainted.contains_key(&taint.key) => {
                let sum = tainted.entry(taint.key.clone()).or_default();
                *sum = *sum + left;
            }
            Some(_) => {}
        }
    }
    nodes.sort_by(|one, other| other.cmp(one));
    let mut roomiest: Vec<Resources> = Vec::new();
    // In this order, a node is worth naming only if it has more memory than all before it.
    for node in &nodes {
        if roomiest.last().is_none_or(|last| node.bytes > last.bytes) {
            roomiest.truncate(MAX_ROOMIEST - 1);
            roomiest.push(*node);
        }
    }
    Some(Capacity { free: nodes.into_iter().sum(), roomiest, used, tainted })
}

#[cfg(test)]
mod tests {
    use outrigger_manifests::Amounts;

    use super::*;
    use crate::{
        member::{Node, Taint, Workload},
        object::ObjectKey,
    };

    fn amount(millicores: u64, bytes: u64, pods: u64) -> Resources {
        Resources { millicores, bytes, pods }
    }

    fn amounts(millicores: u64, bytes: u64, pods: u64) -> Amounts {
        [("cpu", millicores), ("memory", bytes), ("pods", pods)]
            .map(|(name, amount)| (name.to_owned(), amount))
            .into()
    }

    #[test]
    fn room_is_what_open_nodes_have_left_and_an_apps_pods_are_known_as_its_own() {
        let node = |name, takes_pods: bool, allocatable| {
            (
                ObjectKey::new("", "Node", "", name),
                Node { ready: true, is_cordoned: !takes_pods, allocatable, ..Node::default() },
            )
        };
        let mut gpu = node("gpu", true, amounts(8000, 800, 10));
        gpu.1.taints.push(Taint { key: "gpu".into(), ..Taint::default() });
        let nodes = [
            gpu,
            node("busy", true, amounts(4000, 100, 10)),
            node("deep", true, amounts(1000, 900, 10)),
            node("small", true, amounts(500, 10, 10)),
            node("cordoned", false, amounts(9000, 9000, 10)),
        ];
        let web = ObjectKey::new("apps", "Deployment", "demo", "web");
        let deployments = [(web.clone(), Workload { app: "demo/web".parse().ok(), ..Workload::default() })];
        let view = View { nodes: Some(nodes.into()), deployments: Some(deployments.into()), ..View::empty() };
        let pod = |name, node: &str, workload| {
            let pod = Pod { node: node.into(), requests: amounts(1000, 20, 1), workload, ..Pod::default() };
            (ObjectKey::new("", "Pod", "demo", name), pod)
        };
        let pods = [
            pod("ours", "busy", Some(web.clone())),
            pod("theirs", "busy", None),
            pod("pending", "", Some(web)),
        ];
        let expected = Capacity {
            free: amount(3500, 970, 28),
            roomiest: vec![amount(2000, 60, 8), amount(1000, 900, 10)],
            used: [("demo/web".parse().unwrap(), amount(1000, 20, 1))].into(),
            tainted: [("gpu".to_owned(), amount(8000, 800, 10))].into(),
        };
        assert_eq!(capacity(&view, &Some(pods.into())), Some(expected));
        assert_eq!(capacity(&view, &None), None, "not knowing is not the same as having none");
    }
}
