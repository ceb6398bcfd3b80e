//! An app's backups. The hubs keep their names and outcomes; the app's hooks keep the data.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{ClusterName, Plan, RevisionId, WallTime, is_default};

/// How many may wait for their turn.
pub const MAX_WAITING_BACKUPS: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct BackupPolicy {
    pub every: Option<Duration>,
    pub test_every: Duration,
    pub keep: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_age: Option<Duration>,
}

impl Default for BackupPolicy {
    fn default() -> Self {
        Self { every: None, test_every: Duration::from_secs(24 * 3600), keep: 10, max_age: None }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Backup {
    pub name: String,
    /// Who or what asked for it.
    pub cause: String,
    /// The UID of the AppBackup that did.
    pub request: Option<String>,
    /// It holds at least what was written before this.
    pub asked: WallTime,
    pub taken: Option<Ending>,
    /// The latest test restore.
    pub tested: Option<Ending>,
    /// An earlier one has been restored since, so no failover may bring this back.
    pub is_superseded: bool,
    /// The revision whose migration it holds.
    #[serde(default, skip_serializing_if = "is_default")]
    pub migration: Option<RevisionId>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ending {
    pub time: WallTime,
    pub cluster: ClusterName,
    pub failure: Option<String>,
}

/// An operator's order to put a backup in place of the live data.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Restore {
    pub backup: String,
    pub order: u64,
}

impl Backup {
    /// The time keeps a name apart from those that an earlier fleet left in the same store.
    pub fn new(asked: WallTime, index: u64, cause: impl Into<String>) -> Self {
        let name = format!("{}-{index}", asked.0 / 1000);
        Self {
            name,
            cause: cause.into(),
            request: None,
            asked,
            taken: None,
            tested: None,
            is_superseded: false,
            migration: None,
        }
    }

    pub fn is_good(&self) -> bool {
        self.taken.as_ref().is_some_and(|taken| taken.failure.is_none())
    }

    pub fn is_verified(&self) -> bool {
        self.tested.as_ref().is_some_and(|tested| tested.failure.is_none())
    }

    /// Whether a failover may restore it.
    pub fn is_usable(&self) -> bool {
        self.is_good() && !self.is_superseded && (self.tested.is_none() || self.is_verified())
    }

    pub fn phase(&self) -> &'static str {
        match &self.taken {
            None => "Pending",
            _ if self.is_verified() => "Verified",
            _ if self.is_good() && self.tested.is_none() => "Succeeded",
            _ if self.is_good() => "Unrestorable",
            _ => "Failed",
        }
    }

    pub fn failure(&self) -> Option<&str> {
        self.taken.iter().chain(&self.tested).find_map(|ending| ending.failure.as_deref())
    }
}

impl Plan {
    pub fn newest_backup(&self, is_wanted: fn(&Backup) -> bool) -> Option<&Backup> {
        self.lifecycle.backups.iter().rfind(|backup| is_wanted(backup))
    }

    pub fn waiting_backups(&self) -> impl Iterator<Item = &Backup> {
        self.lifecycle.backups.iter().filter(|backup| backup.taken.is_none())
    }
}
