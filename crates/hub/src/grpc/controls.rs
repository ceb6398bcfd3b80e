//! The orders that are not moves: holds, their lifting, and forgetting.

use std::collections::BTreeSet;

use outrigger_model::access::Rights;
use outrigger_model::{AppId, Control, Fleet, HoldKind, Order, Place};
use outrigger_planner::{
    check_control, check_drain_keeps_data, check_drain_targets, rollback_target, stranded_by_drain,
};
use outrigger_state::Change;
use outrigger_wire::{
    Identity,
    admin::{
        self, CancelOrderRequest, CancelOrderResponse, CordonClustersRequest, CordonClustersResponse,
        DrainClustersRequest, DrainClustersResponse, ExcuseHubRequest, ExcuseHubResponse, ForgetAppRequest,
        ForgetAppResponse, ForgetClustersRequest, ForgetClustersResponse, FreezeRequest, FreezeResponse,
        Receipt, RetryRolloutRequest, RetryRolloutResponse, RollbackAppRequest, RollbackAppResponse,
        UncordonClustersRequest, UncordonClustersResponse, UnfreezeRequest, UnfreezeResponse, place,
    },
};
use tonic::Status;

use super::{
    access::check_reach,
    invalid, optional, orders, parse,
    questions::with_inputs,
    views::{View, find},
    write::Write,
};
use crate::hub::Hub;

pub async fn cordon(
    hub: &Hub,
    user: Identity,
    CordonClustersRequest { request_id, place, reason }: CordonClustersRequest,
) -> Result<CordonClustersResponse, Status> {
    let (write, place) = (Write::new(user, request_id, reason)?, parse_place(place)?);
    let receipt = hold(hub, write, HoldKind::Cordon(place.clone())).await?;
    Ok(CordonClustersResponse { receipt: Some(receipt), clusters: clusters_in(hub, &place) })
}

pub async fn drain(
    hub: &Hub,
    user: Identity,
    DrainClustersRequest { request_id, place, force, reason, accept_data_loss }: DrainClustersRequest,
) -> Result<DrainClustersResponse, Status> {
    let (write, place) = (Write::new(user, request_id, reason)?, parse_place(place)?);
    let receipt = write.commit(hub, |fleet| {
        if !force && !accept_data_loss {
            check_drain_keeps_data(fleet, &place, outrigger_wire::wall_time())
                .map_err(Status::failed_precondition)?;
        }
        if !force {
            with_inputs(&View::of(hub), |inputs| check_drain_targets(inputs, &place))
                .map_err(Status::failed_precondition)?;
        }
        let sacrificed = if force { stranded_by_drain(fleet, &place) } else { BTreeSet::new() };
        let drain = HoldKind::Drain { place: place.clone(), sacrificed, accepts_data_loss: accept_data_loss };
        checked(fleet, Control::Hold(drain), &write)
    });
    let is_it = |kind: &HoldKind| matches!(kind, HoldKind::Drain { .. }) && kind.place() == Some(&place);
    let receipt = or_standing(hub, receipt.await?, is_it);
    Ok(DrainClustersResponse { receipt: Some(receipt), clusters: clusters_in(hub, &place) })
}

pub async fn uncordon(
    hub: &Hub,
    user: Identity,
    UncordonClustersRequest { request_id, place, reason }: UncordonClustersRequest,
) -> Result<UncordonClustersResponse, Status> {
    let (write, place) = (Write::new(user, request_id, reason)?, parse_place(place)?);
    let receipt = give(hub, write, |_| Control::Uncordon(place.clone())).await?;
    Ok(UncordonClustersResponse { receipt: Some(receipt), clusters: clusters_in(hub, &place) })
}

pub async fn forget_clusters(
    hub: &Hub,
    user: Identity,
    ForgetClustersRequest { request_id, place, reason }: ForgetClustersRequest,
) -> Result<ForgetClustersResponse, Status> {
    let (write, place) = (Write::new(user, request_id, reason)?, parse_place(place)?);
    let receipt = give(hub, write, |_| Control::ForgetClusters(place.clone())).await?;
    Ok(ForgetClustersResponse { receipt: Some(receipt), clusters: clusters_in(hub, &place) })
}

pub async fn freeze(
    hub: &Hub,
    user: Identity,
    FreezeRequest { request_id, app, reason }: FreezeRequest,
) -> Result<FreezeResponse, Status> {
    let (write, app) = (Write::new(user, request_id, reason)?, optional(&app)?);
    Ok(FreezeResponse { receipt: Some(hold(hub, write, HoldKind::Freeze(app)).await?) })
}

pub async fn unfreeze(
    hub: &Hub,
    user: Identity,
    rights: &Rights,
    UnfreezeRequest { request_id, app, reason }: UnfreezeRequest,
) -> Result<UnfreezeResponse, Status> {
    let (write, app) = (Write::new(user, request_id, reason)?, optional(&app)?);
    let receipt = give(hub, write, |_| Control::Unfreeze(app)).await?;
    let fleet = hub.view();
    let freezes = fleet.holds.iter().filter(|hold| match &hold.kind {
        HoldKind::Freeze(app) => app.as_ref().is_none_or(|app| rights.covers(app)),
        _ => false,
    });
    Ok(UnfreezeResponse {
        receipt: Some(receipt),
        freezes: freezes.map(|hold| orders::of_hold(hold)).collect(),
    })
}

pub async fn cancel(
    hub: &Hub,
    user: Identity,
    rights: &Rights,
    CancelOrderRequest { request_id, order_id, reason }: CancelOrderRequest,
) -> Result<CancelOrderResponse, Status> {
    let write = Write::new(user, request_id, reason)?;
    let admit = |fleet: &Fleet| {
        let is_it = |order: &Order| order.issued.id == order_id;
        let of_move =
            fleet.apps.iter().find(|(_, app)| app.order.as_ref().is_some_and(is_it)).map(|(id, _)| Some(id));
        let of_hold = fleet.holds.iter().find(|hold| hold.issued.id == order_id).map(|hold| hold.kind.app());
        // An order that is given after this check has a higher id than any yet.
        match of_move.or(of_hold) {
            None if order_id <= fleet.epoch.index => {}
            app => check_reach(rights, app.flatten())?,
        }
        checked(fleet, Control::Cancel(order_id), &write)
    };
    let receipt = write.commit(hub, admit).await?;
    Ok(CancelOrderResponse { receipt: Some(Receipt { order_id, ..receipt }) })
}

pub async fn forget_app(
    hub: &Hub,
    user: Identity,
    ForgetAppRequest { request_id, app, delete_workloads, reason, data }: ForgetAppRequest,
) -> Result<ForgetAppResponse, Status> {
    let (write, app) = (Write::new(user, request_id, reason)?, parse(&app)?);
    let control = match (data, delete_workloads) {
        (true, true) => return Err(invalid("forget the app and its workloads first, and then its data")),
        (true, false) => Control::ForgetData(app),
        (false, _) => Control::ForgetApp { app, delete_workloads },
    };
    let receipt = give(hub, write, |_| control).await?;
    Ok(ForgetAppResponse { receipt: Some(receipt) })
}

pub async fn rollback(
    hub: &Hub,
    user: Identity,
    RollbackAppRequest { request_id, app, revision, reason }: RollbackAppRequest,
) -> Result<RollbackAppResponse, Status> {
    let (write, app): (_, AppId) = (Write::new(user, request_id, reason)?, parse(&app)?);
    let admit = |fleet: &Fleet| {
        let prefix = Some(revision.as_str()).filter(|prefix| !prefix.is_empty());
        let to = rollback_target(fleet, &app, prefix).map_err(Status::failed_precondition)?;
        checked(fleet, Control::Hold(HoldKind::Rollback { app: app.clone(), to }), &write)
    };
    let is_it = |kind: &HoldKind| matches!(kind, HoldKind::Rollback { app: held, .. } if *held == app);
    let receipt = or_standing(hub, write.commit(hub, admit).await?, is_it);
    let fleet = hub.view();
    let revision = fleet.target_of(&app, find(&fleet, &app)?).to_string();
    Ok(RollbackAppResponse { receipt: Some(receipt), revision })
}

pub async fn retry_rollout(
    hub: &Hub,
    user: Identity,
    RetryRolloutRequest { request_id, app, reason }: RetryRolloutRequest,
) -> Result<RetryRolloutResponse, Status> {
    let (write, app): (_, AppId) = (Write::new(user, request_id, reason)?, parse(&app)?);
    let receipt = give(hub, write, |_| Control::RetryRollout(app.clone())).await?;
    Ok(RetryRolloutResponse { receipt: Some(receipt) })
}

pub async fn excuse(
    hub: &Hub,
    user: Identity,
    ExcuseHubRequest { request_id, hub: name, reason }: ExcuseHubRequest,
) -> Result<ExcuseHubResponse, Status> {
    let (write, name) = (Write::new(user, request_id, reason)?, parse(&name)?);
    Ok(ExcuseHubResponse { receipt: Some(hold(hub, write, HoldKind::Excuse(name)).await?) })
}

pub async fn give(
    hub: &Hub,
    write: Write,
    control: impl FnOnce(&Fleet) -> Control,
) -> Result<Receipt, Status> {
    write.commit(hub, |fleet| checked(fleet, control(fleet), &write)).await
}

pub fn checked(fleet: &Fleet, control: Control, write: &Write) -> Result<Option<Change>, Status> {
    check_control(fleet, &control).map_err(Status::failed_precondition)?;
    Ok(Some(Change::Control { control, reason: write.reason.clone() }))
}

pub async fn hold(hub: &Hub, write: Write, kind: HoldKind) -> Result<Receipt, Status> {
    let receipt = give(hub, write, |_| Control::Hold(kind.clone())).await?;
    Ok(or_standing(hub, receipt, |held| *held == kind))
}

/// A hold that stood already is named by its own id.
pub fn or_standing(hub: &Hub, mut receipt: Receipt, is_it: impl Fn(&HoldKind) -> bool) -> Receipt {
    if !receipt.changed {
        receipt.order_id =
            hub.view().holds.iter().find(|hold| is_it(&hold.kind)).map_or(0, |hold| hold.issued.id);
    }
    receipt
}

fn parse_place(given: Option<admin::Place>) -> Result<Place, Status> {
    match given.and_then(|given| given.place) {
        Some(place::Place::Cluster(name)) => parse(&name).map(Place::Cluster),
        Some(place::Place::Region(name)) => parse(&name).map(Place::Region),
        None => Err(invalid("name a cluster or a region in `place`")),
    }
}

fn clusters_in(hub: &Hub, place: &Place) -> Vec<admin::Cluster> {
    let mut clusters = View::of(hub).clusters();
    clusters.retain(|cluster| match place {
        Place::Cluster(name) => cluster.name == name.as_str(),
        Place::Region(region) => cluster.region == region.as_str(),
    });
    clusters
}
