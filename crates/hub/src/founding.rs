//! The one-time bootstrap, and starting raft from a disk that has had it.

use std::{
    collections::BTreeSet,
    sync::{Arc, PoisonError},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use outrigger_consensus::{Disk, Node};
use outrigger_model::{Epoch, Fleet, HubRecord};
use outrigger_wire::admin;

use crate::{
    hub::{Group, Hub},
    machine::Machine,
    transport::Lanes,
};

const MAX_FOUNDERS: usize = 7;

/// The state that a group of these founders begins with.
pub fn first_state(founding: &admin::Founding) -> Result<Fleet> {
    ensure!(founding.incarnation > 0, "the incarnation must be above zero");
    ensure!(
        (1..=MAX_FOUNDERS).contains(&founding.founders.len()),
        "there must be 1 to {MAX_FOUNDERS} founders"
    );
    let mut fleet =
        Fleet { epoch: Epoch { incarnation: founding.incarnation, index: 0 }, ..Fleet::default() };
    let mut node_ids = BTreeSet::new();
    for admin::Founder { name, region, address, node_id } in &founding.founders {
        outrigger_wire::check_address(address)?;
        ensure!(*node_id != 0 && node_ids.insert(node_id), "hub {name} needs a node id of its own");
        let record = HubRecord { node_id: *node_id, region: region.parse()?, address: address.clone() };
        ensure!(fleet.hubs.insert(name.parse()?, record).is_none(), "hub {name} is listed twice");
    }
    Ok(fleet)
}

pub fn describe(first_state: &Fleet) -> admin::Founding {
    let founders = first_state.hubs.iter().map(|(name, hub)| admin::Founder {
        name: name.to_string(),
        region: hub.region.to_string(),
        address: hub.address.clone(),
        node_id: hub.node_id,
    });
    admin::Founding { incarnation: first_state.epoch.incarnation, founders: founders.collect() }
}

impl Hub {
    pub(crate) fn resume(self: &Arc<Self>, disk: Disk) -> Result<()> {
        if disk.founding().is_some() {
            return self.start_raft(disk);
        }
        tracing::info!(
            "the data folder is empty, so this hub does not vote; for a new fleet, run `outrigger hub bootstrap`"
        );
        *self.idle_disk.lock().unwrap_or_else(PoisonError::into_inner) = Some(disk);
        Ok(())
    }

    /// Blocks on the disk. Repeating it with the same state changes nothing.
    pub fn bootstrap(self: &Arc<Self>, first_state: &Fleet) -> Result<()> {
        let name = &self.identity.name;
        let mut idle_disk = self.idle_disk.lock().unwrap_or_else(PoisonError::into_inner);
        if let Ok(group) = self.group() {
            ensure!(group.founding == *first_state, "hub {name} already belongs to another raft group");
            return Ok(());
        }
        let Some(disk) = idle_disk.as_mut() else { bail!("hub {name} could not start raft; restart it") };
        ensure!(
            first_state.hubs.get(name).is_some_and(|hub| hub.node_id == self.node_id),
            "hub {name}'s data folder is not the one that the group was founded with; put that one back"
        );
        let voters: Vec<_> = first_state.hubs.values().map(|hub| hub.node_id).collect();
        disk.bootstrap(&voters, &outrigger_state::encode_fleet(first_state))?;
        idle_disk.take().map_or(Ok(()), |disk| self.start_raft(disk))
    }

    fn start_raft(self: &Arc<Self>, disk: Disk) -> Result<()> {
        let founding = outrigger_state::decode_fleet(&disk.founding().unwrap_or_default())
            .context("cannot read the data folder's founding record")?;
        let others = || founding.hubs.iter().filter(|(name, _)| **name != self.identity.name);
        let peers = others()
            .map(|(name, hub)| {
                Ok((name.clone(), outrigger_wire::channel(&hub.address, &self.identity.credentials)?))
            })
            .collect::<Result<_>>()?;
        let lanes = Lanes::open(self, others())?;
        let node = Node::start(disk, self.config.clone(), Machine::new(self.fleet.clone()), lanes)?;
        self.group.set(Group { node, founding, peers }).map_err(|_| anyhow!("raft is already running"))
    }
}
