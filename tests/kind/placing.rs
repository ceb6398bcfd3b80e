//! Placement and readiness, from what the clusters really have.

use anyhow::{Result, ensure};
use outrigger_demo::Fleet;
use serde_json::json;

use crate::support::*;

pub async fn room_overrides_and_what_a_failover_would_lack(fleet: &Fleet) -> Result<()> {
    let [_, us, ap] = regions(fleet)?;
    let app = new_app(fleet, "placed", 30085).await?;
    let mut declared = plain_app(&app, us, &app.manifests());
    declared["spec"]["placement"]["allowedRegions"] = json!(["us", "ap"]);
    let container = &mut declared["spec"]["manifests"][0]["spec"]["template"]["spec"]["containers"][0];
    container["resources"] = json!({"requests": {"cpu": "4096"}});
    container["envFrom"] = json!([{"secretRef": {"name": "login"}}]);
    declare_until_status(fleet, &app, &declared, &["us-1 lacks room for 4096000m CPU"]).await?;
    declared["spec"]["placement"]["ignoreCapacity"] = json!(true);
    declare_until_status(fleet, &app, &declared, &["us-1 is starting"]).await?;

    let mut login = object("v1", "Secret", "login", "stringData", json!({}));
    login["metadata"]["namespace"] = json!("placed");
    let (crd, gadget) =
        (definition("example.org", "Gadget"), object("example.org/v1", "Gadget", "a", "spec", json!({})));
    fleet.apply(us, &[app.namespace_object(), login.clone(), crd.clone()]).await?;
    let verbs = json!([{"apiGroups": ["example.org"], "resources": ["gadgets"], "verbs": ["*"]}]);
    for region in [us, ap] {
        fleet
            .apply(
                region,
                &[object("rbac.authorization.k8s.io/v1", "ClusterRole", "gadgets", "rules", verbs.clone())],
            )
            .await?;
        let bind = "create clusterrolebinding gadgets --clusterrole gadgets --serviceaccount outrigger-system:outrigger-agent";
        kubectl(fleet, region, bind).await?;
    }
    let request = "/spec/template/spec/containers/0/resources/requests/cpu";
    let shrink = json!({"target": {"kind": "Deployment"}, "json": [{"op": "replace", "path": request, "value": "10m"}]});
    declared["spec"]["overrides"] =
        json!([{"patches": [shrink]}, {"clusters": ["ap-1"], "replicas": [{"name": "placed", "count": 2}]}]);
    declared["spec"]["placement"]["ignoreCapacity"] = json!(false);
    declared["spec"]["manifests"].as_array_mut().into_iter().for_each(|objects| objects.push(gadget.clone()));
    declare_until_status(
        fleet,
        &app,
        &declared,
        &["ap-1 could not start it", "no kind Gadget in example.org/v1"],
    )
    .await?;
    fleet.apply(ap, &[crd]).await?;
    declare_until_status(fleet, &app, &declared, &["Secret placed/login is missing"]).await?;
    fleet.apply(ap, &[login]).await?;
    kubectl(
        fleet,
        source(fleet)?,
        &format!("wait --for=condition=FailoverReady --timeout 2m {}", resource(&app)),
    )
    .await?;
    ensure!(!exists(fleet, ap, "-n placed deployments").await?, "a dry run made an object");

    declared["spec"]["placement"]["standby"] = json!(1);
    roll_out(fleet, &app, &declared).await?;
    for (region, replicas) in [(us, 1), (ap, 2)] {
        let found = get(fleet, region, "-n placed deployment/placed").await?;
        ensure!(
            found["spec"]["replicas"] == replicas,
            "{} has {}",
            region.cluster,
            found["spec"]["replicas"]
        );
    }
    delete(fleet, &resource(&app)).await
}
