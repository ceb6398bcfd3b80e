//! Every request to the Kubernetes API. The chart's role for the hub allows these and no others.

use std::time::Duration;

use anyhow::{Context, Result};
use futures::{StreamExt, stream::BoxStream};
use k8s_openapi::{
    api::{
        core::v1::{ConfigMap, Namespace, Secret},
        events::v1::Event,
    },
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube::{
    Api, Client, Config, Resource, ResourceExt,
    api::{
        ApiResource, DeleteParams, DynamicObject, GroupVersionKind, ListParams, PartialObjectMeta, Patch,
        PatchParams, PostParams,
    },
    runtime::{WatchStreamExt, watcher},
};
use outrigger_api::{AppBackup, AppBackupStatus, Holder, Kind, Reference};
use outrigger_model::SourceId;
use serde_json::{Value, json};

use crate::{backoff::Backoff, key::Key};

#[derive(Clone, Copy)]
pub struct Patience {
    pub request: Duration,
    /// A watch is renewed this often, which bounds how long one that hangs can hide an edit.
    pub watch_seconds: u32,
}

const PATIENCE: Patience = Patience { request: Duration::from_secs(10), watch_seconds: 25 };
/// No edit is seen during a pause, and the first edits after an outage are the ones that someone waits for.
const LONGEST_WATCH_PAUSE: Duration = Duration::from_secs(3);
const PAGE: u32 = 100;

pub type Metadata = PartialObjectMeta<DynamicObject>;

pub struct Cluster {
    requests: Client,
    watches: Client,
    watch_seconds: u32,
}

pub fn holder_resource(holder: Holder) -> ApiResource {
    match holder {
        Holder::ConfigMap => ApiResource::erase::<ConfigMap>(&()),
        Holder::Secret => ApiResource::erase::<Secret>(&()),
    }
}

impl Cluster {
    pub async fn connect() -> Result<Self> {
        let config =
            Config::infer().await.context("found no Kubernetes API: run in a pod, or set KUBECONFIG")?;
        Self::new(&config, PATIENCE)
    }

    pub fn new(config: &Config, Patience { request, watch_seconds }: Patience) -> Result<Self> {
        let client = |read_timeout| {
            let mut config = config.clone();
            config.connect_timeout = Some(request);
            config.write_timeout = Some(request);
            config.read_timeout = Some(read_timeout);
            config.reset_reader_on_write = true;
            // Each resource has its own backoff, and kube's would hide an outage for minutes.
            config.default_retry = false;
            Client::try_from(config).context("the Kubernetes configuration cannot be used")
        };
        let watches = client(Duration::from_secs(watch_seconds.into()) + request)?;
        Ok(Self { requests: client(request)?, watches, watch_seconds })
    }

    pub async fn source_id(&self) -> Result<SourceId> {
        let namespace = Api::<Namespace>::all(self.requests.clone()).get_metadata("kube-system").await;
        let uid = namespace.context("could not read the namespace kube-system")?.uid();
        Ok(SourceId(format!("kubernetes:{}", uid.context("the namespace kube-system has no UID")?)))
    }

    /// Never ends. Errors are logged and retried.
    pub fn watch(&self, resource: ApiResource) -> BoxStream<'static, watcher::Event<Metadata>> {
        let api = Api::<Metadata>::all_with(self.watches.clone(), &resource);
        let events = watcher(api, watcher::Config::default().timeout(self.watch_seconds)).modify(|object| {
            // These can be as large as the object, and may hold a copy of a Secret.
            object.metadata.annotations = None;
            object.metadata.managed_fields = None;
        });
        let log = move |error: watcher::Error| {
            tracing::warn!("could not watch {}; trying again: {}", resource.plural, describe(&error.into()));
        };
        let mut backoff = Backoff::default();
        let paced = events.filter_map(move |event| {
            if matches!(event, Ok(watcher::Event::Apply(_) | watcher::Event::Delete(_))) {
                backoff = Backoff::default();
            }
            let event = event.map_err(&log).ok();
            let pause = event.is_none().then(|| backoff.after_failure().min(LONGEST_WATCH_PAUSE));
            async move {
                if let Some(pause) = pause {
                    tokio::time::sleep(pause).await;
                }
                event
            }
        });
        paced.boxed()
    }

    fn api(&self, namespace: Option<&str>, resource: &ApiResource) -> Api<DynamicObject> {
        match namespace {
            Some(namespace) => Api::namespaced_with(self.requests.clone(), namespace, resource),
            None => Api::all_with(self.requests.clone(), resource),
        }
    }

    fn api_of(&self, key: &Key) -> Api<DynamicObject> {
        self.api(key.namespace.as_deref(), &key.kind.api_resource())
    }

    pub async fn list(&self, kind: Kind) -> Result<Vec<DynamicObject>> {
        let api = self.api_of(&Key { kind, namespace: None, name: String::new() });
        let (mut objects, mut page) = (Vec::new(), ListParams::default().limit(PAGE));
        loop {
            let list =
                api.list(&page).await.with_context(|| format!("could not list each {}", kind.name()))?;
            objects.extend(list.items);
            page.continue_token = list.metadata.continue_.filter(|token| !token.is_empty());
            if page.continue_token.is_none() {
                return Ok(objects);
            }
        }
    }

    pub async fn get(&self, key: &Key) -> Result<Option<DynamicObject>> {
        unless_absent(self.api_of(key).get(&key.name).await)
    }

    pub async fn get_holder(&self, key: &Key, reference: &Reference) -> Result<Option<DynamicObject>> {
        let api = self.api(
            reference.namespace.as_deref().or(key.namespace.as_deref()),
            &holder_resource(reference.holder),
        );
        api.get_opt(&reference.name).await.with_context(|| format!("could not read {reference}"))
    }

    /// Whether the resource's CRD and namespace are there, and neither is being deleted.
    pub async fn has_lasting_home(&self, key: &Key) -> Result<bool> {
        fn lasts(found: Option<impl Resource>) -> bool {
            found.is_some_and(|found| found.meta().deletion_timestamp.is_none())
        }
        let crds = Api::<CustomResourceDefinition>::all(self.requests.clone());
        if !lasts(crds.get_metadata_opt(&key.kind.crd_name()).await.context("could not read its CRD")?) {
            return Ok(false);
        }
        let Some(namespace) = &key.namespace else { return Ok(true) };
        let namespaces = Api::<Namespace>::all(self.requests.clone());
        Ok(lasts(namespaces.get_metadata_opt(namespace).await.context("could not read its namespace")?))
    }

    /// Fails if the resource has changed since that version.
    pub async fn set_finalizers(
        &self,
        key: &Key,
        version: &str,
        finalizers: Vec<String>,
    ) -> Result<DynamicObject> {
        let patch = json!({"metadata": {"resourceVersion": version, "finalizers": finalizers}});
        self.api_of(key)
            .patch(&key.name, &manager(), &Patch::Merge(patch))
            .await
            .context("could not set its finalizers")
    }

    /// Fails if the resource has changed since `object` was read.
    pub async fn set_status(
        &self,
        key: &Key,
        object: &DynamicObject,
        status: Value,
    ) -> Result<DynamicObject> {
        let patch = json!({"metadata": {"resourceVersion": object.resource_version()}, "status": status});
        let written = self.api_of(key).patch_status(&key.name, &manager(), &Patch::Merge(patch)).await;
        written.context("could not write its status")
    }

    pub async fn get_backup(&self, namespace: &str, name: &str) -> Result<Option<AppBackup>> {
        unless_absent(Api::<AppBackup>::namespaced(self.requests.clone(), namespace).get(name).await)
    }

    /// Fails if the resource has changed since `object` was read.
    pub async fn set_backup_status(&self, object: &AppBackup, status: &AppBackupStatus) -> Result<()> {
        let patch = json!({"metadata": {"resourceVersion": object.resource_version()}, "status": status});
        let api =
            Api::<AppBackup>::namespaced(self.requests.clone(), &object.namespace().unwrap_or_default());
        let written = api.patch_status(&object.name_any(), &manager(), &Patch::Merge(patch)).await;
        written.map(drop).context("could not write its status")
    }

    fn profiles(&self, namespace: &str) -> Api<DynamicObject> {
        let kind = GroupVersionKind::gvk("multicluster.x-k8s.io", "v1alpha1", "ClusterProfile");
        self.api(Some(namespace), &ApiResource::from_gvk(&kind))
    }

    pub async fn list_profiles(&self, namespace: &str) -> Result<Vec<Value>> {
        match self.profiles(namespace).list(&ListParams::default()).await {
            Err(kube::Error::Api(status)) if status.code == 404 => {
                anyhow::bail!(
                    "there is no CRD clusterprofiles.multicluster.x-k8s.io with v1alpha1; install it"
                )
            }
            listed => Ok(listed.context("could not list them")?.iter().map(|one| json!(one)).collect()),
        }
    }

    /// The API server takes all but the status from the first request, and only that from the second.
    pub async fn apply_profile(&self, namespace: &str, name: &str, profile: &Value) -> Result<()> {
        let (api, manager) = (self.profiles(namespace), manager().force());
        api.patch(name, &manager, &Patch::Apply(profile)).await.context("could not write it")?;
        let status = json!({"apiVersion": profile["apiVersion"], "kind": profile["kind"], "status": profile["status"]});
        let written = api.patch_status(name, &manager, &Patch::Apply(status)).await;
        written.map(drop).context("could not write its status")
    }

    pub async fn delete_profile(&self, namespace: &str, name: &str) -> Result<()> {
        let deleted = self.profiles(namespace).delete(name, &DeleteParams::default()).await;
        deleted.map(drop).context("could not delete it")
    }

    pub async fn create_event(&self, event: &Event) -> Result<()> {
        let events = Api::namespaced(self.requests.clone(), &event.namespace().unwrap_or_default());
        match events.create(&PostParams::default(), event).await {
            Err(kube::Error::Api(status)) if status.is_already_exists() => Ok(()),
            created => created.map(drop).context("could not create an Event"),
        }
    }
}

/// Without its CRD the answer about a resource is a bare 404, which `get_opt` takes for a failure.
fn unless_absent<T>(read: kube::Result<T>) -> Result<Option<T>> {
    match read {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
        found => found.map(Some).context("could not read it"),
    }
}

fn manager() -> PatchParams {
    PatchParams { field_manager: Some("outrigger-hub".to_owned()), ..PatchParams::default() }
}

/// What failed and its root cause. The errors in between repeat that, with the whole response.
pub fn describe(error: &anyhow::Error) -> String {
    let summary = error.to_string();
    match summary.split_once(": ").map_or(summary.as_str(), |(action, _)| action) {
        action if error.chain().len() > 1 => format!("{action}: {}", error.root_cause()),
        _ => summary,
    }
}

/// Whether a write lost to another, or to a deletion. Both are routine.
pub fn is_overtaken(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(kube::Error::Api(status)) if status.is_conflict() || status.is_not_found())
}
