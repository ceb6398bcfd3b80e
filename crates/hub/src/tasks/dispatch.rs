//! Works out every agent's work once for each commit, for their streams to pick up.

use std::sync::Arc;

use crate::hub::Hub;

pub async fn prepare(hub: Arc<Hub>) {
    let mut changes = hub.fleet.subscribe();
    loop {
        let fleet = changes.borrow_and_update().clone();
        let before = hub.dispatch.borrow().clone();
        hub.dispatch.send_replace(Arc::new(before.next(&fleet)));
        if changes.changed().await.is_err() {
            return;
        }
    }
}
