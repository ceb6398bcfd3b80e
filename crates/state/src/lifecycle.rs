//! Writes into a plan what people ask of a stateful app. The planner takes it from there.

use std::sync::Arc;

use outrigger_model::{
    AppId, Backup, EventKind, FencingToken, Fleet, Hook, Issued, MAX_WAITING_BACKUPS, Note, Plan, Restore,
    Step,
};

use crate::trail::signed;

/// `edit` says what it did, or nothing if the order is moot by now.
fn order(
    fleet: &mut Fleet,
    id: &AppId,
    issued: &Issued,
    edit: impl FnOnce(&mut Plan) -> Option<(EventKind, String)>,
) -> Vec<Note> {
    let Some(app) = fleet.apps.get_mut(id).map(Arc::make_mut) else { return Vec::new() };
    let Some((kind, message)) = edit(&mut app.plan) else { return Vec::new() };
    app.version = issued.id;
    vec![signed(kind, message, issued).app(id).evidence(app.plan.summary())]
}

pub fn fence(fleet: &mut Fleet, id: &AppId, token: FencingToken, issued: &Issued) -> Vec<Note> {
    order(fleet, id, issued, |plan| {
        let writer_lease = plan
            .lifecycle
            .writer_lease
            .as_mut()
            .filter(|writer_lease| writer_lease.token == token && writer_lease.step == Step::Fence)?;
        let is_new = !std::mem::replace(&mut writer_lease.is_vouched_for, true);
        is_new.then(|| {
            (EventKind::Ordered, format!("vouched that the writer in {} is stopped", writer_lease.cluster))
        })
    })
}

pub fn override_hook(fleet: &mut Fleet, id: &AppId, hook: Hook, issued: &Issued) -> Vec<Note> {
    order(fleet, id, issued, |plan| {
        let run = plan.lifecycle.hooks.get_mut(&hook).filter(|run| !run.is_overridden)?;
        let message = format!(
            "overrode the {hook} hook in {}, which had failed: {}",
            run.cluster,
            run.failure.as_ref()?
        );
        run.is_overridden = true;
        Some((EventKind::HookOverridden, message))
    })
}

/// `request` is the UID of an AppBackup.
pub fn back_up(fleet: &mut Fleet, id: &AppId, request: Option<String>, issued: &Issued) -> Vec<Note> {
    order(fleet, id, issued, |plan| {
        let backup = Backup { request, ..Backup::new(issued.time, issued.id, &issued.actor) };
        let message = format!("asked for backup {}", backup.name);
        (plan.waiting_backups().count() < MAX_WAITING_BACKUPS).then(|| {
            plan.lifecycle.backups.push(backup);
            (EventKind::BackupRequested, message)
        })
    })
}

pub fn restore(fleet: &mut Fleet, id: &AppId, backup: String, issued: &Issued) -> Vec<Note> {
    order(fleet, id, issued, |plan| {
        plan.lifecycle.restore.as_ref().is_none_or(|standing| standing.backup != backup).then(|| {
            let message = format!("ordered a restore of backup {backup}");
            plan.lifecycle.restore = Some(Restore { backup, order: issued.id });
            (EventKind::Ordered, message)
        })
    })
}
