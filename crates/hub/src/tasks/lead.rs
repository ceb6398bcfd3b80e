//! Runs the planner while this hub leads, and commits what it decides.

use std::{mem, sync::Arc, time::Duration};

use outrigger_consensus::Status;
use outrigger_model::HubName;
use outrigger_planner::{Changes, Inputs, Timers};
use outrigger_state::Change;

use crate::{
    commit::{COMMIT_DEADLINE, command},
    hub::{Group, Hub},
};

/// The precision of the long waits. Evidence, commits and verdict deadlines wake the planner at once.
const IDLE_INTERVAL: Duration = Duration::from_millis(250);
/// Keeps an entry far below the size limit. A region's loss is one batch up to this many apps.
const MAX_DECISIONS_PER_ENTRY: usize = 4096;

pub async fn lead(hub: Arc<Hub>) {
    let group = hub.group.wait().await;
    let mut statuses = group.node.status();
    let mut timers = Timers::default();
    let mut before = Status::default();
    loop {
        let status = statuses.borrow_and_update().clone();
        if (status.term, status.leader) != (before.term, before.leader) {
            timers = Timers::default();
            let fleet = hub.view();
            let leader = fleet.hubs.iter().find(|(_, hub)| Some(hub.node_id) == status.leader);
            tracing::info!(
                term = status.term,
                leader = leader.map_or("none", |(name, _)| name.as_str()),
                "leadership"
            );
        }
        let mut pause = IDLE_INTERVAL;
        match status.leading.then(|| plan(&hub, &mut timers)).flatten() {
            Some(changes) => {
                let wake_at = changes.wake_at;
                propose(group, status.term, changes).await;
                pause = wake_at.map_or(pause, |at| at.since(hub.now()).min(pause));
            }
            None => timers = Timers::default(),
        }
        before = status;
        tokio::select! {
            () = hub.new_evidence.notified() => {}
            // The status holds the applied index, so this is also every commit.
            Ok(()) = statuses.changed() => {}
            () = tokio::time::sleep(pause) => {}
        }
    }
}

/// `None` while the hub abstains.
fn plan(hub: &Hub, timers: &mut Timers) -> Option<Changes> {
    let fleet = hub.view();
    let hearing = hub.hearing();
    let now = hub.now();
    if hearing.abstains(now) {
        return None;
    }
    let (observations, dns_confirmed) =
        (hearing.agents.clone(), hearing.applied_by_all(&fleet, &hub.identity.name));
    let is_heard = |name: &&HubName| **name == hub.identity.name || hearing.is_reachable(name, now);
    let hubs_heard = &fleet.hubs.keys().filter(is_heard).cloned().collect();
    drop(hearing);
    Some(outrigger_planner::plan(
        Inputs { fleet: &fleet, observations: &observations, hubs_heard, dns_confirmed, now },
        timers,
    ))
}

/// Never forwarded and never repeated: what does not commit is decided afresh, by whoever leads then.
async fn propose(group: &Group, term: u64, mut changes: Changes) {
    while !changes.is_empty() {
        let count = changes.decisions.len().min(MAX_DECISIONS_PER_ENTRY);
        let decisions = changes.decisions.drain(..count).collect();
        let (hubs_heard, links) = (mem::take(&mut changes.hubs_heard), mem::take(&mut changes.links));
        let change = Change::Decide { term, hubs_heard, links, decisions };
        let bytes = outrigger_state::encode_command(&command("planner", None, change));
        let outcome = tokio::time::timeout(COMMIT_DEADLINE, group.node.propose(bytes)).await;
        if !matches!(outcome, Ok(Ok((_, Ok(()))))) {
            tracing::warn!(?outcome, "a decision was not committed");
            return;
        }
    }
}
