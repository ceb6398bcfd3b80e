//! Orders and controls, each put through the checks that a hub makes before it proposes one.

use std::time::Duration;

use outrigger_model::{ClusterName, Control, Fleet, HoldKind, Order, Place, Site, Step, WallTime};
use outrigger_planner::{
    check_control, check_drain_targets, check_order, check_target, drill_order, failback_order,
    rollback_target, stranded_by_drain,
};
use outrigger_state::Change;

use crate::{clock::Time, counts::Count, env::Env, hub::Hub, writer::APP};

pub fn choose_move(app: usize, hub: &Hub, env: &mut Env) -> Result<Change, String> {
    let fleet = &*hub.fleet;
    let (layout, random) = (&env.truth.layout, &mut env.random);
    let id = layout.apps[app].clone();
    let app = fleet.apps.get(&id).ok_or("there is no such app")?;
    let (to, other) = (random.pick(&layout.clusters), random.pick(&layout.clusters));
    let from = app.plan.published().next().map_or(other, |(cluster, _)| cluster.clone());
    let now = WallTime(env.now);
    let mut order = match random.index(5) {
        0 => failback_order(fleet, app, now)?.ok_or("it is at home already")?,
        1 => {
            let stay = Duration::from_secs(random.within(0..30));
            drill_order(fleet, app, random.percent(50).then_some(to), stay, now)?
        }
        shape => {
            let (from, to) = ((shape != 2).then_some(from), (shape != 3).then_some(to));
            let order = Order {
                to: to.filter(|to| Some(to) != from.as_ref()),
                from,
                accepts_data_loss: random.percent(20),
                ..Order::default()
            };
            check_order(fleet, app, &order, now).map(|()| order)?
        }
    };
    order.is_forced = random.percent(25);
    if order.is_forced {
        env.counts.note(Count::ForcedMove);
    } else if let Err(fault) = hub.with_inputs(env, |inputs| check_target(inputs, &id, app, &order)) {
        env.counts.note(Count::UnfitTarget);
        return Err(fault);
    }
    Ok(Change::Order { app: id, order })
}

pub fn choose_control(app: usize, hub: &Hub, env: &mut Env) -> Result<Change, String> {
    let fleet = &*hub.fleet;
    let (layout, random) = (&env.truth.layout, &mut env.random);
    if let Some(forgotten) = layout.clusters.iter().find(|name| !fleet.agents.contains_key(name)) {
        return Ok(rejoin(forgotten, fleet, env.now));
    }
    let (app, cluster) = (layout.apps[app].clone(), random.index(layout.clusters.len()));
    let place = match random.percent(70) {
        true => Place::Cluster(layout.clusters[cluster].clone()),
        false => Place::Region(layout.member(cluster).region),
    };
    let hold = (!fleet.holds.is_empty() && random.percent(50)).then(|| random.pick(&fleet.holds));
    let order = fleet.apps.get(&app).and_then(|app| app.order.as_ref()).filter(|_| random.percent(50));
    let accepts_data_loss = random.percent(20);
    let is_halted = fleet.apps.get(&app).is_some_and(|app| app.plan.rollout.halt.is_some());
    let control = match (order, hold, random.index(9)) {
        _ if is_halted && random.percent(40) => Control::RetryRollout(app),
        (Some(order), ..) => Control::Cancel(order.issued.id),
        (_, Some(hold), way) => match &hold.kind {
            _ if way < 2 => Control::Cancel(hold.issued.id),
            HoldKind::Cordon(place) | HoldKind::Drain { place, .. } => Control::Uncordon(place.clone()),
            HoldKind::Freeze(app) => Control::Unfreeze(app.clone()),
            _ => Control::Cancel(hold.issued.id),
        },
        (.., 0) => Control::Hold(HoldKind::Cordon(place)),
        (.., 1 | 2) => {
            hub.with_inputs(env, |inputs| check_drain_targets(inputs, &place))?;
            Control::Hold(HoldKind::Drain { place, sacrificed: Default::default(), accepts_data_loss })
        }
        (.., 3) => Control::Hold(HoldKind::Drain {
            sacrificed: stranded_by_drain(fleet, &place),
            place,
            accepts_data_loss,
        }),
        (.., 4 | 5) => Control::Hold(HoldKind::Freeze(random.percent(50).then_some(app))),
        (.., 7) => Control::Hold(HoldKind::Rollback { to: rollback_target(fleet, &app, None)?, app }),
        (.., 6) => Control::ForgetClusters(place),
        _ => Control::ForgetApp { app, delete_workloads: random.percent(50) },
    };
    check_control(fleet, &control)?;
    Ok(Change::Control { control, reason: String::new() })
}

/// The next step in joining a forgotten cluster again: its token, and then the join.
pub fn rejoin(cluster: &ClusterName, fleet: &Fleet, now: Time) -> Change {
    let cluster = cluster.clone();
    match fleet.security.tokens.iter().find(|(_, token)| token.cluster == cluster && token.spent_by.is_none())
    {
        None => Change::IssueToken { hash: format!("{cluster} {now}"), cluster, expires: WallTime(u64::MAX) },
        Some((hash, _)) => {
            let (key_fingerprint, cluster_uid) = (hash.clone(), cluster.to_string());
            Change::Join { token_hash: hash.clone(), cluster, key_fingerprint, cluster_uid }
        }
    }
}

/// With no site left to stop it in, or no revision to stop it with, a person stops the old writer themselves, and says so once it has ended.
pub fn fence(fleet: &Fleet, env: &mut Env) -> Option<Change> {
    let app = env.truth.layout.apps[APP].clone();
    let plan = &fleet.apps.get(&app)?.plan;
    let is_stuck = |site: &Site| site.overdue && !fleet.holds_revision(&site.revision);
    let writer_lease = plan.lifecycle.writer_lease.as_ref().filter(|writer_lease| {
        writer_lease.step == Step::Fence && plan.sites.get(&writer_lease.cluster).is_none_or(is_stuck)
    })?;
    let site = &mut env.truth.clusters[env.truth.layout.cluster(&writer_lease.cluster)].sites[APP];
    site.workload = None;
    site.pod.is_none().then(|| Change::Control {
        control: Control::Fence { app, token: writer_lease.token },
        reason: String::new(),
    })
}

/// An app that cannot go where it was declared to without losing data goes there on a person's word.
pub fn accept_data_loss(fleet: &Fleet, env: &Env) -> Option<Change> {
    let id = env.truth.layout.apps[APP].clone();
    let app = fleet.apps.get(&id).filter(|app| app.order.is_none())?;
    app.plan.waiting.as_ref().filter(|waiting| waiting.contains("--accept-data-loss"))?;
    let is_eligible = |cluster: &ClusterName| app.selects(cluster, &fleet.members[cluster]);
    // A site that has failed will recover, now that all is healed.
    if app
        .plan
        .data
        .as_ref()?
        .current
        .iter()
        .any(|cluster| !fleet.members.contains_key(cluster) || is_eligible(cluster))
    {
        return None;
    }
    let mut orders = fleet.members.keys().map(|to| Order {
        to: Some(to.clone()),
        accepts_data_loss: true,
        ..Order::default()
    });
    let order = orders.find(|order| check_order(fleet, app, order, WallTime(env.now)).is_ok())?;
    Some(Change::Order { app: id, order })
}
