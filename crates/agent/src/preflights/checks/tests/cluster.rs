//! A member whose pods meet admission and a kubelet. The rest is the simulated member's.

use std::sync::{Mutex, MutexGuard};

use async_trait::async_trait;
use outrigger_model::ClusterName;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::sync::watch;

use crate::{
    member::{
        Actor, ApiError, Cache, Changes, Embedded, GuardKit, Live, Member, Pod, Scope, Selector, View, Write,
    },
    object::ObjectRef,
    record::Record,
};

pub struct Cluster {
    inner: Embedded,
    pub only_namespaces: Vec<String>,
    script: Mutex<Script>,
    _dir: TempDir,
}

pub struct Script {
    /// It may change the pod, as mutating admission does.
    pub admit: fn(&mut Value) -> Result<(), ApiError>,
    /// The container's `state` in each pull pod.
    pub pull_state: Value,
    /// No write is answered.
    pub hangs: bool,
    /// Each pod that was tried or created, and by whom.
    pub pods: Vec<(Actor, Value)>,
}

impl Cluster {
    pub fn new() -> Self {
        let dir = TempDir::new().unwrap();
        let inner = Embedded::open(dir.path().into(), [127, 0, 0, 1].into()).unwrap();
        let script = Script { admit: |_| Ok(()), pull_state: Value::Null, hangs: false, pods: Vec::new() };
        Self { inner, only_namespaces: Vec::new(), script: Mutex::new(script), _dir: dir }
    }

    pub fn script(&self) -> MutexGuard<'_, Script> {
        self.script.lock().unwrap()
    }

    /// Past admission, as an object that was there before.
    pub async fn put(&self, namespace: &str, mut body: Value) {
        body["metadata"]["namespace"] = namespace.into();
        let part = |pointer: &str| body.pointer(pointer).and_then(Value::as_str).unwrap();
        let object = ObjectRef::new(part("/apiVersion"), part("/kind"), namespace, part("/metadata/name"));
        self.inner.write(&Actor::Agent, &object, Write::Apply(&body)).await.unwrap();
    }

    pub async fn all(&self, api_version: &str, kind: &str) -> Vec<Live> {
        self.inner.list(&ObjectRef::new(api_version, kind, "", ""), Selector::All).await.unwrap()
    }
}

#[async_trait]
impl Member for Cluster {
    async fn write(&self, actor: &Actor, object: &ObjectRef, write: Write<'_>) -> Result<Live, ApiError> {
        while self.script().hangs {
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
        let (Write::Apply(body) | Write::DryRun(body) | Write::Merge(body)) = write;
        let mut body = body.clone();
        if object.key.is("", "Pod") {
            let mut script = self.script();
            script.pods.push((actor.clone(), body.clone()));
            (script.admit)(&mut body)?;
        }
        let write =
            if matches!(write, Write::DryRun(_)) { Write::DryRun(&body) } else { Write::Apply(&body) };
        self.inner.write(actor, object, write).await
    }

    async fn get(&self, actor: &Actor, object: &ObjectRef) -> Result<Option<Live>, ApiError> {
        let mut found = self.inner.get(actor, object).await?;
        if let Some(Live(pod)) = &mut found
            && object.key.is("", "Pod")
        {
            pod["status"] =
                json!({"containerStatuses": [{"name": "pull", "state": self.script().pull_state}]});
        }
        Ok(found)
    }

    async fn list(&self, kind: &ObjectRef, _: Selector<'_>) -> Result<Vec<Live>, ApiError> {
        self.inner.list(kind, Selector::All).await
    }

    async fn pvcs(&self, namespace: &str) -> Result<Vec<Live>, ApiError> {
        self.list(&ObjectRef::new("v1", "PersistentVolumeClaim", namespace, ""), Selector::All).await
    }

    fn only_namespaces(&self) -> &[String] {
        &self.only_namespaces
    }

    fn own_namespace(&self) -> &str {
        self.inner.own_namespace()
    }

    async fn uid(&self) -> Result<String, ApiError> {
        self.inner.uid().await
    }

    fn describe_record(&self, record: &Record) -> String {
        self.inner.describe_record(record)
    }

    async fn read_record(&self, record: &Record) -> Result<Option<String>, ApiError> {
        self.inner.read_record(record).await
    }

    async fn write_record(&self, record: &Record, text: String) -> Result<(), ApiError> {
        self.inner.write_record(record, text).await
    }

    async fn erase_record(&self, record: &Record) -> Result<(), ApiError> {
        self.inner.erase_record(record).await
    }

    async fn scope(&self, object: &ObjectRef) -> Result<Option<Scope>, ApiError> {
        self.inner.scope(object).await
    }

    async fn delete(&self, actor: &Actor, object: &ObjectRef, uid: &str) -> Result<(), ApiError> {
        self.inner.delete(actor, object, uid).await
    }

    async fn pods(&self, namespace: &str, selector: &str) -> Result<Vec<Live>, ApiError> {
        self.inner.pods(namespace, selector).await
    }

    async fn log(&self, namespace: &str, pod: &str, container: &str) -> Result<String, ApiError> {
        self.inner.log(namespace, pod, container).await
    }

    async fn guard_kit(&self) -> Result<GuardKit, ApiError> {
        self.inner.guard_kit().await
    }

    fn changes(&self, object: &ObjectRef) -> Changes {
        self.inner.changes(object)
    }

    async fn observe(
        &self,
        cluster: &ClusterName,
        view: watch::Sender<View>,
        pods: watch::Sender<Cache<Pod>>,
    ) {
        self.inner.observe(cluster, view, pods).await;
    }
}
