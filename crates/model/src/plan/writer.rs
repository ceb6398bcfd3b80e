//! Single writers: which site may write, and how far that right has come on its way to another.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{AppId, ClusterName, Fleet, Site};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct SingleWriter {
    /// `None` for manual fencing.
    pub lease: Option<Duration>,
    /// Standbys run the workload as a replica. Otherwise it is stopped there.
    pub has_replicas: bool,
}

/// It rises whenever a site is given the right to write.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct FencingToken(pub u64);

impl std::fmt::Display for FencingToken {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(formatter)
    }
}

/// The right to write. An app has one, which leaves a site only through [`Step::Fence`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct WriterLease {
    pub cluster: ClusterName,
    pub token: FencingToken,
    pub step: Step,
    /// The longest that a guard may have been granted under this token. `None` if the writer has no guard, and then
    /// the lease does not expire.
    #[serde(rename = "lease")]
    pub duration: Option<Duration>,
    /// Only at the first feature level, where it stands for [`crate::DataRecord::current`].
    pub newest: Option<ClusterName>,
    /// The last writer was working when it was told to stop, and the move is to lose nothing.
    pub is_planned: bool,
    /// Only at the first feature level, where it stands for [`crate::DataRecord::final_backup`].
    pub last_backup: Option<String>,
    /// A person has said that the writer of this token is stopped.
    pub is_vouched_for: bool,
}

/// In their order.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Step {
    Verify,
    Restore {
        backup: String,
    },
    Promote,
    Write,
    Demote,
    /// For a successor that has no replica.
    BackUp {
        backup: String,
    },
    /// The right is revoked, and the writer may not have stopped yet.
    Fence,
}

impl Step {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Verify => "Verifying",
            Self::Restore { .. } => "Restoring",
            Self::Promote => "Promoting",
            Self::Write => "Writing",
            Self::Demote => "Demoting",
            Self::BackUp { .. } => "BackingUp",
            Self::Fence => "Fencing",
        }
    }
}

impl WriterLease {
    pub fn may_write(&self) -> bool {
        matches!(self.step, Step::Write | Step::Demote | Step::BackUp { .. })
    }

    pub fn is_arriving(&self) -> bool {
        matches!(self.step, Step::Verify | Step::Restore { .. } | Step::Promote)
    }

    /// The wait in [`Step::Fence`] for as long as the writer's own agent can be expected to end it.
    pub fn being_stopped(&self) -> String {
        format!("the writer in {} is being stopped by its agent", self.cluster)
    }

    /// What ends the wait in [`Step::Fence`] otherwise.
    pub fn awaiting_fence(&self, id: &AppId) -> String {
        let cluster = &self.cluster;
        match self.duration {
            Some(lease) => format!(
                "the writer in {cluster} is fenced once it has stopped, or its lease of {lease:?} has run out"
            ),
            None => format!(
                "the writer in {cluster} may still be running; if its kubelet cannot say, make sure that it is stopped \
                 and run `outrigger app fence {id} {cluster}`"
            ),
        }
    }

    pub fn writer_role(&self) -> WriterRole {
        WriterRole::Write { token: self.token, is_guarded: self.duration.is_some() }
    }
}

/// What one site does with the writer's workload.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum WriterRole {
    Write {
        token: FencingToken,
        is_guarded: bool,
    },
    Replicate,
    /// `after` is the token that it last held, or 0.
    Stop {
        after: FencingToken,
    },
}

impl Site {
    pub fn is_stopped(&self) -> bool {
        matches!(self.shape.writer_role, Some(WriterRole::Stop { .. }))
    }
}

impl Fleet {
    /// The lease to grant. The state must include all that was committed when the request arrived.
    pub fn lease_for(&self, id: &AppId, cluster: &ClusterName, token: FencingToken) -> Option<Duration> {
        let app = self.apps.get(id).filter(|_| self.recovery.is_none())?;
        let writer_lease = app.plan.lifecycle.writer_lease.as_ref()?;
        let longest = writer_lease.duration.filter(|_| {
            writer_lease.may_write() && (&writer_lease.cluster, writer_lease.token) == (cluster, token)
        })?;
        Some(app.spec.single_writer?.lease.map_or(longest, |declared| declared.min(longest)))
    }
}
