//! Lists of hubs.

use outrigger_model::session::HubContact;
use outrigger_model::{HubRecord, Roster};

use super::InvalidMessage;
use crate::{agent, peer};

pub fn write_contacts(hubs: &[HubContact]) -> Vec<agent::HubContact> {
    let write = |hub: &HubContact| agent::HubContact {
        name: hub.name.to_string(),
        region: hub.region.to_string(),
        address: hub.address.clone(),
    };
    hubs.iter().map(write).collect()
}

pub fn read_contacts(hubs: Vec<agent::HubContact>) -> Result<Vec<HubContact>, InvalidMessage> {
    hubs.into_iter().map(read_contact).collect()
}

fn read_contact(
    agent::HubContact { name, region, address }: agent::HubContact,
) -> Result<HubContact, InvalidMessage> {
    Ok(HubContact { name: name.parse()?, region: region.parse()?, address })
}

impl From<&Roster> for peer::Roster {
    fn from(roster: &Roster) -> Self {
        let hubs = roster.hubs.iter().map(|(name, hub)| {
            let (name, region, address) = (name.to_string(), hub.region.to_string(), hub.address.clone());
            peer::roster::Entry {
                contact: Some(agent::HubContact { name, region, address }),
                node_id: hub.node_id,
            }
        });
        Self { epoch: Some(roster.epoch.into()), hubs: hubs.collect(), supersedes: roster.supersedes }
    }
}

/// It does not say who has a vote: that is raft's to know.
impl TryFrom<peer::Roster> for Roster {
    type Error = InvalidMessage;

    fn try_from(message: peer::Roster) -> Result<Self, InvalidMessage> {
        let epoch = message.epoch.ok_or(InvalidMessage::Missing("the epoch"))?.into();
        let mut roster = Self { epoch, supersedes: message.supersedes, ..Self::default() };
        for entry in message.hubs {
            let hub = read_contact(entry.contact.unwrap_or_default())?;
            roster.hubs.insert(hub.name, HubRecord::voter(entry.node_id, hub.region, hub.address));
        }
        Ok(roster)
    }
}
