//! A bad resource is refused or says what is wrong with it, and disturbs no other.

use anyhow::{Result, ensure};
use outrigger_demo::{Fleet, Region, WebApp, to_yaml};
use serde_json::{Value, json};

use crate::support::*;

fn bad(kind: &str, spec: Value) -> Value {
    object("outrigger.dev/v1alpha1", kind, "bad", "spec", spec)
}

async fn expect_stalled(fleet: &Fleet, region: &Region, app: &WebApp, causes: &[&str]) -> Result<()> {
    eventually(&format!("{} to stall", app.id()), async || {
        let object = get(fleet, region, &resource(app)).await?;
        let (is_stalled, message) = condition(&object, "Stalled")?;
        ensure!(is_stalled && !condition(&object, "Ready")?.0, "the status is {}", object["status"]);
        expect_in(message, causes)
    })
    .await?;
    expect_web_undisturbed(fleet).await
}

pub async fn the_api_server_refuses_invalid_resources(fleet: &Fleet) -> Result<()> {
    let app = |spec| bad("GlobalApp", spec);
    let route = |field: &str, value: Value| {
        let mut route = json!({"hostname": "bad.global.test", "service": {"name": "bad", "port": 80}});
        route[field] = value;
        app(json!({"routes": [route]}))
    };
    let cases = [
        (route("hostname", json!("Not_A_Host")), "spec.routes[0].hostname"),
        (route("ttl", json!("soon")), "spec.routes[0].ttl"),
        (route("ttl", json!("90")), "write 90s"),
        (route("healthCheck", json!({"tcp": {}, "http": {}})), "spec.routes[0].healthCheck"),
        (app(json!({"placement": {"active": 0}})), "spec.placement.active"),
        (app(json!({"placement": {"standby": -1}})), "spec.placement.standby"),
        (app(json!({"failover": {"mode": "Sometimes"}})), "spec.failover.mode"),
        (app(json!({"failover": {"probe": {"timeout": "2s"}}})), "timeout must not be longer than interval"),
        (
            app(json!({"manifests": [{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}}]})),
            "secretRef",
        ),
        (bad("ClusterMember", json!({})), "spec.region"),
        (bad("DNSZone", json!({"domain": "two..dots"})), "spec.domain"),
    ];
    for (object, cause) in cases {
        let apply = fleet.kubectl(source(fleet)?).words("-n demo apply -f -").input(to_yaml(&[object])?);
        expect_in(&apply.refused().await?, &[cause])?;
    }
    Ok(())
}

pub async fn a_missing_config_map_stalls_until_it_exists(fleet: &Fleet) -> Result<()> {
    let [eu, _, ap] = regions(fleet)?;
    let app = new_app(fleet, "late", 30084).await?;
    let mut declared = app.global_app(&[ap], 0);
    declared["spec"]["manifests"] = json!([]);
    declared["spec"]["manifestsFrom"] = json!([{"configMapRef": {"name": "objects"}}]);
    fleet.apply(eu, &[declared]).await?;
    let causes = ["spec.manifestsFrom[0]", "ConfigMap objects"];
    expect_stalled(fleet, eu, &app, &causes).await?;

    let metadata = json!({"name": "objects", "namespace": app.namespace});
    let data = json!({"all.yaml": to_yaml(&app.manifests())?});
    fleet
        .apply(eu, &[json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})])
        .await?;
    wait_ready(fleet, &resource(&app)).await?;
    let before = uids(fleet, ap, &app).await?;

    delete(fleet, "-n late configmap/objects").await?;
    expect_stalled(fleet, eu, &app, &causes).await?;
    expect_served(fleet, &app, ap).await?;
    ensure!(uids(fleet, ap, &app).await? == before, "the last good revision did not stay");
    delete(fleet, &resource(&app)).await
}

pub async fn a_second_claim_to_a_hostname_stalls(fleet: &Fleet) -> Result<()> {
    let [eu, _, ap] = regions(fleet)?;
    let app = new_app(fleet, "rival", 30085).await?;
    let mut declared = app.global_app(&[ap], 0);
    declared["spec"]["routes"][0]["hostname"] = json!(fleet.web().hostname());
    fleet.apply(eu, &[declared]).await?;
    expect_stalled(fleet, eu, &app, &["spec.routes[0].hostname", "demo/web"]).await?;
    delete(fleet, &resource(&app)).await?;
    expect_served(fleet, &fleet.web(), eu).await
}

pub async fn an_object_outside_the_namespace_is_refused(fleet: &Fleet) -> Result<()> {
    let [eu, _, ap] = regions(fleet)?;
    let app = new_app(fleet, "stray", 30086).await?;
    let mut declared = app.global_app(&[ap], 0);
    declared["spec"]["manifests"][0]["metadata"]["namespace"] = json!("default");
    fleet.apply(eu, &[declared]).await?;
    expect_stalled(fleet, eu, &app, &["default", "trustedNamespaces"]).await?;
    for region in fleet.regions() {
        ensure!(
            !exists(fleet, region, "-n default deployment/stray").await?,
            "it was applied in {}",
            region.cluster
        );
    }
    delete(fleet, &resource(&app)).await
}

pub async fn a_resource_in_another_source_says_it_is_ignored(fleet: &Fleet) -> Result<()> {
    let [_, us, ap] = regions(fleet)?;
    let app = WebApp { name: "ignored".to_owned(), port: 30087, ..fleet.web() };
    fleet.apply(us, &[app.global_app(&[ap], 0)]).await?;
    expect_stalled(fleet, us, &app, &["ignored", "cluster eu-1"]).await?;
    ensure!(
        fleet.status_at(us).await?.apps.iter().all(|known| known.name != app.name),
        "the hubs accepted it"
    );
    kubectl(fleet, us, &format!("delete --timeout=1m {}", resource(&app))).await.map(drop)
}
