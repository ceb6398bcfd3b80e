//! How a new revision goes from site to site, and how far it has come.

use std::{collections::BTreeSet, fmt, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{App, AppId, ClusterName, Fleet, Hold, HoldKind, RevisionId, timers};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct RolloutPolicy {
    pub all_at_once: bool,
    /// How long a site must be healthy on a new revision before the next takes it.
    pub soak: Duration,
    /// How long it may take to become so.
    pub timeout: Duration,
    pub rolls_back: bool,
    /// How many good revisions are kept.
    pub history: u32,
}

impl Default for RolloutPolicy {
    fn default() -> Self {
        let (soak, timeout) = (timers::SOAK, timers::ROLLOUT_TIMEOUT);
        Self { all_at_once: false, soak, timeout, rolls_back: false, history: 3 }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rollout {
    /// What the sites are being brought to.
    pub target: Option<RevisionId>,
    /// The revisions that were rolled out in full, newest first.
    pub history: Vec<RevisionId>,
    /// The site whose turn it is.
    pub trial: Option<Trial>,
    /// `target` has passed a trial.
    pub has_passed: bool,
    pub halt: Option<Halt>,
    /// The latest revisions that were replaced before they were good, since the last one that was.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub abandoned: Vec<RevisionId>,
}

impl Rollout {
    pub fn last_good(&self) -> Option<&RevisionId> {
        self.history.first()
    }

    pub fn is_halted(&self, revision: &RevisionId) -> bool {
        self.halt.as_ref().is_some_and(|halt| halt.revision == *revision)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trial {
    pub cluster: ClusterName,
    /// It had failed before it took the revision, which is therefore not to blame for that.
    pub had_failed: bool,
}

/// A revision that failed its trial, and goes no further.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Halt {
    pub revision: RevisionId,
    pub cluster: ClusterName,
    pub reason: String,
    /// The standbys that stay on the revision, since an earlier one may not be able to read what it wrote.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub ran_on_volumes: BTreeSet<ClusterName>,
}

impl Halt {
    pub fn new(revision: &RevisionId, cluster: &ClusterName, reason: String) -> Self {
        Self { revision: revision.clone(), cluster: cluster.clone(), reason, ran_on_volumes: BTreeSet::new() }
    }

    /// Whatever has become of the standbys since.
    pub fn is_same_as(&self, other: &Self) -> bool {
        (&self.revision, &self.cluster, &self.reason) == (&other.revision, &other.cluster, &other.reason)
    }
}

impl fmt::Display for Halt {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "revision {} stopped at {}: {}", self.revision.short(), self.cluster, self.reason)
    }
}

impl Fleet {
    /// An operator's rollback, and the revision that it restores.
    pub fn rollback_of(&self, id: &AppId) -> Option<(&Hold, &RevisionId)> {
        self.holds.iter().find_map(|hold| match &hold.kind {
            HoldKind::Rollback { app, to } if app == id => Some((&**hold, to)),
            _ => None,
        })
    }

    /// The revision that an app should run: the declared one, unless that was rolled back.
    pub fn target_of<'a>(&'a self, id: &AppId, app: &'a App) -> &'a RevisionId {
        let rollout = &app.plan.rollout;
        let is_bad = rollout.is_halted(&app.revision);
        let automatic = rollout.last_good().filter(|_| is_bad && app.spec.rollout.rolls_back);
        self.rollback_of(id).map(|(_, to)| to).or(automatic).unwrap_or(&app.revision)
    }
}
