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
    },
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
}

impl Region {
    pub(crate) fn new(name: &str, address: IpAddr, hub_port: u16, dns_port: u16) -> Self {
        let (hub, dns) = ((address, hub_port).into(), (address, dns_port).into());
        Self { name: name.to_owned(), cluster: format!("{name}-1"), address, hub, dns }
    }
}

/// What kind calls a region's cluster.
pub(crate) fn kind_name(region: &str) -> String {
    format!("outrigger-{region}-1")
}

/// The name of the cluster's one node, which is also that of its container.
pub(crate) fn node_name(region: &str) -> String {
    format!("{}-control-plane", kind_name(region))
}

pub(crate) fn cluster_of_node(node: &str) -> Option<&str> {
    node.strip_prefix("outrigger-")?.strip_suffix("-control-plane")
}
