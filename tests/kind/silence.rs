//! Silence and absence are not instructions: `no-false-move` and `explicit-deletes`.

use std::time::Duration;

use anyhow::{Result, ensure};
use outrigger_demo::{Fleet, SYSTEM_NAMESPACE, site};
use serde_json::json;

use crate::{packaging::Overlay, support::*};

/// Twice as long as a failover takes.
const WATCH: Duration = Duration::from_secs(10);

pub async fn a_stopped_agent_moves_nothing(fleet: &Fleet) -> Result<()> {
    let web = fleet.web();
    let active = fleet.wait_ready(&web, 1).await?;
    let before = uids(fleet, active, &web).await?;
    let scale = async |replicas| {
        kubectl(
            fleet,
            active,
            &format!("-n {SYSTEM_NAMESPACE} scale deployment/outrigger-agent --replicas {replicas}"),
        )
        .await
    };
    let is_unobserved = async || {
        let app = fleet.app(&web.id()).await?;
        let site = site(&app, active)?;
        ensure!((&*site.role, &*site.health) == ("Active", "Unobserved"), "the site is {site:?}");
        expect_served(fleet, &web, active).await
    };

    scale(0).await?;
    eventually("the site to be Unobserved", is_unobserved).await?;
    throughout(WATCH, async || expect_served(fleet, &web, active).await).await?;
    eventually("the site to be Unobserved still, and its member to say so", async || {
        let member = get(fleet, source(fleet)?, &format!("clustermember/{}", active.cluster)).await?;
        ensure!(!condition(&member, "Ready")?.0, "the silent member still says Ready");
        is_unobserved().await
    })
    .await?;

    scale(1).await?;
    fleet.wait_whole().await?;
    expect_web_undisturbed(fleet).await?;
    ensure!(uids(fleet, active, &web).await? == before, "the returning agent recreated objects");
    Ok(())
}

pub async fn deleting_the_sources_namespace_deletes_no_workload(fleet: &Fleet) -> Result<()> {
    let [eu, us, ap] = regions(fleet)?;
    // Its sites are not in the source's cluster, where Kubernetes itself would delete them.
    let app = new_app(fleet, "orphan", 30088).await?;
    fleet.apply(eu, &[app.global_app(&[us, ap], 1)]).await?;
    fleet.wait_ready(&app, 1).await?;
    let all_uids = async || tokio::try_join!(uids(fleet, us, &app), uids(fleet, ap, &app));
    let before = all_uids().await?;

    delete(fleet, "namespace/orphan").await?;
    let is_unclaimed = async || {
        let claim = fleet.app(&app.id()).await?.claim;
        ensure!(claim == "Unclaimed", "the app is {claim}");
        Ok(())
    };
    // The hub that is asked may be a commit behind the one that let the resource go.
    eventually("the app to be unclaimed", is_unclaimed).await?;
    throughout(WATCH, async || {
        is_unclaimed().await?;
        ensure!(all_uids().await? == before, "the app's objects changed");
        expect_served(fleet, &app, us).await
    })
    .await
}

/// Leaves no fleet, so it comes last.
pub async fn uninstalling_everything_deletes_no_workload(fleet: &Fleet) -> Result<()> {
    let (eu, web) = (source(fleet)?, fleet.web());
    let active = fleet.wait_ready(&web, 1).await?;
    let before = uids(fleet, active, &web).await?;
    let crds = "crd/globalapps.outrigger.dev crd/clustermembers.outrigger.dev crd/dnszones.outrigger.dev";
    // While the hubs still run, and so see every resource being deleted.
    kubectl(fleet, eu, &format!("delete --timeout=2m {crds}")).await?;
    for region in fleet.regions() {
        // An earlier step leaves one region installed by kustomize.
        if fleet.helm(region).words("list --short").run().await?.contains("outrigger") {
            fleet.helm(region).words("uninstall outrigger --wait").run().await?;
        } else {
            let bases = Overlay::new(&["hub", "agent"], json!({}))?;
            fleet.kubectl(region).words("delete --timeout=2m -k").arg(bases.path()).run().await?;
        }
    }
    kubectl(fleet, active, &format!("delete --timeout=2m namespace/{SYSTEM_NAMESPACE}")).await?;
    throughout(WATCH, async || {
        ensure!(uids(fleet, active, &web).await? == before, "the app's objects changed");
        Ok(())
    })
    .await?;
    page_at(active, &web).await.map(drop)
}
