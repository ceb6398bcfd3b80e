//! Where an app's traffic belongs, and when it returns there unasked.

use std::collections::BTreeSet;

use outrigger_model::{ActiveCount, ClusterName, Failback, Order, Purpose, Traffic};

use crate::{context::Context, restarts::disruptive_update, sites::Sites, target};

/// The head of `prefer`, or else where the app first served. Spread over regions, as active sites are.
pub fn homes(context: &Context<'_>, published: &BTreeSet<ClusterName>) -> BTreeSet<ClusterName> {
    let (placement, members) = (&context.app.spec.placement, &context.inputs.fleet.members);
    let ActiveCount::Exactly(count) = placement.active else { return BTreeSet::new() };
    let candidates = placement.prefer.iter().chain(&context.app.plan.homes).chain(published);
    let eligible = candidates.filter_map(|cluster| {
        let member = members.get(cluster).filter(|member| context.app.selects(cluster, member))?;
        Some((cluster, &member.region))
    });
    let mut regions = BTreeSet::new();
    let (first_in_region, others): (Vec<_>, Vec<_>) =
        eligible.partition(|(_, region)| regions.insert(*region));
    let mut homes = BTreeSet::new();
    for (cluster, _) in first_in_region.into_iter().chain(others) {
        if homes.len() < count as usize {
            homes.insert(cluster.clone());
        }
    }
    homes
}

/// The homes that traffic is to return to by itself, once they have proved themselves.
pub fn awaited<'a>(context: &Context<'a>) -> impl Iterator<Item = &'a ClusterName> {
    let (app, fleet) = (context.app, context.inputs.fleet);
    let is_on = app.spec.failover.failback == Failback::Automatic
        && context.freeze.is_none()
        && app.order.is_none()
        && !app.plan.stays_by_order
        && app.plan.published().next().is_some();
    let homes = app.plan.homes.iter().filter(move |_| is_on);
    homes.filter(move |home| !app.plan.is_published(home) && fleet.cordons_of(home).next().is_none())
}

pub fn is_due(context: &Context<'_>, sites: &Sites, cluster: &ClusterName) -> bool {
    let has_proved_itself = sites.judgements.get(cluster).is_some_and(|judgement| judgement.proven);
    if !has_proved_itself || !awaited(context).any(|home| home == cluster) {
        return false;
    }
    sites.all.get(cluster).is_some_and(|site| {
        target::fault(context, cluster, Some(site)).is_none()
            && disruptive_update(context, cluster, site).is_none()
    })
}

/// An operator who moves traffic off a working site means it to stay away.
pub fn stays_by_order(
    context: &Context<'_>,
    sites: &Sites,
    order: Option<&Order>,
    homes: &BTreeSet<ClusterName>,
) -> bool {
    let before = &context.app.plan;
    let is_published =
        |cluster| sites.all.get(cluster).is_some_and(|site| site.traffic == Traffic::Published);
    let left_a_working_site = before.published().any(|(cluster, _)| {
        !is_published(cluster) && sites.all.get(cluster).is_some_and(|site| !site.has_failed())
    });
    match order.map(|order| order.purpose) {
        _ if order.is_some_and(Order::is_drill) => before.stays_by_order,
        _ if homes.iter().all(is_published) => false,
        Some(Purpose::Failover) => before.stays_by_order || left_a_working_site,
        _ => before.stays_by_order,
    }
}
