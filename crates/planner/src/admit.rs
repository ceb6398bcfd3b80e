//! Whether an operator's order can be given now. Each refusal says why, and what to do.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use outrigger_model::{
    ActiveCount, App, AppId, Claim, ClusterName, Control, FailoverMode, Fleet, Health, HoldKind, Link, Order,
    Place, Purpose, RevisionId, Role, Site, Traffic, listed,
};

use crate::{
    lifecycle,
    obstacle::{obstacle, unheard},
};

const MAX_REPLICAS: usize = 64;

fn cannot_take_traffic(fleet: &Fleet, app: &App, cluster: &ClusterName) -> Option<String> {
    obstacle(fleet, app, cluster, app.plan.sites.get(cluster))
        .or_else(|| unheard(fleet.link(cluster), cluster))
}

fn check_movable(app: &App) -> Result<(), String> {
    if app.claim == Claim::Deleted {
        return Err("it is being deleted".to_owned());
    }
    if app.spec.single_writer.is_some() && app.spec.conduct.is_suspended {
        return Err("spec.suspend stops all writes, so its writer cannot move; unset it first".to_owned());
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

pub fn check_order(fleet: &Fleet, app: &App, order: &Order) -> Result<(), String> {
    check_has_taken_over(fleet)?;
    if drops_a_dead_site(app, order) {
        return Ok(());
    }
    check_movable(app)?;
    let is_published = |cluster: &ClusterName| app.plan.is_published(cluster);
    if let Some(from) =
        order.from.as_ref().filter(|from| !fleet.members.contains_key(from) && !is_published(from))
    {
        return Err(format!("{from} is not a ClusterMember; see `outrigger cluster list`"));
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
pub fn failback_order(fleet: &Fleet, app: &App) -> Result<Option<Order>, String> {
    check_movable(app)?;
    let plan = &app.plan;
    let away: Vec<_> = plan.homes.iter().filter(|home| !plan.is_published(home)).collect();
    let open = away.iter().find(|home| cannot_take_traffic(fleet, app, home).is_none());
    let Some(to) = open.or(away.first()) else { return Ok(None) };
    let from = plan.published().map(|(cluster, _)| cluster).find(|cluster| !plan.homes.contains(*cluster));
    let (from, to) = (from.cloned(), Some((*to).clone()));
    let order = Order { from, to, purpose: Purpose::Failback, ..Order::default() };
    check_order(fleet, app, &order).map(|()| Some(order))
}

/// The order for a drill. Without `to`, the planner chooses as it would in a failover.
pub fn drill_order(
    fleet: &Fleet,
    app: &App,
    to: Option<ClusterName>,
    stay: Duration,
) -> Result<Order, String> {
    if let Some(order) = &app.order {
        let id = order.issued.id;
        return Err(format!("{order} is under way; wait for it, or run `outrigger order cancel {id}`"));
    }
    if let Some(to) = to.as_ref().filter(|to| app.plan.is_published(to)) {
        return Err(format!("{to} takes traffic already; name another cluster"));
    }
    let mut published = app.plan.published();
    let (from, _) =
        published.find(|(_, site)| site.health == Health::Healthy).ok_or("no healthy site serves it")?;
    if let Some(reason) = cannot_take_traffic(fleet, app, from) {
        return Err(format!("traffic could not return: {reason}"));
    }
    let order =
        Order { from: Some(from.clone()), to, purpose: Purpose::DrillOut { stay }, ..Order::default() };
    check_order(fleet, app, &order).map(|()| order)
}

/// What `app rollback` restores: the revision that starts with `prefix`, or else the last good one before
/// the declared one. A repeat gives the same answer.
pub fn rollback_target(fleet: &Fleet, id: &AppId, prefix: Option<&str>) -> Result<RevisionId, String> {
    let app = find(fleet, id)?;
    let history = &app.plan.rollout.history;
    let standing = fleet.rollback_of(id).map(|(_, to)| to);
    let Some(prefix) = prefix else {
        let earlier = standing.or(history.iter().find(|good| **good != app.revision));
        return earlier
            .cloned()
            .ok_or_else(|| "it has no earlier revision that was rolled out in full".to_owned());
    };
    let known = BTreeSet::from_iter(history.iter().chain([&app.revision]).chain(standing));
    match Vec::from_iter(known.iter().filter(|known| known.as_str().starts_with(prefix)))[..] {
        [only] => Ok((*only).clone()),
        _ => Err(format!(
            "{prefix:?} does not name one of its revisions: {}",
            listed(known.iter().map(|id| id.short()))
        )),
    }
}

/// The apps that have a site in `place`, and nowhere else to go.
pub fn stranded_by_drain(fleet: &Fleet, place: &Place) -> BTreeSet<AppId> {
    let is_stranded = |app: &App| {
        let could_serve = |cluster: &ClusterName| {
            let site = app.plan.sites.get(cluster);
            let is_serving = site.is_some_and(|site| site.traffic == Traffic::Published);
            obstacle(fleet, app, cluster, site).is_none()
                && (is_serving || fleet.link(cluster) == Link::Reporting)
        };
        app.claim != Claim::Deleted
            && app
                .plan
                .sites
                .iter()
                .any(|(cluster, site)| fleet.is_in(cluster, place) && site.role != Role::Removing)
            && !fleet.members.keys().any(|cluster| !fleet.is_in(cluster, place) && could_serve(cluster))
    };
    fleet.apps.iter().filter(|(_, app)| is_stranded(app)).map(|(id, _)| id.clone()).collect()
}

pub fn check_control(fleet: &Fleet, control: &Control) -> Result<(), String> {
    if !matches!(control, Control::SetReplica(..) | Control::Hold(HoldKind::Freeze(_) | HoldKind::Cordon(_)))
    {
        check_has_taken_over(fleet)?;
    }
    match control {
        Control::Hold(HoldKind::Cordon(place)) => check_exists(fleet, place),
        Control::Hold(HoldKind::Drain { place, sacrificed }) => check_drain(fleet, place, sacrificed),
        Control::Hold(HoldKind::Freeze(app)) => app.iter().try_for_each(|id| find(fleet, id).map(drop)),
        Control::Hold(HoldKind::Rollback { app, .. }) => match find(fleet, app)? {
            app if app.claim == Claim::Deleted => Err("it is being deleted".to_owned()),
            app if app.spec.conduct.is_suspended => {
                Err("spec.suspend stops all writes; unset it first".to_owned())
            }
            _ => Ok(()),
        },
        Control::Hold(HoldKind::Excuse(hub)) => match fleet.hubs.contains_key(hub) {
            false => Err(format!("there is no hub {hub}; see `outrigger hub list`")),
            true if fleet.absent_hubs.contains(hub) => Ok(()),
            true => Err(format!("hub {hub} is in touch, so nothing waits for it")),
        },
        Control::Hold(HoldKind::ExcuseDns(name)) => {
            let publishers = fleet.zones.iter().flat_map(|(zone, it)| it.publisher_ids(zone));
            let known = Vec::from_iter(fleet.replicas.keys().map(ToString::to_string).chain(publishers));
            let unknown =
                || format!("there is no DNS replica or publisher {name:?}; see `outrigger dns list`");
            known.contains(name).then_some(()).ok_or_else(unknown)
        }
        Control::SetReplica(name, Some(_))
            if fleet.replicas.len() >= MAX_REPLICAS && !fleet.replicas.contains_key(name) =>
        {
            Err(format!("there are {MAX_REPLICAS} DNS replicas already; remove one"))
        }
        Control::SetReplica(..) => Ok(()),
        Control::Fence { app, .. } | Control::Restore { app, .. } => find(fleet, app).map(drop),
        Control::Override { app, hook } => lifecycle::check_override(fleet, app, *hook),
        Control::BackUp(app) => lifecycle::check_backup(fleet, app),
        Control::Uncordon(place) => check_uncordon(fleet, place),
        Control::Unfreeze(None) => Ok(()),
        Control::Unfreeze(Some(id)) => {
            find(fleet, id)?;
            match fleet.holds.iter().any(|hold| hold.kind == HoldKind::Freeze(None)) {
                true => Err("all apps are frozen; lift that with `outrigger unfreeze`".to_owned()),
                false => Ok(()),
            }
        }
        Control::Cancel(id) => check_order_exists(fleet, *id),
        Control::ForgetClusters(place) => check_forget(fleet, place),
        Control::ForgetApp { app: id, .. } => match fleet.apps.get(id).map(|app| app.claim) {
            Some(Claim::Declared) => Err(format!("the source declares {id}; delete its GlobalApp instead")),
            None if !was_ever(fleet, |note| note.app.as_ref() == Some(id)) => find(fleet, id).map(drop),
            _ => Ok(()),
        },
    }
}

pub(crate) fn find<'a>(fleet: &'a Fleet, id: &AppId) -> Result<&'a App, String> {
    let app = fleet.apps.get(id).map(|app| &**app);
    app.ok_or_else(|| format!("there is no app {id}; see `outrigger app list`"))
}

/// Tells a repeat, which must succeed, from a slip of the finger, which must not.
fn was_ever(fleet: &Fleet, is_meant: impl Fn(&outrigger_model::Note) -> bool) -> bool {
    fleet.events.iter().any(|event| is_meant(&event.note))
}

fn check_exists(fleet: &Fleet, place: &Place) -> Result<(), String> {
    match (fleet.members.keys().any(|cluster| fleet.is_in(cluster, place)), place) {
        (true, _) => Ok(()),
        (false, Place::Cluster(_)) => {
            Err(format!("{place} is not a ClusterMember; see `outrigger cluster list`"))
        }
        (false, Place::Region(_)) => {
            Err(format!("{place} has no ClusterMember; see `outrigger cluster list`"))
        }
    }
}

fn check_drain(fleet: &Fleet, place: &Place, sacrificed: &BTreeSet<AppId>) -> Result<(), String> {
    check_exists(fleet, place)?;
    let is_accepted = |id: &AppId| {
        let mut clusters = fleet.members.keys().filter(|cluster| fleet.is_in(cluster, place));
        sacrificed.contains(id) || clusters.all(|cluster| fleet.is_sacrificed(id, cluster))
    };
    let runs_there = |id: &AppId| {
        let mut sites = fleet.apps.get(id).into_iter().flat_map(|app| &app.plan.sites);
        sites.any(|(cluster, site)| {
            fleet.is_in(cluster, place) && !site.has_failed() && site.health != Health::Starting
        })
    };
    match listed(stranded_by_drain(fleet, place).iter().filter(|id| runs_there(id) && !is_accepted(id))) {
        none if none.is_empty() => Ok(()),
        apps => Err(format!(
            "{place} holds the last healthy site of {apps}, and no other cluster could take over; \
             see `outrigger app explain`, or add --force to stop it anyway"
        )),
    }
}

fn check_uncordon(fleet: &Fleet, place: &Place) -> Result<(), String> {
    let wider =
        |cluster| fleet.cordons_of(cluster).filter_map(|hold| hold.kind.place()).find(|held| *held != place);
    if let Place::Cluster(cluster) = place
        && let Some(Place::Region(region)) = wider(cluster)
    {
        return Err(format!("all of {region} is held; run `outrigger cluster uncordon --region {region}`"));
    }
    match fleet.holds.iter().any(|hold| hold.kind.place() == Some(place)) {
        true => Ok(()),
        false => check_exists(fleet, place),
    }
}

/// Until then, an order would be checked against the backup and carried out on the present.
fn check_has_taken_over(fleet: &Fleet) -> Result<(), String> {
    match fleet.recovery {
        Some(_) => {
            Err("the hubs were restored, and have yet to take over; see `outrigger status`".to_owned())
        }
        None => Ok(()),
    }
}

fn check_order_exists(fleet: &Fleet, id: u64) -> Result<(), String> {
    let moves = fleet.apps.values().filter_map(|app| Some(&app.order.as_ref()?.issued));
    let mut standing = fleet.holds.iter().map(|hold| &hold.issued).chain(moves);
    match standing.any(|issued| issued.id == id) || was_ever(fleet, |note| note.order == Some(id)) {
        true => Ok(()),
        false => Err(format!("there is no order {id}; see `outrigger order list`")),
    }
}

fn check_forget(fleet: &Fleet, place: &Place) -> Result<(), String> {
    let is_there = |cluster: &ClusterName| fleet.is_in(cluster, place);
    if !fleet.agents.keys().any(is_there) && !was_ever(fleet, |note| note.cluster.iter().any(is_there)) {
        check_exists(fleet, place)?;
    }
    let is_heard = |cluster: &&ClusterName| matches!(fleet.link(cluster), Link::Reporting | Link::ApiLost);
    if let Some(cluster) = fleet.agents.keys().filter(|cluster| is_there(cluster)).find(is_heard) {
        return Err(format!(
            "{cluster}'s agent is still heard; run `outrigger cluster drain {cluster}`, and then stop the agent"
        ));
    }
    // Forgetting a site that DNS points at is a move, so automation must be free to make it anyway.
    let is_needed = |(id, app): &(&AppId, &Arc<App>)| {
        let may_move = app.spec.failover.mode == FailoverMode::Automatic && fleet.freeze_of(id).is_none();
        app.plan.published().any(|(cluster, site)| is_there(cluster) && !(site.has_failed() && may_move))
    };
    match listed(fleet.apps.iter().filter(is_needed).map(|(id, _)| id)) {
        none if none.is_empty() => Ok(()),
        apps => Err(format!("{place} may still be serving {apps}; run `outrigger cluster drain` first")),
    }
}
