//! What a source needs of the hub that it runs in.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use outrigger_model::traffic::Pins;
use outrigger_model::{ClusterName, Declaration, Fleet, SourceId};
use tokio::sync::watch;

#[async_trait]
pub trait Intake: Send + Sync + 'static {
    fn fleet(&self) -> watch::Receiver<Arc<Fleet>>;

    /// They are not part of the fleet, since they need no quorum.
    fn pins(&self) -> watch::Receiver<Arc<Pins>>;

    /// Whether this hub has caught up with a leader. While it has not, `fleet` may be old: no status is
    /// written from it and no finalizer is removed.
    fn is_current(&self) -> bool;

    /// Whether this hub's source becomes the primary one if the fleet has none. `declare` then claims it.
    fn claims_source(&self) -> bool;

    fn last_report_age(&self, cluster: &ClusterName) -> Option<Duration>;

    /// For people: by its cluster or its hub. `None` if the fleet has no source.
    fn primary_source_name(&self, fleet: &Fleet) -> Option<String>;

    /// Says that the source could be read just now. A source does so every few seconds.
    fn note_read(&self, source: &SourceId);

    /// An app's objects are a JSON array. Free when it would change nothing. When it returns `Ok`,
    /// `fleet` shows the change.
    async fn declare(&self, source: &SourceId, declaration: Declaration<Vec<u8>>)
    -> Result<(), DeclareError>;
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum DeclareError {
    #[error("this is not the fleet's primary source")]
    NotTheSource,
    /// A hostname or a domain is held by another resource.
    #[error("{0}")]
    Refused(String),
    /// There is no quorum or no bootstrap yet, or an older app of that name is still being deleted.
    #[error("{0}")]
    Unavailable(String),
}
