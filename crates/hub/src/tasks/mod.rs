//! The hub's background work.

mod backups;
mod dispatch;
mod dns;
mod lead;
mod narrate;
mod notice;
mod peers;
mod publishers;
mod relay;
mod webhooks;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow};
use outrigger_dns::Authority;
use outrigger_model::Fleet;
use outrigger_source::Source;
use outrigger_wire::{Validity, wall_time};
use tokio::task::{JoinSet, block_in_place};

pub use self::{backups::BackupSchedule, notice::Form, webhooks::Webhook};
use crate::hub::Hub;

const SMALL_FLEET: usize = 100;
const TICK: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_millis(60);

/// Returns only if raft or a task fails.
pub async fn run(
    hub: Arc<Hub>,
    authority: Authority,
    backups: Option<BackupSchedule>,
    webhooks: Vec<Webhook>,
) -> Result<()> {
    let mut tasks = JoinSet::new();
    tasks.spawn(notice_freezes(hub.clone()));
    tasks.spawn(renew_certificate(hub.clone()));
    let group = hub.group.wait().await;
    let is_in_kubernetes = hub.settings.source == Some(Source::Kubernetes);
    tasks.spawn(dns::publish(hub.clone(), authority));
    tasks.spawn(publishers::supervise(hub.clone(), is_in_kubernetes));
    tasks.spawn(dispatch::prepare(hub.clone()));
    tasks.spawn(lead::lead(hub.clone()));
    tasks.spawn(narrate::narrate(hub.clone()));
    for webhook in webhooks {
        tasks.spawn(webhook.notify(hub.clone()));
    }
    tasks.spawn(peers::keep_linked(hub.clone()));
    tasks.spawn(peers::seed_learners(hub.clone()));
    if let Some(schedule) = backups {
        tasks.spawn(schedule.keep(hub.clone()));
    }
    tokio::select! {
        cause = group.node.failed() => Err(anyhow!("raft stopped: {cause}")),
        ended = tasks.join_next() => Err(anyhow!("a background task ended: {ended:?}")),
    }
}

/// Does work whose cost grows with the fleet off the threads that hear agents, unless that would cost more.
pub fn aside<T>(fleet: &Fleet, work: impl FnOnce() -> T) -> T {
    if fleet.apps.len() + fleet.members.len() > SMALL_FLEET { block_in_place(work) } else { work() }
}

/// The same, with a pause that gathers the next changes into one batch.
async fn paced<T>(fleet: &Fleet, work: impl FnOnce() -> T) -> T {
    let began = Instant::now();
    let outcome = aside(fleet, work);
    pause_after(began.elapsed()).await;
    outcome
}

async fn pause_after(cost: Duration) {
    if cost >= Duration::from_millis(1) {
        tokio::time::sleep((cost * 4).min(LONGEST_PAUSE)).await;
    }
}

async fn notice_freezes(hub: Arc<Hub>) {
    loop {
        hub.hearing().tick(hub.now());
        tokio::time::sleep(TICK).await;
    }
}

/// Returns only if the CA cannot be used.
async fn renew_certificate(hub: Arc<Hub>) {
    let (mut changes, mut trust) = (hub.fleet.subscribe(), None);
    loop {
        let validity = Validity::of(&hub.keyring.credentials().certificate_pem);
        let wait = validity.map_or(Duration::ZERO, |validity| validity.wait(wall_time()));
        let changed =
            async { changes.wait_for(|fleet| fleet.trust != trust).await.map(|fleet| fleet.trust.clone()) };
        match tokio::time::timeout(wait.max(TICK), changed).await {
            Ok(Ok(latest)) => trust = latest,
            _ if wait.is_zero() => {}
            _ => continue,
        }
        if let Err(error) = hub.renew_own_certificate() {
            return tracing::error!("cannot renew this hub's certificate: {error:#}");
        }
    }
}
