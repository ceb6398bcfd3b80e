//! An operator's order to move traffic: whether it can be given, and when it ends.

use outrigger_model::{
    ActiveCount, App, Claim, ClusterName, EventKind, Fleet, Link, Note, Order, Role, Site, Traffic,
};

use crate::{
    app::{Context, Sites},
    timers::AppTimers,
};

/// Refuses, with the reason, an order that could not be carried out now.
pub fn check_order(fleet: &Fleet, app: &App, order: &Order) -> Result<(), String> {
    if app.claim == Claim::Deleted {
        return Err("it is being deleted".to_owned());
    }
    if app.spec.placement.active == ActiveCount::All {
        return Err("it is active everywhere; narrow spec.placement.clusterSelector instead".to_owned());
    }
    let is_published = |cluster: &ClusterName| app.plan.published().any(|(name, _)| name == cluster);
    let takes_traffic = |cluster: &ClusterName| {
        obstacle(fleet, app, cluster, app.plan.sites.get(cluster))
            .or_else(|| unheard(fleet.link(cluster), cluster))
    };
    if let Some(from) =
        order.from.as_ref().filter(|from| !fleet.members.contains_key(from) && !is_published(from))
    {
        return Err(format!("{from} is not a ClusterMember; see `outrigger cluster list`"));
    }
    match (&order.to, &order.from) {
        (Some(to), _) => takes_traffic(to).map_or(Ok(()), Err),
        (None, Some(from)) if is_published(from) => {
            let mut others = fleet.members.keys().filter(|cluster| !is_published(cluster));
            let has_target = others.any(|cluster| takes_traffic(cluster).is_none());
            if has_target { Ok(()) } else { Err(format!("no other cluster could take over from {from}")) }
        }
        (None, _) => Ok(()),
    }
}

/// Why traffic cannot go to a cluster, whether or not its agent is heard.
pub fn obstacle(fleet: &Fleet, app: &App, cluster: &ClusterName, site: Option<&Site>) -> Option<String> {
    match (fleet.members.get(cluster), site) {
        (None, _) => Some(format!("{cluster} is not a ClusterMember")),
        (Some(member), _) if !app.spec.placement.selects(cluster, member) => {
            Some(format!("{cluster} does not match spec.placement.clusterSelector"))
        }
        (_, Some(site)) if site.role == Role::Removing => {
            Some(format!("{cluster} is still removing an earlier copy"))
        }
        (_, Some(site)) if site.has_failed() => Some(format!("{cluster} has failed ({})", site.reason)),
        _ => None,
    }
}

pub fn unheard(link: Link, cluster: &ClusterName) -> Option<String> {
    match link {
        Link::Reporting => None,
        Link::NotJoined => Some(format!("{cluster} has no agent yet")),
        Link::ApiLost => Some(format!("{cluster}'s agent has lost its API server")),
        Link::Silent => Some(format!("{cluster}'s agent is silent")),
    }
}

/// An order that cannot be carried out ends, rather than moving traffic long after it was forgotten.
pub(crate) fn abandoned(
    context: &Context<'_>,
    sites: &Sites,
    order: &Order,
    timers: &mut AppTimers,
) -> Option<Note> {
    let (app, now) = (context.app, context.inputs.now);
    let since = timers.order.take().filter(|(id, _)| *id == order.request_id).map_or(now, |(_, since)| since);
    timers.order = Some((order.request_id.clone(), since));
    let reason = if app.claim == Claim::Deleted {
        "the app is being deleted".to_owned()
    } else if now.since(since) >= app.spec.failover.start_timeout {
        "no site was verified within startTimeout".to_owned()
    } else {
        let to = order.to.as_ref()?;
        obstacle(context.inputs.fleet, app, to, sites.all.get(to))?
    };
    Some(Note::new(EventKind::OrderAbandoned, format!("the move was given up: {reason}")))
}

pub(crate) fn done(sites: &Sites, order: &Order) -> Option<Note> {
    let is_published =
        |cluster| sites.all.get(cluster).is_some_and(|site| site.traffic == Traffic::Published);
    let is_done =
        order.to.as_ref().is_none_or(is_published) && !order.from.as_ref().is_some_and(is_published);
    is_done.then(|| Note::new(EventKind::OrderDone, "the move is complete"))
}
