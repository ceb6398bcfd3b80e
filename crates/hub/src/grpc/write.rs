//! The path of every operator's write: check it against the present state, commit it, say what it did.

use outrigger_model::{Control, Fleet};
use outrigger_state::{AdminChange, Change, has_applied};
use outrigger_wire::{Identity, admin::Receipt};
use tonic::Status;

use super::{events, invalid};
use crate::{commit::command, hub::Hub};

const MAX_REQUEST_ID_BYTES: usize = 128;
const MAX_REASON_BYTES: usize = 512;

pub struct Write {
    pub user: Identity,
    scoped_id: String,
    pub request_id: String,
    pub reason: String,
}

impl Write {
    pub fn new(user: Identity, request_id: String, reason: String) -> Result<Self, Status> {
        // It is repeated in logs and in Kubernetes events, whose readers escape nothing.
        if reason.len() > MAX_REASON_BYTES || reason.contains(char::is_control) {
            return Err(invalid(format!(
                "the reason must be one line of up to {MAX_REASON_BYTES} bytes, with no control characters"
            )));
        }
        Ok(Self { scoped_id: scoped_request_id(&user, &request_id)?, user, request_id, reason })
    }

    /// `admit` gives the change to make, `None` if there is nothing to do, or a refusal.
    pub async fn commit(
        &self,
        hub: &Hub,
        admit: impl FnOnce(&Fleet) -> Result<Option<Change>, Status>,
    ) -> Result<Receipt, Status> {
        hub.group()?;
        if !has_applied(&hub.view(), &self.scoped_id) {
            self.catch_up(hub).await?;
        }
        let fleet = hub.view();
        if !has_applied(&fleet, &self.scoped_id) {
            // Even with nothing to do the id is recorded, or a late retry could undo a later order.
            let change = admit(&fleet)?.unwrap_or_else(nothing);
            hub.commit(&command(&self.user, Some(self.scoped_id.clone()), change)).await?;
        }
        Ok(self.receipt(&hub.view()))
    }

    /// The same for a change to the control plane.
    pub async fn change_control_plane(
        &self,
        hub: &Hub,
        admit: impl FnOnce(&Fleet) -> Result<Option<AdminChange>, Status>,
    ) -> Result<Receipt, Status> {
        let admit = |fleet: &Fleet| {
            let reason = self.reason.clone();
            Ok(admit(fleet)?.map(|admin_change| Change::AdminChange { admin_change, reason }))
        };
        self.commit(hub, admit).await
    }

    /// A follower may lack the order that was given a moment ago. An empty write brings it up to date.
    async fn catch_up(&self, hub: &Hub) -> Result<(), Status> {
        if hub.is_current() && hub.commit(&command(&self.user, None, nothing())).await.is_ok() {
            return Ok(());
        }
        Err(Status::unavailable("this hub is not in touch with a leader; see `outrigger hub list`"))
    }

    fn receipt(&self, fleet: &Fleet) -> Receipt {
        let own =
            fleet.trail.events.iter().filter(|event| event.request_id.as_ref() == Some(&self.scoped_id));
        let order_id = own.clone().rev().find_map(|event| event.note.order).unwrap_or(0);
        let events: Vec<_> = own.map(|event| events::view(event)).collect();
        Receipt { changed: !events.is_empty(), order_id, events }
    }
}

/// No order has the id 0.
fn nothing() -> Change {
    Change::Control { control: Control::Cancel(0), reason: String::new() }
}

/// One user's ids never collide with another's.
pub fn scoped_request_id(user: &Identity, request_id: &str) -> Result<String, Status> {
    if !(1..=MAX_REQUEST_ID_BYTES).contains(&request_id.len()) || request_id.contains(char::is_control) {
        return Err(invalid(format!("request_id must be unique text of 1 to {MAX_REQUEST_ID_BYTES} bytes")));
    }
    Ok(format!("{user}/{request_id}"))
}
