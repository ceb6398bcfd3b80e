//! Writing to the hubs throughout a run, and reading that back.
//!
//! A write is a join token for a cluster that does not exist. It changes nothing, the source cannot
//! make it again, and each hub's audit trail shows whether it has it.

use std::time::Duration;

use anyhow::{Result, ensure};
use outrigger_demo::{Fleet, Region, wait};
use outrigger_promises::{History, Write};
use outrigger_wire::{
    AdminClient,
    admin::{CreateTokenRequest, Event},
    request_id,
};
use tokio::time::timeout;

use super::{Log, every};

const PERIOD: Duration = Duration::from_secs(2);
/// How long a hub gets to apply the last write, or to list its trail.
const PATIENCE: Duration = Duration::from_secs(10);

pub fn is_write(event: &Event) -> bool {
    event.kind == "TokenIssued"
}

pub(super) async fn keep_writing(log: Log, admin: AdminClient) {
    let mut ticks = every(PERIOD);
    loop {
        ticks.tick().await;
        let key = format!("chaos-{:012x}", rand::random::<u64>() >> 16);
        let ttl = Duration::from_secs(60).try_into().ok();
        let request = CreateTokenRequest { request_id: request_id(), cluster: key.clone(), ttl };
        let written = admin.call(|mut hub| {
            let request = request.clone();
            async move { hub.create_token(request).await }
        });
        if written.await.is_ok() {
            log.edit(|history| history.writes.push(Write { key, at: log.clock.now() }));
        }
    }
}

/// The events of one hub after the one numbered `after`.
pub async fn trail(fleet: &Fleet, hub: &Region, after: u64) -> Result<Vec<Event>> {
    timeout(PATIENCE, fleet.events_at(hub, "", after)).await?
}

/// Fills in what each hub has of the writes, which all came after the event numbered `after`.
pub async fn read_back(fleet: &Fleet, history: &mut History, after: u64) {
    let has = |events: &[Event], write: &Write| events.iter().any(|event| event.cluster == write.key);
    for hub in fleet.regions() {
        let caught_up = wait::until("the last write", PATIENCE, async || {
            let events = trail(fleet, hub, after).await?;
            ensure!(history.writes.last().is_none_or(|last| has(&events, last)), "the hub lacks it");
            Ok(events)
        });
        let events = match caught_up.await {
            Ok(events) => Ok(events),
            Err(_) => trail(fleet, hub, after).await,
        };
        let Ok(events) = events else { continue };
        // The trail is bounded. In a run of hours, only the writes that it still covers can be judged.
        if events.first().is_some_and(|oldest| oldest.sequence > after + 1) {
            let covered = history.writes.iter().position(|write| has(&events, write));
            history.writes.drain(..covered.unwrap_or_default());
        }
        let keys = events.into_iter().filter(is_write).map(|event| event.cluster);
        history.regions.entry(hub.name.clone()).or_default().read_back = Some(keys.collect());
    }
}
