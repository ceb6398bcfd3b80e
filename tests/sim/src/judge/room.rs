//! `fits`: no site is started, but by an order or on the app's own data, in a cluster that has no room for it.

use outrigger_model::{App, AppId, ClusterName, Division, Fleet, Health, Role, Site};

use super::{fail, moves::STALENESS};
use crate::{
    clock::{Time, at_most},
    counts::Count,
    env::Env,
    revision::replicas,
};

pub fn check_decision(env: &mut Env, decided_at: Time, before: &Fleet, after: &Fleet) {
    for at in 0..env.truth.clusters.len() {
        let (cluster, name) = (&env.truth.clusters[at], &env.truth.layout.clusters[at]);
        let is_known = cluster.limit_changed_at + at_most(STALENESS) < decided_at;
        let Some(limit) = cluster.limit.filter(|_| is_known) else { continue };
        let pairs = || after.apps.iter().filter_map(|(id, new)| Some((id, &**before.apps.get(id)?, &**new)));
        let starts = |(id, old, new): &(&AppId, &App, &App)| {
            // A copy that was left running there holds its room already.
            let held = cluster.scheduled().nth(env.truth.layout.app(id)).unwrap_or(0);
            held < least_pods(name, old, new)
                && !has_no_choice(name, old)
                && !old.plan.sites.contains_key(name)
                && new.plan.sites.contains_key(name)
        };
        let Some((id, ..)) = pairs().find(starts) else { continue };
        let pods: u32 = pairs().map(|(_, old, new)| least_pods(name, old, new)).sum();
        if pods > limit {
            let what =
                format!("{id} starts in {name}, which is then to hold {pods} pods with room for {limit}");
            return fail(env, "fits", what);
        }
        env.counts.note(Count::TightFit);
    }
}

/// An app waits for room where it has left its data, its writer or its CronJobs.
fn has_no_choice(cluster: &ClusterName, app: &App) -> bool {
    let has_data = app.plan.data.as_ref().is_some_and(|record| record.current.contains(cluster));
    let has_writer =
        app.plan.lifecycle.writer_lease.as_ref().is_some_and(|writer| writer.cluster == *cluster);
    let has_cron_jobs = app.plan.cron.as_ref().is_some_and(|cron| cron.owner.as_ref() == Some(cluster));
    app.order.is_some() || has_data || has_writer || has_cron_jobs
}

/// The least that the planner must have counted for one app.
fn least_pods(cluster: &ClusterName, old: &App, new: &App) -> u32 {
    let pods = |site: &Site| {
        let is_given_up = site.role == Role::Removing || (site.health == Health::Starting && site.overdue);
        if is_given_up { 0 } else { replicas(&site.revision, &site.shape) }
    };
    match (old.plan.sites.get(cluster), new.plan.sites.get(cluster)) {
        (Some(was), Some(site)) => pods(was).min(pods(site)),
        (None, Some(_)) if has_no_choice(cluster, old) => 0,
        (None, Some(site)) if new.spec.placement.division == Division::Copied => pods(site),
        (None, Some(_)) => 1,
        (_, None) => 0,
    }
}
