//! Has a scheduled time that no site ran run late, or else reports it as missed. The hubs decide this, because an agent
//! that has just thawed cannot know whether its site is still the owner.

use std::time::Duration;

use outrigger_model::{
    ClusterName, CronJobPlan, CronJobReport, CronPlan, EventKind, LateRun, Note, Site, WallTime,
};

use super::{Cron, report_of};
use crate::{context::Context, sites::Sites, timers::AppTimers};

/// How long the owner has to start a late run.
const LATE_RUN_TIMEOUT: Duration = Duration::from_secs(60);

impl Cron {
    /// An owner that has failed out of sight may be sleeping through its times.
    pub(super) fn note_failed_owner(&mut self, context: &Context<'_>, sites: &Sites, plan: &mut CronPlan) {
        let Some(owner) = plan.owner.clone() else { return };
        if report_of(context, &owner).is_none()
            && sites.all.get(&owner).is_some_and(Site::has_failed)
            && !plan.jobs.values().all(|job| job.was_interrupted)
        {
            self.take_over_accounts(context, plan, &owner, false);
        }
    }

    /// Notes what the outgoing owner has run. A lost one may have run more than it last reported.
    pub(super) fn take_over_accounts(
        &mut self,
        context: &Context<'_>,
        plan: &mut CronPlan,
        owner: &ClusterName,
        is_lost: bool,
    ) {
        let report = context.inputs.observations.last_site_report(owner, context.id);
        let report = report.and_then(|report| report.cron.as_ref());
        // The CronJobs of an app that was declared again may move before they have been taken note of.
        for (title, seen) in report.iter().flat_map(|report| &report.jobs) {
            if !seen.is_suspended_by_user {
                plan.jobs.entry(title.clone()).or_insert_with(|| first_seen(seen));
            }
        }
        let mut missed = Vec::new();
        for (title, job) in &mut plan.jobs {
            let seen = report.and_then(|report| report.jobs.get(title));
            let last_run = seen.and_then(|seen| seen.last_run);
            missed.extend(
                seen.filter(|_| job.late.is_none())
                    .and_then(|seen| check_next_run(title, job, seen, last_run)),
            );
            job.accounted_until = job.accounted_until.max(last_run);
            job.was_interrupted = true;
            missed.extend(self.end_late_run(title, job, last_run, is_lost));
        }
        self.report_missed(context, plan, missed);
    }

    pub(super) fn account_for_missed_times(
        &mut self,
        context: &Context<'_>,
        sites: &Sites,
        plan: &mut CronPlan,
        timers: &mut AppTimers,
    ) {
        let Some(owner) = plan.owner.clone().filter(|_| !plan.is_suspending) else { return };
        let report = report_of(context, &owner);
        let is_in_effect = report.is_some_and(|report| report.term == plan.term);
        let has_late_run = plan.jobs.values().any(|job| job.late.is_some());
        let is_overdue =
            timers.cron.late.has_held(has_late_run && is_in_effect, LATE_RUN_TIMEOUT, &context.clock);
        let Some(report) = report else { return };
        if is_in_effect {
            plan.jobs.retain(|title, _| report.jobs.contains_key(title));
        }

        let mut missed = Vec::new();
        for (title, seen) in &report.jobs {
            // A former owner that has come back may have run more than was known.
            let reports = sites.all.keys().filter_map(|cluster| report_of(context, cluster)?.jobs.get(title));
            let last_run = reports.filter_map(|other| other.last_run).max();
            let job = plan.jobs.entry(title.clone()).or_default();
            // An override may keep it suspended until the site has become the active one.
            if seen.is_suspended_by_user && is_in_effect {
                *job = CronJobPlan::default();
            } else if job.schedule != Some(seen.schedule) {
                if !seen.is_suspended_by_user {
                    *job = first_seen(seen);
                }
            } else if job.late.is_some() {
                missed.extend(self.end_late_run(title, job, last_run, is_overdue));
            } else {
                missed.extend(check_next_run(title, job, seen, last_run));
                missed.extend(catch_up(context.inputs.wall, title, job, seen, last_run, plan.lost_at));
                if job.late.is_some() {
                    timers.cron.late = Default::default();
                }
            }
        }
        self.report_missed(context, plan, missed);
    }

    /// Returns what to report as missed.
    fn end_late_run(
        &mut self,
        title: &str,
        job: &mut CronJobPlan,
        last_run: Option<WallTime>,
        gives_up: bool,
    ) -> Option<String> {
        let time = job.late?.time;
        if last_run < Some(time) && !gives_up {
            return None;
        }
        job.late = None;
        if last_run == Some(time) {
            self.notes.push(Note::new(EventKind::ScheduleRanLate, format!("{title} ran late for {time}")));
            return None;
        }
        Some(format!("{title} was not seen to run for {time}"))
    }

    fn report_missed(&mut self, context: &Context<'_>, plan: &mut CronPlan, missed: Vec<String>) {
        for what in missed {
            plan.missed_at = Some(context.inputs.wall);
            let message =
                format!("{what}; if that work is not done, start it with `kubectl create job --from`");
            self.notes.push(Note::new(EventKind::ScheduleMissed, message));
        }
    }
}

/// Times from before a CronJob was made, resumed or given this schedule were never due.
fn first_seen(seen: &CronJobReport) -> CronJobPlan {
    CronJobPlan { schedule: Some(seen.schedule), accounted_until: seen.last_due, ..CronJobPlan::default() }
}

/// A controller that resumes runs the latest time at once, and its status then shows no trace of earlier ones.
fn check_next_run(
    title: &str,
    job: &mut CronJobPlan,
    seen: &CronJobReport,
    last_run: Option<WallTime>,
) -> Option<String> {
    if !job.was_interrupted || last_run <= job.accounted_until {
        return None;
    }
    job.was_interrupted = false;
    let accounted_until = std::mem::replace(&mut job.accounted_until, last_run);
    // The last run may be an old one of a former owner, so that nothing here tells the time before it.
    let before_it =
        [seen.last_due, seen.earlier_due].into_iter().find(|due| *due < last_run).unwrap_or(last_run);
    Some(describe_gap(title, accounted_until, before_it.filter(|_| before_it > accounted_until)?))
}

fn describe_gap(title: &str, after: Option<WallTime>, up_to: WallTime) -> String {
    match after {
        Some(after) => {
            format!("{title} was not seen to run for all of its times after {after}, up to {up_to}")
        }
        None => format!("{title} was not seen to run for all of its times up to {up_to}"),
    }
}

/// Like Kubernetes, it runs only the latest of several times. Returns what to report as missed.
fn catch_up(
    now: WallTime,
    title: &str,
    job: &mut CronJobPlan,
    seen: &CronJobReport,
    last_run: Option<WallTime>,
    owner_lost_at: Option<WallTime>,
) -> Option<String> {
    let accounted_until = job.accounted_until.max(last_run);
    let time = seen.last_due.filter(|due| Some(*due) > accounted_until)?;
    if seen.forbids_concurrency && seen.has_active_job {
        return None;
    }
    job.accounted_until = Some(time);
    if Some(time) <= owner_lost_at {
        return Some(format!("{}, when its site was lost", describe_gap(title, accounted_until, time)));
    }
    // Twice the timeout, so that a member whose clock is ahead still takes it.
    let deadline = now.since(time) + LATE_RUN_TIMEOUT * 2;
    job.late = Some(LateRun { time, deadline_seconds: deadline.as_secs() });
    // Its own policy skips the times that come while a Job runs.
    let skips_by_policy = seen.forbids_concurrency && seen.last_run == accounted_until;
    let earlier = seen.earlier_due.filter(|due| Some(*due) > accounted_until && !skips_by_policy)?;
    Some(describe_gap(title, accounted_until, earlier))
}
