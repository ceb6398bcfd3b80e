//! The three ways for an empty hub into a group: a bootstrap, a restore and a seed. And starting raft afterwards.

use std::{
    collections::BTreeSet,
    sync::{Arc, PoisonError},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use outrigger_consensus::{Disk, Node};
use outrigger_hub_core::Machine;
use outrigger_model::{Epoch, FeatureLevel, Fleet, HubRecord, MAX_HUBS};
use outrigger_state::{decode_fleet, encode_fleet};
use outrigger_wire::{Validity, admin, seal_key_id};

use crate::{backup::Backup, broadcaster::Broadcaster, hub::Hub, raft::Group};

/// The state that a group of these founders begins with.
pub fn first_state(founding: &admin::Founding) -> Result<Fleet> {
    ensure!(founding.incarnation > 0, "the incarnation must be above zero");
    ensure!((1..=MAX_HUBS).contains(&founding.founders.len()), "there must be 1 to {MAX_HUBS} founders");
    let mut fleet =
        Fleet { epoch: Epoch { incarnation: founding.incarnation, index: 0 }, ..Fleet::default() };
    fleet.restored_from = Some(founding.restored_from.clone()).filter(|checksum| !checksum.is_empty());
    fleet.feature_level = FeatureLevel::from_wire(founding.feature_level);
    ensure!(
        fleet.feature_level <= FeatureLevel::NEWEST,
        "this hub cannot follow that feature level; upgrade it"
    );
    let mut node_ids = BTreeSet::new();
    for admin::Founder { name, region, address, node_id } in &founding.founders {
        outrigger_wire::check_address(address)?;
        ensure!(*node_id != 0 && node_ids.insert(node_id), "hub {name} needs a node id of its own");
        let record = HubRecord::voter(*node_id, region.parse()?, address.clone());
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
    admin::Founding {
        incarnation: first_state.epoch.incarnation,
        founders: founders.collect(),
        restored_from: first_state.restored_from.clone().unwrap_or_default(),
        // As hubs of the first release describe the same founding.
        feature_level: if first_state.keeps_data() { first_state.feature_level.number() } else { 0 },
    }
}

impl Hub {
    pub(crate) fn resume(self: &Arc<Self>, disk: Disk) -> Result<()> {
        if disk.founding().is_some() {
            return self.start_raft(disk);
        }
        tracing::info!(
            "the data folder is empty, so this hub does not vote; it waits for `outrigger hub bootstrap`, `hub add` or `hub restore`"
        );
        *self.raft.idle_disk.lock().unwrap_or_else(PoisonError::into_inner) = Some(disk);
        Ok(())
    }

    /// These three block on the disk. Repeating one changes nothing.
    pub fn bootstrap(self: &Arc<Self>, founding: &Fleet) -> Result<()> {
        ensure!(
            founding.restored_from.is_none(),
            "these hubs are being restored; run `outrigger hub restore` again"
        );
        self.found(founding, founding.clone())
    }

    pub fn restore(
        self: &Arc<Self>,
        founding: &Fleet,
        backup: &Backup<'_>,
        restorer: Option<(String, String)>,
    ) -> Result<()> {
        ensure!(
            founding.restored_from.as_ref() == Some(&backup.checksum),
            "the other hubs were restored from another backup"
        );
        let fleet = backup.open(&self.identity.seal_keys)?;
        ensure!(
            founding.epoch.incarnation > fleet.epoch.incarnation,
            "the incarnation must be above the backup's"
        );
        if let Some(trust) = &fleet.security.trust {
            let made = |pem| Validity::of(pem).map(|validity| validity.issued);
            ensure!(
                made(&self.identity.credentials.ca_pem)? >= made(&trust.new.certificate_pem)?,
                "this hub's identity file is from before the CA was rotated; make one from the newest recovery bundle with `outrigger init --recovery`"
            );
        }
        let mut state = outrigger_state::restored(fleet, founding);
        if let Some(recovery) = &mut state.recovery {
            Arc::make_mut(recovery).restorer = restorer;
        }
        self.found(founding, state)
    }

    pub fn join(self: &Arc<Self>, founding: &[u8], seed: &[u8]) -> Result<()> {
        self.begin(&decode_fleet(founding)?, |disk| Ok(disk.join(seed, founding)?))
    }

    fn found(self: &Arc<Self>, founding: &Fleet, mut state: Fleet) -> Result<()> {
        // A key that was replaced is never used again, though the backup may be from before that.
        if let [_, .., newest] = self.identity.seal_keys.as_slice() {
            state.security.seal_key = Some(seal_key_id(newest));
        }
        self.begin(founding, |disk| {
            let name = &self.identity.name;
            ensure!(
                founding.roster().has(name, self.raft.node_id),
                "hub {name}'s data folder is not the one that the group was founded with; use `outrigger hub add`"
            );
            let (voters, index) = (founding.node_ids().0, state.epoch.index.max(1));
            Ok(disk.found(&voters, index, &encode_fleet(&state), &encode_fleet(founding))?)
        })
    }

    fn begin(self: &Arc<Self>, founding: &Fleet, write: impl FnOnce(&mut Disk) -> Result<()>) -> Result<()> {
        let name = &self.identity.name;
        let mut idle_disk = self.raft.idle_disk.lock().unwrap_or_else(PoisonError::into_inner);
        if let Ok(group) = self.group() {
            ensure!(group.founding == *founding, "hub {name} already belongs to another raft group");
            return Ok(());
        }
        let Some(disk) = idle_disk.as_mut() else { bail!("hub {name} could not start raft; restart it") };
        write(disk)?;
        idle_disk.take().map_or(Ok(()), |disk| self.start_raft(disk))
    }

    fn start_raft(self: &Arc<Self>, disk: Disk) -> Result<()> {
        let founding = decode_fleet(&disk.founding().unwrap_or_default())
            .context("cannot read the data folder's founding record")?;
        let machine =
            Machine::new(Broadcaster { fleet: self.fleet.clone(), trail: self.trail.events.clone() });
        let node = Node::start(disk, self.settings.raft.clone(), machine, self.raft.links.clone())?;
        self.learn(self.view().roster());
        self.raft.group.set(Group { node, founding }).map_err(|_| anyhow!("raft is already running"))
    }
}
