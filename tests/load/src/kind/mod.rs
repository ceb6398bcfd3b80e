//! `bench kind`: many apps without pods, against real API servers.

mod writes;

use std::{
    ops::Range,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use kube::{Client, api::PostParams};
use outrigger_demo::{Fleet, condition, progress, wait};
use outrigger_model::status::{FAILOVER_READY, READY};
use outrigger_wire::admin::ListAppsRequest;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use self::writes::{DIRECT_GROUP, Writes, api, each};
use crate::{report::Report, resources::resource, usage::Usage};

const NOTE: &str = "Three kind clusters with the chart's hubs and agents. Each app is one ConfigMap, with an active site and a standby.";
const PATIENCE: Duration = Duration::from_secs(900);
const HELD_BY_AN_AGENT: usize = 200;
const UNRELATED: usize = 1000;
/// The most that three idle clusters write.
const LEASES_A_SECOND: u64 = 10;
const WATCHED: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct Options {
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u16).range(1..))]
    apps: u16,
    /// Use the fleet that `demo up --kind` has just started in this folder, and leave it up
    #[arg(long)]
    dir: Option<PathBuf>,
    /// In place of all that, measure an agent that holds 200 apps
    #[arg(long, conflicts_with = "apps")]
    agent: bool,
}

struct Bench<'a> {
    fleet: &'a Fleet,
    /// In the order eu, us, ap. The first is the source.
    clusters: Vec<Client>,
    report: Report,
}

pub async fn measure(binary: &Path, Options { apps, dir, agent }: Options) -> Result<Report> {
    let run = async |fleet: &Fleet| {
        let clusters = try_join_all(fleet.regions().iter().map(|region| fleet.kubernetes(region))).await?;
        let mut bench = Bench { fleet, clusters, report: Report::new(NOTE) };
        let namespaces = ["bench", "direct"]
            .map(|name| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}));
        try_join_all(fleet.regions().iter().map(|region| fleet.apply(region, &namespaces))).await?;
        if agent {
            bench.weigh_an_agent().await?
        } else {
            bench.place_and_drain(apps.into()).await?
        }
        Ok(bench.report)
    };
    if let Some(dir) = dir {
        return run(&Fleet::open(&dir)?).await;
    }
    let fleet =
        Fleet::up_in_temporary_dir(&outrigger_demo::Options { kind: true, image: None }, binary).await?;
    fleet.run_then_down(run(&fleet)).await
}

impl Bench<'_> {
    async fn place_and_drain(&mut self, apps: usize) -> Result<()> {
        self.report.add("apps", apps as f64, None);
        self.copy_the_crd().await?;
        let (before, began) = (self.counts().await?, Instant::now());
        self.create(0..apps).await?;
        self.until_all(apps, "us-1", "ap-1").await?;
        self.compare("place", began, before, apps).await?;

        let before = self.counts().await?;
        sleep(WATCHED).await;
        self.report.add("quiet_writes", total(&self.since(&before).await?), 0.0);

        let (before, began) = (self.counts().await?, Instant::now());
        self.fleet.outrigger().words("cluster drain us-1 --no-wait").run().await?;
        self.until_all(apps, "ap-1", "eu-1").await?;
        self.compare("drain", began, before, apps).await
    }

    /// A phase ends with its last write, which may be a status that is written after the hubs are done.
    async fn compare(&mut self, phase: &str, began: Instant, before: Vec<Writes>, apps: usize) -> Result<()> {
        self.report.add(format!("{phase}_decided_s"), began.elapsed().as_secs_f64(), None);
        let (ended, writes) = self.last_write(&before).await?;
        progress(format!("{writes:?}"));
        let sample = json!(
            api(&self.clusters[0], "bench", "outrigger.dev", "v1alpha1", "GlobalApp").get("app-0").await?
        );
        let direct = Instant::now();
        try_join_all(
            self.clusters
                .iter()
                .zip(&writes)
                .map(|(client, writes)| writes::replay(client, writes, apps, &sample)),
        )
        .await?;
        let (ours, direct) = ((ended - began).as_secs_f64(), direct.elapsed().as_secs_f64());
        self.report.add(format!("{phase}_s"), ours, None);
        self.report.add(format!("{phase}_writes"), total(&writes), None);
        self.report.add(format!("{phase}_direct_s"), direct, None);
        self.report.add(format!("{phase}_ratio"), ours / direct, 1.5);
        Ok(())
    }

    /// When the counts were first seen at what they then stayed at.
    async fn last_write(&self, before: &[Writes]) -> Result<(Instant, Vec<Writes>)> {
        let mut last = (self.end_of_the_rush().await?, self.since(before).await?);
        while last.0.elapsed() < Duration::from_secs(12) {
            sleep(Duration::from_secs(2)).await;
            let now = (Instant::now(), self.since(before).await?);
            // An agent stores its last known state once more, some seconds after the rest.
            last = if total(&now.1) > total(&last.1) + self.clusters.len() as f64 {
                now
            } else {
                (last.0, now.1)
            };
        }
        Ok(last)
    }

    /// Counting the writes costs the API servers enough to slow them, so etcd's revisions are watched until they settle.
    async fn end_of_the_rush(&self) -> Result<Instant> {
        let revisions = async || {
            Ok::<u64, anyhow::Error>(
                try_join_all(self.clusters.iter().map(writes::revision)).await?.iter().sum(),
            )
        };
        let (began, mut last) = (Instant::now(), (revisions().await?, Instant::now()));
        loop {
            sleep(Duration::from_secs(1)).await;
            let now = (revisions().await?, Instant::now());
            if now.0 <= last.0 + LEASES_A_SECOND {
                return Ok(last.1);
            }
            ensure!(began.elapsed() < PATIENCE, "the writes went on for {PATIENCE:?}");
            last = now;
        }
    }

    async fn weigh_an_agent(&mut self) -> Result<()> {
        self.create(0..HELD_BY_AN_AGENT).await?;
        self.until_all(HELD_BY_AN_AGENT, "us-1", "ap-1").await?;
        self.watch_the_agent("agent").await?;
        // No scheduler has this name, so the pods stay as they are.
        let pod =
            json!({"spec": {"schedulerName": "none", "containers": [{"name": "idle", "image": "none"}]}});
        let deployment = json!({"spec": {"replicas": 0, "selector": {"matchLabels": {"a": "b"}}, "template": {"metadata": {"labels": {"a": "b"}}, "spec": pod["spec"]}}});
        let map = json!({"data": {"text": "x".repeat(4096)}});
        for (group, kind, body) in
            [("", "Pod", pod), ("apps", "Deployment", deployment), ("", "ConfigMap", map)]
        {
            let objects = api(&self.clusters[1], "direct", group, "v1", kind);
            each(UNRELATED, async |at| {
                let mut object = body.clone();
                object["metadata"] = json!({"name": format!("unrelated-{at}")});
                Ok(objects.create(&PostParams::default(), &serde_json::from_value(object)?).await?)
            })
            .await?;
        }
        self.watch_the_agent("crowded_agent").await
    }

    async fn watch_the_agent(&mut self, name: &str) -> Result<()> {
        let usage = async || {
            let script = "pid=$(pgrep -f '^[^ ]*outrigger agent run'); cat /proc/$pid/stat /proc/$pid/status";
            Usage::parse(&self.fleet.in_node(self.fleet.region("us")?, script).run().await?)
                .context("found no agent in us-1")
        };
        sleep(Duration::from_secs(10)).await;
        let before = usage().await?;
        sleep(WATCHED).await;
        let after = usage().await?;
        self.report.add(format!("{name}_rss_mib"), after.rss_mib, 40.0);
        self.report.add(format!("{name}_cores"), after.cores_since(&before), 0.02);
        Ok(())
    }

    async fn create(&self, apps: Range<usize>) -> Result<()> {
        let globals = api(&self.clusters[0], "bench", "outrigger.dev", "v1alpha1", "GlobalApp");
        each(apps.len(), async |at| {
            let name = format!("app-{}", apps.start + at);
            let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"of": name}});
            let spec = json!({"manifests": [map], "placement": {"prefer": ["us-1", "ap-1"]}});
            let app = serde_json::from_value(resource("GlobalApp", json!({"name": name}), spec))?;
            Ok(globals.create(&PostParams::default(), &app).await?)
        })
        .await
    }

    async fn until_all(&self, count: usize, active: &str, standby: &str) -> Result<()> {
        let request = &ListAppsRequest { namespace: "bench".to_owned() };
        wait::until(&format!("every app to be in {active} and {standby}"), PATIENCE, async || {
            sleep(Duration::from_millis(800)).await;
            let mut apps = self
                .fleet
                .admin()
                .call(|mut hub| async move { hub.list_apps(request.clone()).await })
                .await?
                .apps;
            apps.retain(|app| {
                [READY, FAILOVER_READY].iter().all(|kind| condition(app, kind).is_ok_and(|it| it.status))
                    && app.active_clusters == [active]
                    && app.sites.iter().all(|site| [active, standby].contains(&site.cluster.as_str()))
            });
            ensure!(apps.len() == count, "{} of {count} are", apps.len());
            Ok(())
        })
        .await
    }

    async fn copy_the_crd(&self) -> Result<()> {
        let source = self.fleet.region("eu")?;
        let crd = self.fleet.kubectl(source).words("get crd globalapps.outrigger.dev -o json").run().await?;
        let mut crd: Value = serde_json::from_str(&crd)?;
        crd["metadata"] = json!({"name": format!("globalapps.{DIRECT_GROUP}")});
        (crd["spec"]["group"], crd["status"]) = (DIRECT_GROUP.into(), Value::Null);
        self.fleet.apply(source, &[crd]).await
    }

    async fn counts(&self) -> Result<Vec<Writes>> {
        try_join_all(self.clusters.iter().map(writes::count)).await
    }

    async fn since(&self, before: &[Writes]) -> Result<Vec<Writes>> {
        let mut counts = self.counts().await?;
        for (now, before) in counts.iter_mut().zip(before) {
            now.iter_mut().for_each(|(write, count)| {
                *count = count.saturating_sub(before.get(write).copied().unwrap_or(0))
            });
        }
        Ok(counts)
    }
}

fn total(writes: &[Writes]) -> f64 {
    writes.iter().flat_map(Writes::values).sum::<usize>() as f64
}
