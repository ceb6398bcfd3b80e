mod admission;
mod cluster;
mod images;
mod nodes;
mod quotas;
mod references;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use outrigger_manifests::{Bundle, amounts, requests_of_pod};
use outrigger_model::session::{Preflight, PreflightResult, SiteCopy};
use outrigger_model::{ApplyPolicy, Hook, HookSpec, RevisionId, Shape};
use serde_json::{Value, json};
use tokio::sync::watch;

use self::cluster::Cluster;
use super::{Checker, Shared};
use crate::{
    apply::RenderInput,
    member::{Actor, ApiError, Cache, HostPort, Node, Pod, View, Workload},
    object::{APP_ANNOTATION, ObjectKey},
};

static NO_LABELS: BTreeMap<String, String> = BTreeMap::new();

/// The app `demo/web`, and a cold cluster with one node that has its image.
pub struct Scene {
    pub cluster: Arc<Cluster>,
    pub asked: Preflight,
    bundle: Bundle,
    view: View,
    pods: Cache<Pod>,
    checker: Option<Checker>,
}

fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// `pod` and `container` are laid over the plainest of each.
fn template(pod: Value, container: Value) -> Value {
    let over = |mut base: Value, fields: Value| {
        base.as_object_mut().unwrap().extend(fields.as_object().cloned().unwrap_or_default());
        base
    };
    let container = over(json!({"name": "web", "image": "shop:1"}), container);
    json!({"metadata": {"labels": {"app": "web"}}, "spec": over(json!({"containers": [container]}), pod)})
}

fn deployment(replicas: u64, pod: Value, container: Value) -> Value {
    object(
        "apps/v1",
        "Deployment",
        "web",
        json!({"replicas": replicas, "template": template(pod, container)}),
    )
}

pub fn plain(replicas: u64) -> Value {
    deployment(replicas, json!({}), json!({}))
}

fn cpu(amount: &str) -> Value {
    json!({"resources": {"requests": {"cpu": amount}}})
}

/// `pass`, or the problem or the unknown after that word.
fn summary(result: &PreflightResult) -> String {
    match (&result.problem, &result.unknown) {
        (Some(problem), _) => format!("problem: {problem}"),
        (None, Some(unknown)) => format!("unknown: {unknown}"),
        (None, None) => "pass".to_owned(),
    }
}

/// `expected` is the start of the summary, and then any other parts of it, divided by `…`.
#[track_caller]
fn assert_says(found: &str, expected: &str) {
    let mut parts = expected.split('…');
    let is_met = found.starts_with(parts.next().unwrap()) && parts.all(|part| found.contains(part));
    assert!(is_met, "expected {expected:?}, and found {found:?}");
}

impl Scene {
    pub async fn new(objects: Vec<Value>) -> Self {
        Self::in_cluster(Cluster::new(), objects).await
    }

    async fn in_cluster(cluster: Cluster, objects: Vec<Value>) -> Self {
        cluster.put("", json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "demo"}})).await;
        let copy = SiteCopy {
            revision: RevisionId::from_digest(&[1; 32]),
            shape: Shape::default(),
            trusted: false,
            apply_policy: ApplyPolicy::default(),
            lease_key: None,
            cron: None,
            is_strict: true,
        };
        let asked = Preflight {
            app: "demo/web".parse().unwrap(),
            copy,
            is_running: false,
            hooks: BTreeMap::new(),
            routes: Vec::new(),
            ignores_capacity: false,
        };
        let mut scene = Self {
            cluster: Arc::new(cluster),
            asked,
            bundle: Bundle { objects, ..Bundle::default() },
            view: View::empty(),
            pods: Some(BTreeMap::new()),
            checker: None,
        };
        scene.node("a");
        scene
    }

    /// It is added if it is new.
    fn node(&mut self, name: &str) -> &mut Node {
        let nodes = self.view.nodes.get_or_insert_default();
        nodes.entry(ObjectKey::new("", "Node", "", name)).or_insert_with(|| Node {
            ready: true,
            labels: [("kubernetes.io/hostname".to_owned(), name.to_owned())].into(),
            allocatable: amounts(&json!({"cpu": "2", "memory": "4Gi", "pods": "110"})),
            images: Arc::new(["docker.io/library/shop:1".to_owned()].into()),
            ..Node::default()
        })
    }

    fn hook(&mut self, hook: Hook, container: Value) {
        let job = json!({"template": template(json!({}), container)}).to_string().into();
        self.asked.hooks.insert(hook, HookSpec { job, timeout: Duration::from_secs(60) });
    }

    /// Makes it a standby whose first object, a Deployment, has this many pods on the node `a`.
    async fn run_standby(&mut self, replicas: u32) {
        self.asked.is_running = true;
        let mut body = self.bundle.objects[0].clone();
        body["metadata"]["annotations"] = json!({APP_ANNOTATION: "demo/web"});
        let key = ObjectKey::new("apps", "Deployment", "demo", "web");
        self.view.deployments = Some([(key.clone(), Workload { replicas, ..Workload::default() })].into());
        for number in 0..replicas {
            let spec = &body["spec"]["template"]["spec"];
            self.run_pod(&format!("web-{number}"), &key, spec).await;
        }
        self.cluster.put("demo", body).await;
    }

    async fn run_pod(&mut self, name: &str, owner: &ObjectKey, spec: &Value) {
        let mut body = object("v1", "Pod", name, spec.clone());
        let api_version = format!("{}/v1", owner.group);
        body["metadata"]["ownerReferences"] =
            json!([{"apiVersion": api_version, "kind": owner.kind, "name": owner.name, "controller": true}]);
        self.cluster.put("demo", body).await;
        let pod = Pod {
            node: "a".into(),
            requests: requests_of_pod(spec),
            host_ports: HostPort::of_pod(spec),
            workload: Some(owner.clone()),
            app: None,
        };
        self.pods.get_or_insert_default().insert(ObjectKey::new("", "Pod", "demo", name), pod);
    }

    fn shared(&self) -> Arc<Shared> {
        let view = watch::channel(self.view.clone()).1;
        Arc::new(Shared::new(self.cluster.clone(), view, watch::channel(self.pods.clone()).1))
    }

    pub fn new_checker(&self) -> Checker {
        Checker::new(self.shared())
    }

    pub fn render_input(&self) -> RenderInput<'_> {
        RenderInput { app: &self.asked.app, copy: &self.asked.copy, labels: &NO_LABELS, bundle: &self.bundle }
    }

    /// By one checker each time, but with nothing kept of the cluster.
    async fn result(&mut self) -> PreflightResult {
        let mut checker = self.checker.take().unwrap_or_else(|| self.new_checker());
        let mut shared = Arc::into_inner(self.shared()).unwrap();
        shared.pull_pods = checker.shared.pull_pods.clone();
        checker.shared = Arc::new(shared);
        let answer = checker.check(&self.asked, self.render_input()).await;
        self.checker = Some(checker);
        answer.into_result(self.asked.copy.revision.clone())
    }

    async fn check(&mut self) -> String {
        summary(&self.result().await)
    }
}
