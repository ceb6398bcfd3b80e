//! Nodes on their own threads, in real time.

mod support;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use outrigger_consensus::{Config, Disk, Lane, Node, NodeError, Outgoing, ProposeError, Transport};
use support::{List, Memory, NoPeers, UNREADABLE, View};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

const DEADLINE: Duration = Duration::from_secs(60);

async fn eventually<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let poll = async {
        loop {
            match check() {
                Some(found) => return found,
                None => sleep(Duration::from_millis(5)).await,
            }
        }
    };
    timeout(DEADLINE, poll).await.expect(what)
}

fn start(disk: Disk, config: Config, transport: impl Transport) -> (Node<usize>, View) {
    let list = List::default();
    let view = list.view.clone();
    (Node::start(disk, config, list, transport).unwrap(), view)
}

fn alone(mut disk: Disk) -> (Node<usize>, View) {
    if disk.founding().is_none() {
        disk.bootstrap(&[disk.node_id()], &[]).unwrap();
    }
    start(disk, Config::default(), NoPeers)
}

fn in_memory(memory: &Memory) -> Disk {
    Disk::with_backend(memory.clone(), "hub", 1).unwrap()
}

#[derive(Clone, Default)]
struct Network(Arc<Mutex<BTreeMap<u64, Node<usize>>>>);

struct Link(u64, Network);

impl Transport for Link {
    fn send(&mut self, message: Outgoing) -> bool {
        let Self(from, network) = self;
        let Some(receiver) = network.node(message.to) else { return false };
        receiver.receive(*from, &message.bytes).unwrap();
        if let (Lane::Snapshot, Some(sender)) = (message.lane, network.node(*from)) {
            sender.report_snapshot(message.to, true);
        }
        true
    }
}

impl Network {
    fn node(&self, id: u64) -> Option<Node<usize>> {
        self.0.lock().unwrap().get(&id).cloned()
    }

    fn start(&self, disk: Disk) -> View {
        let id = disk.node_id();
        let (node, view) =
            start(disk, Config { snapshot_every: 8, ..Config::default() }, Link(id, self.clone()));
        self.0.lock().unwrap().insert(id, node);
        view
    }

    async fn stop(&self, id: u64) {
        let node = self.0.lock().unwrap().remove(&id).unwrap();
        node.shutdown().await;
    }

    /// Tries again, as a client would, if a busy machine causes an election. Returns the leader.
    async fn commit(&self, command: &str) -> u64 {
        let leader = || {
            let nodes = self.0.lock().unwrap().clone();
            nodes.into_iter().find(|(_, node)| node.status().borrow().leading)
        };
        for _ in 0..10 {
            let (id, node) = eventually("a leader", leader).await;
            if timeout(DEADLINE, node.propose(command.into())).await.unwrap().is_ok() {
                return id;
            }
        }
        panic!("no leader committed {command}");
    }
}

#[tokio::test]
async fn a_lone_node_leads_at_once_and_restarts_from_its_folder() {
    let dir = tempfile::tempdir().unwrap();
    let (node, view) = alone(Disk::open(dir.path(), "hub").unwrap());
    assert!(node.status().borrow().leading);
    assert_eq!(node.propose("a".into()).await, Ok((3, 1)));
    assert_eq!(view.latest(), ["a"]);
    assert_eq!(node.status().borrow().applied, 3);
    node.shutdown().await;
    assert_eq!(node.propose("b".into()).await, Err(ProposeError::Stopped));
    assert!(!node.status().borrow().leading);

    let (node, view) = alone(Disk::open(dir.path(), "hub").unwrap());
    assert_eq!(view.latest(), ["a"]);
    assert_eq!(node.propose("c".into()).await, Ok((5, 2)));
    drop(node);
    eventually("the last handle frees the folder", || Disk::open(dir.path(), "hub").ok()).await;
}

#[tokio::test]
async fn three_nodes_outlive_their_leader_which_returns_by_snapshot() {
    let dirs = [(); 3].map(|()| tempfile::tempdir().unwrap());
    let open = |dir: &Path| Disk::open(dir, "hub").unwrap();
    let folders: BTreeMap<_, _> = dirs.iter().map(|dir| (open(dir.path()).node_id(), dir.path())).collect();
    let voters = Vec::from_iter(folders.keys().copied());
    let network = Network::default();
    for folder in folders.values() {
        let mut disk = open(folder);
        disk.bootstrap(&voters, &[]).unwrap();
        network.start(disk);
    }
    let old = network.commit("first").await;
    network.stop(old).await;
    for count in 0..20 {
        network.commit(&count.to_string()).await;
    }
    let view = network.start(open(folders[&old]));
    assert_eq!(view.latest()[0], "first");
    eventually("it catches up", || view.latest().last().filter(|last| *last == "19").cloned()).await;

    let returned = network.node(old).unwrap();
    assert!(returned.status().borrow().snapshot_index > 8);
    let take_lead = || {
        returned.transfer_leader(old);
        returned.status().borrow().leading.then_some(())
    };
    eventually("it leads again", take_lead).await;
    for id in voters {
        network.stop(id).await;
    }
}

#[tokio::test]
async fn concurrent_proposals_share_syncs() {
    let memory = Memory::default();
    let (node, _) = alone(in_memory(&memory));
    let propose = |count: u32| {
        let node = node.clone();
        async move { node.propose(count.to_string().into()).await.unwrap().1 }
    };
    let mut outputs = (0..1000).map(propose).collect::<JoinSet<_>>().join_all().await;
    outputs.sort_unstable();
    assert_eq!(outputs, Vec::from_iter(1..=1000));
    assert!(memory.syncs() < 500, "{} syncs", memory.syncs());
}

#[tokio::test]
async fn the_commit_index_is_saved_without_a_further_write() {
    let memory = Memory::default();
    let (node, _) = alone(in_memory(&memory));
    // Beyond those of opening the disk: the leader's empty entry, and its commit index.
    let baseline = {
        let memory = Memory::default();
        let mut disk = in_memory(&memory);
        disk.bootstrap(&[1], &[]).unwrap();
        memory.syncs()
    };
    eventually("the second sync", || (memory.syncs() == baseline + 2).then_some(())).await;
    node.propose("a".into()).await.unwrap();
    eventually("two more", || (memory.syncs() == baseline + 4).then_some(())).await;
}

#[tokio::test]
async fn a_full_disk_stops_the_node_and_loses_nothing_acknowledged() {
    let memory = Memory::default();
    let (node, _) = alone(in_memory(&memory));
    node.propose("a".into()).await.unwrap();
    memory.fill_up();
    node.propose("b".into()).await.unwrap_err();
    let reason = timeout(DEADLINE, node.failed()).await.unwrap();
    assert!(reason.contains("raft.redb") && reason.contains("no storage space"), "{reason}");
    assert!(!node.status().borrow().leading);
    assert_eq!(alone(in_memory(&memory.copy())).1.latest(), ["a"]);
}

#[tokio::test]
async fn an_unreadable_command_stops_the_node_and_is_never_skipped() {
    let memory = Memory::default();
    let (node, _) = alone(in_memory(&memory));
    assert_eq!(node.propose(UNREADABLE.to_vec()).await, Err(ProposeError::Unknown));
    let reason = timeout(DEADLINE, node.failed()).await.unwrap();
    assert!(reason.contains("entry 3: unknown command"), "{reason}");
    let again = Node::start(in_memory(&memory), Config::default(), List::default(), NoPeers);
    assert!(matches!(again, Err(NodeError::Apply { index: 3, .. })));
}

#[test]
fn a_node_does_not_start_before_the_bootstrap() {
    let started = Node::start(in_memory(&Memory::default()), Config::default(), List::default(), NoPeers);
    assert!(matches!(started, Err(NodeError::NotBootstrapped)));
}
