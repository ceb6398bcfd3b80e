//! What a site is told about its CronJobs, and what it says of them.

use outrigger_model::{CronJobReport, CronOrder, CronReport, CronRole, MAX_OBJECTS, WallTime};

use super::{InvalidMessage, MAX_TITLE_BYTES};
use crate::agent::{self, cron_order::Role};

pub fn write_order(order: &CronOrder) -> agent::CronOrder {
    let role = match order.role {
        CronRole::Standby => Role::Standby,
        CronRole::Active => Role::Active,
        CronRole::Owner => Role::Owner,
        CronRole::Independent => Role::Independent,
    };
    agent::CronOrder { term: order.term, role: role.into(), late: order.late.clone() }
}

/// A role from a later release suspends them, which never runs a time twice.
pub fn read_order(message: agent::CronOrder) -> CronOrder {
    let role = match message.role() {
        Role::Unspecified | Role::Standby => CronRole::Standby,
        Role::Active => CronRole::Active,
        Role::Owner => CronRole::Owner,
        Role::Independent => CronRole::Independent,
    };
    CronOrder { term: message.term, role, late: message.late }
}

pub fn write_report(report: &CronReport) -> agent::CronReport {
    let jobs = report.jobs.iter().map(|(title, job)| agent::cron_report::Job {
        title: title.clone(),
        schedule: job.schedule,
        suspended_by_user: job.is_suspended_by_user,
        last_run_ms: job.last_run.map(|time| time.0),
        last_due_ms: job.last_due.map(|time| time.0),
        earlier_due_ms: job.earlier_due.map(|time| time.0),
        has_active_job: job.has_active_job,
        forbids_concurrency: job.forbids_concurrency,
    });
    agent::CronReport { term: report.term, suspended: report.is_suspended, jobs: jobs.collect() }
}

pub fn read_report(message: agent::CronReport) -> Result<CronReport, InvalidMessage> {
    if message.jobs.len() > MAX_OBJECTS || message.jobs.iter().any(|job| job.title.len() > MAX_TITLE_BYTES) {
        return Err(InvalidMessage::Invalid("a list of CronJobs"));
    }
    let jobs = message.jobs.into_iter().map(|job| {
        let report = CronJobReport {
            schedule: job.schedule,
            is_suspended_by_user: job.suspended_by_user,
            last_run: job.last_run_ms.map(WallTime),
            last_due: job.last_due_ms.map(WallTime),
            earlier_due: job.earlier_due_ms.map(WallTime),
            has_active_job: job.has_active_job,
            forbids_concurrency: job.forbids_concurrency,
        };
        (job.title, report)
    });
    Ok(CronReport { term: message.term, is_suspended: message.suspended, jobs: jobs.collect() })
}
