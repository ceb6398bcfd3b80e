//! Runs the planner while this hub leads, and commits what it decides.

use std::sync::Arc;

use futures::{StreamExt, stream};
use outrigger_consensus::Status;
use outrigger_hub_core::{Lead, Scheduler};
use outrigger_model::timers::COMMIT_DEADLINE;
use outrigger_state::Change;
use tokio::{
    sync::watch,
    task::block_in_place,
    time::{sleep, timeout},
};

use crate::{commit::command, hub::Hub, raft::Group};

const ENTRIES_AT_ONCE: usize = 16;

pub async fn lead(hub: Arc<Hub>) {
    let group = hub.raft.group.wait().await;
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
        hub.loops.planner.note(began);
        let input = status.leading.then(|| hub.liveness().planner_input(&fleet, &hub.identity.name, began));
        let round = || lead.round(status.term, &fleet, input, began, outrigger_wire::wall_time());
        let mut entries = if status.leading { block_in_place(round) } else { round() };
        super::dns::show_pins(&hub, &fleet, &mut entries);
        let (planned, left_over) = (lead.planner.planned, lead.planner.left_over);
        tracing::debug!(cost = ?hub.now().since(began), planned, left_over, entries = entries.len(), "a round");
        drop(fleet);
        propose(&hub, group, entries).await;
        lead.scheduler.after_commit(hub.now());
        before = status;
        wait_until_due(&hub, &mut lead.scheduler, &mut statuses).await;
    }
}

async fn wait_until_due(hub: &Hub, scheduler: &mut Scheduler, statuses: &mut watch::Receiver<Status>) {
    tokio::select! {
        () = hub.sessions.planner_wakeup.notified() => scheduler.trigger(),
        // The status holds the applied index, so this is also every commit.
        Ok(()) = statuses.changed() => scheduler.trigger(),
        () = sleep(scheduler.due().since(hub.now())) => {}
    }
    sleep(scheduler.due().since(hub.now())).await;
}

/// In order, and without waiting for one before the next.
async fn propose(hub: &Hub, group: &Group, entries: Vec<Change>) {
    let proposals = stream::iter(entries).map(|change| {
        let bytes = outrigger_state::encode_command(&command("planner", None, change));
        timeout(COMMIT_DEADLINE, group.node.propose(bytes))
    });
    let mut outcomes = proposals.buffered(ENTRIES_AT_ONCE);
    while let Some(outcome) = outcomes.next().await {
        hub.loops.planner.note(hub.now());
        if !matches!(outcome, Ok(Ok((_, Ok(()))))) {
            return tracing::warn!(?outcome, "a decision was not committed");
        }
    }
}
