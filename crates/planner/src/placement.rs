//! Chooses the clusters that should be active and standing by. What already runs outranks what is
//! preferred, so nothing moves without a reason.

use std::collections::BTreeSet;

use outrigger_model::{
    ActiveCount, Claim, ClusterName, Link, Member, Order, Role, Site, Spread, Traffic,
    timers::FIRST_PLACEMENT,
};

use crate::{
    capacity::FreeCapacity,
    context::Context,
    crowding::Crowding,
    data::{Data, Source},
    failback, freeze, handover,
    obstacle::obstacle_to_start,
    order::moves_now,
    pick::Contest,
    ranking::*,
    revisions::starting_revision,
    sites::{Sites, Wanted},
    timers::AppTimers,
};

/// Resources that are applied together arrive in any order, and a first placement lasts.
pub fn awaits_a_preferred_cluster(context: &Context<'_>, timers: &mut AppTimers) -> bool {
    let fleet = context.inputs.fleet;
    let is_yet_to_come =
        |cluster| !fleet.members.contains_key(cluster) || fleet.link(cluster) == Link::NotJoined;
    let awaits =
        context.app.plan.sites.is_empty() && context.app.spec.placement.prefer.iter().any(is_yet_to_come);
    !timers.unplaced.has_held(awaits, FIRST_PLACEMENT, &context.clock) && awaits
}

/// `is_staying` rules out a planned move of the data, as after one that has just failed.
pub fn choose_active(
    context: &Context<'_>,
    sites: &Sites,
    data: &Data<'_>,
    is_staying: bool,
    capacity: &mut FreeCapacity<'_>,
) -> Wanted {
    if freeze::holds_still(context, sites) {
        return freeze::as_it_is(sites);
    }
    let placement = &context.app.spec.placement;
    // A target that is still removing its earlier copy is waited for, with traffic where it is.
    let is_removing = |cluster| sites.all.get(cluster).is_some_and(|site| site.role == Role::Removing);
    let order = data.order.filter(|order| moves_now(order) && !order.to.as_ref().is_some_and(is_removing));
    let is_ordered = |cluster: &ClusterName| order.is_some_and(|order| order.to.as_ref() == Some(cluster));
    let own_rank = |cluster: &ClusterName| match sites.all.get(cluster) {
        _ if order.is_some_and(|order| order.from.as_ref() == Some(cluster)) => None,
        Some(site) if site.role == Role::Removing => None,
        _ if context.is_draining(cluster) => {
            (is_in_need(context, sites) && sites.is_verified(cluster)).then_some(ActiveRank::LastResort)
        }
        site if is_ordered(cluster) => ordered_rank(context, sites, cluster, site),
        Some(site) => active_rank(context, sites, data, cluster, site, capacity),
        None => empty_rank(context, sites, cluster, capacity),
    };

    // Sites whose data is their own stay active, whatever becomes of them.
    let kept = data.current().filter(|cluster| data.is_local() && !data.may_be_left(cluster));
    let kept = BTreeSet::from_iter(kept.cloned());
    let only_adds_sites = !kept.is_empty() && kept.iter().eq(data.current());
    let choose = |is_good_enough: fn(&Source) -> bool| {
        let has_the_data = |cluster: &ClusterName| match data.takeover(cluster, data.terms(cluster)) {
            _ if data.is_current(cluster) || only_adds_sites => true,
            _ if is_staying => false,
            Ok(takeover) => {
                let is_arriving = context
                    .app
                    .plan
                    .lifecycle
                    .writer_lease
                    .as_ref()
                    .is_some_and(|writer| writer.cluster == *cluster);
                is_good_enough(&takeover.source) || is_ordered(cluster) || is_arriving
            }
            Err(refusal) => refusal.is_temporary,
        };
        let rank = |cluster: &ClusterName, _: &Member| {
            own_rank(cluster).filter(|_| !kept.contains(cluster) && has_the_data(cluster))
        };
        pick_active(context, sites, order, &kept, &rank)
    };
    // A replica loses less than a backup, and a backup less than a start from nothing.
    let mut active = choose(Source::is_live);
    if active.is_empty() && data.is_at_stake() {
        active = choose(|source| *source != Source::None);
    }
    if active.len() <= kept.len() && data.is_at_stake() {
        active = choose(|_| true);
    }
    if active.is_empty() && (data.is_at_stake() || is_staying) {
        let is_sacrificed = |cluster: &ClusterName| {
            context.inputs.fleet.is_sacrificed(context.id, cluster) && data.may_be_sacrificed(cluster)
        };
        active = data.current().filter(|cluster| !is_sacrificed(cluster)).cloned().collect();
    }
    let would_be_left =
        |cluster: &ClusterName| context.member(cluster).is_none() || own_rank(cluster).is_none();
    let stays_with_data = data.is_at_stake() && (active.is_empty() || active.iter().any(would_be_left));

    active.iter().for_each(|cluster| capacity.take(context, cluster, false));
    let active_count = match placement.active {
        ActiveCount::Exactly(count) => count as usize,
        ActiveCount::All => active.len().max(1),
    };
    Wanted { active_count, active, standby: BTreeSet::new(), stays_with_data }
}

/// Adds to `kept` the clusters with the best ranks, up to the number that the app asks for.
fn pick_active(
    context: &Context<'_>,
    sites: &Sites,
    order: Option<&Order>,
    kept: &BTreeSet<ClusterName>,
    rank: &dyn Fn(&ClusterName, &Member) -> Option<ActiveRank>,
) -> BTreeSet<ClusterName> {
    let placement = &context.app.spec.placement;
    let known = sites.all.keys().chain(order.and_then(|order| order.to.as_ref())).collect();
    let contest =
        Contest { context, known, best_of_others: ActiveRank::Empty, rank_of: rank, weigh: |rank, _| rank };
    let mut crowding = Crowding::default();
    kept.iter().filter_map(|cluster| context.member(cluster)).for_each(|(_, member)| crowding.add(member));
    let mut active = match placement.active {
        ActiveCount::Exactly(count) => {
            contest.pick((count as usize).saturating_sub(kept.len()), &mut crowding)
        }
        ActiveCount::All if placement.spread != Spread::default() => contest.pick(usize::MAX, &mut crowding),
        ActiveCount::All => {
            let ranked = context.eligible().filter(|(cluster, member)| rank(cluster, member).is_some());
            ranked.map(|(cluster, _)| cluster.clone()).collect()
        }
    };
    active.extend(kept.iter().cloned());
    active
}

/// An app that is declared again has no sites, and yet its data, its writer or its CronJobs are somewhere. Those
/// clusters get a site at once, so that each is used again or is told to stop.
pub fn resume_sites(context: &Context<'_>, sites: &mut Sites, data: &Data<'_>) {
    let (fleet, app) = (context.inputs.fleet, context.app);
    if app.claim == Claim::Deleted || context.is_suspended() {
        return;
    }
    let with_cron_jobs = app.plan.cron.iter().flat_map(|cron| &cron.owner);
    for cluster in data.current().chain(app.plan.unfenced()).chain(with_cron_jobs) {
        let is_given_up = data.is_current(cluster)
            && fleet.is_sacrificed(context.id, cluster)
            && data.may_be_sacrificed(cluster);
        if sites.all.contains_key(cluster) || !fleet.agents.contains_key(cluster) || is_given_up {
            continue;
        }
        if let Some(member) = fleet.members.get(cluster) {
            let revision = starting_revision(fleet, context.id, app).clone();
            let role = if data.is_current(cluster) { Role::Active } else { Role::Standby };
            sites.all.insert(cluster.clone(), Site { role, ..Site::new(member.region.clone(), revision) });
        }
    }
}

pub fn choose_standby(
    context: &Context<'_>,
    sites: &Sites,
    data: &Data<'_>,
    wanted: &mut Wanted,
    capacity: &mut FreeCapacity<'_>,
) {
    if freeze::holds_still(context, sites) {
        return;
    }
    let mut crowding = Crowding::default();
    wanted.active.iter().filter_map(|cluster| context.member(cluster)).for_each(|(_, it)| crowding.add(it));
    let rank = |cluster: &ClusterName, _: &Member| match sites.all.get(cluster) {
        _ if wanted.active.contains(cluster) || context.is_draining(cluster) => None,
        Some(site) => standby_rank(site, sites.judgement(cluster).keeps_its_turn),
        None => {
            obstacle_to_start(context, sites, capacity, cluster, true).is_none().then_some(StandbyRank::Empty)
        }
    };
    // A cluster that traffic is to return to runs the app meanwhile, beyond the number asked for if need be.
    // A drill leaves the standbys as it found them.
    let returns_to = data.order.and_then(Order::drill_origin);
    let standing_by = sites.all.iter().filter(|(_, site)| returns_to.is_some() && site.role == Role::Standby);
    // A trial is seen through, even if traffic left the site during its update.
    let rollout = &context.app.plan.rollout;
    let on_trial = rollout.trial.iter().filter(|_| rollout.halt.is_none()).map(|trial| &trial.cluster);
    let on_trial = on_trial.filter(|cluster| sites.all.get(*cluster).is_some_and(Site::is_wanted));
    let awaited = failback::awaited(context)
        .chain(on_trial)
        .chain(returns_to)
        .chain(standing_by.map(|(cluster, _)| cluster));
    let has_rank = |home: &&ClusterName| context.member(home).and_then(|(name, it)| rank(name, it)).is_some();
    let awaited = Vec::from_iter(awaited.filter(has_rank).cloned());
    // A standby that would be lost with the active site is worth replacing, however healthy.
    let weigh = |rank, shares_region| (shares_region, rank);
    let known = sites.all.keys().collect();
    let contest = Contest { context, known, best_of_others: StandbyRank::Empty, rank_of: &rank, weigh };
    let count = match context.app.spec.placement.standby {
        0 if handover::needs_a_standby(context, sites, data) => 1,
        asked => asked as usize,
    };
    wanted.standby = contest.pick(count, &mut crowding);
    wanted.standby.extend(awaited);
    wanted.standby.iter().for_each(|cluster| capacity.take(context, cluster, true));
}

/// The apps of a lost region are not found Down in the same instant. One that is about to be must not lose
/// its place to one that was found first, and comes after it in the order in which `FailoverReady` counts room.
pub fn hold_capacity_if_failing(context: &Context<'_>, sites: &Sites, capacity: &mut FreeCapacity<'_>) {
    let is_failing = |(cluster, site): (&ClusterName, &Site)| {
        site.traffic == Traffic::Published && !site.has_failed() && sites.judgement(cluster).is_in_doubt
    };
    if !context.is_automatic() || !sites.all.iter().any(is_failing) {
        return;
    }
    let lost =
        Vec::from_iter(sites.all.iter().filter(|site| is_failing(*site)).map(|(_, site)| &site.region));
    let rank = |cluster: &ClusterName, member: &Member| match sites.all.get(cluster) {
        _ if lost.contains(&&member.region) => None,
        Some(_) => sites.is_verified(cluster).then_some(ActiveRank::Verified),
        None => empty_rank(context, sites, cluster, capacity),
    };
    let known = sites.all.keys().collect();
    let contest =
        Contest { context, known, best_of_others: ActiveRank::Empty, rank_of: &rank, weigh: |rank, _| rank };
    if let Some(cluster) = contest.pick(1, &mut Crowding::default()).first() {
        capacity.hold(context, cluster);
    }
}
