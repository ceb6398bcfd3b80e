//! How much room the member has, from its nodes and pods.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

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

/// A cluster that tells no capacity is taken to have room, so the first report waits for this.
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
    let open = nodes.filter(|(_, node)| node.ready && node.takes_pods);
    let mut free: BTreeMap<_, _> = open.map(|(key, node)| (key.name.as_str(), node.allocatable)).collect();
    let mut used = BTreeMap::<_, Resources>::new();
    for pod in pods.as_ref()?.values().filter(|pod| !pod.node.is_empty()) {
        if let Some(left) = free.get_mut(pod.node.as_str()) {
            *left = left.less(pod.requests);
        }
        let of_workload = || view.workload(pod.workload.as_ref()?)?.app.as_ref();
        if let Some(app) = pod.app.as_ref().or_else(of_workload) {
            let sum = used.entry(app.clone()).or_default();
            *sum = *sum + pod.requests;
        }
    }
    let mut nodes = Vec::from_iter(free.into_values().filter(|left| left.pods > 0));
    nodes.sort_by(|one, other| other.cmp(one));
    let mut roomiest: Vec<Resources> = Vec::new();
    // In this order, a node is worth naming only if it has more memory than all before it.
    for node in &nodes {
        if roomiest.last().is_none_or(|last| node.bytes > last.bytes) {
            roomiest.truncate(MAX_ROOMIEST - 1);
            roomiest.push(*node);
        }
    }
    Some(Capacity { free: nodes.into_iter().sum(), roomiest, used })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        member::{Node, Workload},
        object::ObjectKey,
    };

    fn amount(millicores: u64, bytes: u64, pods: u64) -> Resources {
        Resources { millicores, bytes, pods }
    }

    #[test]
    fn room_is_what_open_nodes_have_left_and_an_apps_pods_are_known_as_its_own() {
        let node = |name, takes_pods, allocatable| {
            (
                ObjectKey::new("", "Node", "", name),
                Node { ready: true, takes_pods, allocatable, ..Node::default() },
            )
        };
        let nodes = [
            node("busy", true, amount(4000, 100, 10)),
            node("deep", true, amount(1000, 900, 10)),
            node("small", true, amount(500, 10, 10)),
            node("cordoned", false, amount(9000, 9000, 10)),
        ];
        let web = ObjectKey::new("apps", "Deployment", "demo", "web");
        let deployments = [(web.clone(), Workload { app: "demo/web".parse().ok(), ..Workload::default() })];
        let view = View { nodes: Some(nodes.into()), deployments: Some(deployments.into()), ..View::empty() };
        let pod = |name, node: &str, workload| {
            let pod = Pod { node: node.into(), requests: amount(1000, 20, 1), workload, app: None };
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
        };
        assert_eq!(capacity(&view, &Some(pods.into())), Some(expected));
        assert_eq!(capacity(&view, &None), None, "not knowing is not the same as having none");
    }
}
