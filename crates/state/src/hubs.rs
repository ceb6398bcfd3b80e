//! Changes the list of hubs. Raft follows it, so each change adds or removes one voter at most.

use outrigger_model::{EventKind, Fleet, HoldKind, HubChange, HubRecord, HubStep, MAX_HUBS, Note};

pub fn change(fleet: &mut Fleet, HubChange { name, node_id, step }: HubChange, index: u64) -> Option<Note> {
    let is_last_voter = fleet.voters().all(|(voter, _)| *voter == name);
    let is_new =
        node_id != 0 && fleet.hubs.iter().all(|(other, hub)| *other != name && hub.node_id != node_id);
    let has_room = fleet.hubs.len() < MAX_HUBS;
    let (kind, message) = match (step, fleet.hubs.get_mut(&name).filter(|hub| hub.node_id == node_id)) {
        (HubStep::Add { region, address }, None) if is_new && has_room => {
            let message = format!("added hub {name} at {address}; it has a vote once it has caught up");
            fleet.hubs.insert(name, HubRecord { node_id, region, address, learner_since: Some(index) });
            (EventKind::HubAdded, message)
        }
        (HubStep::Promote, Some(hub)) if !hub.is_voter() => {
            hub.learner_since = None;
            (EventKind::HubPromoted, format!("hub {name} has caught up, and has a vote"))
        }
        (HubStep::Move { address }, Some(hub)) if hub.address != address => {
            let message = format!("hub {name} has moved from {} to {address}", hub.address);
            hub.address = address;
            (EventKind::HubMoved, message)
        }
        (HubStep::Remove, Some(_)) if !is_last_voter => {
            fleet.hubs.remove(&name);
            fleet.absent_hubs.remove(&name);
            fleet.holds.retain(|hold| hold.kind != HoldKind::Excuse(name.clone()));
            (EventKind::HubRemoved, format!("removed hub {name}"))
        }
        _ => return None,
    };
    Some(Note::new(kind, message))
}
