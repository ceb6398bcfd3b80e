//! Brings the sites to a new revision one at a time, standbys first. Each is a trial, which it passes by
//! staying healthy. A revision that fails one goes no further.

mod fallback;
mod trial;

use outrigger_model::{Bug, Claim, ClusterName, Health, RevisionId, Role, Rollout, Site, Traffic, Trial};

use self::trial::judge_trial;
use crate::{
    context::Context,
    data::Data,
    handover, restarts,
    revisions::{known_good_revision, target_revision},
    sites::Sites,
    timers::AppTimers,
};

pub fn advance(context: &Context<'_>, sites: &mut Sites, data: &Data<'_>, timers: &mut AppTimers) -> Rollout {
    let (app, mut rollout) = (context.app, context.app.plan.rollout.clone());
    if app.claim == Claim::Deleted || context.is_suspended() {
        timers.trial = None;
        return rollout;
    }
    let target = target_revision(context.inputs.fleet, context.id, app);
    let earlier_target = rollout.target.replace(target.clone());
    let is_new = earlier_target.as_ref() != Some(target);
    if let Some(earlier) = earlier_target.filter(|_| is_new) {
        fallback::note_abandoned(context, &mut rollout, earlier);
    }
    if is_new {
        (rollout.trial, rollout.has_passed) = (None, false);
    }
    // A halt outlasts a rollback, which it explains. Asking for that revision again gives it a new trial.
    rollout
        .halt
        .take_if(|halt| if halt.revision == *target { is_new } else { halt.revision != app.revision });
    if rollout.history.is_empty() {
        let working = sites.all.iter().filter(|(name, site)| {
            site.traffic == Traffic::Published && sites.is_well(name) && !site.is_stopped()
        });
        rollout.history.extend(working.map(|(_, site)| site.revision.clone()).next());
    }

    assign_at_once(context, sites, &rollout, target, is_new);
    fallback::take_standbys_back(context, sites, &mut rollout);
    fallback::restart_failed_standby(context, sites, timers);
    let has_ever_served = !rollout.history.is_empty() || app.plan.published().next().is_some();
    if rollout.last_good() == Some(target) || !has_ever_served {
        (rollout.trial, timers.trial) = (None, None);
        rollout.halt.take_if(|halt| halt.revision == *target);
    } else {
        judge_trial(context, sites, &mut rollout, target, timers);
        if rollout.trial.is_none() && !rollout.is_halted(target) {
            take_next_step(context, sites, data, &mut rollout, target, timers);
        }
    }
    rollout.history.truncate(app.spec.rollout.history.max(1) as usize);
    rollout
}

fn is_proven(sites: &Sites, target: &RevisionId) -> bool {
    sites
        .all
        .iter()
        .any(|(cluster, site)| site.revision == *target && sites.is_well(cluster) && !site.is_stopped())
}

fn assign(sites: &mut Sites, cluster: &ClusterName, revision: &RevisionId) {
    let Some(site) = sites.all.get_mut(cluster).filter(|site| site.revision != *revision) else { return };
    site.revision = revision.clone();
    // What was known of this revision, from an earlier time there, says nothing of it now.
    site.converged.take_if(|converged| converged == revision);
    if let Some(judgement) = sites.judgements.get_mut(cluster) {
        judgement.is_rolled_out = false;
    }
}

/// The changes that wait for no trial.
fn assign_at_once(
    context: &Context<'_>,
    sites: &mut Sites,
    rollout: &Rollout,
    target: &RevisionId,
    is_new: bool,
) {
    let (fleet, app) = (context.inputs.fleet, context.app);
    let is_good = rollout.last_good() == Some(target);
    let skips_trials = app.spec.rollout.all_at_once || Bug::SkipTrials.is_on();
    let is_halted = rollout.is_halted(target);
    let is_served = sites.all.values().any(|site| site.traffic == Traffic::Published && !site.has_failed());
    let is_worth_a_try = !is_halted && (!is_served || (rollout.trial.is_none() && is_proven(sites, target)));
    let stays_for_its_volume = |cluster: &ClusterName, site: &Site| {
        let halt = rollout.halt.as_ref();
        halt.is_some_and(|halt| halt.revision == site.revision && halt.ran_on_volumes.contains(cluster))
    };
    let choices = sites.all.iter().filter_map(|(cluster, site)| {
        // A failed site that is retiring may be the only place for its own replacement, so it gets fixes too.
        if !(site.is_wanted() || (site.role == Role::Retiring && context.may_recover(cluster, site))) {
            return None;
        }
        let before = app.plan.sites.get(cluster);
        let is_promoted = site.role == Role::Active && before.is_some_and(|old| old.role != Role::Active);
        let revision = match site.health {
            // A site that has yet to start may be a failover's only hope, so it keeps the revision that is known to work.
            health if (is_good || (skips_trials && health != Health::Starting)) && !is_halted => target,
            // It would pass any trial, so it waits for another site's.
            _ if site.is_stopped() => known_good_revision(fleet, context.id, app),
            // It does not serve, so there is nothing to protect, and this may be the fix.
            _ if site.has_failed() && (is_new || is_worth_a_try) => target,
            Health::Starting if is_new && before.is_some() => target,
            _ if is_promoted && (!sites.is_well(cluster) || rollout.is_halted(&site.revision)) => {
                let known_good = known_good_revision(fleet, context.id, app);
                // Going back must neither take down a site that serves, nor put old code on newer data.
                let would_do_harm = stays_for_its_volume(cluster, site)
                    || restarts::stops_a_backend(context, cluster, site, &site.revision, known_good);
                if sites.is_verified(cluster) && would_do_harm { &site.revision } else { known_good }
            }
            _ => &site.revision,
        };
        if fleet.holds_revision(revision) {
            return (*revision != site.revision).then(|| (cluster.clone(), revision.clone()));
        }
        // No agent can fetch that revision, so a site that works stays as it is.
        let is_yet_to_start =
            site.health == Health::Starting && context.is_reporting(cluster) && !site.is_converged();
        let starts_a_writer = is_promoted && app.spec.single_writer.is_some();
        let would_wait_for_ever =
            (is_yet_to_start || starts_a_writer) && !fleet.holds_revision(&site.revision);
        let leaves_a_bad_revision = rollout.is_halted(&site.revision) && *revision != site.revision;
        if !would_wait_for_ever && !leaves_a_bad_revision {
            return None;
        }
        Some((cluster.clone(), fleet.substitute_revision(app)?.clone()))
    });
    for (cluster, revision) in Vec::from_iter(choices) {
        assign(sites, &cluster, &revision);
    }
}

fn take_next_step(
    context: &Context<'_>,
    sites: &mut Sites,
    data: &Data<'_>,
    rollout: &mut Rollout,
    target: &RevisionId,
    timers: &mut AppTimers,
) {
    let is_proven = is_proven(sites, target);
    let wanted = || sites.all.iter().filter(|(_, site)| site.is_wanted() && !site.is_stopped());
    // Once the revision has worked somewhere, a site that is silent or has failed holds nothing up.
    let behind = wanted().filter(|(cluster, site)| {
        site.revision != *target && !site.has_failed() && (context.is_reporting(cluster) || !is_proven)
    });
    let behind = behind
        .min_by_key(|(cluster, site)| (site.traffic == Traffic::Published, !context.is_reporting(cluster)));
    let untried = wanted().find(|(cluster, site)| {
        let matters = context.is_reporting(cluster) && !(site.has_failed() && is_proven);
        // Another trial of a site that only grows to take the traffic would end that move, and so shrink it again.
        let is_growing = rollout.has_passed
            && site.is_converged()
            && site.role == Role::Active
            && site.traffic != Traffic::Published
            && sites.is_verified(cluster);
        site.revision == *target && !sites.is_well(cluster) && !is_growing && matters
    });
    // A site that only has yet to grow is not waited for: the new revision may be what lets it.
    let is_moving = |(cluster, site): (&ClusterName, &Site)| {
        site.role == Role::Active && site.traffic != Traffic::Published && !sites.is_verified(cluster)
    };
    // After `tolerate` such a site is given up, and then the standby is needed as it is.
    let may_be_lost =
        |site: &Site| site.traffic == Traffic::Published && site.health == Health::Unknown && !site.overdue;
    let may_begin = context.app.order.is_none()
        && !sites.all.values().any(may_be_lost)
        && !sites.all.iter().any(is_moving)
        && context.inputs.fleet.holds_revision(target);

    match behind.filter(|(_, site)| site.traffic != Traffic::Published).or(untried).or(behind) {
        Some((cluster, _)) if handover::holds_update(context, sites, data, cluster, timers) => {}
        Some((cluster, site)) if context.is_reporting(cluster) && (may_begin || site.revision == *target) => {
            let cluster = cluster.clone();
            rollout.trial = Some(Trial { cluster: cluster.clone(), had_failed: site.has_failed() });
            assign(sites, &cluster, target);
        }
        None if is_proven => {
            rollout.history.retain(|earlier| earlier != target);
            rollout.history.insert(0, target.clone());
            rollout.abandoned.clear();
        }
        _ => {}
    }
}
