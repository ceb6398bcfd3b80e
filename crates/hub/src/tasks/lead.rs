//! Runs the planner while this hub leads, and commits what it decides.

use std::sync::Arc;

use outrigger_consensus::Status;
use outrigger_protocol::Lead;
use outrigger_state::Change;

use crate::{
    commit::{COMMIT_DEADLINE, command},
    hub::{Group, Hub},
};

pub async fn lead(hub: Arc<Hub>) {
    let group = hub.group.wait().await;
    let mut statuses = group.node.status();
    let mut lead = Lead::default();
    let mut before = Status::default();
    loop {
        let status = statuses.borrow_and_update().clone();
        let fleet = hub.view();
        if (status.term, status.leader) != (before.term, before.leader) {
            let leader = fleet.hubs.iter().find(|(_, hub)| Some(hub.node_id) == status.leader);
            tracing::info!(
                term = status.term,
                leader = leader.map_or("none", |(name, _)| name.as_str()),
                "leadership"
            );
        }
        let began = hub.now();
        let briefing = status.leading.then(|| hub.hearing().briefing(&fleet, &hub.identity.name, hub.now()));
        let round = lead.round(status.term, &fleet, briefing.flatten(), outrigger_wire::wall_time());
        let pause = tokio::time::sleep(round.pause(hub.now().since(began)));
        propose(group, round.entries).await;
        before = status;
        tokio::select! {
            () = hub.new_evidence.notified() => {}
            // The status holds the applied index, so this is also every commit.
            Ok(()) = statuses.changed() => {}
            () = pause => {}
        }
    }
}

async fn propose(group: &Group, entries: Vec<Change>) {
    for change in entries {
        let bytes = outrigger_state::encode_command(&command("planner", None, change));
        let outcome = tokio::time::timeout(COMMIT_DEADLINE, group.node.propose(bytes)).await;
        if !matches!(outcome, Ok(Ok((_, Ok(()))))) {
            tracing::warn!(?outcome, "a decision was not committed");
            return;
        }
    }
}
