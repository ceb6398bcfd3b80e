//! A real cluster, reached through its API server.

mod changes;
mod discovery;
mod follow;
mod holder;
mod objects;
mod pods;
mod recent;
mod secret_access;
#[cfg(test)]
pub mod tests;
mod trim;
mod watches;

use std::{sync::Arc, time::Instant};

use anyhow::Context;
use async_trait::async_trait;
use k8s_openapi::{
    ByteString,
    api::core::v1::{ConfigMap, Namespace, Secret},
};
use kube::{
    Api, Client, Config,
    api::{DeleteParams, GetParams, ObjectMeta, Patch, PatchParams},
    core::Request,
};
use outrigger_kube::{Deadlines, DoNotWait, request, request_about_secret, unless_absent};
use outrigger_model::ClusterName;
use tokio::sync::watch;

use self::{discovery::Discovery, holder::Holder};
use super::{
    Actor, ApiError, Cache, Changes, FIELD_MANAGER, GuardKit, Live, Member, Pod, Scope, Selector, View, Write,
};
use crate::{object::ObjectRef, record::Record};

const RECORD_KEY: &str = "record.json";

pub struct Kubernetes {
    namespace: String,
    requests: Client,
    holder: Holder,
    discovery: Arc<Discovery>,
    changes: changes::Watches,
    recent: recent::Recent,
    only_namespaces: Vec<String>,
    trusted_user: Option<String>,
    guard_image: Option<String>,
}

impl Kubernetes {
    pub async fn connect(
        namespace: String,
        only_namespaces: Vec<String>,
        trusted_account: Option<String>,
        guard_image: Option<String>,
    ) -> anyhow::Result<Self> {
        let config = Config::infer()
            .await
            .context("found no Kubernetes cluster; run the agent in a pod, or set KUBECONFIG")?;
        Self::new(config, namespace, only_namespaces, trusted_account, guard_image)
    }

    fn new(
        mut config: Config,
        namespace: String,
        only_namespaces: Vec<String>,
        trusted_account: Option<String>,
        guard_image: Option<String>,
    ) -> anyhow::Result<Self> {
        let requests = outrigger_kube::client(&config, Deadlines::default())?;
        // That account may see every kind that an app can have.
        let trusted_user = trusted_account.map(|account| objects::user_name(&namespace, &account));
        config.auth_info.impersonate = trusted_user.clone().or(config.auth_info.impersonate);
        let of_any_kind = outrigger_kube::client(&config, Deadlines::default())?;
        let discovery = Arc::new(Discovery::new(requests.clone()));
        let changes = changes::Watches::new(of_any_kind, discovery.clone());
        Ok(Self {
            holder: Holder::new(Api::namespaced(requests.clone(), &namespace)),
            namespace,
            requests,
            discovery,
            changes,
            recent: Default::default(),
            only_namespaces,
            trusted_user,
            guard_image,
        })
    }

    /// Makes this the cluster's one agent, and returns when a newer one has done the same.
    pub async fn until_replaced(&self) {
        self.holder.until_replaced().await
    }

    fn watched_kind(&self, object: &ObjectRef) -> ObjectRef {
        let mut kind = object.clone();
        kind.key.name.clear();
        let is_bound_by_namespace = kind.key.is("", "Secret") && self.trusted_user.is_none();
        if self.only_namespaces.is_empty() && !is_bound_by_namespace {
            kind.key.namespace.clear();
        }
        kind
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

#[async_trait]
impl Member for Kubernetes {
    fn own_namespace(&self) -> &str {
        &self.namespace
    }

    fn only_namespaces(&self) -> &[String] {
        &self.only_namespaces
    }

    async fn uid(&self) -> Result<String, ApiError> {
        let namespace: Namespace = request(async {
            let get = Request::new("/api/v1/namespaces").get("kube-system", &GetParams::default());
            let mut get = get.map_err(kube::Error::BuildRequest)?;
            // The check of reachability must tell a server that is busy from one that is gone.
            get.extensions_mut().insert(DoNotWait);
            self.requests.request(get).await
        })
        .await?;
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
        self.holder.confirm().await?;
        let (name, params) = (record.name(), server_side_apply());
        let metadata = ObjectMeta { name: Some(name.clone()), ..ObjectMeta::default() };
        if *record == Record::Identity {
            let data = Some([(RECORD_KEY.to_owned(), ByteString(text.into_bytes()))].into());
            let secret = Patch::Apply(Secret { metadata, data, ..Secret::default() });
            return request_about_secret(self.secrets().patch(&name, &params, &secret)).await.map(drop);
        }
        let data = Some([(RECORD_KEY.to_owned(), text)].into());
        let config_map = Patch::Apply(ConfigMap { metadata, data, ..ConfigMap::default() });
        request(self.config_maps().patch_metadata(&name, &params, &config_map)).await.map(drop)
    }

    async fn erase_record(&self, record: &Record) -> Result<(), ApiError> {
        self.holder.confirm().await?;
        let (name, params) = (record.name(), DeleteParams::default());
        if *record == Record::Identity {
            return request(unless_absent(self.secrets().delete(&name, &params))).await.map(drop);
        }
        request(unless_absent(self.config_maps().delete(&name, &params))).await.map(drop)
    }

    async fn scope(&self, object: &ObjectRef) -> Result<Option<Scope>, ApiError> {
        Ok(self.discovery.find(object).await?.map(|kind| kind.scope))
    }

    async fn get(&self, actor: &Actor, object: &ObjectRef) -> Result<Option<Live>, ApiError> {
        self.get_object(actor, object).await
    }

    async fn get_recent(&self, actor: &Actor, object: &ObjectRef) -> Result<Option<Live>, ApiError> {
        if let Some(live) = self.recent.find(&object.key, Instant::now()) {
            return Ok(Some(live));
        }
        let found = self.get_object(actor, object).await?;
        found.iter().for_each(|live| self.recent.keep(&object.key, live, Instant::now()));
        Ok(found)
    }

    async fn write(&self, actor: &Actor, object: &ObjectRef, write: Write<'_>) -> Result<Live, ApiError> {
        self.write_object(actor, object, write).await
    }

    async fn delete(&self, actor: &Actor, object: &ObjectRef, uid: &str) -> Result<(), ApiError> {
        self.delete_object(actor, object, uid).await
    }

    async fn list(&self, kind: &ObjectRef, selector: Selector<'_>) -> Result<Vec<Live>, ApiError> {
        self.list_objects(kind, selector).await
    }

    async fn pods(&self, namespace: &str, selector: &str) -> Result<Vec<Live>, ApiError> {
        self.list_pods(namespace, selector).await
    }

    async fn pvcs(&self, namespace: &str) -> Result<Vec<Live>, ApiError> {
        self.list_pvcs(namespace).await
    }

    async fn log(&self, namespace: &str, pod: &str, container: &str) -> Result<String, ApiError> {
        self.read_log(namespace, pod, container).await
    }

    async fn guard_kit(&self) -> Result<GuardKit, ApiError> {
        self.find_guard_kit().await
    }

    fn changes(&self, object: &ObjectRef) -> Changes {
        self.changes.subscribe(self.watched_kind(object), object.key.clone())
    }

    fn watched_version(&self, object: &ObjectRef) -> Option<String> {
        self.changes.version(&self.watched_kind(object), &object.key)
    }

    async fn observe(&self, _: &ClusterName, view: watch::Sender<View>, pods: watch::Sender<Cache<Pod>>) {
        match &self.only_namespaces[..] {
            [] => watches::follow_cluster(&self.requests, &view, &pods).await,
            namespaces => {
                drop(pods);
                watches::follow_namespaces(&self.requests, namespaces, &view).await
            }
        }
    }
}
