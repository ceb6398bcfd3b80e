//! Causing each fault, and ending it. Ending one that was only half caused does no harm.

use std::time::Duration;

use anyhow::{Result, ensure};
use outrigger_demo::{Fleet, SYSTEM_NAMESPACE, wait};

use super::{Fault, Kind, LOSS_PERCENT, node::Node};
use crate::{app::App, stage};

const HUB: &str = "statefulset/outrigger-hub";
const AGENT: &str = "deployment/outrigger-agent";
const API_SERVER: &str = "kube-apiserver";
/// It goes with the API server, as it does where it must hold a lease, which in this fleet it need not. Left running, it
/// would act on its old copy of the node's heartbeat a minute after the outage, and take every pod out of its Service.
const CONTROLLERS: &str = "kube-controller-manager";
const API_START: Duration = Duration::from_secs(100);

impl Fault {
    pub async fn begin(&self, fleet: &Fleet, apps: &[App]) -> Result<()> {
        let (region, node, table) = (&self.region, Node(fleet, &self.region), self.table());
        let others = joined(fleet.others(region).iter().map(|other| other.address));
        let doors = joined(apps.iter().map(|app| app.web.port));
        let between_regions = async |verdict: &str| {
            let rule = |end: &str| format!("ip {end} {{ {others} }} {verdict}");
            node.filter(&table, &rule("saddr"), &rule("daddr")).await
        };
        match self.kind {
            Kind::RegionKill => fleet.kill(region).await,
            Kind::RegionFreeze => fleet.freeze(region).await,
            Kind::Partition => between_regions("drop").await,
            Kind::Loss => {
                between_regions(&format!("numgen random mod 100 < {LOSS_PERCENT} counter drop")).await
            }
            Kind::OneWay => {
                let (peer, hub) = (self.peer(fleet).address, region.hub.port());
                node.filter(&table, &format!("ip saddr {peer} tcp dport {{ {hub}, {doors} }} drop"), "").await
            }
            Kind::DoorHangs | Kind::DoorRefuses => {
                let verdict = if self.kind == Kind::DoorHangs { "drop" } else { "reject with tcp reset" };
                let rule = format!("ip daddr {} tcp dport {{ {doors} }} {verdict}", region.address);
                node.filter(&table, &rule, "").await
            }
            Kind::HubKill => self.kill_for_good(fleet, "hub", HUB).await,
            Kind::AgentKill => self.kill_for_good(fleet, "agent", AGENT).await,
            Kind::HubFreeze => node.signal("hub", "STOP").await,
            Kind::ApiDown => {
                node.remove_static_pod(API_SERVER).await?;
                node.remove_static_pod(CONTROLLERS).await
            }
            Kind::Crash => node.keep_killing("demo", "serve").await,
            Kind::Wipe => {
                let delete = fleet.kubectl(region).words("delete --timeout 1m -f");
                delete.arg(fleet.layout().chart().join("crds")).run().await.map(drop)
            }
            Kind::BadRevision => {
                let mut declared = stage::demo_declaration(fleet)?;
                App::make_fatal(&mut declared);
                fleet.apply(stage::source(fleet)?, &[declared]).await
            }
            Kind::Drain => {
                fleet.outrigger().args(["cluster", "drain", &region.cluster]).run().await.map(drop)
            }
        }
    }

    pub async fn end(&self, fleet: &Fleet, apps: &[App]) -> Result<()> {
        let (region, node) = (&self.region, Node(fleet, &self.region));
        match self.kind {
            Kind::RegionKill => fleet.revive(region).await,
            Kind::RegionFreeze => fleet.thaw(region).await,
            Kind::Partition | Kind::Loss | Kind::OneWay | Kind::DoorHangs | Kind::DoorRefuses => {
                node.unfilter(&self.table()).await
            }
            Kind::HubKill => self.bring_back(fleet, "hub", HUB).await,
            Kind::AgentKill => self.bring_back(fleet, "agent", AGENT).await,
            Kind::HubFreeze => node.signal("hub", "CONT").await,
            Kind::ApiDown => {
                node.restore_static_pod(API_SERVER).await?;
                wait::until("the API server to be ready", API_START, async || {
                    fleet.kubectl(region).words("--request-timeout 5s get --raw /readyz").run().await
                })
                .await?;
                node.restore_static_pod(CONTROLLERS).await
            }
            Kind::Crash => {
                node.stop_killing("demo").await?;
                // A new pod does not sit out the old one's back-off.
                for App { web, .. } in apps {
                    let delete = format!("-n {} delete --wait=false pods -l app={}", web.namespace, web.name);
                    fleet.kubectl(region).words(delete).run().await?;
                }
                Ok(())
            }
            Kind::Wipe => {
                let apply = fleet.kubectl(region).words("apply --server-side --force-conflicts -f");
                apply.arg(fleet.layout().chart().join("crds")).run().await?;
                wait::until("the source to take the resources again", Duration::from_secs(60), async || {
                    fleet.declare_members_and_zone().await?;
                    stage::declare_demo_app(fleet).await
                })
                .await
            }
            Kind::BadRevision => stage::declare_demo_app(fleet).await,
            Kind::Drain => {
                fleet.outrigger().args(["cluster", "uncordon", &region.cluster]).run().await.map(drop)
            }
        }
    }

    pub(super) fn table(&self) -> String {
        format!("chaos_{:?}", self.kind).to_lowercase()
    }

    /// Its pod goes first, so that the next sits out no back-off. It is stopped before
    /// that, so that it never gets to handle the kubelet's SIGTERM.
    async fn kill_for_good(&self, fleet: &Fleet, container: &str, workload: &str) -> Result<()> {
        let node = Node(fleet, &self.region);
        node.signal(container, "STOP").await?;
        self.scale(fleet, workload, 0).await?;
        node.keep_killing(container, "run").await
    }

    async fn bring_back(&self, fleet: &Fleet, container: &str, workload: &str) -> Result<()> {
        let node = Node(fleet, &self.region);
        node.stop_killing(container).await?;
        node.signal(container, "CONT").await?;
        // An outage of its API server may be ending at the same time.
        wait::until("the API server", API_START, async || self.scale(fleet, workload, 1).await).await?;
        // A kubelet that has missed the old pod's deletion runs it again, and would kill it in the next scenario.
        let pods = format!("-n {SYSTEM_NAMESPACE} get pods -l app.kubernetes.io/component={container} -o");
        wait::until("the old pod to go", API_START, async || {
            let get = fleet
                .kubectl(&self.region)
                .words(&pods)
                .arg("jsonpath={.items[*].metadata.deletionTimestamp}");
            ensure!(get.run().await?.is_empty(), "it is still terminating");
            Ok(())
        })
        .await
    }

    async fn scale(&self, fleet: &Fleet, workload: &str, replicas: u32) -> Result<()> {
        let arguments = format!("-n {SYSTEM_NAMESPACE} scale {workload} --replicas {replicas}");
        fleet.kubectl(&self.region).words(arguments).run().await.map(drop)
    }
}

fn joined(items: impl Iterator<Item = impl ToString>) -> String {
    Vec::from_iter(items.map(|item| item.to_string())).join(", ")
}
