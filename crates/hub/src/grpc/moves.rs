//! The orders that move one app's traffic: failover, failback and drill.

use std::time::Duration;

use outrigger_model::{App, AppId, EventKind, Fleet, Order, Purpose};
use outrigger_planner::{check_order, check_target, drill_order, failback_order};
use outrigger_state::Change;
use outrigger_wire::{
    Identity,
    admin::{
        self, DrillAppRequest, DrillAppResponse, FailbackAppRequest, FailbackAppResponse, FailoverAppRequest,
        FailoverAppResponse, Receipt,
    },
    wall_time,
};
use tonic::Status;

use super::{
    invalid, optional, parse,
    questions::with_inputs,
    views::{View, find},
    write::Write,
};
use crate::hub::Hub;

const DEFAULT_STAY: Duration = Duration::from_secs(15);
const MAX_STAY: Duration = Duration::from_secs(24 * 3600);

pub async fn failover(
    hub: &Hub,
    user: Identity,
    FailoverAppRequest { request_id, app, from, to, reason, accept_data_loss, force }: FailoverAppRequest,
) -> Result<FailoverAppResponse, Status> {
    let order = Order {
        from: optional(&from)?,
        to: optional(&to)?,
        accepts_data_loss: accept_data_loss,
        ..Order::default()
    };
    if order.from == order.to {
        return Err(invalid("name a cluster to move to, a different one to move from, or both"));
    }
    let admit = |fleet: &Fleet, app: &App| {
        check_order(fleet, app, &order, wall_time())?;
        Ok((!is_already_true(app, &order)).then_some(order))
    };
    let (app, receipt) =
        give(hub, Write::new(user, request_id, reason)?, &parse(&app)?, force, admit).await?;
    Ok(FailoverAppResponse { app: Some(app), receipt: Some(receipt) })
}

/// Not while another order would undo it: then this one is how that move is reversed.
fn is_already_true(app: &App, order: &Order) -> bool {
    let has_arrived = order.to.iter().all(|to| app.plan.is_published(to))
        && !order.from.iter().any(|from| app.plan.is_published(from));
    let goes_elsewhere = |pending: &Order| {
        order.to.is_none() && !pending.is_drill() && pending.to.is_some() && pending.to != order.from
    };
    has_arrived && app.order.as_ref().is_none_or(goes_elsewhere)
}

pub async fn failback(
    hub: &Hub,
    user: Identity,
    FailbackAppRequest { request_id, app, reason, force }: FailbackAppRequest,
) -> Result<FailbackAppResponse, Status> {
    let admit = |fleet: &Fleet, app: &App| {
        // An app that is at home, but has been ordered away, is ordered to stay.
        let stay = || {
            let to = app.order.as_ref().and(app.plan.homes.first()).cloned()?;
            Some(Order { to: Some(to), purpose: Purpose::Failback, ..Order::default() })
        };
        let order = failback_order(fleet, app, wall_time())?.or_else(stay);
        order.map(|order| check_order(fleet, app, &order, wall_time()).map(|()| order)).transpose()
    };
    let (app, receipt) =
        give(hub, Write::new(user, request_id, reason)?, &parse(&app)?, force, admit).await?;
    Ok(FailbackAppResponse { app: Some(app), receipt: Some(receipt) })
}

pub async fn drill(
    hub: &Hub,
    user: Identity,
    DrillAppRequest { request_id, app, to, stay, reason, force }: DrillAppRequest,
) -> Result<DrillAppResponse, Status> {
    let to = optional(&to)?;
    let stay = (stay.map_or(Ok(DEFAULT_STAY), Duration::try_from).ok())
        .filter(|stay| *stay <= MAX_STAY)
        .ok_or_else(|| invalid("a drill's stay must be from 0s to 24h"))?;
    let admit = |fleet: &Fleet, app: &App| match app.order.as_ref().filter(|order| order.is_drill()) {
        Some(_) => Ok(None),
        None => drill_order(fleet, app, to, stay, wall_time()).map(Some),
    };
    let (app, mut receipt) =
        give(hub, Write::new(user, request_id, reason)?, &parse(&app)?, force, admit).await?;
    if let Some(under_way) = app.order.as_ref().filter(|order| !receipt.changed && order.kind == "Drill") {
        receipt.order_id = under_way.id;
    }
    Ok(DrillAppResponse { app: Some(app), receipt: Some(receipt) })
}

async fn give(
    hub: &Hub,
    write: Write,
    id: &AppId,
    force: bool,
    admit: impl FnOnce(&Fleet, &App) -> Result<Option<Order>, String>,
) -> Result<(admin::App, Receipt), Status> {
    let mut is_wanted = false;
    let committed = write.commit(hub, |fleet| {
        let app = find(fleet, id)?;
        let Some(mut order) = admit(fleet, app).map_err(|cause| refusal(id, cause))? else {
            return Ok(None);
        };
        if force {
            // The first release cannot store it, and its planner refuses no target.
            order.is_forced = fleet.keeps_data();
        } else {
            with_inputs(&View::of(hub), |inputs| check_target(inputs, id, app, &order))
                .map_err(Status::failed_precondition)?;
        }
        order.request_id.clone_from(&write.request_id);
        order.issued.reason.clone_from(&write.reason);
        is_wanted = true;
        Ok(Some(Change::Order { app: id.clone(), order }))
    });
    let mut receipt = committed.await?;
    let view = View::of(hub);
    // The same order stood already. It may have ended since, so its id is taken from the trail.
    if is_wanted && !receipt.changed {
        let mut notes = view.fleet.trail.events.iter().rev().map(|event| &event.note);
        let given = notes.find(|note| note.kind == EventKind::Ordered && note.app.as_ref() == Some(id));
        receipt.order_id = given.and_then(|note| note.order).unwrap_or(0);
    }
    Ok((view.find_app(id)?, receipt))
}

/// A cause that names no command of its own gets the one that shows every cluster's standing.
fn refusal(id: &AppId, cause: String) -> Status {
    match cause.contains("`outrigger ") {
        true => Status::failed_precondition(cause),
        false => Status::failed_precondition(format!("{cause}; see `outrigger app explain {id}`")),
    }
}
