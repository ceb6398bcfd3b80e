//! The record of what one app has in the member.

use std::collections::{BTreeMap, BTreeSet};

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
    /// A [strict](outrigger_model::session::SiteCopy::is_strict) revision has been here. Only then are the fields below
    /// written. It stays set, so that going back to an older revision undoes what the strict one did.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_strict: bool,
    /// The latest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub restarts: Vec<RestartMarks>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub volume_watch: Option<VolumeWatch>,
    /// The latest revision that changed a pod with a writable PVC, and of which such a pod has started.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ran_on_volume: Option<RevisionId>,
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
            is_strict: false,
            restarts: Vec::new(),
            volume_watch: None,
            ran_on_volume: None,
        }
    }

    pub fn has_applied(&self, revision: &RevisionId) -> bool {
        !self.updating && self.applied.as_ref().is_some_and(|applied| applied.revision == *revision)
    }

    pub fn started_job(&self, key: &ObjectKey) -> Option<&StartedJob> {
        self.started.iter().find(|job| job.key == *key)
    }

    pub fn job_state(&self, key: &ObjectKey) -> Option<&JobState> {
        self.started_job(key)?.state.as_ref()
    }

    pub fn note_job(&mut self, job: StartedJob) {
        self.started.retain(|earlier| earlier.key != job.key);
        self.started.insert(job);
    }

    /// Ends the watch, whose revision has run.
    pub fn note_run_on_volume(&mut self) {
        if let Some(watch) = &mut self.volume_watch {
            self.ran_on_volume = Some(watch.revision.clone());
            *watch = VolumeWatch::new(watch.revision.clone());
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct StartedJob {
    pub key: ObjectKey,
    /// Of its spec.
    pub digest: String,
    /// With `None` it holds nothing up: it has succeeded, or is suspended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<JobState>,
}

impl StartedJob {
    pub fn digest_of(body: &serde_json::Value) -> String {
        let mut spec = body["spec"].clone();
        spec.sort_all_objects();
        hex::encode(&digest(&SHA256, spec.to_string().as_bytes()).as_ref()[..16])
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum JobState {
    Unfinished,
    Failed {
        /// The rest of a sentence about the Job.
        cause: String,
        /// The app's single writer did not run in this site, so the Job gets another try when it does.
        lacked_writer: bool,
    },
    /// It is to run again, in place of the Job with this UID.
    Superseded {
        uid: String,
    },
}

/// What the pod templates are marked with in one copy of one revision, so that pods restart when their settings change.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RestartMarks {
    pub copy: String,
    /// By workload. Empty for one that has no mark.
    pub marks: BTreeMap<String, String>,
}

/// The objects with a writable PVC that a revision has changed, until one of their new pods starts.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct VolumeWatch {
    pub revision: RevisionId,
    pub objects: Vec<ObjectRef>,
    /// The UIDs of the pods from before the revision.
    pub earlier_pods: BTreeSet<String>,
    /// The UIDs of its own pods, as last seen.
    pub waiting_pods: BTreeSet<String>,
}

impl VolumeWatch {
    pub fn new(revision: RevisionId) -> Self {
        Self { revision, objects: Vec::new(), earlier_pods: BTreeSet::new(), waiting_pods: BTreeSet::new() }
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
