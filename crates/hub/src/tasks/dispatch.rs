//! Keeps every agent's work in step with the applied state, and wakes the streams of those whose work changed.

use std::{sync::Arc, time::Duration};

use tokio::time::timeout;

use crate::{hub::Hub, pace::paced};

/// The pause after a change that wakes many streams, so that their next changes share one message each.
const PAUSE_PER_STREAM: Duration = Duration::from_millis(2);

/// This many events at once are a region's loss. The answers must move before its sites are replaced, so the agents
/// hear of it at the first lull in the commits.
const FLOOD: u64 = 1000;
const LULL: Duration = Duration::from_millis(500);
const LONGEST_FLOOD: Duration = Duration::from_secs(2);

pub async fn prepare(hub: Arc<Hub>) {
    let mut changes = hub.fleet.subscribe();
    loop {
        let told = hub.dispatch.borrow().fleet.last_event();
        if told > 0 && hub.view().last_event().saturating_sub(told) >= FLOOD {
            let lull = async { while let Ok(Ok(())) = timeout(LULL, changes.changed()).await {} };
            let _ = timeout(LONGEST_FLOOD, lull).await;
        }
        let (fleet, before) = (changes.borrow_and_update().clone(), hub.dispatch.borrow().clone());
        let woken = paced(&fleet, || {
            let after = Arc::new(before.next(&fleet));
            hub.dispatch.send_replace(after.clone());
            after.changed_since(&before).map(|cluster| hub.bell(cluster).notify_waiters()).count()
        })
        .await;
        let pause = (PAUSE_PER_STREAM * woken as u32).min(fleet.heartbeat());
        drop((fleet, before));
        tokio::time::sleep(pause).await;
        if changes.changed().await.is_err() {
            return;
        }
    }
}
