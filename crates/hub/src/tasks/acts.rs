//! Puts on record what people do outside the log, such as pins. Those need no quorum, so the record may follow later.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use outrigger_model::access::AccessChange;
use outrigger_model::traffic::Pin;
use outrigger_model::{EventKind, Hostname, listed};
use outrigger_state::{AdminChange, Change, Command};
use tokio::time::{sleep, timeout};

use crate::{
    commit::{CommitError, command},
    hub::Hub,
};

const RETRY: Duration = Duration::from_secs(1);

impl Hub {
    /// Does not wait. Hubs of the first release could not read the entry, so until the upgrade is finished none is made.
    pub fn record(&self, actor: impl ToString, change: Change) {
        let command = command(actor, Some(outrigger_wire::request_id()), change);
        if self.view().keeps_data() && self.trail.unrecorded.0.try_send(command).is_err() {
            tracing::warn!("too much is waiting for the audit trail, so an entry is dropped");
        }
    }

    pub fn record_event(&self, actor: impl ToString, kind: EventKind, message: String) {
        self.record(actor, Change::Record { kind, message });
    }
}

pub async fn record_queued(hub: Arc<Hub>) {
    let mut queue = hub.trail.unrecorded.1.lock().await;
    while let Some(command) = queue.recv().await {
        while is_new(&hub, &command) && matches!(hub.commit(&command).await, Err(CommitError::NoQuorum)) {
            sleep(RETRY).await;
        }
    }
}

/// A new admin's every call is queued until the first has been recorded.
fn is_new(hub: &Hub, command: &Command) -> bool {
    match &command.change {
        Change::AdminChange {
            admin_change: AdminChange::Access(AccessChange::RecordAdmin { name, .. }),
            ..
        } => hub.view().security.access.admits_new_admin(name),
        _ => true,
    }
}

/// Every hub has the pins on its disk, so whichever leads next records one that was made with no quorum.
pub async fn record_pins(hub: Arc<Hub>) {
    let (mut changes, mut recorded) = (hub.traffic.pins.subscribe(), BTreeSet::new());
    loop {
        let (pins, fleet) = (changes.borrow_and_update().clone(), hub.view());
        if fleet.keeps_data() && hub.is_leading() && hub.is_current() {
            recorded.retain(|(name, stamp)| pins.0.get(name).is_some_and(|pin| pin.stamp == *stamp));
            for (name, pin) in &pins.0 {
                let key = (name.clone(), pin.stamp);
                if recorded.contains(&key) {
                    continue;
                }
                let entry = entry_for(name, pin);
                if fleet.trail.acts.iter().any(|act| act.request_id == entry.request_id)
                    || hub.commit(&entry).await.is_ok()
                {
                    recorded.insert(key);
                }
            }
        }
        drop(fleet);
        let _ = timeout(RETRY, changes.changed()).await;
    }
}

fn entry_for(name: &Hostname, pin: &Pin) -> Command {
    let (kind, mut message) = match pin.is_in_force() {
        true => (EventKind::Pinned, format!("pinned {name} to {}", listed(&pin.addresses))),
        false => (EventKind::Unpinned, format!("unpinned {name}")),
    };
    if !pin.reason.is_empty() {
        message += &format!(" ({})", pin.reason);
    }
    command(&pin.actor, Some(format!("pin/{name}/{}", pin.stamp)), Change::Record { kind, message })
}
