//! What a live CronJob says about the times that it has run and missed. Pure.

use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};
use jiff::Timestamp;
use outrigger_manifests::{items, text};
use outrigger_model::{CronJobReport, PAST_STARTING_DEADLINE, WallTime};

use super::{Followed, schedule::Schedule};
use crate::member::{Live, is_ours};

pub fn wall(time: Timestamp) -> WallTime {
    WallTime(time.as_millisecond().try_into().unwrap_or(0))
}

pub fn report(followed: &Followed, live: &Live, now: Timestamp) -> CronJobReport {
    let (spec, status) = (&live.0["spec"], &live.0["status"]);
    let last_run = text(&status["lastScheduleTime"]).parse::<Timestamp>().ok();
    // A controller that reads the schedule in another time zone runs none of the times that we would expect.
    let agrees = |schedule: &Schedule| {
        !spec["timeZone"].is_null() || last_run.is_none_or(|run| is_in_step(schedule, run, live))
    };
    let schedule = Schedule::of(&live.0).filter(agrees);
    let last_due = schedule
        .as_ref()
        .and_then(|schedule| schedule.at_or_before(now.checked_sub(PAST_STARTING_DEADLINE).ok()?));
    let is_suspended_by_hand =
        spec["suspend"] == true && live.managers_of(&["f:spec", "f:suspend"]).any(|entry| !is_ours(entry));
    let described = format!("{} {}", text(&spec["schedule"]), text(&spec["timeZone"]));
    let hash = digest(&SHA256, described.as_bytes());
    CronJobReport {
        schedule: hash.as_ref().first_chunk().copied().map_or(0, u64::from_be_bytes),
        is_suspended_by_user: followed.is_declared_suspended || is_suspended_by_hand,
        last_run: last_run.map(wall),
        last_due: last_due.map(wall),
        earlier_due: schedule.zip(last_due).and_then(|(schedule, due)| schedule.before(due)).map(wall),
        has_active_job: !items(&status["active"]).is_empty(),
        forbids_concurrency: spec["concurrencyPolicy"] == "Forbid",
    }
}

/// A run from before we last wrote the CronJob may be of an earlier schedule, and says nothing.
fn is_in_step(schedule: &Schedule, run: Timestamp, live: &Live) -> bool {
    let written = live.managers().iter().find(|entry| is_ours(entry));
    let written = written.and_then(|entry| text(&entry["time"]).parse::<Timestamp>().ok());
    schedule.at_or_before(run) == Some(run) || written.is_some_and(|written| run < written)
}

/// How long until the report may change by the clock: a time comes, its Job starts, or its deadline passes.
pub fn steady_for(live: &Live, now: Timestamp) -> Option<Duration> {
    let past_deadline = now.checked_sub(PAST_STARTING_DEADLINE + Duration::from_secs(2)).ok()?;
    let next = Schedule::of(&live.0)?.after(past_deadline)?;
    Some(next.duration_since(now).try_into().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::object::ObjectRef;

    #[test]
    fn a_time_is_due_only_once_no_controller_can_still_start_it() {
        let object = ObjectRef::new("batch/v1", "CronJob", "demo", "a");
        let followed = Followed { object, title: "CronJob a".into(), is_declared_suspended: false };
        let at = |time: &str| format!("2027-01-02T{time}Z").parse::<Timestamp>().unwrap();
        // The time now, the last run, and the latest time that is due.
        let cases = [
            ("12:00:14", "06:00:00", Some("06:00:00")),
            ("12:00:15", "06:00:00", Some("12:00:00")),
            // Its controller is in another time zone.
            ("12:00:15", "07:00:00", None),
        ];
        for (now, last_run, due) in cases {
            let live = Live(
                json!({"spec": {"schedule": "0 */6 * * *"}, "status": {"lastScheduleTime": at(last_run).to_string()}}),
            );
            assert_eq!(report(&followed, &live, at(now)).last_due, due.map(at).map(wall), "{now} {last_run}");
        }
    }
}
