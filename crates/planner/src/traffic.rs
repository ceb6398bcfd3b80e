//! Decides which sites DNS points at. A site enters only when verified, and the last one never leaves.

use std::{collections::BTreeSet, net::IpAddr};

use outrigger_model::{App, Bug, Claim, ClusterName, FewMap, Health, Hostname, Role, Site, Traffic};

use crate::{
    context::Context,
    data::Data,
    order, restarts,
    sites::{Sites, Wanted, is_given_up},
    sizing::changes_on_promotion,
    target,
};

pub fn published(
    context: &Context<'_>,
    sites: &Sites,
    wanted: &Wanted,
    data: &Data<'_>,
) -> BTreeSet<ClusterName> {
    let before = || {
        let published = sites.all.iter().filter(|(_, site)| site.traffic == Traffic::Published);
        published.filter(|(cluster, _)| !is_given_up(context, sites, wanted, cluster))
    };
    // While nothing has failed there is time for a standby to grow before it takes traffic.
    let is_planned = before().next().is_some() && !before().any(|(_, site)| site.has_failed());
    let is_ready = |cluster: &ClusterName| {
        let has_grown = |site: &Site| {
            !changes_on_promotion(context, site)
                || (site.role == Role::Active && sites.judgement(cluster).is_shaped)
        };
        sites.is_verified(cluster)
            && (!is_planned || sites.all.get(cluster).is_some_and(has_grown))
            && !(is_planned && awaits_first_rollout(context, sites, cluster))
            && !(is_planned && awaits_restart(context, sites, cluster))
            && data.may_publish(sites, cluster, &wanted.active)
            && fault_of_replacement(context, sites, wanted, data, cluster).is_none()
            && data.order.is_none_or(|order| order::refused_fault(context, sites, order, cluster).is_none())
    };
    let mut after: BTreeSet<_> = (wanted.active.iter())
        .filter(|cluster| is_ready(cluster) || before().any(|(name, _)| name == *cluster))
        .cloned()
        .collect();
    // A drain makes do with fewer active sites than were asked for, once no more are coming.
    let is_all_there_is =
        after.len() == wanted.active.len() && after.iter().any(|name| sites.is_verified(name));
    // Make before break: an unwanted site that still serves stays until another has taken its place.
    // One that is Down, and in DNS for want of an order, has taken nobody's.
    let is_down = |name: &ClusterName| sites.all.get(name).is_some_and(|site| site.health == Health::Down);
    for (cluster, _) in before().filter(|(_, site)| site.health != Health::Down) {
        let is_short =
            after.len() < wanted.active_count && !(is_all_there_is && context.is_draining(cluster));
        if is_short || after.iter().all(is_down) {
            after.insert(cluster.clone());
        }
    }
    // Clients leave a site with data only for one that has enough of it.
    let has_successor = || after.iter().any(|cluster| data.may_publish(sites, cluster, &wanted.active));
    if data.is_at_stake() && !has_successor() {
        after.extend(before().map(|(cluster, _)| cluster.clone()));
    }
    if after.is_empty() && !Bug::WithdrawTheLastSite.is_on() {
        after.extend(before().map(|(cluster, _)| cluster.clone()));
    }
    after
}

/// A new site is verified as soon as one backend answers, and the others may still be starting. An app that has never
/// been rolled out in full where it serves is not waited for.
pub fn awaits_first_rollout(context: &Context<'_>, sites: &Sites, cluster: &ClusterName) -> bool {
    let is_forced = context.app.order.as_ref().is_some_and(|order| order.is_forced);
    let is_new =
        sites.all.get(cluster).is_some_and(|site| site.converged.is_none() && site.traffic == Traffic::Never);
    let mut serving = sites.all.values().filter(|site| site.traffic == Traffic::Published);
    is_new && !is_forced && serving.any(|site| site.converged.is_some())
}

fn awaits_restart(context: &Context<'_>, sites: &Sites, cluster: &ClusterName) -> bool {
    let is_forced = context.app.order.as_ref().is_some_and(|order| order.is_forced);
    !is_forced && sites.all.get(cluster).is_some_and(|site| restarts::is_restarting(context, cluster, site))
}

/// Why a site is not to replace one of several active sites that has failed. The others can take all the clients,
/// and it would serve its share of them worse.
pub fn fault_of_replacement(
    context: &Context<'_>,
    sites: &Sites,
    wanted: &Wanted,
    data: &Data<'_>,
    cluster: &ClusterName,
) -> Option<String> {
    let site = sites.all.get(cluster)?;
    let is_forced = context.app.order.as_ref().is_some_and(|order| order.is_forced);
    let has_lost_one = sites.all.values().any(|site| site.has_failed() && site.traffic != Traffic::Never);
    if !has_lost_one || is_forced || !context.inputs.fleet.is_strict(&site.revision) {
        return None;
    }
    let is_left = |site: &Site| site.traffic == Traffic::Published && site.health != Health::Down;
    let others = Vec::from_iter(sites.all.iter().filter(|(_, site)| is_left(site)));
    let all_stay = others.iter().all(|(other, site)| {
        !site.has_failed() && context.member(other).is_some() && !context.is_draining(other)
    });
    if !others.is_empty() && all_stay {
        if restarts::restarts_once_wanted(context, cluster, site)
            || restarts::is_restarting(context, cluster, site)
        {
            return Some(format!("{cluster} has no pod for a while when it takes the present revision"));
        }
        return Some(target::check_answers(context, cluster, site).err()?.message);
    }
    // With data at stake, the other site may never be allowed to take the traffic.
    if data.is_at_stake() || !has_better_replacement(context, sites, wanted, cluster) {
        return None;
    }
    target::certificate_fault(context, cluster)
}

/// When several active sites are lost at once, several replace them, and `FailoverReady` has vouched for only one.
fn has_better_replacement(
    context: &Context<'_>,
    sites: &Sites,
    wanted: &Wanted,
    cluster: &ClusterName,
) -> bool {
    // A standby waits for no cold start.
    let was_started_for_this = sites.all.get(cluster).is_some_and(|site| site.role == Role::Active);
    let others = wanted.active.iter().filter(|other| *other != cluster);
    others.filter_map(|other| Some((other, sites.all.get(other)?))).any(|(other, site)| {
        let is_on_its_way = site.health == Health::Starting
            && !site.overdue
            && site.apply_error.is_none()
            && context.is_reporting(other);
        let is_ready = sites.is_verified(other) && !site.has_failed();
        (is_ready || (was_started_for_this && is_on_its_way))
            && target::certificate_fault(context, other).is_none()
    })
}

/// An address enters a record only from a verified site, also when a published one gains or changes a door.
pub fn records(app: &App, sites: &Sites) -> FewMap<Hostname, BTreeSet<IpAddr>> {
    let routes = app.spec.routes.iter().filter(|_| app.claim != Claim::Deleted);
    let records = routes.filter_map(|route| {
        let before = app.plan.records.get(&route.hostname);
        let mut addresses = BTreeSet::new();
        for (cluster, site) in sites.all.iter().filter(|(_, site)| site.traffic == Traffic::Published) {
            let offered = site.front_doors.get(&route.hostname).into_iter().flat_map(|door| &door.addresses);
            addresses.extend(offered.filter(|address| {
                sites.is_verified(cluster) || before.is_some_and(|set| set.contains(address))
            }));
        }
        Some((
            route.hostname.clone(),
            if addresses.is_empty() && !Bug::WithdrawTheLastSite.is_on() {
                before?.clone()
            } else {
                addresses
            },
        ))
    });
    records.collect()
}
