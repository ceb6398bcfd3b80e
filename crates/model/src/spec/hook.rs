//! The Jobs that an app has run for it around moves, upgrades, backups and its deletion.

use std::{collections::BTreeMap, fmt, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{AppId, ClusterName, RevisionId};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Hook {
    Demote,
    Verify,
    Promote,
    Backup,
    Restore,
    TestRestore,
    Disconnect,
    Migrate,
    Reconnect,
    PreDelete,
    Lag,
}

impl Hook {
    /// Each with its field in `spec.hooks`.
    const NAMES: [(Self, &'static str); 11] = [
        (Self::Demote, "demote"),
        (Self::Verify, "verify"),
        (Self::Promote, "promote"),
        (Self::Backup, "backup"),
        (Self::Restore, "restore"),
        (Self::TestRestore, "testRestore"),
        (Self::Disconnect, "disconnect"),
        (Self::Migrate, "migrate"),
        (Self::Reconnect, "reconnect"),
        (Self::PreDelete, "preDelete"),
        (Self::Lag, "lag"),
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::NAMES.into_iter().find_map(|(hook, known)| (known == name).then_some(hook))
    }
}

impl fmt::Display for Hook {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(Self::NAMES[*self as usize].1)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct HookSpec {
    /// A Job's `spec`, as JSON.
    pub job: Arc<str>,
    pub timeout: Duration,
}

/// A hook that is running, or has failed and is to run again.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct HookRun {
    /// The log index that it was decided from. It names the Job, so that nothing starts it twice.
    pub epoch: HookEpoch,
    pub cluster: ClusterName,
    /// The backup that it makes or reads.
    pub backup: Option<String>,
    pub is_running: bool,
    /// Of the latest attempt that has ended.
    pub failure: Option<String>,
    /// An operator has said to go on without it.
    pub is_overridden: bool,
}

impl HookRun {
    pub fn complaint(&self, hook: Hook, app: &AppId) -> Option<String> {
        let (cluster, failure) = (&self.cluster, self.failure.as_ref()?);
        Some(format!(
            "the {hook} hook fails in {cluster}: {failure}; it is tried again, unless you run `outrigger app override {app} {hook}`"
        ))
    }
}

/// A run, as its agent is told of it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HookCall {
    pub hook: Hook,
    pub epoch: HookEpoch,
    pub spec: HookSpec,
    pub environment: BTreeMap<String, String>,
}

/// By hook and epoch. A failure holds the exit code and the last lines of the log.
pub type HookResults = BTreeMap<(Hook, HookEpoch), Result<(), String>>;

/// The hooks around one revision's rollout.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Upgrade {
    pub revision: RevisionId,
    pub stage: Stage,
    /// Of the hooks as they were when it began. An edit of them gives a failed upgrade another try.
    pub hooks_digest: u64,
    pub has_failed: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    BackUp { backup: String },
    Disconnect,
    Migrate,
    RollOut,
    Reconnect,
    Over,
}

/// Tells one run of a hook from the next, and names its Job.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct HookEpoch(pub u64);

impl std::fmt::Display for HookEpoch {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(formatter)
    }
}
