//! This hub's place among the others: who they are, whether it is still one of them, and who leads.

use std::time::Duration;

use outrigger_model::{HubName, Roster};
use tokio::time::timeout;

use crate::{hub::Hub, raft::Group};

/// Raft gives up on a handover after one election timeout, so it is asked again.
const TRANSFER_RETRY: Duration = Duration::from_millis(1500);
/// An election would have been quicker than a longer wait.
const STEP_DOWN_PATIENCE: Duration = Duration::from_secs(2);

impl Hub {
    pub fn learn(&self, roster: Roster) {
        self.raft.roster.send_if_modified(|held| {
            let is_new = held.hubs.is_empty() || held.yields_to(&roster);
            is_new && std::mem::replace(held, roster).hubs != held.hubs
        });
    }

    /// It has been removed, or restored hubs have taken over.
    pub fn is_displaced(&self) -> bool {
        let roster = self.raft.roster.borrow();
        !roster.hubs.is_empty() && !roster.has(&self.identity.name, self.raft.node_id)
    }

    /// Returns once that voter leads.
    pub async fn hand_over(&self, group: &Group, node_id: u64) {
        let mut statuses = group.node.status();
        loop {
            group.node.transfer_leader(node_id);
            let leads = statuses.wait_for(|status| status.leader == Some(node_id) && status.caught_up);
            match timeout(TRANSFER_RETRY, leads).await.map(|leads| leads.is_ok()) {
                Ok(true) => return,
                Ok(false) => tokio::time::sleep(TRANSFER_RETRY).await,
                Err(_) => {}
            }
        }
    }

    /// If that hub leads, has the best-placed other voter take over. Should that fail, there is an election.
    pub async fn relieve(&self, name: &HubName) {
        let (Ok(group), fleet) = (self.group(), self.view()) else { return };
        if fleet.hubs.get(name).map(|hub| hub.node_id) != self.raft_status().leader {
            return;
        }
        let heir = {
            let (liveness, now, own_name) = (self.liveness(), self.now(), &self.identity.name);
            let others = fleet.voters().filter(|(other, _)| *other != name);
            (others.filter(|(other, _)| *other == own_name || liveness.is_reachable(other, now)))
                .max_by_key(|(other, _)| (*other == own_name, liveness.applied_by(other)))
        };
        if let Some((heir, record)) = heir {
            let has_taken_over =
                timeout(STEP_DOWN_PATIENCE, self.hand_over(group, record.node_id)).await.is_ok();
            tracing::info!(from = %name, to = %heir, has_taken_over, "handed over the lead");
        }
    }

    pub async fn step_down(&self) {
        self.relieve(&self.identity.name).await;
    }
}
