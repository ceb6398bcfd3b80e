//! One DNSEndpoint for each name, in this hub's own cluster, for external-dns to read.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, bail};
use futures::{StreamExt, stream};
use kube::{
    Api, Config, ResourceExt,
    api::{ApiResource, DeleteParams, DynamicObject, GroupVersionKind, ListParams, Patch, PatchParams},
};
use outrigger_kube::{ApiError, Deadlines, is_absent, unless_absent};
use outrigger_model::Hostname;
use outrigger_model::traffic::{Record, TrafficTable};
use serde_json::{Value, json};

use crate::{Output, PendingNames, Writers};

const PUBLISHER_LABEL: &str = "outrigger.dev/publisher";
/// "false" while this hub may be out of date, so that its external-dns does not undo another's writes.
const CURRENT_LABEL: &str = "outrigger.dev/current";
/// The incarnation and the domain. What another wrote is never deleted.
const AUTHOR_ANNOTATION: &str = "outrigger.dev/author";
const AT_ONCE: usize = 16;
const CANNOT_WRITE: &str = "cannot write DNSEndpoints";

pub struct Endpoints {
    api: Api<DynamicObject>,
    publisher: String,
    domain: Hostname,
    /// The objects as they were listed, with our changes since.
    present: Option<BTreeMap<String, Value>>,
    /// Those whose last write failed, and which may or may not be as `present` has them.
    failed: BTreeSet<String>,
}

/// All that we write of an object.
fn body(name: &str, publisher: &str, is_current: bool, author: &str, spec: &Value) -> Value {
    let labels = json!({PUBLISHER_LABEL: publisher, CURRENT_LABEL: is_current.to_string()});
    let metadata = json!({"name": name, "labels": labels, "annotations": {AUTHOR_ANNOTATION: author}});
    json!({"apiVersion": "externaldns.k8s.io/v1alpha1", "kind": "DNSEndpoint", "metadata": metadata, "spec": spec})
}

fn spec(record: &Record) -> Value {
    let addresses = record.addresses();
    let endpoints = [("A", true), ("AAAA", false)].into_iter().filter_map(|(kind, is_v4)| {
        let targets = Vec::from_iter(addresses.iter().filter(|address| address.is_ipv4() == is_v4));
        let ttl = record.ttl.as_secs();
        (!targets.is_empty()).then(
            || json!({"dnsName": record.hostname, "recordType": kind, "recordTTL": ttl, "targets": targets}),
        )
    });
    json!({"endpoints": Vec::from_iter(endpoints)})
}

async fn request<T>(call: impl Future<Output = kube::Result<T>>) -> Result<T> {
    match call.await {
        Err(error) if is_absent(&error) => bail!("its namespace, or external-dns's CRD, is missing"),
        outcome => Ok(outcome.map_err(|error| ApiError::from(&error))?),
    }
}

impl Output for Endpoints {
    /// So that no region's loss stops it.
    const WRITERS: Writers = Writers::HubsInTouch;
    const REREAD_AFTER: Duration = Duration::from_secs(30);

    fn reread(&mut self) {
        self.present = None;
    }

    async fn withhold(&mut self) -> Result<()> {
        self.write(None).await.context(CANNOT_WRITE)
    }

    /// Whether the names are in force is for the [`crate::Confirmer`] to say.
    async fn apply(&mut self, table: &Arc<TrafficTable>) -> Result<PendingNames> {
        self.write(Some(table)).await.context(CANNOT_WRITE)?;
        Ok(PendingNames::new())
    }
}

impl Endpoints {
    pub async fn connect(namespace: &str, publisher: &str, domain: &Hostname) -> Result<Self> {
        let config = Config::infer()
            .await
            .context("this hub has no Kubernetes credentials; set the chart's hub.source")?;
        let client = outrigger_kube::client(&config, Deadlines::default())?;
        let kind =
            ApiResource::from_gvk(&GroupVersionKind::gvk("externaldns.k8s.io", "v1alpha1", "DNSEndpoint"));
        let api = Api::namespaced_with(client, namespace, &kind);
        Ok(Self {
            api,
            publisher: publisher.to_owned(),
            domain: domain.clone(),
            present: None,
            failed: BTreeSet::new(),
        })
    }

    /// With no table, only marks what is there as out of date.
    async fn write(&mut self, table: Option<&TrafficTable>) -> Result<()> {
        let present = match self.present.take() {
            Some(present) => present,
            None => self.list().await?,
        };
        let mut wanted = self.wanted(&present, table);
        let names = wanted.keys().chain(present.keys().filter(|name| !wanted.contains_key(*name)));
        let is_due = |name: &&String| wanted.get(*name) != present.get(*name) || self.failed.contains(*name);
        let due = Vec::from_iter(names.filter(is_due).cloned());
        let writes = Vec::from_iter(due.iter().map(|name| self.put(name, wanted.get(name))));
        let outcomes: Vec<_> = stream::iter(writes).buffered(AT_ONCE).collect().await;

        // One that is refused must neither keep the others from being written, nor have them all listed again.
        self.failed.clear();
        let mut first_error = None;
        for (name, outcome) in due.into_iter().zip(outcomes) {
            let Err(error) = outcome else { continue };
            first_error.get_or_insert(error);
            if let Some(undeleted) = present.get(&name) {
                wanted.entry(name.clone()).or_insert_with(|| undeleted.clone());
            }
            self.failed.insert(name);
        }
        self.present = Some(wanted);
        first_error.map_or(Ok(()), Err)
    }

    /// With no body, deletes it.
    async fn put(&self, name: &str, body: Option<&Value>) -> Result<()> {
        let params = PatchParams::apply("outrigger").force();
        match body {
            Some(body) => request(self.api.patch(name, &params, &Patch::Apply(body))).await.map(drop),
            None => request(unless_absent(self.api.delete(name, &DeleteParams::default()))).await.map(drop),
        }
    }

    async fn list(&self) -> Result<BTreeMap<String, Value>> {
        let ours = ListParams::default().labels(&format!("{PUBLISHER_LABEL}={}", self.publisher));
        let objects = request(self.api.list(&ours)).await?.items.into_iter().filter_map(|object| {
            let (name, author) = (object.name_any(), object.annotations().get(AUTHOR_ANNOTATION)?);
            let is_current = object.labels().get(CURRENT_LABEL).is_some_and(|value| value == "true");
            let body = body(&name, &self.publisher, is_current, author, &object.data["spec"]);
            author.ends_with(&format!(" {}", self.domain)).then_some((name, body))
        });
        Ok(objects.collect())
    }

    fn wanted(
        &self,
        present: &BTreeMap<String, Value>,
        table: Option<&TrafficTable>,
    ) -> BTreeMap<String, Value> {
        let mut wanted = present.clone();
        wanted.values_mut().for_each(|body| body["metadata"]["labels"][CURRENT_LABEL] = json!("false"));
        let Some(table) = table else { return wanted };
        let author = format!("{} {}", table.epoch.incarnation, self.domain);
        wanted.retain(|_, body| body["metadata"]["annotations"][AUTHOR_ANNOTATION] != author);
        for record in table.records_in(&self.domain).filter(|record| !record.targets.is_empty()) {
            let name = match record.hostname.under_wildcard() {
                Some(rest) => format!("{}-wildcard.{rest}", self.publisher),
                None => format!("{}.{}", self.publisher, record.hostname),
            };
            wanted.insert(name.clone(), body(&name, &self.publisher, true, &author, &spec(record)));
        }
        wanted
    }
}
