//! Planned moves that nobody has ordered: away from a site that lacks a backend, or that an update is about to take
//! down. Such a site has not failed, so it is left only for a standby that is better, and only if that loses nothing.

use outrigger_model::{Claim, ClusterName, Role, Site, Traffic};

use crate::{
    context::Context,
    data::{Data, Loss},
    evidence::own_report,
    restarts::disruptive_update,
    sites::{Handover, Sites},
    target,
    timers::AppTimers,
};

/// A single writer stops for a move just as it does for an update, so it gains nothing by one.
fn is_allowed(context: &Context<'_>, data: &Data<'_>) -> bool {
    let app = context.app;
    context.is_automatic()
        && app.claim != Claim::Deleted
        && app.order.is_none()
        && app.spec.single_writer.is_none()
        && data.allows_two_sites()
}

/// One at a time.
pub fn choose(context: &Context<'_>, sites: &Sites, data: &Data<'_>) -> Option<Handover> {
    if !is_allowed(context, data) {
        return None;
    }
    let rollout = &context.app.plan.rollout;
    let is_next_in_turn = rollout.has_passed && rollout.trial.is_none();
    let serving =
        sites.all.iter().filter(|(_, site)| site.traffic == Traffic::Published && !site.has_failed());
    for (from, site) in serving {
        let hand_over = |cause: String, is_better: &dyn Fn(&ClusterName, &Site) -> bool| {
            let standbys = sites.all.iter().filter(|(cluster, standby)| {
                is_better(cluster, standby) && could_take_over(context, sites, data, cluster, standby)
            });
            let (to, _) = standbys.min_by_key(|(cluster, _)| context.preference(cluster))?;
            Some(Handover { from: from.clone(), to: to.clone(), cause })
        };
        if sites.judgement(from).has_lacked_backends_too_long {
            let missing = |cluster: &ClusterName| Some(&own_report(context, cluster)?.missing_backends);
            // A standby that lacks some other backend would be left in its turn, and so on for ever.
            let lacks_less = |cluster: &ClusterName, _: &Site| {
                let both = missing(cluster).zip(missing(from));
                both.is_some_and(|(there, here)| there.is_subset(here) && there != here)
            };
            if let Some(handover) = hand_over(format!("is Degraded ({})", site.reason), &lacks_less) {
                return Some(handover);
            }
        }
        if is_next_in_turn && let Some(revision) = disruptive_update(context, from, site) {
            let runs_it = |cluster: &ClusterName, standby: &Site| {
                standby.revision == *revision && is_well_or_growing(sites, cluster, standby)
            };
            let cause = format!("would be down while it takes revision {}", revision.short());
            if let Some(handover) = hand_over(cause, &runs_it) {
                return Some(handover);
            }
        }
    }
    None
}

/// A standby that has been chosen is not rolled out while it grows to its active size. That must not end the move.
fn is_well_or_growing(sites: &Sites, cluster: &ClusterName, site: &Site) -> bool {
    sites.is_well(cluster) || site.role == Role::Active
}

fn could_take_over(
    context: &Context<'_>,
    sites: &Sites,
    data: &Data<'_>,
    cluster: &ClusterName,
    site: &Site,
) -> bool {
    site.is_wanted()
        && site.traffic != Traffic::Published
        && sites.is_verified(cluster)
        && context.member(cluster).is_some()
        && !context.is_draining(cluster)
        && target::fault(context, cluster, Some(site)).is_none()
        && data.takeover(cluster, data.terms(cluster)).is_ok_and(|takeover| takeover.loss == Loss::Nothing)
}

/// Whether an app with no standby is to have one for the time being, for its traffic to go to during an update.
pub fn needs_a_standby(context: &Context<'_>, sites: &Sites, data: &Data<'_>) -> bool {
    let mut serving = sites.all.iter().filter(|(_, site)| site.traffic == Traffic::Published);
    is_allowed(context, data)
        && serving.any(|(cluster, site)| disruptive_update(context, cluster, site).is_some())
}

/// Whether a site's update must wait for its clients to leave. They get `startTimeout` for that, so that a move which
/// cannot end does not stop the rollout for good.
pub fn holds_update(
    context: &Context<'_>,
    sites: &Sites,
    data: &Data<'_>,
    cluster: &ClusterName,
    timers: &mut AppTimers,
) -> bool {
    let Some(site) = sites.all.get(cluster) else { return false };
    let has_clients = match site.traffic {
        Traffic::Never => false,
        Traffic::Withdrawn => !timers.site(cluster).has_drained,
        Traffic::Published => {
            let may_take_them = |(other, standby): (&ClusterName, &Site)| {
                // After a failover the site that was left may return, and until then this one is all there is.
                let may_return =
                    standby.is_wanted() && standby.has_failed() && standby.traffic == Traffic::Withdrawn;
                let is_ready = is_well_or_growing(sites, other, standby)
                    && could_take_over(context, sites, data, other, standby);
                other != cluster && (is_ready || may_return)
            };
            is_allowed(context, data) && sites.all.iter().any(may_take_them)
        }
    };
    let held = &mut timers.site(cluster).update_held;
    let Some(revision) = disruptive_update(context, cluster, site).filter(|_| has_clients) else {
        *held = None;
        return false;
    };
    // The wait starts again for another revision, and when traffic comes or goes.
    let subject = (revision.clone(), site.traffic);
    held.take_if(|(earlier, _)| *earlier != subject);
    let (_, since) = held.get_or_insert_with(|| (subject, Default::default()));
    let spec = &context.app.spec;
    let drain = spec.longest_ttl().unwrap_or_default().saturating_add(spec.failover.drain);
    let patience = spec.failover.start_timeout.saturating_add(drain);
    !since.has_held(true, patience, &context.clock)
}
