//! An app's CronJobs in this site: `render` suspends or resumes them as the hubs say, and the rest tells the hubs what
//! they have run.

mod render;
mod report;
mod schedule;

use std::time::Duration;

use jiff::Timestamp;
use outrigger_model::{CronReport, CronRole, PAST_STARTING_DEADLINE};
use tokio::{sync::watch, time::Instant};

pub use self::render::{FIELDS, render};
use self::{report::wall, schedule::Schedule};
use crate::{
    member::{Actor, ApiError, Live, Member},
    notify::set_if_changed,
    object::ObjectRef,
};

/// Around a scheduled time, and while the hubs wait for a change.
const BUSY_POLL: Duration = Duration::from_secs(1);
const ACTIVE_JOB_POLL: Duration = Duration::from_secs(5);
const IDLE_POLL: Duration = Duration::from_secs(60);
/// For the CronJob controller to see a suspension, and to finish a run that it began before.
const CONTROLLER_DELAY: Duration = Duration::from_secs(2);

/// The CronJobs that run once in the fleet, as of the last pass.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Applied {
    pub term: u64,
    pub role: CronRole,
    pub has_late_run: bool,
    pub actor: Actor,
    pub jobs: Vec<Followed>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Followed {
    pub object: ObjectRef,
    pub title: String,
    pub is_declared_suspended: bool,
}

/// Never returns. An app with no CronJob costs no request.
pub async fn follow(
    member: &dyn Member,
    mut applied: watch::Receiver<Option<Applied>>,
    reports: watch::Sender<Option<CronReport>>,
) {
    let mut applied_at = Instant::now();
    loop {
        let latest = applied.borrow_and_update().clone();
        let mut pause = None;
        match latest {
            Some(latest) => {
                let (report, steady_for) = look(member, &latest, applied_at.elapsed()).await.ok().unzip();
                set_if_changed(&reports, report);
                pause = Some(steady_for.unwrap_or(ACTIVE_JOB_POLL));
            }
            None => set_if_changed(&reports, None),
        }
        tokio::select! {
            () = tokio::time::sleep(pause.unwrap_or_default()), if pause.is_some() => {}
            Ok(()) = applied.changed() => applied_at = Instant::now(),
            else => std::future::pending().await,
        }
    }
}

/// With how long the report is likely to hold.
async fn look(
    member: &dyn Member,
    applied: &Applied,
    age: Duration,
) -> Result<(CronReport, Duration), ApiError> {
    // From before the reads, so that a time is never found due by a status that was read earlier.
    let now = Timestamp::now();
    let is_told_to_suspend = matches!(applied.role, CronRole::Standby | CronRole::Active);
    let is_suspended = is_told_to_suspend && age >= CONTROLLER_DELAY;
    let mut report = CronReport { term: applied.term, is_suspended, ..CronReport::default() };
    let mut steady_for = IDLE_POLL;
    for followed in &applied.jobs {
        let Some(live) = member.get(&applied.actor, &followed.object).await? else { continue };
        let mut job = report::report(followed, &live, now);
        if is_told_to_suspend {
            job.last_run =
                job.last_run.max(unrecorded_run(member, applied, followed, &live, now).await?.map(wall));
            let ran_lately = job.last_run.is_some_and(|run| wall(now).since(run) < PAST_STARTING_DEADLINE);
            report.is_suspended &= live.0["spec"]["suspend"] == true && !ran_lately;
        }
        if job.has_active_job {
            steady_for = steady_for.min(ACTIVE_JOB_POLL);
        }
        steady_for = steady_for.min(report::steady_for(&live, now).unwrap_or(IDLE_POLL));
        report.jobs.insert(followed.title.clone(), job);
    }
    if applied.has_late_run || (is_told_to_suspend && !report.is_suspended) {
        steady_for = BUSY_POLL;
    }
    Ok((report, steady_for.max(BUSY_POLL)))
}

/// The controller makes a Job, and then records that in the status. Our suspension can come between the two, and it
/// then never does.
async fn unrecorded_run(
    member: &dyn Member,
    applied: &Applied,
    followed: &Followed,
    live: &Live,
    now: Timestamp,
) -> Result<Option<Timestamp>, ApiError> {
    let Some(time) = Schedule::of(&live.0).and_then(|schedule| schedule.at_or_before(now)) else {
        return Ok(None);
    };
    let key = &followed.object.key;
    // The controller names each Job for its scheduled minute.
    let job =
        ObjectRef::new("batch/v1", "Job", &key.namespace, &format!("{}-{}", key.name, time.as_second() / 60));
    match member.get(&applied.actor, &job).await {
        Ok(found) => Ok(found.map(|_| time)),
        // An app's own account may have no right to read Jobs.
        Err(ApiError::Rejected(_)) => Ok(None),
        Err(error) => Err(error),
    }
}
