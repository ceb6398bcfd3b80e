//! Moves the traffic of a failback or a drain in steps. A failure on either side ends that: the usual rules
//! then leave the failed site at once.

use std::collections::BTreeSet;

use outrigger_model::{ClusterName, Order, Purpose, Shift};

use crate::{
    context::Context,
    failback, freeze,
    sites::{Sites, Wanted},
    timers::AppTimers,
};

/// Adds to `published` the sites that traffic has yet to finish leaving.
pub fn advance(
    context: &Context<'_>,
    sites: &Sites,
    wanted: &Wanted,
    order: Option<&Order>,
    published: &mut BTreeSet<ClusterName>,
    timers: &mut AppTimers,
) -> Option<Shift> {
    let app = context.app;
    let since = std::mem::take(&mut timers.shift);
    if freeze::holds_still(context, sites) {
        return app.plan.shift.clone();
    }
    let mut shift = app.plan.shift.clone().or_else(|| begin(context, sites, order, published))?;
    let is_sound = |cluster: &ClusterName| {
        sites.all.get(cluster).is_some_and(|site| !site.has_failed())
            && context.inputs.fleet.members.contains_key(cluster)
    };
    // An operator who orders a failover does not mean to wait.
    let goes_on = order.is_none_or(|order| order.purpose == Purpose::Failback)
        && shift.to.iter().all(|cluster| is_sound(cluster) && wanted.active.contains(cluster))
        && shift.from.iter().all(|cluster| is_sound(cluster) && !wanted.active.contains(cluster));
    if !goes_on {
        return None;
    }
    let (policy, is_verified) =
        (&app.spec.failover.shift, shift.to.iter().all(|cluster| sites.is_verified(cluster)));
    timers.shift = since;
    if timers.shift.has_held(is_verified, policy.interval, &context.clock) {
        timers.shift = Default::default();
        shift.percent = *policy.steps.iter().find(|step| **step > shift.percent)?;
    }
    published.extend(shift.from.iter().cloned());
    Some(shift)
}

fn begin(
    context: &Context<'_>,
    sites: &Sites,
    order: Option<&Order>,
    after: &BTreeSet<ClusterName>,
) -> Option<Shift> {
    let app = context.app;
    let percent = *app.spec.failover.shift.steps.first().filter(|_| !app.spec.routes.is_empty())?;
    let before = BTreeSet::from_iter(app.plan.published().map(|(cluster, _)| cluster.clone()));
    let (from, to) = (&before - after, after - &before);
    let is_asked = order.is_some() || from.iter().all(|cluster| context.is_draining(cluster));
    let is_unasked = !is_asked && to.iter().any(|cluster| failback::is_due(context, sites, cluster));
    // With several active sites, a drain may only take one away.
    let is_move = !from.is_empty() && (!to.is_empty() || (is_asked && !after.is_empty()));
    (is_move && (is_asked || is_unasked)).then_some(Shift { from, to, percent, is_unasked })
}
