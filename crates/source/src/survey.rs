//! All that a source holds, read once and declared to nobody.

use std::collections::BTreeMap;

use outrigger_model::{Declaration, SourceId, Subject};

use crate::{Source, folder, kubernetes};

pub struct Survey {
    pub id: SourceId,
    /// Each resource, or why it is invalid. An app's objects are a JSON array.
    pub resources: BTreeMap<Subject, Result<Declaration<Vec<u8>>, String>>,
}

impl Source {
    pub async fn survey(&self) -> anyhow::Result<Survey> {
        match self.clone() {
            Self::Kubernetes => kubernetes::survey().await,
            Self::Folder(path) => tokio::task::spawn_blocking(move || folder::survey(&path)).await?,
        }
    }
}
