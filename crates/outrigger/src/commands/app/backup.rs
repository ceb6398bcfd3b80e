//! `outrigger app backup`, `app backups` and `app restore`.

use anyhow::{Context, Result, bail};
use outrigger_model::AppId;
use outrigger_wire::{
    admin::{BackUpAppRequest, ListBackupsRequest, ListEventsRequest, RestoreAppRequest},
    request_id,
};
use serde_json::json;

use super::follow::is_app;
use crate::{
    Globals,
    commands::arguments::{Reason, Wait},
    fleet::{Fleet, Reading, answer},
    progress::Progress,
    text::{self, printable},
    views::{self, Receipt},
};

/// Take a backup now, with the app's backup hook
#[derive(clap::Args)]
#[command(after_help = "Example:\n  outrigger app backup shop/db")]
pub struct Backup {
    /// The GlobalApp
    #[arg(value_name = "NAMESPACE/NAME")]
    app: AppId,
    #[command(flatten)]
    reason: Reason,
    #[command(flatten)]
    wait: Wait,
}

impl Backup {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        let (fleet, Self { app, reason: Reason { reason }, wait }) = (Fleet::open(globals)?, self);
        let request = &BackUpAppRequest { request_id: request_id(), app: app.to_string(), reason };
        let stored = fleet.call(|mut hub| async move { hub.back_up_app(request.clone()).await }).await;
        let stored = stored.with_context(|| format!("cannot back up {app}"))?;
        let (name, receipt) = (stored.backup, Receipt::from(stored.receipt));
        let mut progress = Progress::of_order(&fleet, receipt.order_id.unwrap_or_default());
        let taken = async {
            loop {
                let mut hub = progress.read().await.hub;
                let Ok(listed) = answer(hub.list_backups(ListBackupsRequest { app: app.to_string() })).await
                else {
                    continue;
                };
                match listed.backups.into_iter().find(|backup| backup.name == name) {
                    Some(backup) if backup.phase == "Pending" => {
                        progress.say("waiting", format!("for backup {name}"))
                    }
                    Some(backup) if backup.phase != "Failed" => return Ok(backup.cluster),
                    Some(backup) => bail!(
                        "backup {name} of {app} failed in {}: {}",
                        backup.cluster,
                        printable(&backup.failure)
                    ),
                    None => bail!("backup {name} of {app} was dropped; see `outrigger events --app {app}`"),
                }
            }
        };
        let text = match wait.until(&format!("app backups {app}"), taken).await? {
            Some(cluster) => format!("backup {name} was taken in {cluster}"),
            None => format!("asked for backup {name}"),
        };
        globals.output.print(&receipt.with(json!({ "backup": name })), text)
    }
}

/// List an app's backups, and which have passed a test restore
#[derive(clap::Args)]
#[command(after_help = "Example:\n  outrigger app backups shop/db")]
pub struct Backups {
    /// The GlobalApp
    #[arg(value_name = "NAMESPACE/NAME")]
    app: AppId,
}

impl Backups {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        let mut hub = Fleet::open(globals)?.read().await?.hub;
        let listed = answer(hub.list_backups(ListBackupsRequest { app: self.app.to_string() })).await?;
        let backups: Vec<views::Backup> = views::all(listed.backups);
        globals.output.print(&json!({ "backups": backups }), text::backups(&backups))
    }
}

/// Put a backup in place of an app's live data; what was written since is lost
#[derive(clap::Args)]
#[command(after_help = "Example:\n  outrigger app restore shop/db 1798272000-412")]
pub struct Restore {
    /// The GlobalApp
    #[arg(value_name = "NAMESPACE/NAME")]
    app: AppId,
    /// A name from `app backups`
    backup: String,
    /// Take a name that `app backups` lacks and your store has, such as a deleted app's last backup
    #[arg(long)]
    unlisted: bool,
    #[command(flatten)]
    reason: Reason,
    #[command(flatten)]
    wait: Wait,
}

impl Restore {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        let (fleet, Self { app, backup, unlisted, reason: Reason { reason }, wait }) =
            (Fleet::open(globals)?, self);
        let request = &RestoreAppRequest {
            request_id: request_id(),
            app: app.to_string(),
            backup: backup.clone(),
            unlisted,
            reason,
        };
        let stored = fleet.call(|mut hub| async move { hub.restore_app(request.clone()).await }).await;
        let receipt = Receipt::from(stored.with_context(|| format!("cannot restore {app}"))?.receipt);
        let ended = restored(&fleet, &app, receipt.order_id.unwrap_or_default());
        let text = match wait.until(&format!("app explain {app}"), ended).await? {
            Some(()) => format!("{app} runs on backup {backup}"),
            None => text::receipt(&receipt, "that restore had been ordered already".to_owned()),
        };
        globals.output.print(&receipt, text)
    }
}

/// Returns once the hook has passed and, for a single writer, that has started again.
async fn restored(fleet: &Fleet, id: &AppId, order_id: u64) -> Result<()> {
    let (mut progress, mut is_restored) = (Progress::of_order(fleet, order_id), false);
    loop {
        let Reading { mut hub, status } = progress.read().await;
        let app = status.apps.into_iter().find(|app| is_app(app, id));
        let app = app.with_context(|| format!("{id} was deleted meanwhile"))?;
        let serves = |cluster: &String| {
            app.sites.iter().any(|site| site.cluster == *cluster && site.phase == "Serving")
        };
        if is_restored && app.writer.iter().all(|writer| writer.step == "Writing" && serves(&writer.cluster))
        {
            return Ok(());
        }
        progress.say("waiting", &app.waiting);
        let Ok(listed) = answer(hub.list_events(ListEventsRequest { order_id, ..Default::default() })).await
        else {
            continue;
        };
        match listed.events.last() {
            Some(last) if last.kind == "OrderAbandoned" => bail!("{id}: {}", printable(&last.message)),
            last => is_restored = last.is_some_and(|last| last.kind == "OrderDone"),
        }
    }
}
