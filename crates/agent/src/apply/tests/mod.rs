mod jobs;
mod leftovers;
mod restarts;
mod sharing;

use std::net::Ipv4Addr;

use outrigger_manifests::Bundle;
use outrigger_model::session::SiteCopy;
use outrigger_model::{ApplyPolicy, RevisionId, Shape};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;
use crate::member::{Embedded, Live, Scope, Write};

struct Cluster {
    member: Arc<dyn Member>,
    dir: TempDir,
}

fn object(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}})
}

fn config(name: &str) -> Value {
    object("v1", "ConfigMap", name)
}

fn invalid() -> Value {
    let mut deployment = object("apps/v1", "Deployment", "broken");
    deployment["spec"] = json!({"replicas": "many"});
    deployment
}

fn reference(body: &Value) -> ObjectRef {
    let manifest = Manifest::read(&"demo/web".parse().unwrap(), 0, body.clone()).unwrap();
    if manifest.key().is_namespace() { manifest.place(Scope::Cluster).object } else { manifest.object }
}

fn rejection(outcome: Result<(), ApiError>) -> String {
    match outcome {
        Err(ApiError::Rejected(cause)) => cause,
        other => panic!("not rejected: {other:?}"),
    }
}

fn copy(revision: u8, trusted: bool) -> SiteCopy {
    let revision = RevisionId::from_digest(&[revision; 32]);
    SiteCopy {
        revision,
        shape: Shape::default(),
        trusted,
        apply_policy: ApplyPolicy::default(),
        lease_key: None,
        cron: None,
        is_strict: true,
    }
}

async fn run(applier: &mut Applier, copy: &SiteCopy, bodies: &[Value]) -> Result<(), ApiError> {
    let (app, bundle) = (applier.app.clone(), Bundle { objects: bodies.to_vec(), ..Bundle::default() });
    applier.apply(RenderInput { app: &app, copy, labels: &BTreeMap::new(), bundle: &bundle }).await
}

impl Cluster {
    fn new() -> Self {
        let dir = TempDir::new().unwrap();
        Self { member: Arc::new(Embedded::open(dir.path().into(), Ipv4Addr::LOCALHOST.into()).unwrap()), dir }
    }

    /// A new one each time, as after a restart.
    fn applier(&self, app: &str) -> Applier {
        Applier::new(self.member.clone(), Arc::default(), app.parse().unwrap())
    }

    async fn apply(&self, revision: u8, bodies: &[Value]) -> Result<(), ApiError> {
        run(&mut self.applier("demo/web"), &copy(revision, false), bodies).await
    }

    async fn get(&self, body: &Value) -> Option<Live> {
        self.member.get(&Actor::Agent, &reference(body)).await.unwrap()
    }

    async fn put_by_hand(&self, body: &Value) {
        self.member.write(&Actor::Agent, &reference(body), Write::Apply(body)).await.unwrap();
    }

    async fn delete_by_hand(&self, body: &Value) {
        self.member.delete(&Actor::Agent, &reference(body), &self.uid(body).await).await.unwrap();
    }

    async fn uid(&self, body: &Value) -> String {
        self.get(body).await.unwrap().uid().to_owned()
    }
}

#[tokio::test]
async fn what_left_the_revision_is_pruned_only_once_the_new_one_is_applied() {
    let cluster = Cluster::new();
    cluster
        .apply(1, &[config("old"), object("autoscaling/v1", "HorizontalPodAutoscaler", "web")])
        .await
        .unwrap();
    let scaler = object("autoscaling/v2", "HorizontalPodAutoscaler", "web");
    let uid = cluster.uid(&scaler).await;

    let cause = rejection(cluster.apply(2, &[config("abandoned"), invalid()]).await);
    assert!(cause.starts_with("Deployment demo/broken: spec.replicas"), "{cause}");
    assert!(cluster.get(&config("old")).await.is_some() && cluster.get(&config("abandoned")).await.is_some());

    cluster.apply(3, std::slice::from_ref(&scaler)).await.unwrap();
    assert!(cluster.get(&config("old")).await.is_none() && cluster.get(&config("abandoned")).await.is_none());
    assert_eq!(cluster.uid(&scaler).await, uid, "a new API version is the same object");
}

#[tokio::test]
async fn removal_spares_data_and_what_changed_hands() {
    let cluster = Cluster::new();
    let (namespace, claim) =
        (object("v1", "Namespace", "demo"), object("v1", "PersistentVolumeClaim", "data"));
    cluster.apply(1, &[namespace.clone(), claim.clone(), config("ours"), config("taken")]).await.unwrap();
    cluster.put_by_hand(&config("taken")).await;
    cluster.applier("demo/web").remove().await.unwrap();
    for (body, stays) in [(namespace, true), (claim, true), (config("taken"), true), (config("ours"), false)]
    {
        assert_eq!(cluster.get(&body).await.is_some(), stays, "{body}");
    }
    assert_eq!(cluster.member.read_record(&cluster.applier("demo/web").record()).await, Ok(None));
}

#[tokio::test]
async fn nothing_is_created_until_the_inventory_is_stored() {
    let cluster = Cluster::new();
    let draft = format!("{}.new", cluster.applier("demo/web").record().name());
    std::fs::create_dir(cluster.dir.path().join(draft)).unwrap();
    assert!(rejection(cluster.apply(1, &[config("a")]).await).contains("could not write"));
    assert!(cluster.get(&config("a")).await.is_none());
}

#[tokio::test]
async fn what_others_made_is_not_taken_over() {
    let cluster = Cluster::new();
    let namespace = object("v1", "Namespace", "demo");
    cluster.put_by_hand(&namespace).await;
    cluster.put_by_hand(&config("theirs")).await;
    let cause = rejection(cluster.apply(1, &[config("ours"), config("theirs")]).await);
    assert!(cause.starts_with("ConfigMap demo/theirs already exists"), "{cause}");
    assert!(cluster.get(&config("ours")).await.is_none());

    cluster.apply(2, &[namespace.clone(), config("ours")]).await.unwrap();
    assert_eq!(cluster.get(&namespace).await.unwrap().owner(), None);
    let rival = run(&mut cluster.applier("demo/rival"), &copy(3, true), &[config("ours")]).await;
    assert!(rejection(rival).contains("belongs to the app demo/web"));
}

#[tokio::test]
async fn only_a_trusted_app_may_leave_its_namespace() {
    let cluster = Cluster::new();
    cluster.put_by_hand(&object("v1", "Namespace", "other")).await;
    let mut elsewhere = config("elsewhere");
    elsewhere["metadata"]["namespace"] = "other".into();
    let mut role = object("rbac.authorization.k8s.io/v1", "ClusterRole", "reader");
    role["metadata"]["namespace"] = "b".into();
    let mut privileged = object("v1", "Namespace", "p");
    privileged["metadata"]["labels"] = json!({"pod-security.kubernetes.io/enforce": "privileged"});
    let mut binding = object("rbac.authorization.k8s.io/v1", "RoleBinding", "all");
    binding["roleRef"] = json!({"kind": "ClusterRole", "name": "cluster-admin"});
    let cases = [
        ("a/web", elsewhere),
        ("b/web", role),
        ("c/web", object("v1", "Namespace", "third")),
        ("p/web", privileged),
        ("d/web", binding),
        ("kube-system/web", config("b")),
        ("outrigger-system/web", config("b")),
    ];
    for (app, body) in cases {
        let mut applier = cluster.applier(app);
        let bodies = [config("a"), body];
        assert!(
            rejection(run(&mut applier, &copy(1, false), &bodies).await).contains("trustedNamespaces"),
            "{app}"
        );
        assert!(cluster.get(&object("v1", "Namespace", applier.app.namespace())).await.is_none(), "{app}");
        run(&mut applier, &copy(1, true), &bodies).await.unwrap();
    }
}

#[tokio::test]
async fn a_malformed_revision_is_refused_with_the_cause() {
    let cluster = Cluster::new();
    let cases = [
        (json!(7), "object 2 has no apiVersion"),
        (config("a"), "declared twice"),
        (config("../secrets/b"), "invalid name"),
        (
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "b", "labels": []}}),
            "labels must be a map",
        ),
    ];
    for (body, expected) in cases {
        let cause = rejection(cluster.apply(1, &[config("a"), body]).await);
        assert!(cause.contains(expected), "{cause}");
        assert!(cluster.get(&config("a")).await.is_none());
    }
}

#[tokio::test]
async fn a_resource_waits_for_the_definition_that_comes_with_it() {
    let cluster = Cluster::new();
    let mut definition = object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.example.com");
    definition["spec"] = json!({"group": "example.com", "scope": "Namespaced", "names": {"kind": "Widget"}});
    let bodies = [object("example.com/v1", "Widget", "a"), definition];
    let mut applier = cluster.applier("demo/web");
    assert!(matches!(run(&mut applier, &copy(1, true), &bodies).await, Err(ApiError::Waiting(_))));
    run(&mut applier, &copy(1, true), &bodies).await.unwrap();
    assert!(cluster.get(&bodies[0]).await.is_some());
}

#[tokio::test]
async fn a_kind_that_the_cluster_lacks_is_named_and_holds_up_nothing_else() {
    let cluster = Cluster::new();
    let widget = object("example.com/v1", "Widget", "b");
    let cause = rejection(cluster.apply(1, &[widget.clone(), config("a"), config("old")]).await);
    assert!(cause.starts_with("Widget demo/b: this cluster has no kind Widget in example.com/v1"), "{cause}");
    assert!(cluster.get(&config("a")).await.is_some());
    rejection(cluster.apply(2, &[widget, config("a")]).await);
    assert!(cluster.get(&config("old")).await.is_none(), "what was always missing stops no pruning");
}

#[tokio::test]
async fn a_job_runs_once_for_what_it_contains() {
    let cluster = Cluster::new();
    let mut bodies = [object("batch/v1", "Job", "migrate"), config("a")];
    cluster.apply(1, &bodies).await.unwrap();
    for body in &bodies {
        cluster.delete_by_hand(body).await;
    }
    for revision in [1, 2] {
        cluster.apply(revision, &bodies).await.unwrap();
        assert!(cluster.get(&bodies[0]).await.is_none() && cluster.get(&bodies[1]).await.is_some());
    }
    let mut runs = BTreeSet::new();
    for revision in [3, 4] {
        bodies[0]["spec"] = json!({"template": {"spec": {"schema": revision}}});
        cluster.apply(revision, &bodies).await.unwrap();
        runs.insert(cluster.uid(&bodies[0]).await);
    }
    assert_eq!(runs.len(), 2);
}

#[tokio::test]
async fn an_untrusted_app_gets_no_privileged_pod_and_no_way_to_make_one() {
    let cluster = Cluster::new();
    let mut pod = object("v1", "Pod", "p");
    pod["spec"] = json!({"hostPID": true, "containers": [{"name": "c"}]});
    assert!(rejection(cluster.apply(1, &[pod.clone()]).await).contains("Pod p sets hostPID"));
    let from_before_the_upgrade = SiteCopy { is_strict: false, ..copy(2, false) };
    run(&mut cluster.applier("demo/web"), &from_before_the_upgrade, &[pod.clone()]).await.unwrap();

    let level = async || {
        cluster.get(&object("v1", "Namespace", "demo")).await.unwrap().0["metadata"]["labels"]
            [outrigger_model::POD_SECURITY_LABEL]
            .take()
    };
    assert_eq!(level().await, Value::Null);
    let mut role = object("rbac.authorization.k8s.io/v1", "Role", "maker");
    role["rules"] = json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["create"]}]);
    cluster.apply(3, &[role.clone()]).await.unwrap();
    assert_eq!(level().await, "baseline");
    run(&mut cluster.applier("demo/web"), &copy(4, true), &[pod]).await.unwrap();
    assert_eq!(level().await, Value::Null);

    cluster.put_by_hand(&object("v1", "Namespace", "theirs")).await;
    let refused = rejection(run(&mut cluster.applier("theirs/web"), &copy(1, false), &[role]).await);
    assert!(refused.contains("lets the app make pods"), "{refused}");
}

#[tokio::test]
async fn with_a_prune_delay_a_file_that_is_put_right_has_cost_nothing() {
    let (cluster, cron_job) = (Cluster::new(), object("batch/v1", "CronJob", "bill"));
    let mut applier = cluster.applier("demo/web");
    let delayed = |revision, prune_delay| SiteCopy {
        apply_policy: ApplyPolicy { prune_delay, ..ApplyPolicy::default() },
        ..copy(revision, false)
    };
    let hour = std::time::Duration::from_secs(3600);
    run(&mut applier, &delayed(1, hour), &[config("a"), config("b"), cron_job.clone()]).await.unwrap();
    let uid = cluster.uid(&config("b")).await;
    run(&mut applier, &delayed(2, hour), &[config("a")]).await.unwrap();
    assert!(cluster.get(&cron_job).await.is_none(), "under a new name too, it would run twice");
    run(&mut applier, &delayed(3, hour), &[config("a"), config("b")]).await.unwrap();
    assert_eq!(cluster.uid(&config("b")).await, uid);

    let last = delayed(4, std::time::Duration::from_millis(50));
    run(&mut applier, &last, &[config("a")]).await.unwrap();
    applier.prune_is_due().await;
    run(&mut applier, &last, &[config("a")]).await.unwrap();
    assert!(cluster.get(&config("b")).await.is_none());
}
