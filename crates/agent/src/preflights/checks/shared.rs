//! What the checks of all apps share, so that thousands of them cost few lists.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use outrigger_manifests::{Amounts, subtract_amounts, text};
use tokio::{
    sync::{OnceCell, watch},
    time::Instant,
};

use super::pull_pods::PullPods;
use crate::{
    member::{ApiError, Cache, HostPort, Live, Member, Node, Pod, Selector, View},
    object::{ObjectKey, ObjectRef},
};

/// The objects of one kind, by namespace.
type Listing = Arc<OnceCell<Result<BTreeMap<String, Arc<Vec<Live>>>, ApiError>>>;

pub struct Shared {
    pub(super) member: Arc<dyn Member>,
    pub(super) view: watch::Receiver<View>,
    pub(super) pull_pods: Arc<PullPods>,
    pods: watch::Receiver<Cache<Pod>>,
    listings: Mutex<BTreeMap<Listed, (Instant, Listing)>>,
    nodes: Mutex<Option<(Instant, Arc<Nodes>)>>,
}

/// A kind, and the namespace that was listed, which is empty for all.
type Listed = (&'static str, String);

/// The nodes and their pods at one moment.
#[derive(Default)]
pub struct Nodes {
    pub by_name: BTreeMap<String, NodeCapacity>,
    pub pods: BTreeMap<ObjectKey, Vec<Pod>>,
}

pub struct NodeCapacity {
    pub node: Node,
    pub free: Amounts,
    pub taken_ports: Vec<HostPort>,
}

impl Shared {
    /// How long a list, or a count of the nodes' room, is used. It adds to the time that an obstacle takes to show.
    pub const KEPT: Duration = Duration::from_secs(3);

    pub fn new(
        member: Arc<dyn Member>,
        view: watch::Receiver<View>,
        pods: watch::Receiver<Cache<Pod>>,
    ) -> Self {
        Self {
            member,
            view,
            pods,
            pull_pods: Arc::default(),
            listings: Mutex::default(),
            nodes: Mutex::default(),
        }
    }

    /// Never returns.
    pub async fn delete_unwanted_pull_pods(&self) {
        self.pull_pods.keep_sweeping(&*self.member).await;
    }

    /// The objects of a kind in the core group. `namespace` is empty for a cluster-scoped kind.
    pub(super) async fn list(&self, kind: &'static str, namespace: &str) -> Result<Arc<Vec<Live>>, ApiError> {
        let scope = if self.member.only_namespaces().is_empty() { "" } else { namespace };
        let listing = {
            let mut listings = self.listings.lock().unwrap_or_else(PoisonError::into_inner);
            listings.retain(|_, (begun, _)| begun.elapsed() < Self::KEPT);
            let entry = listings.entry((kind, scope.to_owned()));
            entry.or_insert_with(|| (Instant::now(), Listing::default())).1.clone()
        };
        let read = async {
            let mut by_namespace = BTreeMap::<String, Arc<Vec<Live>>>::new();
            for live in self.member.list(&ObjectRef::new("v1", kind, scope, ""), Selector::All).await? {
                let namespace = text(&live.0["metadata"]["namespace"]).to_owned();
                Arc::make_mut(by_namespace.entry(namespace).or_default()).push(live);
            }
            Ok(by_namespace)
        };
        match listing.get_or_init(|| read).await {
            Ok(by_namespace) => Ok(by_namespace.get(namespace).cloned().unwrap_or_default()),
            Err(error) => Err(error.clone()),
        }
    }

    /// `None` unless both the nodes and all pods are seen.
    pub(super) fn nodes(&self) -> Option<Arc<Nodes>> {
        let mut kept = self.nodes.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((counted, nodes)) = &*kept
            && counted.elapsed() < Self::KEPT
        {
            return Some(nodes.clone());
        }
        let nodes = Arc::new(Nodes::count(self.view.borrow().nodes.as_ref()?, self.pods.borrow().as_ref()?));
        *kept = Some((Instant::now(), nodes.clone()));
        Some(nodes)
    }
}

impl Nodes {
    fn count(nodes: &BTreeMap<ObjectKey, Node>, pods: &BTreeMap<ObjectKey, Pod>) -> Self {
        let mut counted = Self::default();
        for (key, node) in nodes {
            let room =
                NodeCapacity { node: node.clone(), free: node.allocatable.clone(), taken_ports: Vec::new() };
            counted.by_name.insert(key.name.clone(), room);
        }
        for pod in pods.values() {
            if let Some(room) = counted.by_name.get_mut(&pod.node) {
                subtract_amounts(&mut room.free, &pod.requests);
                room.taken_ports.extend(pod.host_ports.iter().cloned());
            }
            if let Some(workload) = &pod.workload {
                counted.pods.entry(workload.clone()).or_default().push(pod.clone());
            }
        }
        counted
    }

    pub fn pods_of(&self, workload: &ObjectKey) -> &[Pod] {
        self.pods.get(workload).map_or(&[], Vec::as_slice)
    }
}
