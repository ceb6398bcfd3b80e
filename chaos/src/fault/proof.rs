//! Seeing that a fault is in force. A command that succeeded shows nothing, and nor does Outrigger's word.

use anyhow::{Context, Result, bail, ensure};
use outrigger_demo::{Fleet, Region, ask, fetch};

use super::{Fault, Kind, node::Node};
use crate::app::App;

impl Fault {
    /// The region from which to test a cut. Another fault may have frozen or killed the first choice.
    async fn witness<'a>(&'a self, fleet: &'a Fleet) -> Result<&'a Region> {
        for region in [self.peer(fleet)].into_iter().chain(fleet.others(&self.region)) {
            if Node(fleet, region).run("true").await.is_ok() {
                return Ok(region);
            }
        }
        bail!("no other region is up to test the cut from")
    }

    /// What was seen, or an error if the fault is not in force just now.
    pub async fn proof(&self, fleet: &Fleet, apps: &[App]) -> Result<String> {
        let region = &self.region;
        let node = Node(fleet, region);
        let app = &apps.first().context("there is no app")?.web;
        let kubectl =
            |arguments: String| fleet.kubectl(region).words("--request-timeout 5s").words(arguments);
        let of_pods = |path: &str| {
            kubectl(format!(
                "-n {} get pods -l app={} -o jsonpath={{.items[*].{path}}}",
                app.namespace, app.name
            ))
            .run()
        };
        let hub_is_mute = async || {
            let error = ask(region.dns, &app.hostname()).await.err().context("its hub still answers DNS")?;
            anyhow::Ok(format!("{error:#}"))
        };
        let site_fails = async || {
            let error = fetch((region.address, app.port).into(), &app.hostname()).await.err();
            anyhow::Ok(format!("{:#}", error.context("its site still serves")?))
        };
        Ok(match self.kind {
            Kind::RegionKill | Kind::RegionFreeze => {
                let (hub, site) = tokio::try_join!(hub_is_mute(), site_fails())?;
                format!("{hub}; {site}")
            }
            Kind::HubKill | Kind::HubFreeze => hub_is_mute().await?,
            Kind::Partition | Kind::OneWay => {
                let peer = self.witness(fleet).await?;
                let other = Node(fleet, peer);
                let (inward, outward) =
                    tokio::try_join!(other.can_connect(region.hub), node.can_connect(peer.hub))?;
                let word = |can: bool| if can { "can" } else { "cannot" };
                let (from, to) = (&peer.name, &region.name);
                let seen =
                    format!("{from} {} connect to {to}, and {to} {} to {from}", word(inward), word(outward));
                ensure!(!inward && outward == (self.kind == Kind::OneWay), "{seen}");
                seen
            }
            Kind::Loss => {
                let dropped = node.counted(&self.table()).await?;
                ensure!(dropped >= 10, "only {dropped} packets were dropped");
                format!("{dropped} packets were dropped")
            }
            Kind::AgentKill => {
                ensure!(!node.is_running("agent").await?, "the agent still runs");
                "the node runs no agent".to_owned()
            }
            Kind::ApiDown => {
                let printed = kubectl("get --raw /version".to_owned()).refused().await?;
                ensure!(!node.is_running("kube-apiserver").await?, "the API server still runs");
                format!("the node runs no API server, and kubectl says: {}", printed.replace('\n', " "))
            }
            Kind::DoorHangs | Kind::DoorRefuses => {
                let (site, ready) =
                    tokio::try_join!(site_fails(), of_pods("status.containerStatuses[*].ready"))?;
                ensure!(!ready.contains("false"), "a pod is not ready");
                format!("{site}; pods ready: {ready}")
            }
            Kind::Crash | Kind::BadRevision => {
                let codes = of_pods("status.containerStatuses[*].lastState.terminated.exitCode").await?;
                ensure!(!codes.is_empty(), "the kubelet has seen no crash");
                format!("{}; its container exited with {codes}", site_fails().await?)
            }
            Kind::Wipe => {
                let names = kubectl("get customresourcedefinitions -o name".to_owned()).run().await?;
                ensure!(!names.contains("outrigger.dev"), "the source still has {names}");
                "the source has none of the CRDs".to_owned()
            }
            Kind::Drain => {
                let get =
                    format!("-n {} get deployment/{} --ignore-not-found -o name", app.namespace, app.name);
                ensure!(kubectl(get).run().await?.is_empty(), "the cluster still has the app");
                "the cluster no longer has the app's Deployment".to_owned()
            }
        })
    }
}
