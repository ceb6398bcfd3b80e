//! Whether a change of the hubs is safe.

use outrigger_model::{Fleet, HubChange, HubName, HubStep, MAX_HUBS, listed};

/// A refusal says what to do instead.
pub fn check_hub_change(
    fleet: &Fleet,
    change: &HubChange,
    is_connected: impl Fn(&HubName) -> bool,
) -> Result<(), String> {
    let HubChange { name, node_id, step } = change;
    let held = fleet.hubs.get(name);
    if let HubStep::Add { address, .. } | HubStep::Move { address } = step
        && let Some((other, _)) =
            fleet.hubs.iter().find(|(other, hub)| *other != name && hub.address == *address)
    {
        return Err(format!("{address} is the address of hub {other}; remove that one first"));
    }
    match step {
        HubStep::Add { .. } | HubStep::Move { .. } if held.is_some_and(|hub| hub.node_id != *node_id) => {
            Err(format!(
                "hub {name} is in the group with another data folder; if that one is lost, run `outrigger hub remove {name}`, and then add this one"
            ))
        }
        HubStep::Add { address, .. } if held.is_some_and(|hub| hub.address != *address) => {
            Err(format!("hub {name} is in the group at another address; use `outrigger hub update`"))
        }
        HubStep::Add { .. } if held.is_none() && fleet.hubs.len() >= MAX_HUBS => {
            Err(format!("there are {MAX_HUBS} hubs already; remove one first"))
        }
        HubStep::Move { .. } if held.is_none() => {
            Err(format!("there is no hub {name}; use `outrigger hub add`"))
        }
        HubStep::Remove => {
            let left = fleet.voters().map(|(voter, _)| voter).filter(|voter| *voter != name);
            let (heard, disconnected): (Vec<_>, Vec<_>) = left.partition(|voter| is_connected(voter));
            if heard.is_empty() && disconnected.is_empty() {
                Err(format!("hub {name} is the last one with a vote; add another first"))
            } else if heard.len() <= disconnected.len() {
                Err(format!(
                    "the rest would have no quorum, since {} cannot be reached; bring that back, or remove it first",
                    listed(disconnected)
                ))
            } else {
                Ok(())
            }
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use outrigger_model::HubRecord;

    use super::*;

    #[test]
    fn a_removal_must_leave_a_quorum_in_touch() {
        // Voters, learners, the unheard, the one to remove, and the refusal.
        let cases = [
            ("abc", "", "", "a", None),
            ("abc", "", "c", "c", None),
            ("abc", "", "c", "a", Some("no quorum")),
            ("abc", "d", "c", "a", Some("no quorum")),
            ("abc", "d", "cd", "d", None),
            ("abcde", "", "e", "a", None),
            ("abcde", "", "de", "a", Some("no quorum")),
            ("a", "b", "", "a", Some("the last one")),
        ];
        for (voters, learners, disconnected, name, refusal) in cases {
            let mut fleet = Fleet::default();
            for letter in voters.chars().chain(learners.chars()) {
                let mut hub = HubRecord::voter(letter.into(), "eu".parse().unwrap(), letter.to_string());
                hub.learner_since = learners.contains(letter).then_some(1);
                fleet.hubs.insert(letter.to_string().parse().unwrap(), hub);
            }
            let change = HubChange { name: name.parse().unwrap(), node_id: 0, step: HubStep::Remove };
            let outcome = check_hub_change(&fleet, &change, |hub| !disconnected.contains(hub.as_str()));
            assert_eq!(outcome.is_err(), refusal.is_some(), "{voters} {disconnected} {name}");
            assert!(outcome.err().unwrap_or_default().contains(refusal.unwrap_or_default()));
        }
    }
}
