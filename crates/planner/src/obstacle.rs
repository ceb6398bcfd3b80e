//! What keeps an app out of a cluster.

use outrigger_model::{App, ClusterName, Exclusion, Fleet, Health, Role, Site};

use crate::{capacity::FreeCapacity, context::Context, crowding::Crowding, reason::Obstacle, sites::Sites};

/// A revision that starts nowhere must not be tried on a whole fleet.
pub const MAX_FAILED_STARTS: usize = 3;

pub fn may_start_more(sites: &Sites) -> bool {
    let kept = sites.all.values().filter(|site| site.is_wanted());
    kept.filter(|site| site.health == Health::Starting && site.overdue).count() < MAX_FAILED_STARTS
}

/// Why traffic cannot go to a cluster, whether or not its agent is connected.
pub fn obstacle<'a>(
    fleet: &'a Fleet,
    app: &'a App,
    cluster: &'a ClusterName,
    site: Option<&'a Site>,
) -> Option<Obstacle<'a>> {
    let Some(member) = fleet.members.get(cluster) else { return Some(Obstacle::NotAMember(cluster)) };
    if let Some(exclusion) = app.exclusion(cluster, member) {
        return Some(match exclusion {
            Exclusion::Namespace => Obstacle::Namespace(cluster, &app.namespace),
            Exclusion::Selector => Obstacle::Selector(cluster),
            Exclusion::Region => Obstacle::Region(cluster),
            Exclusion::Taint(taint) => Obstacle::Taint(cluster, taint.to_string()),
        });
    }
    if let Some(drain) = fleet.drain_of(cluster) {
        return Some(Obstacle::Drained(cluster, &drain.issued));
    }
    if let Some(site) = site.filter(|site| site.role != Role::Removing) {
        return site.has_failed().then(|| Obstacle::Failed(cluster, &site.reason));
    }
    if app.spec.apply_policy.is_suspended {
        return Some(Obstacle::Suspended(cluster));
    }
    if let Some(problem) = fleet.no_usable_revision(app) {
        return Some(Obstacle::NoRevision(problem));
    }
    if let Some(cordon) = fleet.cordons_of(cluster).next() {
        return Some(Obstacle::Cordoned(cluster, &cordon.issued));
    }
    let taint = app.spec.placement.untolerated(member).next()?;
    Some(Obstacle::Taint(cluster, taint.to_string()))
}

/// The same, with what the cluster's agent says just now.
pub fn present_obstacle<'a>(
    context: &Context<'a>,
    cluster: &'a ClusterName,
    site: Option<&'a Site>,
) -> Option<Obstacle<'a>> {
    obstacle(context.inputs.fleet, context.app, cluster, site)
        .or_else(|| Obstacle::of_link(context.link(cluster), cluster))
        .or_else(|| context.is_confined(cluster).then_some(Obstacle::Confined(cluster)))
}

/// Why no site starts in a cluster. Placement asks this, so what it goes by is what people are told.
pub fn obstacle_to_start<'a>(
    context: &Context<'a>,
    sites: &Sites,
    capacity: &FreeCapacity<'_>,
    cluster: &'a ClusterName,
    as_standby: bool,
) -> Option<Obstacle<'a>> {
    present_obstacle(context, cluster, None)
        .or_else(|| capacity.shortage(context, cluster, as_standby).map(Obstacle::Capacity))
        .or_else(|| (!may_start_more(sites)).then_some(Obstacle::FailedStarts(MAX_FAILED_STARTS)))
}

/// Why a cluster was not chosen. `None` if it only lost to others.
pub fn why_passed_over<'a>(
    context: &Context<'a>,
    sites: &'a Sites,
    capacity: &FreeCapacity<'_>,
    cluster: &'a ClusterName,
    as_standby: bool,
) -> Option<Obstacle<'a>> {
    let found = match sites.all.get(cluster) {
        None => obstacle_to_start(context, sites, capacity, cluster, as_standby),
        Some(site) => present_obstacle(context, cluster, Some(site))
            .or((site.role == Role::Removing).then_some(Obstacle::Removing(cluster))),
    };
    found.or_else(|| exceeds_spread(context, sites, cluster).then_some(Obstacle::Spread(cluster)))
}

fn exceeds_spread(context: &Context<'_>, sites: &Sites, cluster: &ClusterName) -> bool {
    let mut crowding = Crowding::default();
    for (other, site) in sites.all.iter().filter(|(other, _)| *other != cluster) {
        if site.is_wanted()
            && !site.has_failed()
            && let Some((_, member)) = context.member(other)
        {
            crowding.add(member);
        }
    }
    context
        .member(cluster)
        .is_some_and(|(_, member)| !crowding.allows(member, context.app.spec.placement.spread))
}
