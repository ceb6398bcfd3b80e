//! A real cluster, reached through its API server.

mod discovery;
mod errors;
mod trim;
mod watches;

use std::time::Duration;

use anyhow::Context;
use async_trait::async_trait;
use k8s_openapi::{
    ByteString,
    api::core::v1::{ConfigMap, Namespace, Secret},
};
use kube::{
    Api, Client, Config,
    api::{DeleteParams, DynamicObject, ObjectMeta, Patch, PatchParams, Preconditions},
};
use outrigger_model::ClusterName;
use serde_json::Value;
use tokio::sync::watch;

use self::{
    discovery::Discovery,
    errors::{request, request_about_secret, unless_absent},
};
use super::{ApiError, Existing, Member, Scope, View};
use crate::{
    object::{APP_ANNOTATION, ObjectRef},
    stored::Record,
};

const FIELD_MANAGER: &str = "outrigger";
const RECORD_KEY: &str = "record.json";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Kubernetes {
    namespace: String,
    requests: Client,
    watches: Client,
    discovery: Discovery,
}

impl Kubernetes {
    pub async fn connect(namespace: String) -> anyhow::Result<Self> {
        let mut config = Config::infer()
            .await
            .context("found no Kubernetes cluster; run the agent in a pod, or set KUBECONFIG")?;
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        // The client's own retries would hide an outage.
        config.default_retry = false;
        let requests = Client::try_from(config.clone()).context("could not make a Kubernetes client")?;
        config.read_timeout = Some(watches::READ_TIMEOUT);
        config.reset_reader_on_write = true;
        let watches = Client::try_from(config).context("could not make a Kubernetes client")?;
        Ok(Self { namespace, discovery: Discovery::new(requests.clone()), requests, watches })
    }

    fn secrets(&self) -> Api<Secret> {
        Api::namespaced(self.requests.clone(), &self.namespace)
    }

    fn config_maps(&self) -> Api<ConfigMap> {
        Api::namespaced(self.requests.clone(), &self.namespace)
    }
}

fn server_side_apply() -> PatchParams {
    PatchParams::apply(FIELD_MANAGER).force()
}

fn existing(object: DynamicObject) -> Existing {
    let metadata = object.metadata;
    Existing {
        uid: metadata.uid.unwrap_or_default(),
        owner: metadata.annotations.and_then(|mut annotations| annotations.remove(APP_ANNOTATION)),
        generation: metadata.generation.unwrap_or_default(),
        terminating: metadata.deletion_timestamp.is_some(),
    }
}

#[async_trait]
impl Member for Kubernetes {
    fn own_namespace(&self) -> &str {
        &self.namespace
    }

    async fn uid(&self) -> Result<String, ApiError> {
        let namespace = request(Api::<Namespace>::all(self.requests.clone()).get("kube-system")).await?;
        namespace.metadata.uid.ok_or_else(|| ApiError::Unavailable("kube-system has no UID".into()))
    }

    fn describe_record(&self, record: &Record) -> String {
        let kind = if *record == Record::Identity { "Secret" } else { "ConfigMap" };
        format!("{kind} {}/{}", self.namespace, record.name())
    }

    async fn read_record(&self, record: &Record) -> Result<Option<String>, ApiError> {
        let name = record.name();
        if *record == Record::Identity {
            let secret = request(self.secrets().get_opt(&name)).await?;
            let bytes = secret.and_then(|secret| secret.data?.remove(RECORD_KEY));
            return Ok(bytes.map(|bytes| String::from_utf8_lossy(&bytes.0).into_owned()));
        }
        let config_map = request(self.config_maps().get_opt(&name)).await?;
        Ok(config_map.and_then(|config_map| config_map.data?.remove(RECORD_KEY)))
    }

    async fn write_record(&self, record: &Record, text: String) -> Result<(), ApiError> {
        let (name, params) = (record.name(), server_side_apply());
        let metadata = ObjectMeta { name: Some(name.clone()), ..ObjectMeta::default() };
        if *record == Record::Identity {
            let data = Some([(RECORD_KEY.to_owned(), ByteString(text.into_bytes()))].into());
            let secret = Patch::Apply(Secret { metadata, data, ..Secret::default() });
            return request_about_secret(self.secrets().patch(&name, &params, &secret)).await.map(drop);
        }
        let data = Some([(RECORD_KEY.to_owned(), text)].into());
        let config_map = Patch::Apply(ConfigMap { metadata, data, ..ConfigMap::default() });
        request(self.config_maps().patch(&name, &params, &config_map)).await.map(drop)
    }

    async fn erase_record(&self, record: &Record) -> Result<(), ApiError> {
        let (name, params) = (record.name(), DeleteParams::default());
        if *record == Record::Identity {
            return request(unless_absent(self.secrets().delete(&name, &params))).await;
        }
        request(unless_absent(self.config_maps().delete(&name, &params))).await
    }

    async fn scope(&self, object: &ObjectRef) -> Result<Option<Scope>, ApiError> {
        Ok(self.discovery.find(object).await?.map(|kind| kind.scope))
    }

    async fn get(&self, object: &ObjectRef) -> Result<Option<Existing>, ApiError> {
        let Some(api) = self.discovery.api_in_any_version(object).await? else { return Ok(None) };
        Ok(request(api.get_opt(&object.key.name)).await?.map(existing))
    }

    async fn apply(&self, object: &ObjectRef, manifest: &Value) -> Result<Existing, ApiError> {
        let api = self.discovery.api(object).await?;
        let api = api.ok_or_else(|| ApiError::Unavailable("its kind is no longer served".into()))?;
        let (params, patch) = (server_side_apply(), Patch::Apply(manifest));
        let call = api.patch(&object.key.name, &params, &patch);
        let applied =
            if object.key.is("", "Secret") { request_about_secret(call).await } else { request(call).await };
        applied.map(existing)
    }

    async fn delete(&self, object: &ObjectRef, uid: &str) -> Result<(), ApiError> {
        let Some(api) = self.discovery.api_in_any_version(object).await? else { return Ok(()) };
        let preconditions = Some(Preconditions { uid: Some(uid.to_owned()), resource_version: None });
        // Said outright, since by default a Job would leave its pods behind.
        let params = DeleteParams { preconditions, ..DeleteParams::background() };
        request(unless_absent(api.delete(&object.key.name, &params))).await
    }

    async fn observe(&self, _cluster: &ClusterName, view: watch::Sender<View>) {
        watches::keep_current(&self.watches, &view).await;
    }
}
