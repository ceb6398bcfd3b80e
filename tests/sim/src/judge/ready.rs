//! `ready-means-ready`: an app whose `FailoverReady` was true in a calm fleet is served as before once a region is
//! lost. `forecasts` holds `whatif` against the same condition.

use std::collections::BTreeSet;

use outrigger_model::status::{Condition, FAILOVER_READY};
use outrigger_model::traffic::Pins;
use outrigger_model::{App, AppId, Fleet};

use super::{
    fail, forecasts,
    recovers::{COMMIT, detection_of_loss, election},
};
use crate::{
    certificate::Flaw,
    clock::{SECOND, Time, at_most, millis},
    cluster::MAX_START,
    counts::Count,
    data,
    env::Env,
    hub::Hub,
    layout::{Node, address},
};

pub const PROMISE: &str = "ready-means-ready";
/// The promise's minute.
const CALM: Time = 60 * SECOND;
/// A site's start, and a second to verify it.
const START: Time = MAX_START + SECOND;

/// What one app's clients are owed after the loss.
pub struct Expectation {
    app: usize,
    region: usize,
    lost_at: Time,
    /// With no election.
    bound: Time,
    /// Those that clients met before the loss.
    certificate_flaws: Vec<Flaw>,
    /// Where a lack of a backend is no worse than before, or could not have been foreseen since nothing ran there.
    may_lack_backend: Vec<usize>,
    /// What to count if it is met.
    kind: Count,
}

pub fn failover_ready(fleet: &Fleet, id: &AppId, app: &App) -> Condition {
    let mut conditions = fleet.app_conditions(id, app, &Pins::default()).into_iter();
    conditions.find(|condition| condition.kind == FAILOVER_READY).expect("every app has this condition")
}

/// For a minute no fault has begun or ended, nobody has written to the hubs, and no workload has been changed.
pub fn is_calm(env: &Env) -> bool {
    let truth = &env.truth;
    env.now >= truth.disturbances[1].max(truth.workloads_changed_at) + CALM
}

pub fn before_loss(env: &mut Env, hubs: &[Option<Hub>], region: usize) {
    if !is_calm(env) {
        return;
    }
    forecasts::check(env, hubs);
    let fleet = env.judge.fleet.clone();
    for (id, app) in &fleet.apps {
        let ready = failover_ready(&fleet, id, app);
        env.tell(format_args!("{id} has FailoverReady {}: {} {}", ready.status, ready.reason, ready.message));
        if ready.status {
            let expectation = expect(env, env.truth.layout.app(id), app, region);
            env.judge.expectations.push(expectation);
        } else {
            env.counts.note(Count::NotReady);
        }
    }
}

fn expect(env: &Env, at: usize, app: &App, region: usize) -> Expectation {
    let (truth, layout) = (&env.truth, &env.truth.layout);
    let site = |cluster: usize| &truth.clusters[cluster].sites[at];
    let is_lost = |cluster: &usize| layout.region(Node::Door(*cluster)) == region;
    let serving = Vec::from_iter(app.plan.published().map(|(name, _)| layout.cluster(name)));
    let has_running_site = app.plan.sites.keys().any(|name| {
        let cluster = layout.cluster(name);
        !is_lost(&cluster) && site(cluster).serving.is_on && app.spec.placement.standby > 0
    });

    let detected = detection_of_loss(truth, &env.judge.fleet, at, app, region);
    let (kind, takeover) = if !serving.iter().any(is_lost) {
        (Count::ReadyUntouched, 0)
    } else if layout.has_data(at) {
        (Count::ReadyWithData, move_of_data(app))
    } else if has_running_site || !serving.iter().all(is_lost) {
        (Count::ReadyWarm, 0)
    } else {
        (Count::ReadyCold, START)
    };
    let lacked_backend = serving.iter().any(|cluster| site(*cluster).lacks_backend.is_on);
    let is_unknown =
        |cluster: usize| !app.plan.sites.contains_key(&layout.clusters[cluster]) || !site(cluster).has_pods;
    Expectation {
        app: at,
        region,
        lost_at: env.now,
        bound: detected + COMMIT + takeover,
        certificate_flaws: serving.iter().filter_map(|cluster| site(*cluster).certificate_flaw).collect(),
        may_lack_backend: (0..truth.clusters.len()).filter(|at| lacked_backend || is_unknown(*at)).collect(),
        kind,
    }
}

/// The site may have to start, and a restore takes a commit. A single writer is fenced first, runs two hooks, and
/// then starts again to write.
fn move_of_data(app: &App) -> Time {
    let Some(writer) = app.spec.single_writer else { return START + COMMIT };
    // A writer may still hold a lease from before an edit shortened it.
    let granted = app.plan.lifecycle.writer_lease.as_ref().and_then(|writer_lease| writer_lease.duration);
    let lease = millis(granted.max(writer.lease).unwrap_or_default());
    let fencing = lease + lease / 9 + COMMIT;
    fencing + 2 * COMMIT + START
}

/// Judges each app whose bound has passed, and returns whether that was the last.
pub fn has_judged_loss(env: &mut Env) -> bool {
    for expectation in std::mem::take(&mut env.judge.expectations) {
        let Expectation { app, region, lost_at, bound, kind, .. } = expectation;
        if env.now <= lost_at + at_most(bound + election(env)(lost_at)) {
            env.judge.expectations.push(expectation);
            continue;
        }
        match check_served(env, &expectation) {
            Ok(()) => env.counts.note(kind),
            Err(what) => {
                let (id, region) = (&env.truth.layout.apps[app], &env.truth.layout.hubs[region]);
                let waited = env.now - lost_at;
                let what =
                    format!("{id} was FailoverReady, and {waited} ms after the loss of {region} {what}");
                fail(env, PROMISE, what);
            }
        }
    }
    env.judge.expectations.is_empty()
}

/// Whichever hub a client asks, and whichever address it takes from the answer.
fn check_served(env: &Env, expectation: &Expectation) -> Result<(), String> {
    let (truth, layout) = (&env.truth, &env.truth.layout);
    let present = (0..layout.hubs.len()).filter(|hub| truth.is_present(Node::Hub(*hub)));
    let answering = present.filter_map(|hub| env.judge.servers[hub].fleet.as_deref());
    let mut reached = BTreeSet::new();
    for app in answering.filter_map(|fleet| fleet.apps.get(&layout.apps[expectation.app])) {
        if app.spec.routes.is_empty() {
            reached.extend(app.plan.published().map(|(name, _)| layout.cluster(name)));
        }
        for route in &app.spec.routes {
            let addresses = app.plan.records.get(&route.hostname);
            let addresses = addresses.ok_or_else(|| format!("{} has no answer", route.hostname))?;
            reached.extend((0..layout.clusters.len()).filter(|at| addresses.contains(&address(*at))));
        }
    }
    if reached.is_empty() {
        return Err("no hub leads to it".to_owned());
    }
    reached.into_iter().try_for_each(|cluster| {
        let name = &layout.clusters[cluster];
        check_site(env, expectation, cluster).map_err(|fault| format!("clients go to {name}, which {fault}"))
    })
}

fn check_site(env: &Env, expectation: &Expectation, cluster: usize) -> Result<(), String> {
    let truth = &env.truth;
    let site = &truth.clusters[cluster].sites[expectation.app];
    if truth.layout.region(Node::Door(cluster)) == expectation.region {
        return Err("is lost".to_owned());
    }
    if !site.serving.is_on {
        return Err("does not serve".to_owned());
    }
    if let Some(flaw) = site.certificate_flaw.filter(|flaw| !expectation.certificate_flaws.contains(flaw)) {
        return Err(format!("has a worse certificate: {flaw:?}"));
    }
    if site.lacks_backend.is_on && !expectation.may_lack_backend.contains(&cluster) {
        return Err("lacks a backend".to_owned());
    }
    // `keeps-data` judges what the client finds there before each of its writes.
    if truth.layout.has_data(expectation.app) && data::reached(env) != Some(cluster) {
        return Err("takes no writes".to_owned());
    }
    Ok(())
}
