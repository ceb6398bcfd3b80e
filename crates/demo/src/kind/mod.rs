//! Regions as kind clusters of one node each, with the chart installed.

mod install;
mod nodes;

pub(crate) use install::{install, install_agent, logs, provide_volume, write_chart};
pub(crate) use nodes::{check_machine, create, docker, is_running, load_image, own_image, remove, revive};
pub use outrigger_model::SYSTEM_NAMESPACE;

use crate::{Layout, Region, tool::Tool};

/// On each node.
pub const HUB_VOLUME: &str = "/var/lib/outrigger-hub";

const HUB_NODE_PORT: u16 = 30400;
const DNS_NODE_PORT: u16 = 30053;
pub(crate) const DEMO_NODE_PORT: u16 = 30080;

pub(crate) fn kubectl(layout: &Layout, region: &Region) -> Tool {
    let tool = Tool::new("kubectl").arg("--kubeconfig").arg(layout.kubeconfig());
    tool.arg("--cache-dir").arg(layout.data().join("kubectl")).arg("--context").arg(region.context())
}

pub(crate) fn helm(layout: &Layout, region: &Region) -> Tool {
    let tool = Tool::new("helm").arg("--kubeconfig").arg(layout.kubeconfig());
    tool.args(["--kube-context", &region.context(), "--namespace", SYSTEM_NAMESPACE])
}
