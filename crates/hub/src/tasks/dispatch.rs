//! Keeps every agent's work in step with the applied state, and wakes the streams of those whose work changed.

use std::{sync::Arc, time::Duration};

use outrigger_model::timers::HEARTBEAT;

use super::paced;
use crate::hub::Hub;

/// The pause after a change that wakes many streams, so that their next changes share one message each.
const PAUSE_PER_STREAM: Duration = Duration::from_millis(2);

pub async fn prepare(hub: Arc<Hub>) {
    let mut changes = hub.fleet.subscribe();
    loop {
        let (fleet, before) = (changes.borrow_and_update().clone(), hub.dispatch.borrow().clone());
        let woken = paced(|| {
            let after = Arc::new(before.next(&fleet));
            hub.dispatch.send_replace(after.clone());
            after.changed_since(&before).map(|cluster| hub.bell(cluster).notify_waiters()).count()
        })
        .await;
        drop((fleet, before));
        tokio::time::sleep((PAUSE_PER_STREAM * woken as u32).min(HEARTBEAT)).await;
        if changes.changed().await.is_err() {
            return;
        }
    }
}
