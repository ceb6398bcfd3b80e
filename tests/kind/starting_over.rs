//! A new fleet over running apps, as docs/operations.md has it for when there is no backup.
//!
//! Region ap comes back by kustomize, and the others by the chart.

use std::fs;

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use outrigger_demo::{Fleet, Region, SYSTEM_NAMESPACE, site, tool::Tool};
use serde_json::{Value, json};

use crate::{packaging::Overlay, publishing::upgrade, support::*};

pub async fn a_new_fleet_takes_over_running_apps_with_no_restart(fleet: &Fleet) -> Result<()> {
    let ([eu, us, ap], web) = (regions(fleet)?, fleet.web());
    let (active, app) = (fleet.wait_ready(&web, 1).await?, fleet.app(&web.id()).await?);
    let is_standby = |region: &&Region| site(&app, region).is_ok_and(|site| site.role == "Standby");
    let standby = fleet.regions().iter().find(is_standby).context("there is no standby")?;
    let all_uids = async || tokio::try_join!(uids(fleet, active, &web), uids(fleet, standby, &web));
    let before = all_uids().await?;

    let values = try_join_all([eu, us, ap].map(|region| uninstall(fleet, region))).await?;
    let prefer = json!({"spec": {"placement": {"prefer": [active.cluster, standby.cluster]}}});
    patch(fleet, eu, &resource(&web), prefer).await?;

    let credentials = fleet.layout().credential("");
    fs::remove_dir_all(&credentials)?;
    let hubs = fleet.regions().iter().map(|region| format!("--hub={}={}", region.name, region.hub));
    Tool::new(fleet.binary()).words("init --source eu --dir").arg(credentials).args(hubs).run().await?;
    fleet.reload_credentials()?;
    for (region, values) in fleet.regions().iter().zip(&values) {
        let identity = fleet.layout().credential(&format!("hubs/{}.yaml", region.name));
        create_secret(fleet, region, "outrigger-hub", "identity.yaml", fs::read_to_string(identity)?).await?;
        if region == ap {
            let overlay = Overlay::new(&[""], like_the_chart(values))?;
            fleet
                .kubectl(ap)
                .words("apply --server-side --force-conflicts -k")
                .arg(overlay.path())
                .run()
                .await?;
        } else {
            let install =
                "install outrigger --skip-crds --values - --set hub.source=false,agent.enabled=false";
            let helm = fleet.helm(region).words(install).words("--set-json hub.dnsEndpointNamespaces=[]");
            helm.arg(fleet.layout().chart()).input(values.to_string()).run().await?;
        }
    }
    fleet.outrigger().words("hub bootstrap --timeout 4m").run().await?;
    for region in fleet.regions() {
        let token = fleet.outrigger().args(["cluster", "token", &region.cluster]).run().await?;
        create_secret(fleet, region, "outrigger-token", "token", token).await?;
    }
    try_join_all([eu, us].map(|region| upgrade(fleet, region, json!({"agent": {"enabled": true}})))).await?;
    // Kustomize started this one before it had its token.
    kubectl(fleet, ap, &format!("-n {SYSTEM_NAMESPACE} rollout restart deployment/outrigger-agent")).await?;
    eventually("every agent to join", async || {
        let clusters = fleet.status_at(eu).await?.clusters;
        let joined = clusters.iter().filter(|cluster| cluster.agent == "Reporting").count();
        ensure!(joined == 3, "{joined} have");
        Ok(())
    })
    .await?;
    let check = fleet.outrigger().envs([("KUBECONFIG", fleet.layout().kubeconfig())]);
    let report =
        check.words(format!("check --no-delegation --context {}", active.context())).output().await?;
    expect_in(&String::from_utf8_lossy(&report.stdout), &["demo/web", "of which the hubs show nothing"])?;
    upgrade(fleet, eu, json!({"hub": {"source": true}})).await?;

    ensure!(fleet.wait_ready(&web, 1).await? == active, "the app has left {}", active.cluster);
    ensure!(all_uids().await? == before, "the app's objects or pods were made anew");
    fleet.wait_whole().await.map(drop)
}

/// Leaves nothing of the hub, and gives the values that the release had.
async fn uninstall(fleet: &Fleet, region: &Region) -> Result<Value> {
    let values = json(fleet.helm(region).words("get values outrigger")).await?;
    fleet.helm(region).words("uninstall outrigger --wait").run().await?;
    let left = "pvc/data-outrigger-hub-0 secret/outrigger-hub secret/outrigger-token";
    kubectl(fleet, region, &format!("-n {SYSTEM_NAMESPACE} delete --timeout 2m {left}")).await?;
    fleet.replace_hub_volume(region).await?;
    Ok(values)
}

async fn create_secret(fleet: &Fleet, region: &Region, name: &str, key: &str, value: String) -> Result<()> {
    let create = format!("-n {SYSTEM_NAMESPACE} create secret generic {name} --from-file={key}=/dev/stdin");
    fleet.kubectl(region).words(create).input(value).run().await.map(drop)
}

/// The image, the storage class and the node ports that stand in for a cloud's.
fn like_the_chart(values: &Value) -> Value {
    let patch = |kind: &str, name: &str, changes: &[(&str, &Value)]| {
        let changes = changes.iter().map(|(path, value)| json!({"op": "add", "path": path, "value": value}));
        json!({"target": {"kind": kind, "name": name}, "patch": Value::from_iter(changes).to_string()})
    };
    let (image, hub) = (&values["image"], &values["hub"]);
    let (grpc, dns) = (&hub["service"], &hub["dns"]["service"]);
    let (kind, first, second) = ("/spec/type", "/spec/ports/0/nodePort", "/spec/ports/1/nodePort");
    let class = "/spec/volumeClaimTemplates/0/spec/storageClassName";
    json!({
        "images": [{"name": "outrigger", "newName": image["repository"], "newTag": image["tag"]}],
        "patches": [
            patch("Service", "outrigger-hub", &[(kind, &grpc["type"]), (first, &grpc["nodePort"])]),
            patch("Service", "outrigger-dns", &[(kind, &dns["type"]), (first, &dns["nodePort"]), (second, &dns["nodePort"])]),
            patch("StatefulSet", "outrigger-hub", &[(class, &hub["persistence"]["storageClass"])]),
        ],
    })
}
