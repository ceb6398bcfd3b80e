//! Sharing objects with the cluster, its controllers and its people.

use std::time::Duration;

use anyhow::{Result, ensure};
use outrigger_demo::{Fleet, SYSTEM_NAMESPACE};
use serde_json::{Value, json};

use crate::support::*;

pub async fn what_the_cluster_and_its_controllers_own_stays_theirs(fleet: &Fleet) -> Result<()> {
    let [_, us, ap] = regions(fleet)?;
    let app = new_app(fleet, "owned", 0).await?;
    let size = json!({"storage": "1Mi"});
    let volume = json!({"storageClassName": "owned", "accessModes": ["ReadWriteOnce"], "capacity": size, "hostPath": {"path": "/tmp/owned"}});
    fleet.apply(us, &[object("v1", "PersistentVolume", "owned", "spec", volume)]).await?;

    let claim = json!({"storageClassName": "owned", "accessModes": ["ReadWriteOnce"], "resources": {"requests": size}});
    let scaler = json!({"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "owned"}, "maxReplicas": 9});
    let once = json!({"restartPolicy": "Never", "containers": [{"name": "once", "image": app.image, "args": ["--version"]}]});
    let mut manifests = app.manifests();
    manifests[1]["spec"]["ports"] = json!([{"port": 80, "targetPort": 8080}]);
    manifests.extend([
        object("v1", "PersistentVolumeClaim", "data", "spec", claim),
        object("autoscaling/v2", "HorizontalPodAutoscaler", "owned", "spec", scaler),
        object(
            "batch/v1",
            "Job",
            "once",
            "spec",
            json!({"ttlSecondsAfterFinished": 0, "template": {"spec": once}}),
        ),
    ]);
    roll_out(fleet, &app, &plain_app(&app, us, &manifests)).await?;
    // kind has no metrics, so this does what the HPA's controller would.
    let scale = "-n owned deployment/owned --subresource scale --field-manager kube-controller-manager";
    patch(fleet, us, scale, json!({"spec": {"replicas": 4}})).await?;
    kubectl(fleet, us, "-n owned wait --for=jsonpath={.status.phase}=Bound pvc/data").await?;
    kubectl(fleet, us, "-n owned wait --for=delete job/once").await?;
    kubectl(fleet, us, "-n owned rollout status deployment/owned").await?;
    let read = async |path: &str| {
        let list = get(fleet, us, "-n owned deployment/owned service/owned pvc/data").await?;
        anyhow::Ok(Vec::from_iter(
            items(&list["items"]).iter().filter_map(|item| item.pointer(path).cloned()),
        ))
    };
    let assigned = async || {
        let paths = ["/spec/replicas", "/spec/clusterIP", "/spec/ports/0/nodePort", "/spec/volumeName"];
        anyhow::Ok(futures::future::try_join_all(paths.map(read)).await?.concat())
    };
    let (before, versions) = (assigned().await?, read("/metadata/resourceVersion").await?);
    ensure!(before.len() == 4 && before[0] == 4, "the cluster has set {before:?}");

    kubectl(fleet, us, &format!("-n {SYSTEM_NAMESPACE} delete pod -l app.kubernetes.io/component=agent"))
        .await?;
    eventually("the new agent's first pass", async || {
        let log =
            kubectl(fleet, us, &format!("-n {SYSTEM_NAMESPACE} logs deployment/outrigger-agent")).await?;
        ensure!(
            log.lines().any(|line| line.contains("applied") && line.contains(&app.id())),
            "its log is {log}"
        );
        Ok(())
    })
    .await?;
    ensure!(read("/metadata/resourceVersion").await? == versions, "a resync wrote to an object");

    manifests[0]["spec"]["template"]["metadata"]["annotations"] = json!({"version": "2"});
    manifests[0]["spec"].as_object_mut().map(|spec| spec.remove("replicas"));
    manifests.iter_mut().for_each(|object| object["metadata"]["labels"] = json!({"version": "2"}));
    roll_out(fleet, &app, &plain_app(&app, us, &manifests)).await?;
    ensure!(read("/metadata/labels/version").await? == ["2"; 3], "the update is missing");
    ensure!(assigned().await? == before, "{before:?} became {:?}", assigned().await?);
    let starts = "-n owned events --field-selector involvedObject.kind=Job,reason=SuccessfulCreate";
    ensure!(items(&get(fleet, us, starts).await?["items"]).len() == 1, "the Job did not run just once");

    fleet.outrigger().words("app failover owned/owned --to ap-1 --accept-data-loss").run().await?;
    let first =
        eventually("the new site", async || get(fleet, ap, "-n owned deployment/owned").await).await?;
    ensure!(first["spec"]["replicas"] == 4, "the new site has {} replicas", first["spec"]["replicas"]);
    delete(fleet, &resource(&app)).await?;
    ensure!(exists(fleet, us, "-n owned pvc/data").await?, "the claim went with the app");
    Ok(())
}

pub async fn drift_is_undone_and_an_immutable_field_needs_consent(fleet: &Fleet) -> Result<()> {
    let [eu, _, ap] = regions(fleet)?;
    let app = new_app(fleet, "drift", 30083).await?;
    let mut manifests = app.manifests();
    manifests.push(object("v1", "ConfigMap", "settings", "data", json!({"ours": "a"})));
    roll_out(fleet, &app, &plain_app(&app, ap, &manifests)).await?;
    let deployment = get(fleet, ap, "-n drift deployment/drift").await?;
    let pod_part =
        format!("{} {}", deployment["spec"]["selector"], deployment["spec"]["template"]["metadata"]);
    ensure!(!pod_part.contains("outrigger.dev"), "our marks are in {pod_part}");

    patch(fleet, ap, "-n drift configmap/settings", json!({"data": {"ours": "b", "theirs": "c"}})).await?;
    // Well short of a resync, so it was the watch.
    kubectl(fleet, ap, "-n drift wait --timeout 1m --for=jsonpath={.data.ours}=a configmap/settings").await?;
    ensure!(
        get(fleet, ap, "-n drift configmap/settings").await?["data"]["theirs"] == "c",
        "another's field went"
    );
    eventually("the report", async || {
        let events = format!("{:?}", fleet.events_at(eu, &app.id(), 0).await?);
        expect_in(&events, &["DriftCorrected", "ConfigMap drift/settings (changed by kubectl-patch)"])
    })
    .await?;

    let before = uids(fleet, ap, &app).await?;
    manifests[0]["spec"]["selector"]["matchLabels"]["tier"] = json!("web");
    manifests[0]["spec"]["template"]["metadata"]["labels"]["tier"] = json!("web");
    let words = ["Deployment drift/drift: spec.selector cannot be changed"];
    declare_until_status(fleet, &app, &plain_app(&app, ap, &manifests), &words).await?;
    ensure!(uids(fleet, ap, &app).await? == before && page_at(ap, &app).await? == "ap-1", "the old one went");
    manifests[0]["metadata"]["annotations"] = json!({"outrigger.dev/recreate": "true"});
    fleet.apply(eu, &[plain_app(&app, ap, &manifests)]).await?;
    eventually("the new Deployment", async || {
        let selector = get(fleet, ap, "-n drift deployment/drift").await?["spec"]["selector"].take();
        ensure!(selector == manifests[0]["spec"]["selector"], "the selector is {selector}");
        Ok(())
    })
    .await?;
    delete(fleet, &resource(&app)).await
}

pub async fn a_running_app_is_adopted_suspended_and_left_running(fleet: &Fleet) -> Result<()> {
    let [_, _, ap] = regions(fleet)?;
    let app = new_app(fleet, "adopted", 30084).await?;
    let mut manifests = app.manifests();
    manifests[1]["metadata"]["labels"] = json!({"old": "yes"});
    let by_hand = json!({"apiVersion": "v1", "kind": "List", "items": ([vec![app.namespace_object()], manifests.clone()].concat())});
    fleet.kubectl(ap).words("apply -f -").input(by_hand.to_string()).run().await?;
    kubectl(fleet, ap, "-n adopted rollout status deployment/adopted").await?;
    let before = uids(fleet, ap, &app).await?;

    let mut declared = plain_app(&app, ap, &manifests);
    declare_until_status(fleet, &app, &declared, &["already exists", "spec.adoptionPolicy"]).await?;
    declared["spec"]["adoptionPolicy"] = json!("IfUnowned");
    roll_out(fleet, &app, &declared).await?;
    declared["spec"]["manifests"] = app.manifests().into();
    roll_out(fleet, &app, &declared).await?;
    let service = get(fleet, ap, "-n adopted service/adopted").await?;
    ensure!(service["metadata"]["labels"]["old"].is_null(), "a field that left the manifests has stayed");

    let rival = outrigger_demo::WebApp { name: "rival".into(), ..app.clone() };
    let mut claim = declared.clone();
    claim["metadata"]["name"] = json!("rival");
    declare_until_status(fleet, &rival, &claim, &["belongs to the app adopted/adopted"]).await?;
    delete(fleet, &resource(&rival)).await?;

    declared["spec"]["suspend"] = json!(true);
    declare_until_status(fleet, &app, &declared, &["suspend"]).await?;
    let min_ready = async || {
        anyhow::Ok(get(fleet, ap, "-n adopted deployment/adopted").await?["spec"]["minReadySeconds"].take())
    };
    declared["spec"]["manifests"][0]["spec"]["minReadySeconds"] = json!(1);
    declare_until_status(fleet, &app, &declared, &["suspend"]).await?;
    throughout(Duration::from_secs(3), async || {
        ensure!(min_ready().await?.is_null(), "a suspended app was written to");
        Ok(())
    })
    .await?;
    (declared["spec"]["suspend"], declared["spec"]["deletionPolicy"]) = (json!(false), json!("Orphan"));
    roll_out(fleet, &app, &declared).await?;
    ensure!(min_ready().await? == 1, "the edit did not follow");
    delete(fleet, &resource(&app)).await?;
    ensure!(
        uids(fleet, ap, &app).await? == before && page_at(ap, &app).await? == "ap-1",
        "a pod was replaced"
    );
    kubectl(fleet, ap, "delete --wait=false namespace/adopted").await.map(drop)
}

pub async fn a_resource_converges_behind_its_crd_and_a_slow_webhook(fleet: &Fleet) -> Result<()> {
    let [eu, _, ap] = regions(fleet)?;
    let app = new_app(fleet, "widgets", 0).await?;
    // The API server shares the node's network. Its calls to this port hang until they time out.
    let hang = "add table ip slow; add chain ip slow in { type filter hook input priority 0; }; \
        add rule ip slow in ip daddr 127.0.0.1 tcp dport 9443 drop";
    fleet.in_node(ap, &format!("nft '{hang}'")).run().await?;
    let webhook = json!([{
        "name": "slow.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"url": "https://127.0.0.1:9443"},
        "timeoutSeconds": 3,
        "rules": [{"apiGroups": ["example.com"], "apiVersions": ["*"], "operations": ["CREATE"], "resources": ["*"]}],
    }]);
    let kind = "ValidatingWebhookConfiguration";
    fleet.apply(ap, &[object("admissionregistration.k8s.io/v1", kind, "slow", "webhooks", webhook)]).await?;
    patch(fleet, eu, "clustermember/ap-1", json!({"spec": {"trustedNamespaces": ["widgets"]}})).await?;

    let widget = |name| object("example.com/v1", "Widget", name, "spec", json!({}));
    let mut declared = plain_app(&app, ap, &[widget("a"), widget("b"), definition("example.com", "Widget")]);
    declared["spec"]["health"] =
        json!([{"target": {"kind": "Widget", "name": "a"}, "healthy": "self.status.up >= 2"}]);
    let words = ["Widget widgets/a, Widget widgets/b: the webhook slow.example.com does not answer"];
    declare_until_status(fleet, &app, &declared, &words).await?;
    kubectl(fleet, ap, &format!("delete {kind}/slow")).await?;
    fleet.in_node(ap, "nft delete table ip slow").run().await?;
    declare_until_status(fleet, &app, &declared, &["Widget widgets/a does not meet its rule"]).await?;

    let set_status = async |name: &str, status: Value| {
        patch(
            fleet,
            ap,
            &format!("-n widgets widget/{name} --subresource status"),
            json!({ "status": status }),
        )
        .await
    };
    set_status("b", json!({"conditions": [{"type": "Ready", "status": "False"}]})).await?;
    set_status("a", json!({"up": 2})).await?;
    declare_until_status(fleet, &app, &declared, &["Widget widgets/b is not Ready"]).await?;
    set_status("b", json!({"conditions": [{"type": "Ready", "status": "True"}]})).await?;
    roll_out(fleet, &app, &declared).await?;

    delete(fleet, &resource(&app)).await?;
    ensure!(!exists(fleet, ap, "-n widgets widgets").await?, "a resource has stayed");
    kubectl(fleet, ap, "delete crd/widgets.example.com").await?;
    patch(fleet, eu, "clustermember/ap-1", json!({"spec": {"trustedNamespaces": null}})).await
}
