//! How each cluster ranks as an app's active site, or as its standby.

use outrigger_model::{ClusterName, Health, Role, Site, Traffic, WriterLease};

use crate::{
    capacity::FreeCapacity, context::Context, data::Data, failback, lifecycle, obstacle::obstacle_to_start,
    sites::Sites, target,
};

/// The best come first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ActiveRank {
    Ordered,
    /// Only while an automatic failback is due.
    Home,
    Serving,
    ServingUnverified,
    /// Chosen earlier and still starting. It keeps its turn unless traffic has nowhere to go.
    Chosen,
    /// The two sides of a [`crate::sites::Handover`]. No other standby takes the place of the one that is left.
    Successor,
    Outgoing,
    Verified,
    /// It serves, but with a fault such as the wrong certificate. That is still better than nothing.
    VerifiedUnfit,
    /// In a drained cluster, and ready while clients are being sent to a failed site.
    LastResort,
    ChosenInNeed,
    Running,
    Empty,
    /// Its check for a cold start found a problem, which may yet be less than it seems.
    EmptyUnfit,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum StandbyRank {
    Healthy,
    Impaired,
    Starting,
    Empty,
    StartingDisconnected,
}

pub fn empty_rank(
    context: &Context<'_>,
    sites: &Sites,
    cluster: &ClusterName,
    capacity: &FreeCapacity<'_>,
) -> Option<ActiveRank> {
    let is_unfit = target::fault(context, cluster, None).is_some();
    let rank = if is_unfit { ActiveRank::EmptyUnfit } else { ActiveRank::Empty };
    obstacle_to_start(context, sites, capacity, cluster, false).is_none().then_some(rank)
}

/// Whether clients are being sent to a failed site that automation may leave.
pub fn is_in_need(context: &Context<'_>, sites: &Sites) -> bool {
    let mut failed =
        sites.all.iter().filter(|(_, site)| site.traffic == Traffic::Published && site.has_failed());
    failed.any(|(cluster, _)| may_leave(context, cluster))
}

/// Even in Manual mode, a shift to a site that fails is undone.
fn may_leave(context: &Context<'_>, cluster: &ClusterName) -> bool {
    context.is_automatic() || context.app.plan.shift.as_ref().is_some_and(|shift| shift.to.contains(cluster))
}

/// An order whose target is still starting must not hold up a failover to a site that is ready.
pub fn ordered_rank(
    context: &Context<'_>,
    sites: &Sites,
    cluster: &ClusterName,
    site: Option<&Site>,
) -> Option<ActiveRank> {
    let is_ready = sites.is_verified(cluster) || site.is_some_and(|site| site.traffic == Traffic::Published);
    match (is_in_need(context, sites), context.is_reporting(cluster)) {
        _ if is_ready => Some(ActiveRank::Ordered),
        (false, _) => Some(ActiveRank::Ordered),
        (true, true) => Some(ActiveRank::ChosenInNeed),
        (true, false) => None,
    }
}

pub fn active_rank(
    context: &Context<'_>,
    sites: &Sites,
    data: &Data<'_>,
    cluster: &ClusterName,
    site: &Site,
    capacity: &FreeCapacity<'_>,
) -> Option<ActiveRank> {
    let is_verified = sites.is_verified(cluster);
    if let Some(rank) = context
        .app
        .plan
        .lifecycle
        .writer_lease
        .as_ref()
        .and_then(|writer_lease| writers_rank(context, sites, data, writer_lease, cluster, site))
    {
        return rank;
    }
    if failback::is_due(context, sites, cluster) {
        return Some(ActiveRank::Home);
    }
    if site.traffic == Traffic::Published {
        let stays = !site.has_failed() || !may_leave(context, cluster);
        let homes = &context.app.plan.homes;
        let is_returning = || homes.iter().any(|home| failback::is_due(context, sites, home));
        return stays.then_some(if let Some(rank) = shifting_rank(context, cluster) {
            rank
        } else if sites.handover.as_ref().is_some_and(|handover| handover.from == *cluster) {
            ActiveRank::Outgoing
        } else if homes.contains(cluster) && is_returning() {
            ActiveRank::Home
        } else if is_verified {
            ActiveRank::Serving
        } else {
            ActiveRank::ServingUnverified
        });
    }
    let is_awaited =
        site.role == Role::Active && sites.judgement(cluster).keeps_its_turn && !is_in_need(context, sites);
    if site.has_failed() || !(context.is_reporting(cluster) || is_awaited) {
        return None;
    }
    let is_unfit =
        || target::fault(context, cluster, Some(site)).is_some() || capacity.cannot_grow(context, cluster);
    Some(match site.role {
        Role::Active if site.health == Health::Starting && !is_in_need(context, sites) => ActiveRank::Chosen,
        Role::Active if is_verified && target::check_answers(context, cluster, site).is_ok() => {
            ActiveRank::Chosen
        }
        _ if sites.handover.as_ref().is_some_and(|handover| handover.to == *cluster) => ActiveRank::Successor,
        _ if is_verified && is_unfit() => ActiveRank::VerifiedUnfit,
        _ if is_verified => ActiveRank::Verified,
        Role::Active => ActiveRank::ChosenInNeed,
        _ => ActiveRank::Running,
    })
}

/// For the sites that a single writer is in, has left or is coming to. Being in DNS ranks none of them.
fn writers_rank(
    context: &Context<'_>,
    sites: &Sites,
    data: &Data<'_>,
    writer_lease: &WriterLease,
    cluster: &ClusterName,
    site: &Site,
) -> Option<Option<ActiveRank>> {
    let is_fit = !site.has_failed() && context.is_reporting(cluster);
    if lifecycle::keeps_its_place(context, sites, data, writer_lease, cluster) {
        Some(Some(ActiveRank::Serving))
    } else if writer_lease.cluster == *cluster && writer_lease.is_arriving() {
        Some(is_fit.then_some(ActiveRank::Chosen))
    } else {
        (writer_lease.cluster == *cluster || site.traffic == Traffic::Published)
            .then(|| is_fit.then_some(ActiveRank::Running))
    }
}

/// A shift that an order or a drain began is undone when that is lifted.
fn shifting_rank(context: &Context<'_>, cluster: &ClusterName) -> Option<ActiveRank> {
    let shift = context.app.plan.shift.as_ref()?;
    match (shift.is_unasked, shift.to.contains(cluster)) {
        (true, true) => Some(ActiveRank::Home),
        (false, true) => Some(ActiveRank::Chosen),
        (true, false) => shift.from.contains(cluster).then_some(ActiveRank::Chosen),
        (false, false) => None,
    }
}

pub fn standby_rank(site: &Site, keeps_its_turn: bool) -> Option<StandbyRank> {
    match site.health {
        _ if site.has_failed() || site.role == Role::Removing => None,
        Health::Healthy => Some(StandbyRank::Healthy),
        Health::Starting if keeps_its_turn => Some(StandbyRank::Starting),
        Health::Starting => Some(StandbyRank::StartingDisconnected),
        _ => Some(StandbyRank::Impaired),
    }
}
