//! Takes an edit of a route from site to site, so that a slip in it costs no site its health and no app its failover.

use std::time::Duration;

use outrigger_model::session::Availability;
use outrigger_model::{
    Claim, ClusterName, Health, Rollout, RouteEdit, Site, Traffic, timers::DETECTION_WINDOW,
};

use crate::{
    context::Context,
    evidence::gather,
    reason::Waiting,
    sites::Sites,
    timers::RouteEditTimers,
    verdict::{agents_word, failing_votes},
};

/// Longer than a site takes to count as recovered, so that failed trials never add up to `tolerate`.
const RETRY: Duration = Duration::from_secs(60);
/// How long after a failed trial agents may still report what they found with the edit.
const RECOVERY: Duration = Duration::from_secs(10);

/// A site that fails while it tries an edit goes back to the earlier route, and is judged by that.
pub fn withhold_verdict(context: &Context<'_>, cluster: &ClusterName, site: &mut Site) {
    let plan = &context.app.plan;
    let is_on_trial = plan.edits.route_edit.as_ref().is_some_and(|edit| {
        let is_recovering = edit.recovering.as_ref() == Some(cluster) && context.is_reporting(cluster);
        is_recovering || edit.trial.as_ref() == Some(cluster)
    });
    let was_down = plan.sites.get(cluster).is_some_and(|before| before.health == Health::Down);
    if is_on_trial && site.health == Health::Down && !was_down {
        site.health = Health::Degraded;
    }
}

/// `None` once every site is to go by the spec. Call it after the sites have their revisions.
pub fn advance(
    context: &Context<'_>,
    sites: &mut Sites,
    rollout: &Rollout,
    timers: &mut RouteEditTimers,
) -> Option<Box<RouteEdit>> {
    let pending = context.app.plan.edits.route_edit.clone().filter(|_| context.app.claim != Claim::Deleted);
    let edit = pending.and_then(|edit| match &edit.revision {
        Some(revision) => {
            let mut working = sites.all.values().filter(|site| site.is_wanted() && !site.has_failed());
            let is_everywhere =
                rollout.last_good() == Some(revision) && working.all(|site| site.revision == *revision);
            (!is_everywhere).then_some(edit)
        }
        None => try_out(context, sites, *edit, timers).map(Box::new),
    });
    for (cluster, site) in &mut sites.all {
        site.has_earlier_routes = edit.as_ref().is_some_and(|edit| !edit.is_taken_by(cluster, site));
    }
    edit
}

pub fn waiting(edit: &RouteEdit) -> Option<Waiting> {
    Some(Waiting::RouteTrial(edit.hostnames(), edit.trial.clone()?))
}

fn try_out(
    context: &Context<'_>,
    sites: &Sites,
    mut edit: RouteEdit,
    timers: &mut RouteEditTimers,
) -> Option<RouteEdit> {
    let now = context.inputs.now;
    let Some(cluster) = edit.trial.clone() else {
        timers.passing.track(false, now);
        // The earlier route works nowhere, so the edit may be what mends it.
        if edit.failure.is_none() && sites.all.values().filter(|site| site.is_wanted()).all(Site::has_failed)
        {
            return None;
        }
        if timers.failed.has_held(edit.failure.is_some(), RECOVERY, &context.clock) {
            edit.recovering = None;
        }
        if timers.failed.has_held(edit.failure.is_some(), RETRY, &context.clock) || edit.failure.is_none() {
            let able = sites.all.iter().filter(|(cluster, site)| {
                site.is_wanted() && sites.is_verified(cluster) && !site.is_stopped()
            });
            let first = able.min_by_key(|(_, site)| site.traffic == Traffic::Published);
            edit.trial = first.map(|(cluster, _)| cluster.clone());
        }
        return Some(edit);
    };
    timers.failed.track(false, now);
    let site = sites.all.get(&cluster).filter(|site| site.is_wanted() && context.is_reporting(&cluster));
    let Some(site) = site else { return Some(RouteEdit { trial: None, ..edit }) };
    let evidence = gather(context, &cluster, site);
    let cause = if evidence.availability().is_some_and(|found| found != Availability::Available) {
        agents_word(&evidence)
    } else if evidence.passes == 0 && !evidence.fails.is_empty() {
        failing_votes(&evidence)
    } else {
        // Until the agents have had the time to fail it, they may still be speaking of the earlier route.
        let soak = context.app.spec.rollout.soak.max(DETECTION_WINDOW);
        let has_passed = timers.passing.has_held(sites.is_verified(&cluster), soak, &context.clock);
        return (!has_passed).then_some(edit);
    };
    let failure = Some(format!("in {cluster}: {cause}"));
    Some(RouteEdit { trial: None, failure, recovering: Some(cluster), ..edit })
}
