//! The record of what one app has in the member.

use std::collections::BTreeSet;

use aws_lc_rs::digest::{SHA256, digest};
use outrigger_model::{AppId, RevisionId};
use serde::{Deserialize, Serialize};

use crate::object::{ObjectKey, ObjectRef};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inventory {
    pub app: AppId,
    /// Every object that may exist because of this app.
    pub objects: Vec<ObjectRef>,
    /// The last revision that was applied in full.
    pub applied: Option<AppliedRevision>,
    /// Some objects may already be those of a later revision.
    pub updating: bool,
    /// Only read, from an inventory that has no `started` yet.
    pub jobs: Option<StartedJobs>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub started: BTreeSet<StartedJob>,
    /// What could not be created, as of the last time that nothing was left to prune.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub missing: BTreeSet<ObjectKey>,
    /// Who the objects were applied as, and so are deleted as.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service_account: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_trusted: bool,
}

impl Inventory {
    pub fn empty(app: AppId) -> Self {
        Self {
            app,
            objects: Vec::new(),
            applied: None,
            updating: false,
            jobs: None,
            started: BTreeSet::new(),
            missing: BTreeSet::new(),
            service_account: None,
            is_trusted: false,
        }
    }

    pub fn has_applied(&self, revision: &RevisionId) -> bool {
        !self.updating && self.applied.as_ref().is_some_and(|applied| applied.revision == *revision)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct StartedJob {
    pub key: ObjectKey,
    /// Of its spec.
    pub digest: String,
}

impl StartedJob {
    pub fn of(key: &ObjectKey, body: &serde_json::Value) -> Self {
        let mut spec = body["spec"].clone();
        spec.sort_all_objects();
        Self {
            key: key.clone(),
            digest: hex::encode(&digest(&SHA256, spec.to_string().as_bytes()).as_ref()[..16]),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct AppliedRevision {
    pub revision: RevisionId,
    /// Those that are meant to have pods.
    pub workloads: Vec<ObjectKey>,
}

/// The Jobs that were started for one revision.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StartedJobs {
    pub revision: RevisionId,
    pub keys: BTreeSet<ObjectKey>,
}
