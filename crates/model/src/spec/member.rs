//! A ClusterMember, checked and with defaults filled in.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{AppId, IpNet, Region, Taint};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    pub region: Region,
    pub labels: BTreeMap<String, String>,
    /// IPs or hostnames: the front door for routes that report none.
    pub addresses: Vec<String>,
    /// Apps in these namespaces may write cluster-scoped objects and other namespaces.
    pub trusted_namespaces: Vec<String>,
    /// A failure domain inside the region.
    #[serde(default)]
    pub zone: Option<String>,
    #[serde(default)]
    pub taints: Vec<Taint>,
    /// With none, apps of any namespace may run here.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub allowed_namespaces: Vec<String>,
    /// Where an untrusted app's `externalIPs` and ExternalNames may lead.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub probe_ranges: Vec<IpNet>,
}

impl Member {
    pub fn in_region(region: Region) -> Self {
        Self {
            region,
            labels: BTreeMap::new(),
            addresses: Vec::new(),
            trusted_namespaces: Vec::new(),
            zone: None,
            taints: Vec::new(),
            allowed_namespaces: Vec::new(),
            probe_ranges: Vec::new(),
        }
    }

    pub fn trusts(&self, app: &AppId) -> bool {
        self.trusted_namespaces.iter().any(|namespace| namespace == app.namespace())
    }
}
