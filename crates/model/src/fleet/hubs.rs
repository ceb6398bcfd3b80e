//! The hubs of a fleet, and how that list changes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Epoch, Fleet, HubName, Region, is_default, session::HubContact};

pub const MAX_HUBS: usize = 7;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct HubRecord {
    pub node_id: u64,
    pub region: Region,
    /// `host:port`.
    pub address: String,
    /// The log index at which it was added, until it has caught up and has a vote.
    #[serde(default, skip_serializing_if = "is_default")]
    pub learner_since: Option<u64>,
}

impl HubRecord {
    pub fn voter(node_id: u64, region: Region, address: String) -> Self {
        Self { node_id, region, address, learner_since: None }
    }

    pub fn is_voter(&self) -> bool {
        self.learner_since.is_none()
    }
}

/// Each names its node, so that a late copy does nothing to a hub that has since taken that name.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct HubChange {
    pub name: HubName,
    pub node_id: u64,
    pub step: HubStep,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum HubStep {
    /// As a learner.
    Add {
        region: Region,
        address: String,
    },
    Promote,
    Move {
        address: String,
    },
    Remove,
}

/// The hubs as of one epoch. Hubs pass the newest on, so that one that was away finds the others.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Roster {
    pub epoch: Epoch,
    pub hubs: BTreeMap<HubName, HubRecord>,
    /// These hubs were restored and have taken over.
    pub supersedes: bool,
}

impl Roster {
    /// A group that was only bootstrapped later, perhaps by mistake, has no agents and displaces nobody.
    pub fn yields_to(&self, other: &Self) -> bool {
        other.epoch > self.epoch && (other.epoch.incarnation == self.epoch.incarnation || other.supersedes)
    }

    pub fn has(&self, name: &HubName, node_id: u64) -> bool {
        self.hubs.get(name).is_some_and(|hub| hub.node_id == node_id)
    }
}

impl Fleet {
    pub fn roster(&self) -> Roster {
        let supersedes = self.restored_from.is_some() && self.recovery.is_none();
        Roster { epoch: self.epoch, hubs: self.hubs.clone(), supersedes }
    }

    pub fn hub_contacts(&self) -> Vec<HubContact> {
        let contact = |(name, hub): (&HubName, &HubRecord)| HubContact {
            name: name.clone(),
            region: hub.region.clone(),
            address: hub.address.clone(),
        };
        self.hubs.iter().map(contact).collect()
    }

    pub fn voters(&self) -> impl Iterator<Item = (&HubName, &HubRecord)> {
        self.hubs.iter().filter(|(_, hub)| hub.is_voter())
    }

    /// Of the voters, and of the learners.
    pub fn node_ids(&self) -> (Vec<u64>, Vec<u64>) {
        let ids = |is_voter| {
            self.hubs.values().filter(|hub| hub.is_voter() == is_voter).map(|hub| hub.node_id).collect()
        };
        (ids(true), ids(false))
    }

    /// Whether a majority of the hubs would be left in touch without those of a region.
    pub fn quorum_survives(&self, lost: &Region) -> bool {
        let left =
            self.voters().filter(|(name, hub)| hub.region != *lost && !self.absent_hubs.contains(name));
        left.count() > self.voters().count() / 2
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_roster_yields_to_a_later_one_of_its_group_or_of_a_restore() {
        let roster = |incarnation, index, supersedes| Roster {
            epoch: Epoch { incarnation, index },
            supersedes,
            ..Roster::default()
        };
        let cases = [
            ("later", roster(5, 11, false), true),
            ("the same", roster(5, 10, false), false),
            ("another bootstrap", roster(6, 1, false), false),
            ("a restore", roster(6, 1, true), true),
            ("an earlier restore", roster(4, 99, true), false),
        ];
        for (name, other, expected) in cases {
            assert_eq!(roster(5, 10, false).yields_to(&other), expected, "{name}");
        }
    }
}
