//! The hub's background work.

mod dispatch;
mod dns;
mod lead;
mod publishers;
mod relay;

use std::{sync::Arc, time::Duration};

use anyhow::{Result, anyhow};
use outrigger_dns::Authority;
use tokio::task::JoinSet;

use crate::hub::Hub;

const TICK: Duration = Duration::from_millis(100);

/// Returns only if raft or a task fails.
pub async fn run(hub: Arc<Hub>, authority: Authority, is_in_kubernetes: bool) -> Result<()> {
    let mut tasks = JoinSet::new();
    tasks.spawn(notice_freezes(hub.clone()));
    let group = hub.group.wait().await;
    tasks.spawn(dns::publish(hub.clone(), authority));
    tasks.spawn(publishers::supervise(hub.clone(), is_in_kubernetes));
    tasks.spawn(dispatch::prepare(hub.clone()));
    tasks.spawn(lead::lead(hub.clone()));
    tasks.spawn(log_events(hub.clone()));
    for (name, channel) in &group.peers {
        tasks.spawn(relay::relay(hub.clone(), name.clone(), channel.clone()));
        tasks.spawn(dns::share_pins(hub.clone(), channel.clone()));
    }
    tokio::select! {
        cause = group.node.failed() => Err(anyhow!("raft stopped: {cause}")),
        ended = tasks.join_next() => Err(anyhow!("a background task ended: {ended:?}")),
    }
}

async fn notice_freezes(hub: Arc<Hub>) {
    loop {
        hub.hearing().tick(hub.now());
        tokio::time::sleep(TICK).await;
    }
}

async fn log_events(hub: Arc<Hub>) {
    let mut changes = hub.fleet.subscribe();
    let mut logged = hub.view().events.back().map_or(0, |event| event.sequence);
    while changes.changed().await.is_ok() {
        let fleet = hub.view();
        for event in fleet.events.range(fleet.events.partition_point(|event| event.sequence <= logged)..) {
            let app = event.note.app.as_ref().map(|app| app.as_str());
            // Quoted, because a message can hold text from a manifest.
            tracing::info!(kind = %event.note.kind, app, actor = event.actor, "{:?}", event.note.message);
            logged = event.sequence;
        }
    }
}
