//! A running fleet, and the ways to look at it.

use std::{net::IpAddr, path::Path, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use futures::future::{join_all, select_ok};
use kube::{
    Client, Config,
    config::{KubeConfigOptions, Kubeconfig},
};
use outrigger_kube::Deadlines;
use outrigger_model::status::{FAILOVER_READY, READY};
use outrigger_wire::{AdminClient, ClientConfig, admin, describe};
use serde_json::Value;

use crate::{
    Layout, Region, WebApp, client, kind, local,
    record::{Clusters, Record},
    to_yaml,
    tool::Tool,
    wait,
};

/// Generous, because three clusters may be starting on two cores.
pub(crate) const PATIENCE: Duration = Duration::from_secs(240);

pub struct Fleet {
    pub(crate) layout: Layout,
    pub(crate) record: Record,
    admin: AdminClient,
}

impl Fleet {
    /// The fleet that `demo up` started in `dir`.
    pub fn open(dir: &Path) -> Result<Self> {
        let layout = Layout::new(dir)?;
        let record = Record::load(&layout)?;
        let admin = AdminClient::new(&ClientConfig::load(&layout.config())?)?;
        Ok(Self { layout, record, admin })
    }

    pub fn exists_in(dir: &Path) -> bool {
        Layout::new(dir).is_ok_and(|layout| layout.record().exists())
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    pub fn is_simulated(&self) -> bool {
        matches!(self.record.clusters, Clusters::Simulated)
    }

    /// In the order eu, us, ap.
    pub fn regions(&self) -> &[Region] {
        &self.record.regions
    }

    /// By its own name or its cluster's.
    pub fn region(&self, name: &str) -> Result<&Region> {
        let found = self.regions().iter().find(|region| region.name == name || region.cluster == name);
        found.with_context(|| format!("the demo has no region or cluster {name:?}"))
    }

    pub fn others(&self, region: &Region) -> Vec<&Region> {
        self.regions().iter().filter(|other| *other != region).collect()
    }

    /// The app `demo/web`.
    pub fn web(&self) -> WebApp {
        let image = match &self.record.clusters {
            Clusters::Kind { image, .. } => image.clone(),
            Clusters::Simulated => "outrigger:simulated".to_owned(),
        };
        WebApp { namespace: "demo".to_owned(), name: "web".to_owned(), image, port: self.record.demo_port }
    }

    /// The command line, as the fleet's admin.
    pub fn outrigger(&self) -> Tool {
        Tool::new(&self.record.binary).arg("--config").arg(self.layout.config())
    }

    /// After a command has rewritten the admin's configuration.
    pub fn reload_credentials(&self) -> Result<()> {
        self.admin.keyring.replace(ClientConfig::load(&self.layout.config())?.credentials)
    }

    pub fn binary(&self) -> &Path {
        &self.record.binary
    }

    pub fn admin(&self) -> &AdminClient {
        &self.admin
    }

    /// Runs a bash script as root in the region's kind node.
    pub fn in_node(&self, region: &Region, script: &str) -> Tool {
        kind::docker("exec", &region.node()).args(["bash", "-euc", script])
    }

    pub async fn load_image(&self, region: &Region, image: &str) -> Result<()> {
        kind::load_image(&region.names.cluster(&region.name), image).await
    }

    /// Stands in for a provisioner, once the hub's claim has been deleted.
    pub async fn replace_hub_volume(&self, region: &Region) -> Result<()> {
        self.kubectl(region).words("delete persistentvolume/outrigger-hub --timeout 2m").run().await?;
        kind::provide_volume(&self.layout, region).await
    }

    pub async fn kubernetes(&self, region: &Region) -> Result<Client> {
        let options = KubeConfigOptions { context: Some(region.context()), ..KubeConfigOptions::default() };
        let kubeconfig = Kubeconfig::read_from(self.layout.kubeconfig())?;
        let config = Config::from_custom_kubeconfig(kubeconfig, &options).await?;
        // These clusters are paused on purpose, and a read is to outlast that.
        outrigger_kube::client(&config, Deadlines { read: Duration::from_secs(300), ..Deadlines::default() })
    }

    pub fn kubectl(&self, region: &Region) -> Tool {
        kind::kubectl(&self.layout, region)
    }

    pub fn helm(&self, region: &Region) -> Tool {
        kind::helm(&self.layout, region)
    }

    pub async fn apply(&self, region: &Region, objects: &[Value]) -> Result<()> {
        self.kubectl(region).words("apply --server-side -f -").input(to_yaml(objects)?).run().await.map(drop)
    }

    /// What the hub of `region` believes.
    pub async fn status_at(&self, region: &Region) -> Result<admin::GetStatusResponse> {
        let mut hub = self.admin.hub(&region.name.parse()?)?;
        let answer = hub.get_status(admin::GetStatusRequest {}).await;
        Ok(answer.map_err(|status| anyhow!("hub {}: {}", region.name, describe(&status)))?.into_inner())
    }

    pub async fn app(&self, id: &str) -> Result<admin::App> {
        let request = &admin::GetAppRequest { app: id.to_owned() };
        let answer = self.admin.call(|mut hub| async move { hub.get_app(request.clone()).await }).await?;
        answer.app.with_context(|| format!("the hub's answer has no {id}"))
    }

    /// The app's events after the one numbered `after`, as the hub of `region` has them.
    pub async fn events_at(&self, region: &Region, app: &str, after: u64) -> Result<Vec<admin::Event>> {
        let request = admin::ListEventsRequest { after, app: app.to_owned(), ..Default::default() };
        let answer = self.admin.hub(&region.name.parse()?)?.list_events(request).await;
        Ok(answer
            .map_err(|status| anyhow!("hub {}: {}", region.name, describe(&status)))?
            .into_inner()
            .events)
    }

    /// The region whose hub leads, if every hub agrees on it, hears the others and hears every agent.
    pub async fn check_whole(&self) -> Result<&Region> {
        let mut leaders = Vec::new();
        for region in self.regions() {
            let status = self.status_at(region).await?;
            ensure!(status.current, "hub {} has not caught up with a leader", region.name);
            for hub in &status.hubs {
                ensure!(hub.reachable, "hub {} does not hear hub {}", region.name, hub.name);
            }
            for Region { cluster, .. } in self.regions() {
                let member = status
                    .clusters
                    .iter()
                    .find(|member| member.name == *cluster && !member.region.is_empty());
                let member = member.with_context(|| format!("{cluster} is not a member"))?;
                ensure!(member.agent == "Reporting", "the agent of {cluster} is {}", member.agent);
                let is_heard = member.last_report_age.is_some_and(|age| age.seconds < 2);
                ensure!(is_heard, "hub {} does not hear the agent of {cluster}", region.name);
            }
            leaders.push(status.hubs.into_iter().find(|hub| hub.leader).context("no hub leads")?.name);
        }
        ensure!(leaders.iter().all(|leader| *leader == leaders[0]), "the hubs disagree on the leader");
        self.region(leaders.first().context("the fleet has no regions")?)
    }

    pub async fn wait_whole(&self) -> Result<&Region> {
        wait::until("three hubs and three reporting agents", PATIENCE, async || self.check_whole().await)
            .await
    }

    pub async fn move_leader(&self, to: &Region) -> Result<()> {
        let request = &admin::TransferLeaderRequest { hub: to.name.clone() };
        wait::until(&format!("hub {} to lead", to.name), PATIENCE, async || {
            self.admin.call(|mut hub| async move { hub.transfer_leader(request.clone()).await }).await?;
            ensure!(self.check_whole().await? == to, "another hub leads");
            Ok(())
        })
        .await
    }

    /// The region that serves `app`, if all hubs answer with it and `standbys` healthy ones stand by.
    pub async fn check_ready(&self, app: &WebApp, standbys: usize) -> Result<&Region> {
        let status = self.app(&app.id()).await?;
        for kind in [READY, FAILOVER_READY] {
            let condition = condition(&status, kind)?;
            ensure!(condition.status, "{kind} is false: {}", condition.message);
        }
        let healthy =
            |role| status.sites.iter().filter(move |site| site.role == role && site.health == "Healthy");
        ensure!(
            healthy("Standby").count() == standbys,
            "it has {} healthy standbys",
            healthy("Standby").count()
        );
        let active = self.region(&healthy("Active").next().context("no active site is healthy")?.cluster)?;
        for region in self.regions() {
            let answer = client::resolve(region.dns, &app.hostname()).await?;
            ensure!(answer == [active.address], "hub {} answers {answer:?}", region.name);
        }
        let (served_by, _) = self.visit(app).await?;
        ensure!(served_by == active, "{} served the page", served_by.cluster);
        Ok(active)
    }

    pub async fn wait_ready(&self, app: &WebApp, standbys: usize) -> Result<&Region> {
        let what = format!("{} to be served and ready to fail over", app.id());
        wait::until(&what, PATIENCE, async || self.check_ready(app, standbys).await).await
    }

    /// The answer of whichever hub gives one first.
    pub async fn resolve(&self, hostname: &str) -> Result<Vec<IpAddr>> {
        ensure!(!self.regions().is_empty(), "the fleet has no regions");
        let queries = self.regions().iter().map(|region| Box::pin(client::resolve(region.dns, hostname)));
        Ok(select_ok(queries).await?.0)
    }

    /// Resolves the app's name and fetches its page, which must name the cluster that the address is of.
    pub async fn visit(&self, app: &WebApp) -> Result<(&Region, String)> {
        let addresses = self.resolve(&app.hostname()).await?;
        let region = self.region_at(&addresses)?;
        let page = client::fetch((region.address, app.port).into(), &app.hostname()).await?;
        ensure!(page.starts_with(&region.cluster), "the page from {} says {page:?}", region.cluster);
        Ok((region, page))
    }

    pub fn region_at(&self, addresses: &[IpAddr]) -> Result<&Region> {
        let region = self.regions().iter().find(|region| addresses == [region.address]);
        region.with_context(|| format!("the answer {addresses:?} is not the address of one region"))
    }

    /// The end of every hub's and agent's log.
    pub async fn logs(&self) -> String {
        match self.record.clusters {
            Clusters::Simulated => local::logs(&self.layout),
            Clusters::Kind { .. } => {
                join_all(self.regions().iter().map(|region| kind::logs(&self.layout, region))).await.concat()
            }
        }
    }
}

pub fn condition<'a>(app: &'a admin::App, kind: &str) -> Result<&'a admin::Condition> {
    app.conditions
        .iter()
        .find(|condition| condition.r#type == kind)
        .with_context(|| format!("no {kind} condition"))
}

pub fn site<'a>(app: &'a admin::App, region: &Region) -> Result<&'a admin::Site> {
    let site = app.sites.iter().find(|site| site.cluster == region.cluster);
    site.with_context(|| format!("{}/{} has no site in {}", app.namespace, app.name, region.cluster))
}
