//! Chooses the clusters that should be active and standing by. What already runs outranks what is
//! preferred, so nothing moves without a reason.

use std::collections::BTreeSet;

use outrigger_model::{
    ActiveCount, ClusterName, Health, Link, Order, Region, Role, Site, Traffic, timers::FIRST_PLACEMENT,
};

use crate::{
    Inputs,
    app::{Context, Sites},
    failback, freeze,
    order::moves_now,
    spread::spread,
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

pub fn choose(context: &Context<'_>, sites: &Sites, order: Option<&Order>) -> Wanted {
    if freeze::holds_still(context, sites) {
        return freeze::as_it_is(sites);
    }
    let placement = &context.app.spec.placement;
    let returns_to = order.and_then(Order::drill_origin);
    // A target that is still removing its earlier copy is waited for, with traffic where it is.
    let is_removing = |cluster| sites.all.get(cluster).is_some_and(|site| site.role == Role::Removing);
    let order = order.filter(|order| moves_now(order) && !order.to.as_ref().is_some_and(is_removing));
    let may_start_more = may_start_more(sites);
    let is_open = |cluster| may_start_more && context.is_open(cluster);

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
            None => is_open(cluster).then_some(ActiveClaim::Empty),
        };
        Some((claim?, cluster, &member.region))
    });
    let candidates: Vec<_> = candidates.collect();
    let mut regions = BTreeSet::new();
    let (active, active_count) = match placement.active {
        ActiveCount::Exactly(count) => (
            pick(context, candidates, count as usize, &mut regions, |claim, shares_region| {
                (claim, shares_region)
            }),
            count as usize,
        ),
        ActiveCount::All => {
            (candidates.iter().map(|(_, name, _)| (*name).clone()).collect(), candidates.len().max(1))
        }
    };

    let others =
        context.eligible().filter(|(cluster, _)| !active.contains(*cluster) && !context.is_draining(cluster));
    let candidates = others.filter_map(|(cluster, member)| {
        let claim = match sites.all.get(cluster) {
            Some(site) => standby_claim(site, context.is_reporting(cluster)),
            None => is_open(cluster).then_some(StandbyClaim::Empty),
        };
        Some((claim?, cluster, &member.region))
    });
    // A standby that would be lost with the active site is worth replacing, however healthy.
    let region_first = |claim, shares_region| (shares_region, claim);
    let candidates: Vec<_> = candidates.collect();
    // A cluster that traffic is to return to runs the app meanwhile, beyond the number asked for if need be.
    // A drill leaves the standbys as it found them.
    let standing_by = sites.all.iter().filter(|(_, site)| returns_to.is_some() && site.role == Role::Standby);
    let awaited = failback::awaited(context).chain(returns_to).chain(standing_by.map(|(cluster, _)| cluster));
    let awaited: Vec<_> = awaited.filter(|home| candidates.iter().any(|(_, name, _)| name == home)).collect();
    let mut standby = pick(context, candidates, placement.standby as usize, &mut regions, region_first);
    standby.extend(awaited.into_iter().cloned());
    Wanted { active, standby, active_count }
}

pub fn may_start_more(sites: &Sites) -> bool {
    let kept = sites.all.values().filter(|site| matches!(site.role, Role::Active | Role::Standby));
    kept.filter(|site| site.health == Health::Starting && site.overdue).count() < MAX_FAILED_STARTS
}

/// Whether clients are being sent to a failed site that automation may leave.
fn is_in_need(context: &Context<'_>, sites: &Sites) -> bool {
    context.is_automatic()
        && sites.all.values().any(|site| site.traffic == Traffic::Published && site.has_failed())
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
    if failback::is_due(context, sites, cluster) {
        return Some(ActiveClaim::Home);
    }
    if site.traffic == Traffic::Published {
        let stays = !site.has_failed() || !context.is_automatic();
        let homes = &context.app.plan.homes;
        let is_returning = || homes.iter().any(|home| failback::is_due(context, sites, home));
        return stays.then_some(if homes.contains(cluster) && is_returning() {
            ActiveClaim::Home
        } else if is_verified {
            ActiveClaim::Serving
        } else {
            ActiveClaim::ServingUnverified
        });
    }
    if site.has_failed() || !context.is_reporting(cluster) {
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

fn standby_claim(site: &Site, is_reporting: bool) -> Option<StandbyClaim> {
    match site.health {
        _ if site.has_failed() || site.role == Role::Removing => None,
        Health::Healthy => Some(StandbyClaim::Healthy),
        Health::Starting if is_reporting => Some(StandbyClaim::Starting),
        Health::Starting => Some(StandbyClaim::StartingUnheard),
        _ => Some(StandbyClaim::Impaired),
    }
}

/// `rank` weighs a claim against sharing a region. Among equals, `prefer` decides, then a hash that spreads apps.
fn pick<'a, Claim: Copy, Rank: Ord>(
    context: &Context<'_>,
    mut candidates: Vec<(Claim, &ClusterName, &'a Region)>,
    count: usize,
    regions: &mut BTreeSet<&'a Region>,
    rank: impl Fn(Claim, bool) -> Rank,
) -> BTreeSet<ClusterName> {
    let prefer = &context.app.spec.placement.prefer;
    let mut picked = BTreeSet::new();
    while picked.len() < count {
        let best = candidates.iter().enumerate().min_by_key(|(_, (claim, cluster, region))| {
            let preference = prefer.iter().position(|name| name == *cluster).unwrap_or(usize::MAX);
            (
                rank(*claim, regions.contains(region)),
                preference,
                spread(&[context.id.as_str(), cluster.as_str()]),
            )
        });
        let Some((index, _)) = best else { break };
        let (_, cluster, region) = candidates.swap_remove(index);
        regions.insert(region);
        picked.insert(cluster.clone());
    }
    picked
}
