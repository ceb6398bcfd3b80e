//! Chooses the clusters that should be active and standing by. What already runs outranks what is
//! preferred, so nothing moves without a reason.

use std::collections::BTreeSet;

use outrigger_model::{
    ActiveCount, ClusterName, Link, Member, Order, Role, Site, Spread, Traffic, timers::FIRST_PLACEMENT,
};

use crate::{
    Inputs,
    claims::*,
    context::{Context, Sites},
    crowding::Crowding,
    failback, freeze,
    order::moves_now,
    pick::Contest,
    room::Room,
    timers::AppTimers,
};

#[derive(Debug, Default)]
pub struct Wanted {
    pub active: BTreeSet<ClusterName>,
    pub standby: BTreeSet<ClusterName>,
    /// How many sites should take traffic. More than `active` holds when clusters are lacking.
    pub active_count: usize,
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

    let claim = |cluster: &ClusterName, _: &Member| match sites.all.get(cluster) {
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
    let known = sites.all.keys().chain(order.and_then(|order| order.to.as_ref())).collect();
    let contest =
        Contest { context, known, best_of_others: ActiveClaim::Empty, claim: &claim, rank: |claim, _| claim };
    let choose = |count| contest.pick(count, &mut Crowding::default());
    let (active, count) = match placement.active {
        ActiveCount::Exactly(count) => (choose(count as usize), Some(count as usize)),
        ActiveCount::All if placement.spread != Spread::default() => (choose(usize::MAX), None),
        ActiveCount::All => {
            let claimants = context.eligible().filter(|(cluster, member)| claim(cluster, member).is_some());
            (claimants.map(|(cluster, _)| cluster.clone()).collect(), None)
        }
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
    wanted.active.iter().filter_map(|cluster| context.member(cluster)).for_each(|(_, it)| crowding.add(it));
    let claim = |cluster: &ClusterName, _: &Member| match sites.all.get(cluster) {
        _ if wanted.active.contains(cluster) || context.is_draining(cluster) => None,
        Some(site) => standby_claim(site, sites.judgement(cluster).keeps_its_turn),
        None => can_start(context, sites, cluster, room, true).then_some(StandbyClaim::Empty),
    };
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
    let has_claim =
        |home: &&ClusterName| context.member(home).and_then(|(name, it)| claim(name, it)).is_some();
    let awaited = Vec::from_iter(awaited.filter(has_claim).cloned());
    // A standby that would be lost with the active site is worth replacing, however healthy.
    let rank = |claim, shares_region| (shares_region, claim);
    let known = sites.all.keys().collect();
    let contest = Contest { context, known, best_of_others: StandbyClaim::Empty, claim: &claim, rank };
    wanted.standby = contest.pick(context.app.spec.placement.standby as usize, &mut crowding);
    wanted.standby.extend(awaited);
    wanted.standby.iter().for_each(|cluster| room.take(context, cluster, true));
}

/// The apps of a lost region are not found Down in the same instant. One that is about to be must not lose
/// its place to one of lower priority that was found first. Returns whether it holds any.
pub fn hold_room_if_failing(context: &Context<'_>, sites: &Sites, room: &mut Room<'_>) -> bool {
    let is_failing = |(cluster, site): (&ClusterName, &Site)| {
        site.traffic == Traffic::Published && !site.has_failed() && sites.judgement(cluster).is_in_doubt
    };
    if !context.is_automatic() || !sites.all.iter().any(is_failing) {
        return false;
    }
    let lost =
        Vec::from_iter(sites.all.iter().filter(|site| is_failing(*site)).map(|(_, site)| &site.region));
    let claim = |cluster: &ClusterName, member: &Member| match sites.all.get(cluster) {
        _ if lost.contains(&&member.region) => None,
        Some(_) => sites.is_verified(cluster).then_some(ActiveClaim::Verified),
        None => empty_claim(context, sites, cluster, room),
    };
    let known = sites.all.keys().collect();
    let contest =
        Contest { context, known, best_of_others: ActiveClaim::Empty, claim: &claim, rank: |claim, _| claim };
    contest.pick(1, &mut Crowding::default()).first().is_some_and(|cluster| room.hold(context, cluster))
}
