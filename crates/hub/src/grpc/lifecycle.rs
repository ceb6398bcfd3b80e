//! The orders and questions about single writers, hooks and backups.

use outrigger_model::{AppId, Backup, Control, Fleet, Hook};
use outrigger_planner::{backup_to_restore, token_to_fence};
use outrigger_wire::{
    Identity,
    admin::{
        self, BackUpAppRequest, BackUpAppResponse, FenceAppRequest, FenceAppResponse, ListBackupsResponse,
        OverrideHookRequest, OverrideHookResponse, RestoreAppRequest, RestoreAppResponse,
    },
};
use tonic::Status;

use super::{
    controls::{checked, give},
    invalid, parse,
    views::{find, text, timestamp},
    write::Write,
};
use crate::hub::Hub;

pub async fn fence(
    hub: &Hub,
    user: Identity,
    FenceAppRequest { request_id, app, cluster, reason }: FenceAppRequest,
) -> Result<FenceAppResponse, Status> {
    let (write, app, cluster) = (Write::new(user, request_id, reason)?, parse(&app)?, parse(&cluster)?);
    let admit =
        |fleet: &Fleet| match token_to_fence(fleet, &app, &cluster).map_err(Status::failed_precondition)? {
            Some(token) => checked(fleet, Control::Fence { app: app.clone(), token }, &write),
            None => Ok(None),
        };
    Ok(FenceAppResponse { receipt: Some(write.commit(hub, admit).await?) })
}

pub async fn override_hook(
    hub: &Hub,
    user: Identity,
    OverrideHookRequest { request_id, app, hook, reason }: OverrideHookRequest,
) -> Result<OverrideHookResponse, Status> {
    let (write, app) = (Write::new(user, request_id, reason)?, parse(&app)?);
    let hook = Hook::named(&hook).ok_or_else(|| invalid("name a field of spec.hooks, such as verify"))?;
    Ok(OverrideHookResponse { receipt: Some(give(hub, write, |_| Control::Override { app, hook }).await?) })
}

pub async fn back_up(
    hub: &Hub,
    user: Identity,
    BackUpAppRequest { request_id, app, reason }: BackUpAppRequest,
) -> Result<BackUpAppResponse, Status> {
    let (write, app): (_, AppId) = (Write::new(user, request_id, reason)?, parse(&app)?);
    let receipt = give(hub, write, |_| Control::BackUp(app.clone())).await?;
    let (fleet, suffix) = (hub.view(), format!("-{}", receipt.order_id));
    let backup =
        find(&fleet, &app)?.plan.lifecycle.backups.iter().find(|backup| backup.name.ends_with(&suffix));
    Ok(BackUpAppResponse { receipt: Some(receipt), backup: text(backup.map(|backup| &backup.name)) })
}

pub async fn restore(
    hub: &Hub,
    user: Identity,
    RestoreAppRequest { request_id, app, backup, unlisted, reason }: RestoreAppRequest,
) -> Result<RestoreAppResponse, Status> {
    let (write, app): (_, AppId) = (Write::new(user, request_id, reason)?, parse(&app)?);
    let admit = |fleet: &Fleet| {
        let backup =
            backup_to_restore(fleet, &app, &backup, unlisted).map_err(Status::failed_precondition)?;
        checked(fleet, Control::Restore { app: app.clone(), backup }, &write)
    };
    let mut receipt = write.commit(hub, admit).await?;
    if !receipt.changed {
        receipt.order_id =
            find(&hub.view(), &app)?.plan.lifecycle.restore.as_ref().map_or(0, |standing| standing.order);
    }
    Ok(RestoreAppResponse { receipt: Some(receipt) })
}

pub fn backups(fleet: &Fleet, app: &AppId) -> Result<ListBackupsResponse, Status> {
    let view = |backup: &Backup| admin::Backup {
        name: backup.name.clone(),
        phase: backup.phase().to_owned(),
        cause: backup.cause.clone(),
        time: Some(timestamp(backup.asked)),
        cluster: text(backup.taken.as_ref().map(|taken| &taken.cluster)),
        tested_in: text(backup.tested.as_ref().map(|tested| &tested.cluster)),
        failure: text(backup.failure()),
    };
    Ok(ListBackupsResponse { backups: find(fleet, app)?.plan.lifecycle.backups.iter().map(view).collect() })
}
