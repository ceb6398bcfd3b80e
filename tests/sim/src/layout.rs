//! One seed's fleet: a hub in each region, one or two clusters in each, and the apps' names.

use std::{net::IpAddr, num::NonZeroU32, sync::Arc};

use outrigger_hub_core::Tuning;
use outrigger_model::{
    Agent, AppId, ClusterName, Epoch, FeatureLevel, Fleet, HubName, HubRecord, Link, Member, SourceId, Zone,
};

use crate::random::Random;

const REGIONS: [&str; 5] = ["eu", "us", "ap", "sa", "af"];
const MAX_CLUSTERS: usize = 6;
/// Each with whether it has routes.
const APPS: [(&str, bool); 3] = [("sim/web", true), ("sim/jobs", false), ("sim/api", true)];
pub const SLOTS: usize = REGIONS.len() + 2 * MAX_CLUSTERS;

/// One end of a network link. A hub's number is also its region's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Node {
    Hub(usize),
    Agent(usize),
    Door(usize),
}

impl Node {
    pub fn slot(self) -> usize {
        match self {
            Self::Hub(hub) => hub,
            Self::Agent(cluster) => REGIONS.len() + cluster,
            Self::Door(cluster) => REGIONS.len() + MAX_CLUSTERS + cluster,
        }
    }
}

/// What the first app has declared about its data.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    None,
    /// A PVC, and no word on it.
    Local,
    /// Backups, and for a single writer perhaps database replicas.
    BackedUp,
    /// `data: Replicated`, with a lag hook and no single writer.
    Replicated,
}

pub struct Layout {
    pub hubs: Vec<HubName>,
    pub clusters: Vec<ClusterName>,
    pub apps: Vec<AppId>,
    pub has_writer: bool,
    pub storage: Storage,
    pub cron_app: Option<usize>,
    /// By app: its Deployment has `strategy: Recreate`.
    pub recreates: Vec<bool>,
    pub tuning: Tuning,
    regions: Vec<usize>,
}

pub fn name<Name: std::str::FromStr<Err: std::fmt::Debug>>(text: &str) -> Name {
    text.parse().expect("the simulator's own names are valid")
}

pub fn source() -> SourceId {
    SourceId("sim".to_owned())
}

pub fn address(cluster: usize) -> IpAddr {
    [192, 0, 2, cluster as u8 + 1].into()
}

pub fn has_routes(app: usize) -> bool {
    APPS[app].1
}

/// That of a hub's first disk.
pub fn node_id(hub: usize) -> u64 {
    hub as u64 + 1
}

/// That of the same hub's next disk.
pub fn next_node_id(node_id: u64) -> u64 {
    node_id + REGIONS.len() as u64
}

pub fn hub_of(node_id: u64) -> usize {
    (node_id as usize - 1) % REGIONS.len()
}

impl Layout {
    pub fn new(random: &mut Random) -> Self {
        let hubs = random.pick(&[3, 3, 3, 5]);
        // With five hubs, some regions may have no cluster.
        let mut regions = Vec::from_iter(0..3 + random.index(hubs - 2));
        let mut clusters = Vec::from_iter(regions.iter().map(|at| name(&format!("{}-1", REGIONS[*at]))));
        if random.percent(40) {
            let region = random.pick(&regions);
            regions.push(region);
            clusters.push(name(&format!("{}-2", REGIONS[region])));
        }
        let apps = Vec::from_iter(APPS[..random.pick(&[1, 1, 2, 3])].iter().map(|(id, _)| name(id)));
        let has_writer = random.percent(35);
        let storage = match has_writer {
            true => random.pick(&[Storage::BackedUp, Storage::BackedUp, Storage::BackedUp, Storage::Local]),
            false if random.percent(30) => {
                random.pick(&[Storage::Local, Storage::BackedUp, Storage::Replicated])
            }
            false => Storage::None,
        };
        let cron_app = random.percent(40).then(|| random.index(apps.len()));
        let recreates = apps.iter().map(|_| random.percent(35)).collect();
        Self {
            hubs: REGIONS[..hubs].iter().map(|region| name(region)).collect(),
            clusters,
            apps,
            has_writer,
            storage,
            cron_app,
            recreates,
            tuning: if random.percent(30) {
                Tuning { batch: NonZeroU32::MIN.saturating_add(random.pick(&[0, 0, 1])) }
            } else {
                Tuning::DEFAULT
            },
            regions,
        }
    }

    pub fn is_writer(&self, app: usize) -> bool {
        self.has_writer && app == crate::writer::APP
    }

    pub fn has_data(&self, app: usize) -> bool {
        self.storage != Storage::None && app == crate::writer::APP
    }

    pub fn region(&self, node: Node) -> usize {
        match node {
            Node::Hub(hub) => hub,
            Node::Agent(cluster) | Node::Door(cluster) => self.regions[cluster],
        }
    }

    pub fn nodes(&self) -> impl Iterator<Item = Node> + use<> {
        let of_clusters = (0..self.clusters.len()).flat_map(|at| [Node::Agent(at), Node::Door(at)]);
        (0..self.hubs.len()).map(Node::Hub).chain(of_clusters)
    }

    pub fn cluster(&self, name: &ClusterName) -> usize {
        self.clusters.iter().position(|known| known == name).expect("the hubs invent no cluster")
    }

    pub fn app(&self, id: &AppId) -> usize {
        self.apps.iter().position(|known| known == id).expect("the hubs invent no app")
    }

    pub fn member(&self, cluster: usize) -> Member {
        Member::in_region(name(REGIONS[self.regions[cluster]]))
    }

    pub fn voter(&self, hub: usize, node_id: u64) -> HubRecord {
        let own = &self.hubs[hub];
        HubRecord::voter(node_id, name(own.as_str()), format!("{own}:1"))
    }

    /// The state at the bootstrap. Its members have joined already.
    pub fn founding(&self) -> Fleet {
        let epoch = Epoch { incarnation: 1, index: 0 };
        let mut fleet =
            Fleet { epoch, source: Some(source()), feature_level: FeatureLevel::NEWEST, ..Fleet::default() };
        fleet.dns.zones.insert(name("global"), Zone::new(name("global.test")));
        for (at, hub) in self.hubs.iter().enumerate() {
            fleet.hubs.insert(hub.clone(), self.voter(at, node_id(at)));
        }
        for (at, cluster) in self.clusters.iter().enumerate() {
            let (key_fingerprint, cluster_uid) = (cluster.to_string(), cluster.to_string());
            let agent = Agent { key_fingerprint, cluster_uid, link: Link::NotJoined };
            fleet.members.insert(cluster.clone(), Arc::new(self.member(at)));
            fleet.agents.insert(cluster.clone(), Arc::new(agent));
        }
        fleet
    }
}
