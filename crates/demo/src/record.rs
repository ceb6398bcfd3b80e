//! What `demo up` writes down, before making each thing, so that `demo down` removes that and no more.

use std::{
    fs,
    net::{IpAddr, SocketAddr},
    path::PathBuf,
};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::{Layout, layout};

/// The first is the source.
pub(crate) const REGIONS: [&str; 3] = ["eu", "us", "ap"];

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Record {
    pub binary: PathBuf,
    pub made_dir: bool,
    pub clusters: Clusters,
    /// Empty until the addresses are known.
    pub regions: Vec<Region>,
    pub demo_port: u16,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(crate) enum Clusters {
    Simulated,
    /// `mark` is unique to this fleet, and is on its nodes and in the name of the image that it built.
    Kind {
        mark: String,
        image: String,
        #[serde(default, skip_serializing_if = "Names::are_the_demos")]
        names: Names,
    },
}

/// What a fleet's kind clusters are called. A fleet with a Docker network of its own names them after it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Names {
    pub network: Option<String>,
}

impl Names {
    fn are_the_demos(&self) -> bool {
        self.network.is_none()
    }

    /// What kind calls a region's cluster.
    pub fn cluster(&self, region: &str) -> String {
        format!("{}-{region}-1", self.network.as_deref().unwrap_or("outrigger"))
    }

    /// The name of the cluster's one node, which is also that of its container.
    pub fn node(&self, region: &str) -> String {
        format!("{}-control-plane", self.cluster(region))
    }
}

impl Record {
    pub fn load(layout: &Layout) -> Result<Self> {
        let path = layout.record();
        let bytes = fs::read(&path).with_context(|| {
            format!("found no demo in {}; give the --dir that `demo up` was given", layout.dir().display())
        })?;
        serde_json::from_slice(&bytes).with_context(|| format!("{} is not a demo's record", path.display()))
    }

    pub fn save(&self, layout: &Layout) -> Result<()> {
        layout::write(&layout.record(), serde_json::to_vec_pretty(self)?)
    }
}

/// One region of the demo: a hub named after it, and one cluster.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Region {
    pub name: String,
    pub cluster: String,
    /// Where the cluster's apps answer.
    pub address: IpAddr,
    pub hub: SocketAddr,
    pub dns: SocketAddr,
    /// Its hub's and its agent's, where those are processes of this machine.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metrics: Option<[SocketAddr; 2]>,
    #[serde(default, skip_serializing_if = "Names::are_the_demos")]
    pub(crate) names: Names,
}

impl Region {
    pub(crate) fn new(name: &str, address: IpAddr, hub_port: u16, dns_port: u16) -> Self {
        let (hub, dns) = ((address, hub_port).into(), (address, dns_port).into());
        Self {
            name: name.to_owned(),
            cluster: format!("{name}-1"),
            address,
            hub,
            dns,
            metrics: None,
            names: Names::default(),
        }
    }

    pub(crate) fn node(&self) -> String {
        self.names.node(&self.name)
    }

    /// Its context in the fleet's kubeconfig.
    pub fn context(&self) -> String {
        format!("kind-{}", self.names.cluster(&self.name))
    }
}

pub(crate) fn cluster_of_node(node: &str) -> Option<&str> {
    let name = node.strip_prefix("outrigger-")?.strip_suffix("-control-plane")?;
    // The cluster is the last two words; a network's name may come before them.
    name.get(name.rmatch_indices('-').nth(1).map_or(0, |(dash, _)| dash + 1)..)
}
