//! Decides when a site that is no longer wanted may be deleted.

use std::time::Duration;

use outrigger_model::{Bug, Claim, ClusterName, FormerTtl, Health, Role, Traffic};

use crate::{
    confirmation::awaited,
    context::Context,
    freeze,
    reason::{Retiring, Waiting},
    sites::{Sites, Wanted, is_given_up},
    timers::AppTimers,
};

/// Moves each retiring site on to `Removing` when that is safe, and says what the rest wait for.
pub fn retire(
    context: &Context<'_>,
    sites: &mut Sites,
    wanted: &Wanted,
    is_held: bool,
    with_cron_jobs: &[ClusterName],
    timers: &mut AppTimers,
) -> Option<Waiting> {
    let app = context.app;
    let is_deleted = app.claim == Claim::Deleted;
    let are_wanted_sound = are_sound(sites, wanted);
    let is_frozen = freeze::holds_still(context, sites);
    let given_up =
        Vec::from_iter(sites.all.keys().filter(|name| is_given_up(context, sites, wanted, name)).cloned());
    let is_replaced = |cluster: &ClusterName| {
        let enough = if context.is_draining(cluster) { 1 } else { wanted.active_count };
        is_deleted || (are_wanted_sound && wanted.active.len() >= enough) || given_up.contains(cluster)
    };
    // A hub that is cut off may still be sending clients to the old site. For a deleted app that is no loss.
    let has_left_dns = sites.all.values().any(|site| site.traffic == Traffic::Withdrawn);
    let matters = has_left_dns && !is_deleted && app.longest_ttl().is_some();
    let unconfirmed = matters.then(|| awaited(context, app.traffic_changed_at)).flatten();
    let drain = app.longest_ttl().map_or(Duration::ZERO, |ttl| ttl.saturating_add(app.spec.failover.drain));

    let mut waiting = None;
    for (cluster, site) in &mut sites.all {
        let was_withdrawn =
            app.plan.sites.get(cluster).is_some_and(|before| before.traffic == Traffic::Withdrawn);
        let may_be_answered = app.plan.keeps_last_answer() && !is_deleted && !given_up.contains(cluster);
        let is_draining =
            was_withdrawn && site.traffic == Traffic::Withdrawn && unconfirmed.is_none() && !may_be_answered;
        let has_drained = timers.site(cluster).draining.has_held(is_draining, drain, &context.clock)
            && app.plan.edits.former_ttl.is_none();
        // The rollout, which has had its turn, goes by this.
        if std::mem::replace(&mut timers.site(cluster).has_drained, has_drained) != has_drained {
            context.clock.requeue_after(Duration::ZERO);
        }
        if has_drained {
            sites.drained.insert(cluster.clone());
        }
        let wait = match site.role {
            Role::Active | Role::Standby => None,
            Role::Removing => Some(awaiting_agent(context, cluster)),
            Role::Retiring if is_held => None,
            Role::Retiring if is_frozen => Some(Retiring::Frozen),
            Role::Retiring if context.is_suspended() && !is_deleted => Some(Retiring::Suspended),
            Role::Retiring if !is_replaced(cluster) => Some(Retiring::NotReplaced),
            Role::Retiring if with_cron_jobs.contains(cluster) => Some(Retiring::CronJobs),
            Role::Retiring
                if has_drained || site.traffic == Traffic::Never || Bug::RemoveWithoutDrain.is_on() =>
            {
                site.role = Role::Removing;
                Some(awaiting_agent(context, cluster))
            }
            Role::Retiring => Some(unconfirmed.clone().map_or(Retiring::Draining, Retiring::Unconfirmed)),
        };
        waiting = waiting.or(wait.map(|wait| Waiting::Removal(cluster.clone(), wait)));
    }
    waiting
}

/// The TTL from before an edit, for as long as an answer that carried it may still be in use.
pub fn former_ttl(context: &Context<'_>, timers: &mut AppTimers) -> Option<FormerTtl> {
    let (app, now) = (context.app, context.inputs.now);
    let former = app.plan.edits.former_ttl?;
    let (edit, confirmed) = &mut timers.former_ttl;
    if std::mem::replace(edit, former.lowered_at) != former.lowered_at {
        confirmed.track(false, now);
    }
    let is_confirmed = app.claim == Claim::Deleted || awaited(context, former.lowered_at).is_none();
    (!confirmed.has_held(is_confirmed, former.ttl.saturating_add(app.spec.failover.drain), &context.clock))
        .then_some(former)
}

fn are_sound(sites: &Sites, wanted: &Wanted) -> bool {
    // A site that lacks a backend will do, as will one whose agent is silent and so might, unless
    // one that has them all would be removed for it.
    let whole_site_retires =
        sites.all.values().any(|site| site.role == Role::Retiring && site.health == Health::Healthy);
    let is_sound = |cluster| {
        (sites.all.get(cluster)).is_some_and(|site| match site.health {
            _ if site.has_failed() => false,
            Health::Healthy => true,
            Health::Unobserved => !whole_site_retires,
            _ => sites.is_verified(cluster) && !whole_site_retires,
        })
    };
    wanted.active.iter().chain(&wanted.standby).all(is_sound)
}

fn awaiting_agent(context: &Context<'_>, cluster: &ClusterName) -> Retiring {
    if context.is_reporting(cluster) { Retiring::Removing } else { Retiring::Silent(cluster.clone()) }
}
