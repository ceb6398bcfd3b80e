//! The DNS replicas, and how the publishers are doing.

use outrigger_model::{EventKind, Fleet, Note, Replica, ReplicaName};

use crate::access::replace_key;

pub fn set_replica(
    fleet: &mut Fleet,
    name: ReplicaName,
    replica: Option<Replica>,
) -> Option<(EventKind, String)> {
    let old_key = fleet.dns.replicas.get(&name).map(|old| old.key_fingerprint.clone());
    replace_key(fleet, old_key.as_deref(), replica.as_ref().map(|new| new.key_fingerprint.as_str()));
    match replica {
        _ if fleet.dns.replicas.get(&name) == replica.as_ref() => None,
        None => fleet
            .dns
            .replicas
            .remove(&name)
            .map(|_| (EventKind::ReplicaRemoved, format!("removed the DNS replica {name}"))),
        Some(replica) => {
            let message = format!("added the DNS replica {name} at {}", replica.address);
            fleet.dns.replicas.insert(name, replica);
            Some((EventKind::ReplicaAdded, message))
        }
    }
}

pub fn set_problem(fleet: &mut Fleet, id: String, problem: Option<String>) -> Vec<Note> {
    let owner = fleet.dns.zones.iter().find(|(name, zone)| zone.publisher_ids(name).any(|one| one == id));
    let zone = owner.map(|(name, _)| name.clone());
    let Some(zone) = zone.filter(|_| fleet.dns.publisher_problems.get(&id) != problem.as_ref()) else {
        return Vec::new();
    };
    let note = match &problem {
        Some(problem) => Note::new(EventKind::PublisherFailing, format!("publisher {id}: {problem}")),
        None => Note::new(EventKind::PublisherWorking, format!("publisher {id} is up to date")),
    };
    fleet.dns.publisher_problems.remove(&id);
    fleet.dns.publisher_problems.extend(problem.map(|problem| (id, problem)));
    vec![note.zone(&zone)]
}

/// After a zone has changed.
pub fn drop_unused_problems(fleet: &mut Fleet) {
    let ids = fleet.dns.zones.iter().flat_map(|(name, zone)| zone.publisher_ids(name));
    let ids = Vec::from_iter(ids);
    fleet.dns.publisher_problems.retain(|id, _| ids.contains(id));
}
