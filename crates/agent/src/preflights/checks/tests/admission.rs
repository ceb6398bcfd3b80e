//! The dry run of pods.

use outrigger_manifests::Writer;

use super::*;

fn restricted(_: &mut Value) -> Result<(), ApiError> {
    Err(ApiError::Rejected(
        r#"pods "web-preflight" is forbidden: violates PodSecurity "restricted:latest""#.into(),
    ))
}

#[tokio::test]
async fn a_rule_that_refuses_only_pods_is_met_for_each_kind_of_workload() {
    let pods = json!({"template": template(json!({}), json!({}))});
    let kinds = [
        ("apps/v1", "Deployment", pods.clone()),
        ("apps/v1", "StatefulSet", pods.clone()),
        ("apps/v1", "DaemonSet", pods.clone()),
        ("batch/v1", "Job", pods.clone()),
        ("batch/v1", "CronJob", json!({"jobTemplate": {"spec": pods}})),
        ("v1", "Pod", pods["template"]["spec"].clone()),
    ];
    for (api_version, kind, spec) in kinds {
        let mut scene = Scene::new(vec![object(api_version, kind, "web", spec)]).await;
        assert_eq!(scene.check().await, "pass", "{kind}");
        scene.cluster.script().admit = restricted;
        assert_says(&scene.check().await, &format!("problem: the pods of {kind} web…: violates PodSecurity"));
        assert!(scene.cluster.all(api_version, kind).await.is_empty(), "a dry run made a {kind}");
    }
    let mut scene = Scene::new(Vec::new()).await;
    scene.hook(Hook::Promote, json!({}));
    scene.cluster.script().admit = restricted;
    assert_says(&scene.check().await, "problem: the pods of the promote hook");
}

#[tokio::test]
async fn a_standby_is_asked_only_about_pods_that_it_would_create() {
    for (running, expected) in [(2, "pass"), (1, "problem"), (0, "problem")] {
        let mut scene = Scene::new(vec![plain(2)]).await;
        scene.run_standby(running).await;
        scene.cluster.script().admit = restricted;
        assert_says(&scene.check().await, expected);
    }
}

#[tokio::test]
async fn a_writer_is_tried_with_its_guard_even_beside_a_replica() {
    let mut writer = deployment(1, json!({}), json!({"command": ["db"]}));
    writer["spec"]["strategy"] = json!({"type": "Recreate"});
    let mut scene = Scene::new(vec![writer]).await;
    scene.bundle.directions.writer = Some(Writer { has_lease: true, ..Writer::default() });
    scene.run_standby(1).await;
    assert_says(
        &scene.check().await,
        "unknown: the image outrigger:simulated of Deployment web is being pulled",
    );
}

#[tokio::test]
async fn what_the_revision_brings_need_not_exist_and_a_tenant_need_not_create_pods() {
    let mut account = object("v1", "ServiceAccount", "runner", Value::Null);
    account["imagePullSecrets"] = json!([{"name": "registry"}]);
    let limits = json!({"limits": [{"type": "Container", "default": {"cpu": "1"}}]});
    let workload = deployment(1, json!({"serviceAccountName": "runner"}), json!({}));
    let mut scene = Scene::new(vec![workload, account, object("v1", "LimitRange", "defaults", limits)]).await;
    scene.asked.copy.apply_policy.service_account = Some("deployer".into());
    assert_eq!(scene.check().await, "pass");
    let (actor, pod) = scene.cluster.script().pods[0].clone();
    assert_eq!(actor, Actor::Agent);
    assert_eq!(pod["spec"]["serviceAccountName"], Value::Null);
    assert_eq!(pod["spec"]["imagePullSecrets"][0]["name"], "registry");
    assert_eq!(
        pod["spec"]["containers"][0]["resources"],
        json!({"limits": {"cpu": "1"}, "requests": {"cpu": "1"}})
    );

    scene.cluster.script().admit =
        |_| Err(ApiError::Rejected("the default service account is not allowed".into()));
    assert_says(&scene.check().await, "unknown…without the app's ServiceAccount");
}

#[tokio::test]
async fn a_namespace_that_is_not_the_apps_yet_keeps_its_labels() {
    let mut namespace = object("v1", "Namespace", "demo", Value::Null);
    namespace["metadata"]["labels"] = json!({"pod-security.kubernetes.io/enforce": "privileged"});
    let mut scene = Scene::new(vec![plain(1), namespace]).await;
    scene.asked.copy.trusted = true;
    scene.asked.copy.apply_policy.adopts = true;
    scene.cluster.script().admit = restricted;
    assert_says(&scene.check().await, "unknown…until Namespace demo has the app's labels");
    assert_eq!(scene.cluster.all("v1", "Namespace").await[0].0["metadata"]["labels"], Value::Null);
}

#[tokio::test]
async fn what_is_no_fault_of_the_cluster_is_unknown() {
    type Admit = fn(&mut Value) -> Result<(), ApiError>;
    let cases: [(Admit, &str); 4] = [
        (
            |_| Err(ApiError::Unavailable("the API server cannot be reached".into())),
            "unknown…cannot be reached",
        ),
        (
            |_| Err(ApiError::Waiting("the webhook w does not answer".into())),
            "unknown…the webhook w does not answer",
        ),
        (
            |_| Err(ApiError::Rejected(r#"pods "a" is forbidden: User "b" cannot"#.into())),
            "unknown…upgrade its chart",
        ),
        (
            |_| Err(ApiError::Rejected(r#"serviceaccount "default" not found"#.into())),
            "unknown…cannot be tried yet",
        ),
    ];
    for (admit, expected) in cases {
        let mut scene = Scene::new(vec![plain(1)]).await;
        scene.cluster.script().admit = admit;
        assert_says(&scene.check().await, expected);
    }
}
