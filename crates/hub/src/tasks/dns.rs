//! Keeps this hub's traffic table in step with its applied state, and withholds it when that is known
//! to be stale, so that resolvers ask another hub.

use std::{future::ready, sync::Arc, time::Duration};

use outrigger_dns::Authority;
use outrigger_hub_core::{DEBOUNCE, Freshness, TableBuilder};
use outrigger_model::Fleet;
use outrigger_state::Change;
use outrigger_traffic::NameServer;
use outrigger_wire::{
    dns::{ExchangePinsRequest, pin_service_client::PinServiceClient},
    wall_time, write_pins,
};
use tokio::{
    task::block_in_place,
    time::{sleep, timeout},
};
use tonic::transport::Channel;

use super::{TICK, output::drive};
use crate::hub::Hub;

const SHARE_EVERY: Duration = Duration::from_secs(2);

pub async fn serve(hub: Arc<Hub>, authority: Authority) {
    let open = || ready(Ok(NameServer { authority: authority.clone(), clock: wall_time }));
    let note_progress = |_| {
        hub.loops.dns.note(hub.now());
        ready(())
    };
    drive(&hub, open, note_progress).await;
}

pub async fn build_table(hub: Arc<Hub>) {
    let (mut changes, mut pins) = (hub.fleet.subscribe(), hub.traffic.pins.subscribe());
    let (mut freshness, mut table_builder, mut served) =
        (Freshness::default(), TableBuilder::default(), None);
    loop {
        let (fleet, pinned) = (changes.borrow_and_update().clone(), pins.borrow_and_update().clone());
        let now = hub.now();
        hub.loops.table.note(now);
        let newest = hub.liveness().newest_within_reach(now);
        let wanted = freshness
            .epoch_to_serve(&fleet, newest, hub.is_current(), now)
            .filter(|_| !hub.is_displaced())
            .map(|epoch| (epoch, pinned));
        if wanted != served {
            block_in_place(|| {
                let traffic_table = wanted.as_ref().map(|_| Arc::new(table_builder.publish(&fleet)));
                let pinned = traffic_table
                    .as_ref()
                    .zip(wanted.as_ref())
                    .map(|(table, (_, pins))| table.with_pins(pins));
                hub.traffic.table.send_replace(pinned.map(Arc::new));
                if traffic_table.is_none() {
                    tracing::warn!(
                        applied = fleet.epoch.index,
                        newest,
                        "behind the other hubs, or no longer one of them; DNS answers SERVFAIL"
                    );
                }
                hub.traffic.unpinned.send_replace(traffic_table);
            });
            served = wanted;
            // Each table looks at every record, so the commits that follow closely share one.
            sleep(DEBOUNCE).await;
        }
        // A commit or a pin is served at once; the tick only moves the timers.
        tokio::select! {
            _ = changes.changed() => {}
            _ = pins.changed() => {}
            () = sleep(TICK) => {}
        }
    }
}

/// The planner words its decisions as if DNS followed them, which a pinned name does not.
pub fn show_pins(hub: &Hub, fleet: &Fleet, entries: &mut [Change]) {
    let pins = hub.traffic.pins.current();
    for entry in entries {
        if let Change::Decide { decisions, .. } = entry {
            decisions.iter_mut().for_each(|decision| fleet.show_pins_in(decision, &pins));
        }
    }
}

/// Passes pins on to a hub that the operator could not reach. Each hub does the same for this one.
pub async fn share_pins(hub: Arc<Hub>, channel: Channel) {
    let mut client = PinServiceClient::new(channel);
    loop {
        let pins = write_pins(&hub.traffic.pins.current());
        if !pins.is_empty() {
            // The relay says when that hub cannot be reached.
            let _ = timeout(SHARE_EVERY, client.exchange_pins(ExchangePinsRequest { pins })).await;
        }
        sleep(SHARE_EVERY).await;
    }
}
