//! Chooses the clusters that should be active and standing by. What already runs outranks what is
//! preferred, so nothing moves without a reason.

use std::collections::BTreeSet;

use outrigger_model::{
    ActiveCount, ClusterName, Health, Link, Member, Order, Role, Seat, Site, Spread, Traffic,
    timers::FIRST_PLACEMENT,
};

use crate::{
    Inputs,
    context::{Context, Sites},
    crowding::Crowding,
    failback, freeze, lifecycle,
    order::moves_now,
    readiness::cold_start_result,
    room::Room,
    timers::AppTimers,
};

/// A revision that starts nowhere must not be tried on a whole fleet.
pub const MAX_FAILED_STARTS: usize = 3;

#[derive(Debug, Default)]
pub struct Wanted {
    pub active: BTreeSet<ClusterName>,
    pub standby: BTreeSet<ClusterName>,
    /// How many sites should take traffic. More than `active` holds when clusters are lacking.
    pub active_count: usize,
}

/// A cluster's claim to be active, strongest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum ActiveClaim {
    Ordered,
    /// Only while an automatic failback is due.
    Home,
    Serving,
    ServingUnverified,
    /// Chosen earlier and still starting. It keeps its turn unless traffic has nowhere to go.
    Chosen,
    Verified,
    /// In a drained cluster, and ready while clients are being sent to a failed site.
    LastResort,
    ChosenInNeed,
    Running,
    Empty,
    /// Its check for a cold start found a problem, which may yet be less than it seems.
    EmptyUnfit,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum StandbyClaim {
    Healthy,
    Impaired,
    Starting,
    Empty,
    StartingUnheard,
}

/// Resources that are applied together arrive in any order, and a first placement lasts.
pub fn awaits_a_preferred_cluster(context: &Context<'_>, timers: &mut AppTimers) -> bool {
    let Inputs { fleet, now, .. } = context.inputs;
    let is_yet_to_come =
        |cluster| !fleet.members.contains_key(cluster) || fleet.link(cluster) == Link::NotJoined;
    let awaits =
        context.app.plan.sites.is_empty() && context.app.spec.placement.prefer.iter().any(is_yet_to_come);
    timers.unplaced.track(awaits, now).is_some_and(|since| now.since(since) < FIRST_PLACEMENT)
}

pub fn choose_active(
    context: &Context<'_>,
    sites: &Sites,
    order: Option<&Order>,
    room: &mut Room<'_>,
) -> Wanted {
    if freeze::holds_still(context, sites) {
        return freeze::as_it_is(sites);
    }
    let placement = &context.app.spec.placement;
    // A target that is still removing its earlier copy is waited for, with traffic where it is.
    let is_removing = |cluster| sites.all.get(cluster).is_some_and(|site| site.role == Role::Removing);
    let order = order.filter(|order| moves_now(order) && !order.to.as_ref().is_some_and(is_removing));

    let candidates = context.eligible().filter_map(|(cluster, member)| {
        let claim = match sites.all.get(cluster) {
            _ if order.is_some_and(|order| order.from.as_ref() == Some(cluster)) => None,
            Some(site) if site.role == Role::Removing => None,
            _ if context.is_draining(cluster) => {
                (is_in_need(context, sites) && sites.is_verified(cluster)).then_some(ActiveClaim::LastResort)
            }
            site if order.is_some_and(|order| order.to.as_ref() == Some(cluster)) => {
                ordered_claim(context, sites, cluster, site)
            }
            Some(site) => active_claim(context, sites, cluster, site),
            None => empty_claim(context, sites, cluster, room),
        };
        Some((claim?, cluster, member))
    });
    let candidates: Vec<_> = candidates.collect();
    let choose =
        |candidates, count| pick(context, candidates, count, &mut Crowding::default(), |claim, _| claim);
    let (active, count) = match placement.active {
        ActiveCount::Exactly(count) => (choose(candidates, count as usize), Some(count as usize)),
        ActiveCount::All if placement.spread != Spread::default() => (choose(candidates, usize::MAX), None),
        ActiveCount::All => (candidates.iter().map(|(_, name, _)| (*name).clone()).collect(), None),
    };
    active.iter().for_each(|cluster| room.take(context, cluster, false));
    Wanted { active_count: count.unwrap_or(active.len().max(1)), active, standby: BTreeSet::new() }
}

pub fn choose_standby(
    context: &Context<'_>,
    sites: &Sites,
    order: Option<&Order>,
    wanted: &mut Wanted,
    room: &mut Room<'_>,
) {
    if freeze::holds_still(context, sites) {
        return;
    }
    let mut crowding = Crowding::default();
    let (active, others): (Vec<_>, Vec<_>) =
        context.eligible().partition(|(name, _)| wanted.active.contains(*name));
    active.into_iter().for_each(|(_, member)| crowding.add(member));
    let candidates = others.into_iter().filter_map(|(cluster, member)| {
        let claim = match sites.all.get(cluster) {
            _ if context.is_draining(cluster) => None,
            Some(site) => standby_claim(site, sites.judgement(cluster).keeps_its_turn),
            None => can_start(context, sites, cluster, room, true).then_some(StandbyClaim::Empty),
        };
        Some((claim?, cluster, member))
    });
    let candidates: Vec<_> = candidates.collect();
    // A cluster that traffic is to return to runs the app meanwhile, beyond the number asked for if need be.
    // A drill leaves the standbys as it found them.
    let returns_to = order.and_then(Order::drill_origin);
    let standing_by = sites.all.iter().filter(|(_, site)| returns_to.is_some() && site.role == Role::Standby);
    // A trial is seen through, even if traffic left the site during its update.
    let rollout = &context.app.plan.rollout;
    let on_trial = rollout.trial.iter().filter(|_| rollout.halt.is_none()).map(|trial| &trial.cluster);
    let on_trial = on_trial.filter(|cluster| sites.all.get(*cluster).is_some_and(Site::is_wanted));
    let awaited = failback::awaited(context)
        .chain(on_trial)
        .chain(returns_to)
        .chain(standing_by.map(|(cluster, _)| cluster));
    let awaited: Vec<_> = awaited.filter(|home| candidates.iter().any(|(_, name, _)| name == home)).collect();
    // A standby that would be lost with the active site is worth replacing, however healthy.
    let region_first = |claim, shares_region| (shares_region, claim);
    let count = context.app.spec.placement.standby as usize;
    wanted.standby = pick(context, candidates, count, &mut crowding, region_first);
    wanted.standby.extend(awaited.into_iter().cloned());
    wanted.standby.iter().for_each(|cluster| room.take(context, cluster, true));
}

/// The apps of a lost region are not found Down in the same instant. One that is about to be must not lose
/// its place to one of lower priority that was found first.
pub fn hold_room_if_failing(context: &Context<'_>, sites: &Sites, room: &mut Room<'_>) {
    let is_failing = |(cluster, site): (&ClusterName, &Site)| {
        site.traffic == Traffic::Published && !site.has_failed() && sites.judgement(cluster).is_in_doubt
    };
    if !context.is_automatic() || !sites.all.iter().any(is_failing) {
        return;
    }
    let lost =
        Vec::from_iter(sites.all.iter().filter(|site| is_failing(*site)).map(|(_, site)| &site.region));
    let elsewhere = context.eligible().filter(|(_, member)| !lost.contains(&&member.region));
    let claims = elsewhere.filter_map(|(cluster, _)| match sites.all.get(cluster) {
        Some(_) => sites.is_verified(cluster).then_some((ActiveClaim::Verified, cluster)),
        None => Some((empty_claim(context, sites, cluster, room)?, cluster)),
    });
    if let Some((_, cluster)) = claims.min_by_key(|(claim, cluster)| (*claim, context.preference(cluster))) {
        room.hold(context, cluster);
    }
}

fn can_start(
    context: &Context<'_>,
    sites: &Sites,
    cluster: &ClusterName,
    room: &Room<'_>,
    as_standby: bool,
) -> bool {
    may_start_more(sites) && context.is_open(cluster) && room.shortage(context, cluster, as_standby).is_none()
}

fn empty_claim(
    context: &Context<'_>,
    sites: &Sites,
    cluster: &ClusterName,
    room: &Room<'_>,
) -> Option<ActiveClaim> {
    let is_unfit = cold_start_result(context, cluster).flatten().is_some();
    let claim = if is_unfit { ActiveClaim::EmptyUnfit } else { ActiveClaim::Empty };
    can_start(context, sites, cluster, room, false).then_some(claim)
}

pub fn may_start_more(sites: &Sites) -> bool {
    let kept = sites.all.values().filter(|site| matches!(site.role, Role::Active | Role::Standby));
    kept.filter(|site| site.health == Health::Starting && site.overdue).count() < MAX_FAILED_STARTS
}

/// Whether clients are being sent to a failed site that automation may leave.
fn is_in_need(context: &Context<'_>, sites: &Sites) -> bool {
    let mut failed =
        sites.all.iter().filter(|(_, site)| site.traffic == Traffic::Published && site.has_failed());
    failed.any(|(cluster, _)| may_leave(context, cluster))
}

/// Even in Manual mode, a shift to a site that fails is undone.
fn may_leave(context: &Context<'_>, cluster: &ClusterName) -> bool {
    context.is_automatic() || context.app.plan.shift.as_ref().is_some_and(|shift| shift.to.contains(cluster))
}

/// An order whose target is still starting must not hold up a failover to a site that is ready.
fn ordered_claim(
    context: &Context<'_>,
    sites: &Sites,
    cluster: &ClusterName,
    site: Option<&Site>,
) -> Option<ActiveClaim> {
    let is_ready = sites.is_verified(cluster) || site.is_some_and(|site| site.traffic == Traffic::Published);
    match (is_in_need(context, sites), context.is_reporting(cluster)) {
        _ if is_ready => Some(ActiveClaim::Ordered),
        (false, _) => Some(ActiveClaim::Ordered),
        (true, true) => Some(ActiveClaim::ChosenInNeed),
        (true, false) => None,
    }
}

fn active_claim(
    context: &Context<'_>,
    sites: &Sites,
    cluster: &ClusterName,
    site: &Site,
) -> Option<ActiveClaim> {
    let is_verified = sites.is_verified(cluster);
    if let Some(claim) =
        context.app.plan.seat.as_ref().and_then(|seat| writers_claim(context, sites, seat, cluster, site))
    {
        return claim;
    }
    if failback::is_due(context, sites, cluster) {
        return Some(ActiveClaim::Home);
    }
    if site.traffic == Traffic::Published {
        let stays = !site.has_failed() || !may_leave(context, cluster);
        let homes = &context.app.plan.homes;
        let is_returning = || homes.iter().any(|home| failback::is_due(context, sites, home));
        return stays.then_some(if let Some(claim) = shifting_claim(context, cluster) {
            claim
        } else if homes.contains(cluster) && is_returning() {
            ActiveClaim::Home
        } else if is_verified {
            ActiveClaim::Serving
        } else {
            ActiveClaim::ServingUnverified
        });
    }
    let is_awaited =
        site.role == Role::Active && sites.judgement(cluster).keeps_its_turn && !is_in_need(context, sites);
    if site.has_failed() || !(context.is_reporting(cluster) || is_awaited) {
        return None;
    }
    Some(match site.role {
        Role::Active if site.health == Health::Starting && !is_in_need(context, sites) => ActiveClaim::Chosen,
        Role::Active if is_verified => ActiveClaim::Chosen,
        _ if is_verified => ActiveClaim::Verified,
        Role::Active => ActiveClaim::ChosenInNeed,
        _ => ActiveClaim::Running,
    })
}

/// For the sites that a single writer is in, has left or is coming to. Being in DNS gives none of them a claim.
fn writers_claim(
    context: &Context<'_>,
    sites: &Sites,
    seat: &Seat,
    cluster: &ClusterName,
    site: &Site,
) -> Option<Option<ActiveClaim>> {
    let is_fit = !site.has_failed() && context.is_reporting(cluster);
    if lifecycle::keeps_its_place(context, sites, seat, cluster, site) {
        Some(Some(ActiveClaim::Serving))
    } else if seat.cluster == *cluster && seat.is_arriving() {
        Some(is_fit.then_some(ActiveClaim::Chosen))
    } else {
        (seat.cluster == *cluster || site.traffic == Traffic::Published)
            .then(|| is_fit.then_some(ActiveClaim::Running))
    }
}

/// A shift that an order or a drain began is undone when that is lifted.
fn shifting_claim(context: &Context<'_>, cluster: &ClusterName) -> Option<ActiveClaim> {
    let shift = context.app.plan.shift.as_ref()?;
    match (shift.is_unasked, shift.to.contains(cluster)) {
        (true, true) => Some(ActiveClaim::Home),
        (false, true) => Some(ActiveClaim::Chosen),
        (true, false) => shift.from.contains(cluster).then_some(ActiveClaim::Chosen),
        (false, false) => None,
    }
}

fn standby_claim(site: &Site, keeps_its_turn: bool) -> Option<StandbyClaim> {
    match site.health {
        _ if site.has_failed() || site.role == Role::Removing => None,
        Health::Healthy => Some(StandbyClaim::Healthy),
        Health::Starting if keeps_its_turn => Some(StandbyClaim::Starting),
        Health::Starting => Some(StandbyClaim::StartingUnheard),
        _ => Some(StandbyClaim::Impaired),
    }
}

/// `rank` weighs a claim against sharing a region. Among equals the emptier region wins, then the emptier zone.
fn pick<'a, Claim: Copy, Rank: Ord>(
    context: &Context<'_>,
    mut candidates: Vec<(Claim, &ClusterName, &'a Member)>,
    count: usize,
    crowding: &mut Crowding<'a>,
    rank: impl Fn(Claim, bool) -> Rank,
) -> BTreeSet<ClusterName> {
    let mut picked = BTreeSet::new();
    while picked.len() < count {
        candidates.retain(|(.., member)| crowding.allows(member, context.app.spec.placement.spread));
        let best = candidates.iter().enumerate().min_by_key(|(_, (claim, cluster, member))| {
            let (in_region, in_zone) = crowding.around(member);
            (rank(*claim, in_region > 0), in_region, in_zone, context.preference(cluster))
        });
        let Some((index, _)) = best else { break };
        let (_, cluster, member) = candidates.swap_remove(index);
        crowding.add(member);
        picked.insert(cluster.clone());
    }
    picked
}
