//! Upgrading one region at a time, and uninstalling all.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use outrigger_demo::{Fleet, Region, SYSTEM_NAMESPACE, image, tool::Tool, wait};
use tokio::time::sleep;

use super::{PATIENCE, harmless, move_away, restarting};
use crate::{
    fault::{Kind, Node},
    run::Run,
    scenarios::PAST_TOLERATE,
    stage,
};

const REPOSITORY: &str = "outrigger-upgrade";

pub struct Release {
    pub binary: PathBuf,
    pub chart: PathBuf,
}

pub async fn uninstall(run: &Run<'_>) -> Result<()> {
    let fleet = run.fleet;
    let values = try_join_all(
        fleet.regions().iter().map(|region| fleet.helm(region).words("get values outrigger -o json").run()),
    )
    .await?;
    // While a hub is there to release the finalizers.
    run.strike(&Kind::Wipe.on(stage::source(fleet)?)).await?;
    let away = async {
        let gone = try_join_all(fleet.regions().iter().map(async |region| {
            fleet.helm(region).words("uninstall outrigger").run().await?;
            wait::until("the hub and the agent to end", PATIENCE, async || {
                let node = Node(fleet, region);
                ensure!(!node.is_running("hub").await? && !node.is_running("agent").await?, "one still runs");
                Ok(())
            })
            .await
        }));
        let gone = gone.await;
        sleep(PAST_TOLERATE).await;
        let back = fleet.regions().iter().zip(&values).map(|(region, values)| {
            fleet
                .helm(region)
                .words("install outrigger --skip-crds --values -")
                .arg(fleet.layout().chart())
                .input(values)
                .run()
        });
        try_join_all(back)
            .await
            .and(gone)
            .map(|_| format!("no node ran a hub or an agent for {PAST_TOLERATE:?}"))
    };
    run.act("the chart is uninstalled everywhere", fleet.regions().iter().map(restarting).collect(), away)
        .await
}

pub async fn upgrade(run: &Run<'_>, active: &Region, release: &Release) -> Result<()> {
    let tag = format!("{:012x}", rand::random::<u64>() >> 16);
    let name = format!("{REPOSITORY}:{tag}");
    image::build(&release.binary, &name).await?;
    let loaded =
        try_join_all(run.fleet.regions().iter().map(|region| run.fleet.load_image(region, &name))).await;
    Tool::new("docker").args(["rmi", &name]).run().await.and(loaded)?;

    let fleet = run.fleet;
    let change = async |region: &Region, is_forward: bool| {
        let values = format!(
            "--reset-then-reuse-values --set image.repository={REPOSITORY} --set-string image.tag={tag}"
        );
        let (what, helm) = match is_forward {
            true => (
                "is upgraded",
                fleet.helm(region).words("upgrade outrigger").arg(&release.chart).words(values),
            ),
            false => ("goes back", fleet.helm(region).words("rollback outrigger")),
        };
        let step = async {
            helm.run().await?;
            let images = rolled_out(fleet, region).await?;
            ensure!(images.split(' ').all(|image| (image == name) == is_forward), "it runs {images}");
            Ok(format!("its hub and agent run {images}"))
        };
        run.act(&format!("region {} {what}", region.name), vec![restarting(region)], step).await?;
        run.settle().await
    };
    let add_user = || {
        Tool::new(&release.binary)
            .arg("--config")
            .arg(fleet.layout().credential("config.yaml"))
            .words("user add upgraded --role viewer")
    };
    let [first, second, third] = fleet.regions() else { anyhow::bail!("the fleet needs three regions") };
    fleet
        .kubectl(stage::source(fleet)?)
        .words("apply --server-side --force-conflicts -f")
        .arg(release.chart.join("crds"))
        .run()
        .await?;
    change(second, true).await?;
    change(third, true).await?;

    // A new leader decides for an old hub and an old agent, and then an old leader for new ones.
    fleet.move_leader(third).await?;
    let standby = move_away(run, active).await?;
    let refusal = add_user().refused().await?;
    ensure!(refusal.contains("finish the upgrade"), "a command that an old hub cannot read got: {refusal}");
    change(third, false).await?;
    fleet.move_leader(third).await?;
    move_away(run, standby).await?;
    change(third, true).await?;
    change(first, true).await?;
    run.act("an admin adds a user", harmless(), async {
        add_user().run().await.map(|_| "the hubs took it".to_owned())
    })
    .await
}

/// The images of the region's hub and agent, once the old pods are gone.
async fn rolled_out(fleet: &Fleet, region: &Region) -> Result<String> {
    let kubectl = |words: &str| fleet.kubectl(region).words(format!("-n {SYSTEM_NAMESPACE} {words}")).run();
    kubectl("rollout status --timeout 3m statefulset/outrigger-hub deployment/outrigger-agent").await?;
    kubectl("get statefulset/outrigger-hub deployment/outrigger-agent -o jsonpath={.items[*].spec.template.spec.containers[0].image}").await
}
