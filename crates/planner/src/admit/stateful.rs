//! Whether an operator's order about a stateful app can be given now.

use outrigger_model::{
    App, AppId, Backup, ClusterName, FencingToken, Fleet, Hook, MAX_WAITING_BACKUPS, Step,
};

use super::{check_writable, find, not_a_member};

fn with_hook<'a>(fleet: &'a Fleet, id: &AppId, hook: Hook) -> Result<&'a App, String> {
    match find(fleet, id)? {
        app if !app.spec.hooks.contains_key(&hook) => Err(format!("it has no spec.hooks.{hook}; add one")),
        app => check_writable(app).map(|()| app),
    }
}

/// The person names the cluster that they have made sure of. `None` if nothing there is left to fence.
pub fn token_to_fence(
    fleet: &Fleet,
    id: &AppId,
    cluster: &ClusterName,
) -> Result<Option<FencingToken>, String> {
    let plan = &find(fleet, id)?.plan;
    match plan.lifecycle.writer_lease.as_ref().ok_or("it has no single writer")? {
        writer_lease if writer_lease.cluster == *cluster && writer_lease.step == Step::Fence => {
            Ok(Some(writer_lease.token))
        }
        writer_lease if writer_lease.cluster == *cluster => Err(format!(
            "{cluster} still has the right to write; first run `outrigger app failover {id} --from {cluster} --no-wait`"
        )),
        writer_lease if writer_lease.step == Step::Fence => {
            Err(format!("the writer that must be stopped is in {}", writer_lease.cluster))
        }
        _ if plan.sites.contains_key(cluster) || fleet.members.contains_key(cluster) => Ok(None),
        _ => Err(not_a_member(cluster)),
    }
}

pub fn check_override(fleet: &Fleet, id: &AppId, hook: Hook) -> Result<(), String> {
    let is_failing =
        find(fleet, id)?.plan.lifecycle.hooks.get(&hook).is_some_and(|run| run.failure.is_some());
    is_failing
        .then_some(())
        .ok_or_else(|| format!("no {hook} hook holds it up by failing; see `outrigger app explain {id}`"))
}

pub fn check_backup(fleet: &Fleet, id: &AppId) -> Result<(), String> {
    match with_hook(fleet, id, Hook::Backup)?.plan.waiting_backups().count() {
        MAX_WAITING_BACKUPS.. => Err(format!(
            "{MAX_WAITING_BACKUPS} backups are waiting already; see `outrigger app backups {id}`"
        )),
        _ => Ok(()),
    }
}

/// `is_unlisted` lets a name through that only the store knows, such as one from before the app was deleted.
pub fn backup_to_restore(fleet: &Fleet, id: &AppId, name: &str, is_unlisted: bool) -> Result<String, String> {
    let app = with_hook(fleet, id, Hook::Restore)?;
    if let Some(standing) = app.plan.lifecycle.restore.as_ref().filter(|standing| standing.backup != name)
        && app.plan.lifecycle.hooks.get(&Hook::Restore).is_none_or(|run| run.failure.is_none())
    {
        return Err(format!("backup {} is being restored; wait for that", standing.backup));
    }
    let is_a_name =
        (1..=64).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
    match app.plan.lifecycle.backups.iter().find(|backup| backup.name == name).map(Backup::is_good) {
        Some(true) => Ok(name.to_owned()),
        Some(false) => Err(format!("backup {name} has not succeeded; see `outrigger app backups {id}`")),
        None if is_unlisted && is_a_name => Ok(name.to_owned()),
        None => Err(format!("it has no backup {name:?}; see `outrigger app backups {id}`")),
    }
}
