//! The hub's background work.

mod acts;
mod backups;
mod dispatch;
mod dns;
mod lead;
mod narrate;
mod notice;
mod output;
mod peers;
mod publishers;
mod relay;
mod renewal;
mod webhooks;

use std::{sync::Arc, time::Duration};

use anyhow::{Result, anyhow};
use outrigger_dns::Authority;
use outrigger_source::Source;
use tokio::task::JoinSet;

pub use self::{backups::BackupSchedule, notice::Form, webhooks::Webhook};
use crate::hub::Hub;

const TICK: Duration = Duration::from_millis(100);

/// Returns only if raft or a task fails.
pub async fn run(
    hub: Arc<Hub>,
    authority: Authority,
    backups: Option<BackupSchedule>,
    webhooks: Vec<Webhook>,
) -> Result<()> {
    let mut tasks = JoinSet::new();
    tasks.spawn(watch_for_thaws(hub.clone()));
    tasks.spawn(renewal::renew_certificate(hub.clone()));
    let group = hub.raft.group.wait().await;
    let is_in_kubernetes = hub.settings.source == Some(Source::Kubernetes);
    tasks.spawn(dns::build_table(hub.clone()));
    tasks.spawn(dns::serve(hub.clone(), authority));
    tasks.spawn(publishers::supervise(hub.clone(), is_in_kubernetes));
    tasks.spawn(dispatch::prepare(hub.clone()));
    tasks.spawn(lead::lead(hub.clone()));
    tasks.spawn(narrate::narrate(hub.clone()));
    tasks.spawn(acts::record_queued(hub.clone()));
    tasks.spawn(acts::record_pins(hub.clone()));
    for webhook in webhooks {
        tasks.spawn(webhook.notify(hub.clone()));
    }
    tasks.spawn(peers::keep_linked(hub.clone()));
    tasks.spawn(peers::seed_learners(hub.clone()));
    if let Some(schedule) = backups {
        tasks.spawn(schedule.clone().give_way_to_log(hub.clone()));
        tasks.spawn(schedule.keep(hub.clone()));
    }
    tokio::select! {
        cause = group.node.failed() => Err(anyhow!("raft stopped: {cause}")),
        ended = tasks.join_next() => Err(anyhow!("a background task ended: {ended:?}")),
    }
}

/// A gap between these ticks shows that the process stood still, and so heard nothing.
async fn watch_for_thaws(hub: Arc<Hub>) {
    loop {
        hub.liveness().tick(hub.now());
        tokio::time::sleep(TICK).await;
    }
}
