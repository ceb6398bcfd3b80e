//! ResourceQuotas.

use outrigger_manifests::{Image, Override};

use super::*;

async fn put_quota(scene: &Scene, spec: Value, used: Value) {
    let mut quota = object("v1", "ResourceQuota", "team", spec);
    quota["status"] = json!({"used": used});
    scene.cluster.put("demo", quota).await;
}

fn exceeded(_: &mut Value) -> Result<(), ApiError> {
    Err(ApiError::Rejected("exceeded quota: team, requested: pods=1, used: pods=2, limited: pods=2".into()))
}

#[tokio::test]
async fn a_quota_must_allow_all_that_is_added() {
    let claim = json!({"metadata": {"name": "data"}, "spec": {"storageClassName": "fast", "resources": {"requests": {"storage": "1Gi"}}}});
    let limited = json!({"resources": {"requests": {"cpu": "100m"}, "limits": {"memory": "1Gi"}}});
    let spec =
        json!({"replicas": 3, "template": template(json!({}), limited), "volumeClaimTemplates": [claim]});
    let service =
        object("v1", "Service", "web", json!({"type": "NodePort", "ports": [{"port": 1}, {"port": 2}]}));
    // The resource, the least that is enough beside what is in use, and a little less.
    let cases = [
        ("pods", "1", "4", "3"),
        ("requests.cpu", "50m", "350m", "349m"),
        ("memory", "0", "3Gi", "3071Mi"),
        ("limits.memory", "1Gi", "4Gi", "3Gi"),
        ("persistentvolumeclaims", "1", "3", "2"),
        ("fast.storageclass.storage.k8s.io/requests.storage", "1Gi", "3Gi", "2Gi"),
        ("services.nodeports", "0", "2", "1"),
        ("count/statefulsets.apps", "0", "1", "0"),
    ];
    let mut scene = Scene::new(vec![object("apps/v1", "StatefulSet", "db", spec), service]).await;
    scene.cluster.put("", object("storage.k8s.io/v1", "StorageClass", "fast", Value::Null)).await;
    scene.cluster.put("demo", object("v1", "PersistentVolumeClaim", "data-db-0", Value::Null)).await;
    for (resource, used, enough, less) in cases {
        put_quota(&scene, json!({"hard": {resource: enough}}), json!({resource: used})).await;
        assert_eq!(scene.check().await, "pass", "{resource}");
        put_quota(&scene, json!({"hard": {resource: less}}), json!({resource: used})).await;
        assert_says(
            &scene.check().await,
            &format!("problem…quota team in demo, limited: {resource}={less};"),
        );
    }
}

#[tokio::test]
async fn a_quota_counts_only_the_pods_in_its_scopes() {
    let by_class = |operator: &str| json!({"matchExpressions": [{"scopeName": "PriorityClass", "operator": operator, "values": ["high"]}]});
    let cases = [
        ("scopes", json!(["BestEffort"]), "pass"),
        ("scopes", json!(["NotBestEffort", "NotTerminating"]), "problem"),
        ("scopes", json!(["Terminating"]), "pass"),
        ("scopeSelector", by_class("In"), "pass"),
        ("scopeSelector", by_class("NotIn"), "problem"),
    ];
    let mut scene = Scene::new(vec![deployment(1, json!({}), cpu("1"))]).await;
    for (field, scopes, expected) in cases {
        put_quota(&scene, json!({"hard": {"pods": "0"}, field: scopes}), json!({})).await;
        assert_says(&scene.check().await, expected);
    }
}

#[tokio::test]
async fn requests_that_admission_fills_in_count_for_quotas_and_nodes() {
    let mut scene = Scene::new(vec![plain(3)]).await;
    assert_eq!(scene.check().await, "pass");
    scene.cluster.script().admit = |pod| {
        pod["spec"]["containers"][0]["resources"] = json!({"requests": {"cpu": "1"}});
        Ok(())
    };
    put_quota(&scene, json!({"hard": {"cpu": "2"}}), json!({})).await;
    assert_says(&scene.check().await, "problem…limited: cpu=2…Insufficient cpu");
}

#[tokio::test]
async fn a_standby_needs_quota_only_to_grow() {
    for (hard, expected) in [("300m", "pass"), ("299m", "problem")] {
        let mut scene = Scene::new(vec![deployment(3, json!({}), cpu("100m"))]).await;
        scene.run_standby(1).await;
        put_quota(&scene, json!({"hard": {"cpu": hard}}), json!({"cpu": "100m"})).await;
        assert_says(&scene.check().await, expected);
    }
}

#[tokio::test]
async fn pods_that_are_replaced_give_their_quota_back_unless_the_rollout_must_surge() {
    for (strategy, expected) in [("Recreate", "pass"), ("RollingUpdate", "problem…limited: pods=2;")] {
        let mut workload = plain(2);
        workload["spec"]["strategy"] = json!({"type": strategy});
        let mut scene = Scene::new(vec![workload]).await;
        scene.run_standby(2).await;
        let image = Image { name: "shop".into(), new_tag: Some("replica".into()), ..Image::default() };
        let mut of_standby = Override { images: vec![image], ..Override::default() };
        of_standby.audience.standby = Some(true);
        scene.bundle.directions.overrides = vec![of_standby];
        scene.cluster.script().admit = exceeded;
        put_quota(&scene, json!({"hard": {"pods": "2"}}), json!({"pods": "2"})).await;
        assert_says(&scene.check().await, expected);
    }
}

#[tokio::test]
async fn a_hook_is_not_kept_out_by_its_own_last_run() {
    for (owner, expected) in [(true, "pass"), (false, "problem…limited: pods=2;")] {
        let mut scene = Scene::new(vec![plain(1)]).await;
        scene.run_standby(1).await;
        scene.hook(Hook::Lag, json!({}));
        let name =
            if owner { crate::object::derived_name(&scene.asked.app, "lag-4711") } else { "other".into() };
        scene.run_pod("job", &ObjectKey::new("batch", "Job", "demo", &name), &json!({})).await;
        scene.cluster.script().admit = exceeded;
        put_quota(&scene, json!({"hard": {"pods": "2"}}), json!({"pods": "2"})).await;
        assert_says(&scene.check().await, expected);
    }
}

#[tokio::test]
async fn a_refusal_that_the_sums_do_not_explain_is_quoted_without_its_counter() {
    let mut scene = Scene::new(vec![plain(1)]).await;
    scene.cluster.script().admit = exceeded;
    assert_says(&scene.check().await, "problem…exceeded quota: team, requested: pods=1, limited: pods=2;");
}

#[tokio::test]
async fn a_quota_that_the_revision_brings_counts_as_it_declares_it() {
    let own = object("v1", "ResourceQuota", "own", json!({"hard": {"pods": "1"}}));
    assert_says(&Scene::new(vec![plain(2), own]).await.check().await, "problem…quota own");
}
