//! Whether an app's traffic can be ordered to move now: a failover, a failback or a drill.

use std::time::Duration;

use outrigger_model::{ActiveCount, App, Claim, ClusterName, Fleet, Health, Order, Purpose, Site, WallTime};

use super::{check_has_taken_over, not_a_member};
use crate::{obstacle::obstacle, reason::Obstacle};

pub(super) fn cannot_take_traffic(fleet: &Fleet, app: &App, cluster: &ClusterName) -> Option<String> {
    obstacle(fleet, app, cluster, app.plan.sites.get(cluster))
        .or_else(|| Obstacle::of_link(fleet.link(cluster), cluster))
        .map(|found| found.to_string())
}

fn check_movable(app: &App) -> Result<(), String> {
    if app.claim == Claim::Deleted {
        return Err("it is being deleted".to_owned());
    }
    if app.spec.single_writer.is_some() && app.spec.apply_policy.is_suspended {
        return Err(
            "the suspension stops all writes, so its writer cannot move; resume the app first".to_owned()
        );
    }
    if app.spec.placement.active == ActiveCount::All {
        return Err(
            "it is active everywhere; drain a cluster, or narrow spec.placement.clusterSelector".into()
        );
    }
    Ok(())
}

/// Whether the order only takes a site that is Down out of DNS, while another serves on.
fn drops_a_dead_site(app: &App, order: &Order) -> bool {
    let is_down = |(cluster, site): (&ClusterName, &Site)| {
        order.from.as_ref() == Some(cluster) && site.health == Health::Down
    };
    order.to.is_none()
        && app.plan.published().any(is_down)
        && app.plan.published().any(|(_, site)| !site.has_failed())
}

pub fn check_order(fleet: &Fleet, app: &App, order: &Order, now: WallTime) -> Result<(), String> {
    check_has_taken_over(fleet)?;
    check_clusters(fleet, app, order)?;
    super::data::check_order(fleet, app, order, now)
}

fn check_clusters(fleet: &Fleet, app: &App, order: &Order) -> Result<(), String> {
    if drops_a_dead_site(app, order) {
        return Ok(());
    }
    check_movable(app)?;
    let is_published = |cluster: &ClusterName| app.plan.is_published(cluster);
    if let Some(from) =
        order.from.as_ref().filter(|from| !fleet.members.contains_key(from) && !is_published(from))
    {
        return Err(not_a_member(from));
    }
    match (&order.to, &order.from) {
        (Some(to), _) => cannot_take_traffic(fleet, app, to).map_or(Ok(()), Err),
        (None, Some(from)) if is_published(from) => {
            let mut others = fleet.members.keys().filter(|cluster| !is_published(cluster));
            let has_target = others.any(|cluster| cannot_take_traffic(fleet, app, cluster).is_none());
            if has_target { Ok(()) } else { Err(format!("no other cluster could take over from {from}")) }
        }
        (None, _) => Ok(()),
    }
}

/// The order that returns traffic to one more of the app's home clusters. `None` once it is at home.
pub fn failback_order(fleet: &Fleet, app: &App, now: WallTime) -> Result<Option<Order>, String> {
    check_movable(app)?;
    let plan = &app.plan;
    let away: Vec<_> = plan.homes.iter().filter(|home| !plan.is_published(home)).collect();
    let open = away.iter().find(|home| cannot_take_traffic(fleet, app, home).is_none());
    let Some(to) = open.or(away.first()) else { return Ok(None) };
    let from = plan.published().map(|(cluster, _)| cluster).find(|cluster| !plan.homes.contains(*cluster));
    let (from, to) = (from.cloned(), Some((*to).clone()));
    let order = Order { from, to, purpose: Purpose::Failback, ..Order::default() };
    check_order(fleet, app, &order, now).map(|()| Some(order))
}

/// The order for a drill. Without `to`, the planner chooses as it would in a failover.
pub fn drill_order(
    fleet: &Fleet,
    app: &App,
    to: Option<ClusterName>,
    stay: Duration,
    now: WallTime,
) -> Result<Order, String> {
    if let Some(order) = &app.order {
        let id = order.issued.id;
        return Err(format!("{order} is under way; wait for it, or run `outrigger order cancel {id}`"));
    }
    if let Some(to) = to.as_ref().filter(|to| app.plan.is_published(to)) {
        return Err(format!("{to} takes traffic already; name another cluster"));
    }
    let is_up = |site: &Site| matches!(site.health, Health::Healthy | Health::Degraded) && !site.has_failed();
    let up = app.plan.published().filter(|(_, site)| is_up(site));
    let (from, _) =
        up.min_by_key(|(_, site)| site.health != Health::Healthy).ok_or("no healthy site serves it")?;
    if let Some(reason) = cannot_take_traffic(fleet, app, from) {
        return Err(format!("traffic could not return: {reason}"));
    }
    let order =
        Order { from: Some(from.clone()), to, purpose: Purpose::DrillOut { stay }, ..Order::default() };
    check_order(fleet, app, &order, now).map(|()| order)
}
