//! Keeps every agent's work in step with the applied state, and wakes the sessions of those whose work changed.

use std::sync::Arc;

use outrigger_hub_core::{Gatherer, Tuning};
use tokio::{task::block_in_place, time::sleep};

use crate::hub::Hub;

pub async fn prepare(hub: Arc<Hub>) {
    let mut changes = hub.fleet.subscribe();
    let mut gatherer = Gatherer::default();
    loop {
        let fleet = changes.borrow_and_update().clone();
        let before = hub.sessions.work.borrow().clone();
        if let Some(due) = gatherer.wait_until(&before.fleet, &fleet, Tuning::DEFAULT, hub.now()) {
            drop((fleet, before));
            tokio::select! {
                () = sleep(due.since(hub.now())) => {}
                Ok(()) = changes.changed() => {}
            }
            continue;
        }
        let hub = &hub;
        block_in_place(move || {
            let after = Arc::new(before.next(&fleet));
            hub.sessions.work.send_replace(after.clone());
            after.changed_since(&before).for_each(|cluster| hub.sessions.notifier(cluster).notify_waiters());
        });
        if changes.changed().await.is_err() {
            return;
        }
    }
}
