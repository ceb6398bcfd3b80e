//! Pulls ahead of a failover.

use super::*;

const IMAGE: &str = "registry.test/shop:2";

fn with_image(pod: Value) -> Value {
    deployment(1, pod, json!({"image": IMAGE, "command": ["serve"]}))
}

fn set_pull_state(scene: &Scene, state: &str, reason: &str) {
    scene.cluster.script().pull_state = json!({state: {"reason": reason, "message": "no such host"}});
}

/// Those that are left after a sweep.
async fn pull_pods(scene: &Scene) -> Vec<Value> {
    let shared = scene.checker.as_ref().map_or_else(|| scene.shared(), |checker| checker.shared.clone());
    shared.pull_pods.sweep(&*scene.cluster).await.unwrap();
    scene
        .cluster
        .all("v1", "Pod")
        .await
        .into_iter()
        .map(|pod| pod.0)
        .filter(super::super::pull_pod::is_one)
        .collect()
}

#[tokio::test]
async fn an_image_is_pulled_once_to_each_node_that_lacks_it_and_again_when_it_is_collected() {
    let constraints =
        json!({"imagePullSecrets": [{"name": "login"}], "tolerations": [{"operator": "Exists"}]});
    let mut scene = Scene::new(vec![with_image(constraints.clone())]).await;
    scene.node("b").images = Arc::new([IMAGE.to_owned()].into());
    assert_says(
        &scene.check().await,
        &format!("unknown: the image {IMAGE} of Deployment web is being pulled"),
    );
    let [pod] = &pull_pods(&scene).await[..] else { panic!("not one pod") };
    assert_eq!(pod["metadata"]["labels"]["app"], Value::Null);
    assert!(pod["spec"]["containers"][0]["command"][0].as_str().unwrap().starts_with("/dev/null/"));
    assert!(pod["spec"]["affinity"].to_string().contains(r#""values":["a"]"#));
    for field in ["imagePullSecrets", "tolerations"] {
        assert_eq!(pod["spec"][field], constraints[field]);
    }

    // The node does not list it, as when it has 50 larger ones or gives it another name.
    set_pull_state(&scene, "terminated", "StartError");
    for _ in 0..2 {
        assert_eq!(scene.check().await, "pass");
        assert!(pull_pods(&scene).await.is_empty());
    }
    scene.node("a").images = Arc::new([IMAGE.to_owned()].into());
    assert_eq!(scene.check().await, "pass");
    scene.node("a").images = Arc::default();
    assert_says(&scene.check().await, "unknown…is being pulled");

    scene.checker = None;
    assert!(pull_pods(&scene).await.is_empty(), "a pod outlived its check");
}

#[tokio::test]
async fn a_failed_pull_is_a_problem_unless_the_app_brings_the_pull_secret() {
    let workload = with_image(json!({"imagePullSecrets": [{"name": "login"}]}));
    let cases = [
        (vec![with_image(json!({}))], format!("problem: the image {IMAGE}…no such host")),
        (vec![workload.clone()], format!("problem: the image {IMAGE}…Secret login is missing")),
        (
            vec![workload, object("v1", "Secret", "login", Value::Null)],
            format!("unknown: the image {IMAGE}…Secret login"),
        ),
    ];
    for (objects, expected) in cases {
        let mut scene = Scene::new(objects).await;
        set_pull_state(&scene, "waiting", "ErrImagePull");
        scene.check().await;
        for _ in 0..2 {
            assert_says(&scene.check().await, &expected);
            assert!(pull_pods(&scene).await.is_empty());
        }
    }
}

#[tokio::test]
async fn only_what_does_not_run_yet_needs_a_pull() {
    for (running, has_hook, expected) in
        [(1, false, "pass"), (0, false, "unknown"), (1, true, "unknown…tools:1")]
    {
        let mut scene = Scene::new(vec![deployment(2, json!({}), json!({"image": IMAGE}))]).await;
        scene.run_standby(running).await;
        if has_hook {
            scene.hook(Hook::Promote, json!({"image": "tools:1"}));
        }
        assert_says(&scene.check().await, expected);
    }
}

#[tokio::test]
async fn no_pod_is_made_where_it_would_not_help_or_may_not_be() {
    let mut always = Scene::new(vec![deployment(1, json!({}), json!({"imagePullPolicy": "Always"}))]).await;
    assert_says(&always.check().await, "unknown: the image shop:1…set IfNotPresent");
    let mut suspended = Scene::new(vec![with_image(json!({}))]).await;
    suspended.asked.copy.apply_policy.is_suspended = true;
    assert_says(&suspended.check().await, &format!("unknown: the image {IMAGE}…the suspension"));
    for scene in [always, suspended] {
        assert!(scene.cluster.all("v1", "Pod").await.is_empty());
    }
}

#[tokio::test]
async fn a_pull_pod_that_is_too_small_for_a_limit_range_takes_the_apps_size() {
    let mut container = cpu("500m");
    container["image"] = IMAGE.into();
    let mut scene = Scene::new(vec![deployment(1, json!({}), container)]).await;
    scene.cluster.script().admit =
        |pod| match pod["spec"]["containers"][0]["resources"]["requests"]["cpu"] == "500m" {
            true => Ok(()),
            false => Err(ApiError::Rejected("minimum cpu usage per Container is 500m".into())),
        };
    assert_says(&scene.check().await, "unknown…is being pulled");
    assert_eq!(pull_pods(&scene).await.len(), 1);
}

#[tokio::test]
async fn a_node_with_no_free_slot_needs_no_image() {
    let mut scene = Scene::new(vec![with_image(json!({}))]).await;
    scene.node("a").allocatable.insert("pods".into(), 0);
    scene.node("b").images = Arc::new([IMAGE.to_owned()].into());
    assert_eq!(scene.check().await, "pass");
}
