//! Where the objects of a revision come from.

use async_trait::async_trait;
use outrigger_manifests::Bundle;
use outrigger_model::RevisionId;

#[async_trait]
pub trait Revisions: Send + Sync + 'static {
    async fn fetch(&self, revision: &RevisionId, without_secrets: bool) -> anyhow::Result<Bundle>;
}
