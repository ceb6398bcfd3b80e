//! `outrigger hub identity|add|update|remove`.

use std::{cell::OnceCell, path::PathBuf};

use anyhow::{Context, Result};
use outrigger_model::session::HubContact;
use outrigger_model::{HubName, Region, joined};
use outrigger_wire::{
    Recovery,
    admin::{self, AddHubRequest, GetStatusResponse, ListHubsRequest, RemoveHubRequest, UpdateHubRequest},
    check_address, request_id,
};
use serde_json::json;
use std::collections::BTreeSet;

use crate::{
    Globals,
    commands::{
        arguments::{Reason, Wait},
        consent::Consent,
        print_receipt,
    },
    fleet::Fleet,
    output::note,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print the identity file for a new hub; it needs no running hub
    #[command(after_help = "Example:\n  outrigger hub identity sa --recovery fleet/recovery.yaml > sa.yaml")]
    Identity {
        /// The new hub's name
        name: HubName,
        /// Its region [default: its name]
        #[arg(long)]
        region: Option<Region>,
        /// The fleet's newest recovery bundle
        #[arg(long, value_name = "FILE")]
        recovery: PathBuf,
    },
    /// Add a hub that is running on an empty data folder; it gets a vote once it has caught up
    #[command(after_help = "Example:\n  outrigger hub add sa --address 192.0.2.20:7400")]
    Add {
        #[command(flatten)]
        hub: Located,
        #[command(flatten)]
        wait: Wait,
    },
    /// Record a hub's new address, at which it must answer already
    #[command(after_help = "Example:\n  outrigger hub update sa --address 192.0.2.21:7400")]
    Update(Located),
    /// Remove a hub, unless the rest would have no quorum
    #[command(after_help = "Example:\n  outrigger hub remove sa --reason decommissioned")]
    Remove {
        /// The hub
        name: HubName,
        #[command(flatten)]
        consent: Consent,
        #[command(flatten)]
        reason: Reason,
    },
}

#[derive(clap::Args)]
pub struct Located {
    /// The name in its identity file
    name: HubName,
    /// Where hubs, agents and you reach it
    #[arg(long, value_name = "HOST:PORT", value_parser = |text: &str| check_address(text).map(|()| text.to_owned()))]
    address: String,
    #[command(flatten)]
    reason: Reason,
}

impl Command {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        match self {
            Self::Identity { name, region, recovery } => {
                let region = region.map_or_else(|| name.as_str().parse(), Ok)?;
                let identity =
                    Recovery::load(&recovery)?.hub_identity(name.clone(), region, false)?.to_yaml()?;
                globals.output.print(&json!({"name": name, "identity": identity}), &identity)
            }
            Self::Add { hub, wait } => add(globals, hub, wait).await,
            Self::Update(hub) => update(globals, hub).await,
            Self::Remove { name, consent, reason } => remove(globals, name, consent, reason.reason).await,
        }
    }
}

async fn add(globals: &Globals, Located { name, address, reason }: Located, wait: Wait) -> Result<()> {
    let fleet = Fleet::open(globals)?;
    let request =
        &AddHubRequest { request_id: request_id(), name: name.to_string(), address, reason: reason.reason };
    let stored = fleet.call(|mut hub| async move { hub.add_hub(request.clone()).await }).await;
    let stored = stored.with_context(|| format!("cannot add hub {name}"))?;
    remember(&fleet, |hubs| hubs.iter().any(|hub| hub.name == name.as_str())).await;
    if !wait.no_wait {
        let promoted_by = OnceCell::new();
        let caught_up = fleet.wait(wait.timeout, |status| vote_pending(status, &name, &promoted_by));
        caught_up.await.with_context(|| {
            format!("the vote of hub {name} does not count yet; see its log, or remove it")
        })?;
    }
    print_receipt(globals, stored.receipt, format!("hub {name} is in the group already"))
}

/// Until the others have applied the promotion, they still need the votes of the group as it was.
fn vote_pending(status: &GetStatusResponse, name: &HubName, promoted_by: &OnceCell<u64>) -> Option<String> {
    if !status.hubs.iter().any(|hub| hub.name == name.as_str() && !hub.learner) {
        return Some(format!("hub {name} is catching up"));
    }
    let index =
        *promoted_by.get_or_init(|| status.hubs.iter().map(|hub| hub.applied_index).max().unwrap_or(0));
    let behind = status.hubs.iter().find(|hub| hub.reachable && hub.applied_index < index)?;
    Some(format!("hub {} has yet to learn of its vote", behind.name))
}

async fn update(globals: &Globals, Located { name, address, reason }: Located) -> Result<()> {
    let fleet = Fleet::open(globals)?;
    // It may be the only hub.
    let mut hubs = fleet.config.hubs.clone();
    hubs.iter_mut().filter(|hub| hub.name == name).for_each(|hub| hub.address.clone_from(&address));
    let fleet = fleet.with_hubs(hubs)?;
    let request = &UpdateHubRequest {
        request_id: request_id(),
        name: name.to_string(),
        address,
        reason: reason.reason,
    };
    let stored = fleet.call(|mut hub| async move { hub.update_hub(request.clone()).await }).await;
    let stored = stored.with_context(|| format!("cannot move hub {name}"))?;
    remember(&fleet, |hubs| hubs.iter().any(|hub| hub.address == request.address)).await;
    print_receipt(globals, stored.receipt, format!("hub {name} has that address already"))
}

/// Continues "This would".
fn effect_of_removal(hubs: &[admin::Hub], name: &HubName) -> String {
    let left = Vec::from_iter(hubs.iter().filter(|hub| hub.name != name.as_str() && !hub.learner));
    if hubs.iter().all(|hub| hub.name != name.as_str()) {
        return format!("do nothing, since there is no hub {name}");
    }
    let outside = |region: &str| left.iter().filter(|hub| hub.region != region).count();
    let regions = BTreeSet::from_iter(left.iter().map(|hub| hub.region.as_str()));
    let vital = joined(regions.into_iter().filter(|region| outside(region) * 2 <= left.len()), " or ");
    let removal = format!("remove hub {name}, which can come back only with an empty data folder");
    if vital.is_empty() {
        return removal;
    }
    format!(
        "{removal}; after the loss of {vital} the hubs would then have no quorum, and nothing would fail over"
    )
}

async fn remove(globals: &Globals, name: HubName, consent: Consent, reason: String) -> Result<()> {
    let fleet = Fleet::open(globals)?;
    let listed = fleet.call(|mut hub| async move { hub.list_hubs(ListHubsRequest {}).await }).await;
    let hubs = listed.with_context(|| format!("cannot remove hub {name}"))?.hubs;
    if !consent.ask(globals, &effect_of_removal(&hubs, &name))? {
        return Ok(());
    }
    let request = &RemoveHubRequest { request_id: request_id(), name: name.to_string(), reason };
    let stored = fleet.call(|mut hub| async move { hub.remove_hub(request.clone()).await }).await;
    let stored = stored.with_context(|| format!("cannot remove hub {name}"))?;
    remember(&fleet, |hubs| hubs.iter().all(|hub| hub.name != name.as_str())).await;
    note("Its files still hold the fleet's keys. Unless you destroy them, run `outrigger hub replace-keys`.");
    print_receipt(globals, stored.receipt, format!("there is no hub {name}"))
}

/// Brings the configuration's list of hubs up to date, from one that shows the change. An address that the user
/// has for a hub stays, unless this command replaced it: it may be a tunnel's.
async fn remember(fleet: &Fleet, shows_change: impl Fn(&[admin::Hub]) -> bool) {
    let shows_change = &shows_change;
    let list = |mut hub: outrigger_wire::HubClient| async move {
        let listed = hub.list_hubs(ListHubsRequest {}).await?;
        shows_change(&listed.get_ref().hubs)
            .then_some(listed)
            .ok_or_else(|| tonic::Status::unavailable("it is behind"))
    };
    let contact =
        |hub: admin::Hub| match fleet.config.hubs.iter().find(|known| known.name.as_str() == hub.name) {
            Some(known) => anyhow::Ok(known.clone()),
            None => {
                Ok(HubContact { name: hub.name.parse()?, region: hub.region.parse()?, address: hub.address })
            }
        };
    let hubs = fleet.call(list).await.and_then(|listed| listed.hubs.into_iter().map(contact).collect());
    if let Err(error) = hubs.and_then(|hubs| fleet.with_hubs(hubs)?.save()) {
        note(format_args!(
            "warning: your list of hubs is out of date; edit it, or run `outrigger user renew`: {error:#}"
        ));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_vote_counts_once_every_hub_in_touch_knows_of_it() {
        let (name, promoted_by) = ("new".parse().unwrap(), OnceCell::new());
        // Whether it is a learner, how far it and two others are, and the wait.
        for (learner, applied, expected) in
            [(true, [5, 9, 2], true), (false, [10, 9, 2], true), (false, [12, 10, 2], false)]
        {
            let hub = |(name, applied_index): (&str, u64)| admin::Hub {
                name: name.into(),
                applied_index,
                learner: learner && name == "new",
                reachable: name != "away",
                ..Default::default()
            };
            let status = GetStatusResponse {
                hubs: ["new", "old", "away"].into_iter().zip(applied).map(hub).collect(),
                ..Default::default()
            };
            assert_eq!(vote_pending(&status, &name, &promoted_by).is_some(), expected, "{applied:?}");
        }
    }
}
