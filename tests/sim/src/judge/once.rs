//! `once`: each scheduled time runs once, runs late, or is an alert.

use std::collections::{BTreeMap, BTreeSet};

use outrigger_model::{Claim, EventKind, Fleet, Link, STARTING_DEADLINE};

use super::fail;
use crate::{
    clock::{SECOND, Time, millis},
    counts::Count,
    cron::PERIOD,
    env::Env,
};

/// How long after a later time has run an earlier one must have been reported, once all is calm.
const REPORTING: Time = 30 * SECOND;

#[derive(Default)]
pub struct Ledger {
    /// By scheduled time: the cluster that first ran it, and whether that was cut off and alive.
    runs: BTreeMap<Time, (usize, bool)>,
    /// The clusters that the hubs replaced as lost, and that have not suspended the CronJob since.
    replaced: BTreeSet<usize>,
    /// By scheduled time: a cluster that would have run it, had it been awake.
    slept: BTreeMap<Time, usize>,
    /// The latest time that has run since the app was last deleted or forgotten.
    last_run: Option<Time>,
    /// The times that were passed over, and that no alert has followed yet.
    unreported: BTreeSet<Time>,
    alerted_at: Time,
}

pub fn note_change(env: &mut Env, before: &Fleet, after: &Fleet) {
    let Some(id) = env.truth.layout.cron_app.map(|app| &env.truth.layout.apps[app]) else { return };
    let ledger = &mut env.judge.once;
    if after.apps.get(id).is_none_or(|app| app.claim == Claim::Deleted) {
        ledger.last_run = None;
        ledger.unreported.clear();
    }
    let owner = |fleet: &Fleet| fleet.apps.get(id)?.plan.cron.as_ref()?.owner.clone();
    if let Some(former) = owner(before).filter(|former| owner(after).as_ref() != Some(former)) {
        let site = after.apps.get(id).and_then(|app| app.plan.sites.get(&former));
        let is_unheard = [before, after].iter().any(|fleet| fleet.link(&former) != Link::Reporting);
        if after.apps.contains_key(id) && site.is_none_or(|site| site.has_failed()) && is_unheard {
            ledger.replaced.insert(env.truth.layout.cluster(&former));
        }
    }
    for event in after.trail.events.iter().rev().take_while(|event| event.sequence > before.last_event()) {
        match event.note.kind {
            EventKind::ScheduleMissed => {
                ledger.alerted_at = env.now;
                ledger.unreported.clear();
                env.counts.note(Count::MissedTime);
            }
            EventKind::CronJobsMoved => env.counts.note(Count::CronHandover),
            _ => {}
        }
    }
}

fn is_taken_for_lost(env: &Env, app: usize, cluster: usize) -> bool {
    let (fleet, name) = (&env.judge.fleet, &env.truth.layout.clusters[cluster]);
    let site = fleet.apps.get(&env.truth.layout.apps[app]).and_then(|app| app.plan.sites.get(name));
    site.is_some_and(|site| site.has_failed()) && fleet.link(name) != Link::Reporting
}

/// The hubs owe an alert for what a site misses once they have found it lost.
pub fn slept_through(env: &mut Env, app: usize, cluster: usize, time: Time) {
    if !is_taken_for_lost(env, app, cluster) {
        env.judge.once.slept.insert(time, cluster);
    }
}

pub fn job_started(env: &mut Env, app: usize, cluster: usize, time: Time) {
    let seems_lost = is_taken_for_lost(env, app, cluster);
    let (ledger, clusters) = (&mut env.judge.once, &env.truth.clusters);
    let cron_job = |at: usize| clusters[at].sites[app].cron_job.as_ref();
    ledger.replaced.retain(|at| cron_job(*at).is_some_and(|job| !job.is_suspended()));
    let is_late = env.now - time > millis(STARTING_DEADLINE);
    if is_late {
        env.counts.note(Count::LateRun);
    }
    // The docs' limits: a site that seems lost and is alive, or has just thawed, or was lost amid a late run.
    let was_running_late =
        cron_job(cluster).and_then(|job| job.order.as_ref()).is_some_and(|order| !order.late.is_empty());
    let is_replaced = ledger.replaced.contains(&cluster);
    let is_exempt = (is_replaced || seems_lost) && (!is_late || was_running_late);
    let first = ledger.runs.get(&time).copied();
    ledger.runs.entry(time).or_insert((cluster, is_exempt));
    ledger.unreported.remove(&time);

    if let Some(last) = ledger.last_run {
        // Kubernetes itself passes over all but the latest of the times that a cluster slept through.
        let skipped = (last + PERIOD..time).step_by(PERIOD as usize);
        let owed = skipped
            .filter(|skipped| *skipped > ledger.alerted_at && ledger.slept.get(skipped) != Some(&cluster));
        ledger.unreported.extend(Vec::from_iter(owed));
    }
    let is_declared =
        env.judge.fleet.apps.get(&env.truth.layout.apps[app]).is_some_and(|app| app.claim != Claim::Deleted);
    if is_declared && !(is_exempt && is_replaced) {
        ledger.last_run = ledger.last_run.max(Some(time));
    }
    let names = &env.truth.layout.clusters;
    let (name, at) = (names[cluster].clone(), time / SECOND);
    let double =
        first.filter(|(other, was_exempt)| !is_exempt && !was_exempt && !ledger.replaced.contains(other));
    let double =
        double.map(|(other, _)| format!("the time {at} s ran in {}, and again in {name}", names[other]));
    env.tell(format_args!("{name} runs the CronJob for {at} s"));
    if let Some(what) = double {
        fail(env, "once", what);
    }
}

/// For a fleet that has come to rest.
pub fn check_nothing_is_missed(env: &Env) -> Result<(), String> {
    if env.truth.layout.cron_app.is_none() {
        return Ok(());
    }
    let ledger = &env.judge.once;
    if let Some(time) = ledger.unreported.iter().find(|time| !ledger.runs.contains_key(time)) {
        return Err(format!("the time {} s never ran, and no alert said so", time / SECOND));
    }
    match ledger.runs.last_key_value() {
        Some((time, _)) if env.now < time + PERIOD + REPORTING => Ok(()),
        _ => Err("the CronJob runs nowhere".to_owned()),
    }
}
