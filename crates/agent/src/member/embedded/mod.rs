//! A simulated cluster, for the demo and for tests. It keeps objects in a folder and runs no pod.

mod folder;
mod simulation;

use std::{collections::BTreeMap, net::IpAddr, path::PathBuf};

use anyhow::Context;
use async_trait::async_trait;
use futures::{StreamExt, stream};
use outrigger_model::{ClusterName, SYSTEM_NAMESPACE};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::{Mutex, watch};

use self::folder::Folder;
use super::{
    Actor, ApiError, Cache, Changes, FIELD_MANAGER, GuardKit, Live, Member, Pod, Scope, Selector, View,
    Write, fingerprint,
};
use crate::{
    object::{ObjectKey, ObjectRef},
    record::{MAX_RECORD_BYTES, Record},
};

const CLUSTER_FILE: &str = "cluster";

#[derive(Clone, Serialize, Deserialize)]
struct Object {
    uid: String,
    generation: i64,
    manifest: Value,
}

impl Object {
    fn live(&self) -> Live {
        let mut object = self.manifest.clone();
        // One manager holds every field, so any edit shows as drift.
        let fields = json!({"f:spec": {"f:replicas": {}}, "content": fingerprint(&self.manifest)});
        let metadata = &mut object["metadata"];
        metadata["managedFields"] =
            json!([{"manager": FIELD_MANAGER, "operation": "Apply", "fieldsV1": fields}]);
        (metadata["uid"], metadata["generation"]) = (self.uid.clone().into(), self.generation.into());
        let has_run = object["kind"] == "Job" && object["spec"]["suspend"] != true;
        if has_run || object["kind"] == "CustomResourceDefinition" {
            let met = ["Complete", "Established"].map(|kind| json!({"type": kind, "status": "True"}));
            object["status"] = json!({ "conditions": met });
        }
        Live(object)
    }
}

type Objects = BTreeMap<ObjectKey, Object>;

#[derive(Serialize, Deserialize)]
struct ClusterFile {
    uid: String,
    objects: Vec<(ObjectKey, Object)>,
}

pub struct Embedded {
    folder: Folder,
    address: IpAddr,
    uid: String,
    objects: watch::Sender<Objects>,
    one_writer: Mutex<()>,
}

/// Every app looks again at each change, so the more objects there are, the longer changes are gathered.
async fn next_burst(objects: &mut watch::Receiver<Objects>) -> Option<()> {
    objects.changed().await.ok()?;
    let count = objects.borrow().len().min(500) as u64;
    tokio::time::sleep(std::time::Duration::from_millis(4 * count)).await;
    objects.mark_unchanged();
    Some(())
}

fn new_uid() -> String {
    format!("{:032x}", rand::random::<u128>())
}

impl Embedded {
    pub fn open(data_dir: PathBuf, address: IpAddr) -> anyhow::Result<Self> {
        let folder = Folder::open(data_dir)?;
        let path = folder.path(CLUSTER_FILE);
        let cluster = match folder::read(&path)
            .with_context(|| format!("could not read {}", path.display()))?
        {
            Some(text) => serde_json::from_str(&text)
                .with_context(|| format!("{} is damaged; restore it, or use a new folder", path.display()))?,
            None => {
                let cluster = ClusterFile { uid: new_uid(), objects: Vec::new() };
                folder::replace(&path, &serde_json::to_string(&cluster)?)
                    .with_context(|| format!("could not write {}", path.display()))?;
                cluster
            }
        };
        let objects = watch::Sender::new(cluster.objects.into_iter().collect());
        Ok(Self { folder, address, uid: cluster.uid, objects, one_writer: Mutex::new(()) })
    }

    /// `change` says whether it changed anything. Nobody sees that before it is on disk.
    async fn edit(&self, change: impl FnOnce(&mut Objects) -> bool) -> Result<(), ApiError> {
        let _writing = self.one_writer.lock().await;
        let mut objects = self.objects.borrow().clone();
        if change(&mut objects) {
            let cluster =
                ClusterFile { uid: self.uid.clone(), objects: objects.clone().into_iter().collect() };
            let text =
                serde_json::to_string(&cluster).map_err(|error| ApiError::Rejected(error.to_string()))?;
            self.folder.with_file(CLUSTER_FILE, move |path| folder::replace(path, &text)).await?;
            self.objects.send_replace(objects);
        }
        Ok(())
    }
}

#[async_trait]
impl Member for Embedded {
    fn own_namespace(&self) -> &str {
        SYSTEM_NAMESPACE
    }

    fn only_namespaces(&self) -> &[String] {
        &[]
    }

    fn is_simulated(&self) -> bool {
        true
    }

    async fn uid(&self) -> Result<String, ApiError> {
        Ok(self.uid.clone())
    }

    fn describe_record(&self, record: &Record) -> String {
        self.folder.path(&record.name()).display().to_string()
    }

    async fn read_record(&self, record: &Record) -> Result<Option<String>, ApiError> {
        self.folder.with_file(&record.name(), folder::read).await
    }

    async fn write_record(&self, record: &Record, text: String) -> Result<(), ApiError> {
        if text.len() > MAX_RECORD_BYTES {
            return Err(ApiError::Rejected(format!(
                "Too long: may not be more than {MAX_RECORD_BYTES} bytes"
            )));
        }
        self.folder.with_file(&record.name(), move |path| folder::replace(path, &text)).await
    }

    async fn erase_record(&self, record: &Record) -> Result<(), ApiError> {
        self.folder.with_file(&record.name(), folder::remove).await
    }

    async fn scope(&self, object: &ObjectRef) -> Result<Option<Scope>, ApiError> {
        let ObjectKey { group, kind, .. } = &object.key;
        let scope = |cluster_wide| if cluster_wide { Scope::Cluster } else { Scope::Namespaced };
        if !group.contains('.') || group.ends_with(".k8s.io") {
            return Ok(Some(scope(outrigger_manifests::CLUSTER_SCOPED_KINDS.contains(&kind.as_str()))));
        }
        let objects = self.objects.borrow();
        let definitions = objects.iter().filter(|(key, _)| key.is_definition());
        let mut specs = definitions.map(|(_, definition)| &definition.manifest["spec"]);
        let spec = specs.find(|spec| spec["group"] == *group && spec["names"]["kind"] == *kind);
        Ok(spec.map(|spec| scope(spec["scope"] == "Cluster")))
    }

    async fn get(&self, _: &Actor, object: &ObjectRef) -> Result<Option<Live>, ApiError> {
        Ok(self.objects.borrow().get(&object.key).map(Object::live))
    }

    async fn write(&self, _: &Actor, object: &ObjectRef, write: Write<'_>) -> Result<Live, ApiError> {
        let merged;
        let manifest = match write {
            Write::Apply(manifest) | Write::DryRun(manifest) => manifest,
            Write::Merge(patch) if object.key.is_namespace() => {
                let mut found = self.objects.borrow().get(&object.key).map(|found| found.manifest.clone());
                found.iter_mut().for_each(|manifest| json_patch::merge(manifest, patch));
                merged = found.ok_or_else(|| ApiError::Rejected("it is not found".into()))?;
                &merged
            }
            _ => return Err(ApiError::Rejected("a simulated cluster takes no such patch".into())),
        };
        simulation::validate(&self.objects.borrow(), &object.key, manifest)?;
        let mut applied = Object { uid: new_uid(), generation: 1, manifest: manifest.clone() };
        if let Some(metadata) = applied.manifest["metadata"].as_object_mut() {
            metadata.remove("resourceVersion");
        }
        if matches!(write, Write::DryRun(_)) {
            return Ok(applied.live());
        }
        self.edit(|objects| {
            let mut changed = true;
            if let Some(old) = objects.get(&object.key) {
                changed = old.manifest != applied.manifest;
                applied.uid.clone_from(&old.uid);
                applied.generation = old.generation + i64::from(changed);
            }
            objects.insert(object.key.clone(), applied.clone());
            changed
        })
        .await?;
        Ok(applied.live())
    }

    async fn delete(&self, _: &Actor, object: &ObjectRef, uid: &str) -> Result<(), ApiError> {
        let key = &object.key;
        self.edit(|objects| {
            objects.get(key).is_some_and(|found| found.uid == uid) && objects.remove(key).is_some()
        })
        .await
    }

    /// Nothing has labels or fields to select by but what controllers make, and it runs none.
    async fn list(&self, kind: &ObjectRef, selector: Selector<'_>) -> Result<Vec<Live>, ApiError> {
        let wanted = &kind.key;
        let is_listed = |key: &ObjectKey| {
            key.is(&wanted.group, &wanted.kind)
                && (wanted.namespace.is_empty() || key.namespace == wanted.namespace)
                && matches!(selector, Selector::All)
        };
        Ok(self
            .objects
            .borrow()
            .iter()
            .filter(|(key, _)| is_listed(key))
            .map(|(_, object)| object.live())
            .collect())
    }

    async fn pods(&self, _: &str, _: &str) -> Result<Vec<Live>, ApiError> {
        Ok(Vec::new())
    }

    /// It runs no operator that would make any.
    async fn pvcs(&self, _: &str) -> Result<Vec<Live>, ApiError> {
        Ok(Vec::new())
    }

    async fn log(&self, _: &str, _: &str, _: &str) -> Result<String, ApiError> {
        Err(ApiError::Rejected("a simulated cluster runs no pod".into()))
    }

    async fn guard_kit(&self) -> Result<GuardKit, ApiError> {
        Ok(GuardKit { image: "outrigger:simulated".into(), relay: (self.address, 0).into() })
    }

    fn changes(&self, _: &ObjectRef) -> Changes {
        let next = async |mut objects: watch::Receiver<Objects>| {
            next_burst(&mut objects).await.map(|()| ((), objects))
        };
        stream::unfold(self.objects.subscribe(), next).boxed()
    }

    /// It runs no pod, so its one node is always empty.
    async fn observe(
        &self,
        cluster: &ClusterName,
        view: watch::Sender<View>,
        pods: watch::Sender<Cache<Pod>>,
    ) {
        pods.send_replace(Some(BTreeMap::new()));
        simulation::run(cluster, self.address, self.objects.subscribe(), view).await;
    }
}
