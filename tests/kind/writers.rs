//! Single writers. The chaos suite has the faults, and a real database.

use anyhow::{Result, ensure};
use outrigger_demo::{Fleet, Region, WebApp};
use serde_json::json;

use crate::support::*;

async fn explained(fleet: &Fleet, app: &WebApp, words: &[&str]) -> Result<()> {
    let explain = || fleet.outrigger().args(["app", "explain", &app.id()]).run();
    eventually("the explanation", async || expect_in(&explain().await?, words)).await
}

async fn order(fleet: &Fleet, verb: &str, app: &WebApp, arguments: &str) -> Result<()> {
    fleet.outrigger().args(["app", verb, &app.id()]).words(arguments).run().await.map(drop)
}

/// Its image has one program and no shell, and its namespace takes only restricted pods.
pub async fn a_guarded_writer_moves_once_a_hook_that_hangs_is_overridden(fleet: &Fleet) -> Result<()> {
    let [_, us, ap] = regions(fleet)?;
    let app = new_app(fleet, "ledger", 30091).await?;
    let mut namespace = app.namespace_object();
    namespace["metadata"]["labels"] = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    fleet.apply(us, &[namespace]).await?;
    let mut declared = app.global_app(&[us, ap], 1);
    let spec = &mut declared["spec"];
    let deployment = &mut spec["manifests"][0]["spec"];
    deployment["template"]["spec"]["containers"][0]["command"] = json!(["/outrigger"]);
    let job = json!({"template": {"spec": deployment["template"]["spec"]}});
    (spec["singleWriter"], spec["failover"]) = (json!({"fencing": "Lease"}), json!({"drain": "0s"}));
    spec["hooks"] = json!({"promote": {"job": job, "timeout": "5s"}});
    declare_until_status(
        fleet,
        &app,
        &declared,
        &["Deployment ledger would run two writers during a rollout"],
    )
    .await?;
    declared["spec"]["manifests"][0]["spec"]["strategy"] = json!({"type": "Recreate"});
    roll_out(fleet, &app, &declared).await?;
    expect_served(fleet, &app, us).await?;
    ensure!(page_at(ap, &app).await.is_err(), "the standby runs too");
    let processes =
        fleet.in_node(us, "grep -h NSpid /proc/$(pgrep -f '^/.outrigger/guard')/status").run().await?;
    ensure!(processes.split_whitespace().last() == Some("1"), "the guard has {processes}");

    order(fleet, "failover", &app, "--to ap-1 --no-wait").await?;
    explained(fleet, &app, &["the promote hook fails in ap-1: it timed out after 5s"]).await?;
    ensure!(page_at(us, &app).await.is_err() && page_at(ap, &app).await.is_err(), "a writer runs");
    order(fleet, "override", &app, "promote").await?;
    eventually("the move", async || expect_served(fleet, &app, ap).await).await?;
    delete(fleet, &resource(&app)).await?;
    eventually("its pods and Jobs to go", async || {
        ensure!(
            !exists(fleet, us, "-n ledger pods,jobs").await?
                && !exists(fleet, ap, "-n ledger pods,jobs").await?,
            "some are left"
        );
        Ok(())
    })
    .await
}

/// No operator runs here, so the resource's spec is all there is to see.
pub async fn an_operators_resource_is_demoted_and_after_a_fence_promoted(fleet: &Fleet) -> Result<()> {
    let [eu, us, ap] = regions(fleet)?;
    let app = new_app(fleet, "operated", 0).await?;
    let trust = async |namespaces: serde_json::Value| {
        let change = json!({"spec": {"trustedNamespaces": namespaces}});
        patch(fleet, eu, "clustermember/us-1 clustermember/ap-1", change).await
    };
    trust(json!(["operated"])).await?;
    let database = object("example.com/v1", "Database", "db", "spec", json!({"replica": false}));
    let mut declared = plain_app(&app, us, &[database, definition("example.com", "Database")]);
    let (spec, target) = (&mut declared["spec"], json!({"kind": "Database"}));
    spec["placement"] = json!({"prefer": ["us-1", "ap-1"]});
    spec["singleWriter"] = json!({"target": target, "standby": "Replica"});
    spec["data"] = json!("Replicated");
    spec["overrides"] =
        json!([{"role": "Standby", "patches": [{"target": target, "merge": {"spec": {"replica": true}}}]}]);
    roll_out(fleet, &app, &declared).await?;
    let is_replica = async |region: &Region| {
        anyhow::Ok(get(fleet, region, "-n operated database/db").await?["spec"]["replica"] == true)
    };
    let expect = async |wanted: [bool; 2]| {
        eventually("the roles", async || {
            let found = [is_replica(us).await?, is_replica(ap).await?];
            ensure!(found == wanted, "replicas: {found:?}");
            Ok(())
        })
        .await
    };
    expect([false, true]).await?;

    order(fleet, "failover", &app, "--to ap-1 --no-wait").await?;
    explained(fleet, &app, &["outrigger app fence operated/operated us-1"]).await?;
    expect([true, true]).await?;
    order(fleet, "fence", &app, "us-1").await?;
    expect([true, false]).await?;

    delete(fleet, &resource(&app)).await?;
    for region in [us, ap] {
        kubectl(fleet, region, "delete crd/databases.example.com").await?;
    }
    trust(json!(null)).await
}
