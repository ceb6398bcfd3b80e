//! What the agent needs of the cluster that it runs for.

mod embedded;
mod kubernetes;
mod live;
mod view;

use std::net::SocketAddr;

use async_trait::async_trait;
use futures::stream::BoxStream;
pub use outrigger_kube::ApiError;
use outrigger_model::{AppId, ClusterName};
use serde_json::Value;
use tokio::sync::watch;

#[cfg(test)]
pub use self::kubernetes::tests as testing;
pub use self::{embedded::Embedded, kubernetes::Kubernetes, live::*, view::*};
use crate::{object::ObjectRef, record::Record};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Namespaced,
    Cluster,
}

/// Whose rights a request is made with.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Actor {
    Agent,
    /// The wider account that trusted apps get, if the agent has one.
    Trusted,
    Account {
        namespace: String,
        name: String,
    },
}

impl Actor {
    pub fn of(app: &AppId, service_account: Option<&str>, is_trusted: bool) -> Self {
        match service_account {
            Some(name) => Self::Account { namespace: app.namespace().to_owned(), name: name.to_owned() },
            None if is_trusted => Self::Trusted,
            None => Self::Agent,
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub enum Write<'a> {
    Apply(&'a Value),
    DryRun(&'a Value),
    Merge(&'a Value),
}

/// Which objects of a kind to list, in the syntax of `kubectl --selector` and `--field-selector`.
#[derive(Debug, Clone, Copy)]
pub enum Selector<'a> {
    All,
    Labels(&'a str),
    Fields(&'a str),
}

/// What a guard is installed from, and where it asks for its leases.
pub struct GuardKit {
    pub image: String,
    pub relay: SocketAddr,
}

/// Yields whenever an object of ours may have changed.
pub type Changes = BoxStream<'static, ()>;

/// Every request ends within a deadline, and is sent again only if the API server asks for that.
#[async_trait]
pub trait Member: Send + Sync + 'static {
    /// The namespace that holds the agent and its records.
    fn own_namespace(&self) -> &str;
    /// The namespaces that it is confined to. Empty if it is not.
    fn only_namespaces(&self) -> &[String];
    /// It has no admission, scheduler or registry that could stand in a pod's way.
    fn is_simulated(&self) -> bool {
        false
    }
    /// Tells this cluster from any other. Cheap, and answered only by a working API server.
    async fn uid(&self) -> Result<String, ApiError>;

    fn describe_record(&self, record: &Record) -> String;
    async fn read_record(&self, record: &Record) -> Result<Option<String>, ApiError>;
    async fn write_record(&self, record: &Record, text: String) -> Result<(), ApiError>;
    async fn erase_record(&self, record: &Record) -> Result<(), ApiError>;

    /// None if the member does not serve the object's kind in that version.
    async fn scope(&self, object: &ObjectRef) -> Result<Option<Scope>, ApiError>;
    async fn get(&self, actor: &Actor, object: &ObjectRef) -> Result<Option<Live>, ApiError>;
    /// The same, but an object that was there a moment ago may be taken to be there still.
    async fn get_recent(&self, actor: &Actor, object: &ObjectRef) -> Result<Option<Live>, ApiError> {
        self.get(actor, object).await
    }
    async fn write(&self, actor: &Actor, object: &ObjectRef, write: Write<'_>) -> Result<Live, ApiError>;
    /// Deletes the object only if it still has that UID.
    async fn delete(&self, actor: &Actor, object: &ObjectRef, uid: &str) -> Result<(), ApiError>;
    /// With the agent's own rights. `kind` has no name, and with no namespace it means all of them.
    /// It is read in pages, and refused if it is very long.
    async fn list(&self, kind: &ObjectRef, selector: Selector<'_>) -> Result<Vec<Live>, ApiError>;
    /// Read from the API server itself, since a cache could lack a pod that has just started.
    async fn pods(&self, namespace: &str, selector: &str) -> Result<Vec<Live>, ApiError>;

    /// Only their metadata.
    async fn pvcs(&self, namespace: &str) -> Result<Vec<Live>, ApiError>;

    /// Its last few lines.
    async fn log(&self, namespace: &str, pod: &str, container: &str) -> Result<String, ApiError>;

    async fn guard_kit(&self) -> Result<GuardKit, ApiError>;

    fn changes(&self, object: &ObjectRef) -> Changes;
    /// Its `resourceVersion`, as last seen by what feeds `changes`.
    fn watched_version(&self, _object: &ObjectRef) -> Option<String> {
        None
    }

    /// Keeps `view` current, and `pods`, which it drops if it cannot. Never returns.
    async fn observe(
        &self,
        cluster: &ClusterName,
        view: watch::Sender<View>,
        pods: watch::Sender<Cache<Pod>>,
    );
}
