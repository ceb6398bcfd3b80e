//! Room on the nodes that a pod may use.

use super::*;
use crate::member::Taint;

/// Two nodes with two CPUs each. `b` has a label, a taint and a GPU.
async fn two_nodes(objects: Vec<Value>) -> Scene {
    let mut scene = Scene::new(objects).await;
    let node = scene.node("b");
    node.labels.insert("disk".into(), "7".into());
    node.taints.push(Taint { key: "gpu".into(), value: "yes".into(), effect: "NoSchedule".into() });
    node.allocatable.insert("example.com/gpu".into(), 1);
    scene
}

#[tokio::test]
async fn each_pod_needs_a_node_that_it_may_use_and_that_has_room() {
    let required = "requiredDuringSchedulingIgnoredDuringExecution";
    let anywhere = json!([{"operator": "Exists"}]);
    let tolerant = json!({"tolerations": anywhere});
    let affinity = |operator: &str| {
        let terms = json!([{"matchExpressions": [{"key": "disk", "operator": operator, "values": ["5"]}]}]);
        json!({"tolerations": anywhere, "affinity": {"nodeAffinity": {required: {"nodeSelectorTerms": terms}}}})
    };
    let term = |app: &str| json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": app}}});
    let apart = |app: &str| json!({"tolerations": anywhere, "affinity": {"podAntiAffinity": {required: [term(app)]}}});
    let spread = |taints: &str| {
        let mut rule = term("web");
        rule["maxSkew"] = 1.into();
        rule["whenUnsatisfiable"] = "DoNotSchedule".into();
        rule["nodeTaintsPolicy"] = taints.into();
        json!({"topologySpreadConstraints": [rule]})
    };
    let limit = |name: &str| json!({"resources": {"limits": {name: 1}}});
    let port = json!({"ports": [{"containerPort": 80, "hostPort": 80}]});
    let none = json!({});
    let cases = [
        (1, json!({"nodeSelector": {"disk": "ssd"}}), none.clone(), "problem…affinity/selector (disk=ssd)"),
        (1, json!({"nodeSelector": {"disk": "7"}}), none.clone(), "problem…untolerated taint {gpu: yes}"),
        (1, affinity("Gt"), none.clone(), "pass"),
        (1, affinity("Lt"), none.clone(), "problem…(disk Lt [5])"),
        (2, none.clone(), cpu("1"), "pass"),
        (3, none.clone(), cpu("1"), "problem…Insufficient cpu"),
        (4, tolerant.clone(), cpu("1"), "pass"),
        (3, tolerant.clone(), cpu("1100m"), "problem…Insufficient cpu"),
        (1, json!({"resources": {"limits": {"cpu": "3"}}}), none.clone(), "problem…Insufficient cpu"),
        (1, tolerant.clone(), limit("example.com/gpu"), "pass"),
        (2, tolerant.clone(), limit("example.com/gpu"), "problem…Insufficient example.com/gpu"),
        (1, none.clone(), limit("hugepages-2Mi"), "problem…Insufficient hugepages-2Mi"),
        (2, tolerant.clone(), port.clone(), "pass"),
        (3, tolerant, port, "problem…free ports"),
        (2, apart("web"), none.clone(), "pass"),
        (3, apart("web"), none.clone(), "problem…anti-affinity"),
        (3, apart("other"), none.clone(), "pass"),
        (2, spread("Ignore"), none.clone(), "problem…topology spread"),
        (2, spread("Honor"), none, "pass"),
    ];
    for (replicas, pod, container, expected) in cases {
        let mut scene = two_nodes(vec![deployment(replicas, pod, container)]).await;
        scene.asked.copy.trusted = true;
        assert_says(&scene.check().await, expected);
    }
}

#[tokio::test]
async fn a_standbys_own_pods_count_once_and_other_pods_take_room() {
    let mut scene = Scene::new(vec![deployment(2, json!({}), cpu("1"))]).await;
    scene.run_standby(1).await;
    assert_eq!(scene.check().await, "pass");
    let other = ObjectKey::new("apps", "Deployment", "demo", "other");
    scene.run_pod("other", &other, &template(json!({}), cpu("1m"))["spec"]).await;
    assert_says(&scene.check().await, "problem…Insufficient cpu");
    scene.asked.ignores_capacity = true;
    assert_eq!(scene.check().await, "pass");
}

#[tokio::test]
async fn a_daemon_set_may_want_no_node_and_jobs_can_wait_for_each_other() {
    let windows = template(json!({"nodeSelector": {"kubernetes.io/os": "windows"}}), json!({"image": "win"}));
    let job = |name| object("batch/v1", "Job", name, json!({"template": template(json!({}), cpu("2"))}));
    let objects =
        vec![object("apps/v1", "DaemonSet", "win", json!({"template": windows})), job("a"), job("b")];
    assert_eq!(Scene::new(objects).await.check().await, "pass");
}

#[tokio::test]
async fn nodes_that_are_not_seen_are_never_room() {
    let mut refused = Scene::new(vec![plain(2)]).await;
    refused.pods = None;
    assert_says(&refused.check().await, "unknown: its agent cannot list nodes and pods");

    for (running, expected) in [(1, "unknown: its agent is confined"), (2, "pass")] {
        let mut cluster = Cluster::new();
        cluster.only_namespaces = vec!["demo".into()];
        let mut confined = Scene::in_cluster(cluster, vec![plain(2)]).await;
        confined.run_standby(running).await;
        confined.pods = None;
        assert_says(&confined.check().await, expected);
    }
}
