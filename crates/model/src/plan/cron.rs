//! Which site runs an app's CronJobs. Kubernetes runs them; Outrigger only suspends them everywhere else.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{ClusterName, Plan, WallTime, is_default};

/// The `startingDeadlineSeconds` of a CronJob that runs once in the fleet. A cluster that was away for longer than
/// this does not start the times that it slept through.
pub const STARTING_DEADLINE: Duration = Duration::from_secs(10);
/// How long after a scheduled time no cluster can still start it, allowing for clocks that differ.
pub const PAST_STARTING_DEADLINE: Duration = Duration::from_secs(15);

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct CronPlan {
    /// Each active site has its own data, and so runs them itself. There is no owner then.
    #[serde(skip_serializing_if = "is_default")]
    pub runs_in_each_active_site: bool,
    /// The one site where they may be running.
    pub owner: Option<ClusterName>,
    /// The owner has been told to suspend them.
    #[serde(skip_serializing_if = "is_default")]
    pub is_suspending: bool,
    /// Rises when an owner is chosen or told to suspend, so that an agent's earlier report is not taken for an answer.
    pub term: u64,
    /// An owner that was lost may have run the times up to this one, so they are not run late.
    #[serde(skip_serializing_if = "is_default")]
    pub lost_at: Option<WallTime>,
    /// By title.
    pub jobs: BTreeMap<String, CronJobPlan>,
    /// When a scheduled time was last found to be missed.
    #[serde(skip_serializing_if = "is_default")]
    pub missed_at: Option<WallTime>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CronJobPlan {
    /// The digest of its schedule. `None` while its user has suspended it.
    pub schedule: Option<u64>,
    /// Every scheduled time up to this one has run, is to run late, or was reported as missed. It is not updated
    /// with each run, so that an idle fleet writes nothing.
    pub accounted_until: Option<WallTime>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub late: Option<LateRun>,
    /// Its owner has changed or failed, so the times before its next run have to be checked.
    #[serde(default, skip_serializing_if = "is_default")]
    pub was_interrupted: bool,
}

/// A scheduled time that no site ran, and that the owner is to run now.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct LateRun {
    pub time: WallTime,
    /// A `startingDeadlineSeconds` that reaches back to it.
    pub deadline_seconds: u64,
}

/// What one site is told about its CronJobs.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct CronOrder {
    pub term: u64,
    pub role: CronRole,
    /// By title, the `startingDeadlineSeconds` that lets a missed time run.
    pub late: BTreeMap<String, u64>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum CronRole {
    #[default]
    Standby,
    /// It takes traffic, and runs only the CronJobs that ask to run in each active site.
    Active,
    /// It runs the CronJobs for the whole fleet.
    Owner,
    /// It runs them all as they were declared, beside other sites that do.
    Independent,
}

/// An agent's view of the CronJobs that run once in the fleet.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct CronReport {
    /// Of the order that it has applied.
    pub term: u64,
    /// All are suspended, and none ran so lately that another cluster could still start the same time.
    pub is_suspended: bool,
    /// By title.
    pub jobs: BTreeMap<String, CronJobReport>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct CronJobReport {
    /// The digest of its schedule and time zone.
    pub schedule: u64,
    pub is_suspended_by_user: bool,
    /// The latest scheduled time that ran in this cluster.
    pub last_run: Option<WallTime>,
    /// The latest scheduled time whose starting deadline has passed, and the one before that.
    pub last_due: Option<WallTime>,
    pub earlier_due: Option<WallTime>,
    pub has_active_job: bool,
    pub forbids_concurrency: bool,
}

impl Plan {
    /// `None` if the app's CronJobs, if any, are applied as they were declared.
    pub fn cron_order(&self, cluster: &ClusterName) -> Option<CronOrder> {
        let cron = self.cron.as_ref()?;
        let mut order = CronOrder { term: cron.term, ..CronOrder::default() };
        if cron.owner.as_ref() == Some(cluster) && !cron.is_suspending {
            order.role = CronRole::Owner;
            for (title, job) in &cron.jobs {
                order.late.extend(job.late.map(|late| (title.clone(), late.deadline_seconds)));
            }
        } else if self.is_published(cluster) {
            order.role = if cron.runs_in_each_active_site { CronRole::Independent } else { CronRole::Active };
        }
        Some(order)
    }
}
