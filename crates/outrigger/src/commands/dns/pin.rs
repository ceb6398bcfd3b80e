//! `outrigger dns pin` and `unpin`, which go to each server directly and so need no quorum.

use std::{collections::BTreeSet, net::IpAddr};

use anyhow::{Result, bail, ensure};
use futures::future::join_all;
use outrigger_model::{self as model, Hostname, Pins, Publication, listed};
use outrigger_wire::{
    admin::GetDnsRequest,
    channel,
    dns::{ExchangePinsRequest, pin_service_client::PinServiceClient},
    read_pins, replica_channel, wall_time, write_pins,
};
use serde_json::json;
use tonic::transport::Channel;

use super::{super::arguments::Reason, publication};
use crate::{
    Globals,
    fleet::{Fleet, answer},
    output::note,
    text,
};

/// Make a name answer with given addresses on every server in reach, even with no quorum
#[derive(clap::Args)]
#[command(after_help = "Example:\n  outrigger dns pin shop.global.example.com 192.0.2.10 --reason INC-42")]
pub struct Pin {
    #[command(flatten)]
    target: Target,
    /// What to answer with; they are not checked for health
    #[arg(value_name = "IP", required = true)]
    addresses: Vec<IpAddr>,
}

/// Give a pinned name back to its app
#[derive(clap::Args)]
#[command(after_help = "Example:\n  outrigger dns unpin shop.global.example.com")]
pub struct Unpin {
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
struct Target {
    /// The DNS name
    hostname: Hostname,
    /// A replica's --pin-listen, for when no hub is left to list them; may be repeated
    #[arg(long, value_name = "HOST:PORT")]
    replica: Vec<String>,
    #[command(flatten)]
    reason: Reason,
}

impl Pin {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        self.target.set(globals, self.addresses.into_iter().collect()).await
    }
}

impl Unpin {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        self.target.set(globals, BTreeSet::new()).await
    }
}

async fn exchange(channel: &Channel, pins: &Pins) -> Result<Pins> {
    let mut client = PinServiceClient::new(channel.clone());
    read_pins(answer(client.exchange_pins(ExchangePinsRequest { pins: write_pins(pins) })).await?.pins)
}

impl Target {
    fn check_name(&self, publication: &Publication) -> Result<()> {
        let name = &self.hostname;
        let Some(zone) = publication.zone_of(name) else {
            bail!("no DNSZone covers {name}, so no server would answer for it")
        };
        ensure!(!zone.is_name_server(name), "{name} is a name server; change its addresses in the DNSZone");
        Ok(())
    }

    async fn servers(&self, fleet: &Fleet, is_pinning: bool) -> Result<Vec<(String, Channel)>> {
        let ask = async |mut hub: outrigger_wire::HubClient| {
            answer(hub.get_dns(GetDnsRequest { with_publication: is_pinning })).await
        };
        let answers = join_all(fleet.client.hubs().map(|(_, hub)| ask(hub))).await;
        let mut replicas = BTreeSet::from_iter(self.replica.iter().cloned());
        match answers
            .into_iter()
            .flatten()
            .max_by_key(|described| (described.incarnation, described.applied_index))
        {
            Some(described) => {
                if is_pinning {
                    self.check_name(&publication(&described)?)?;
                }
                let followers = described.followers.into_iter();
                replicas.extend(followers.filter(|it| it.kind == "Replica").map(|it| it.address));
            }
            None => {
                note("warning: no hub answered, so the only replicas known are those given with --replica")
            }
        }
        let credentials = &fleet.config.credentials;
        let hubs = fleet
            .config
            .hubs
            .iter()
            .map(|hub| Ok((format!("hub {}", hub.name), channel(&hub.address, credentials)?)));
        let replicas = replicas
            .iter()
            .map(|address| Ok((format!("replica {address}"), replica_channel(address, credentials)?)));
        hubs.chain(replicas).collect()
    }

    async fn set(self, globals: &Globals, addresses: BTreeSet<IpAddr>) -> Result<()> {
        let (servers, name) =
            (self.servers(&Fleet::open(globals)?, !addresses.is_empty()).await?, &self.hostname);
        let nothing = Pins::default();
        let before = join_all(servers.iter().map(|(_, channel)| exchange(channel, &nothing))).await;
        // It must outrank a pin from someone whose clock is ahead of this one.
        let latest = before.iter().flatten().filter_map(|pins| pins.0.get(name)).map(|pin| pin.stamp).max();
        let stamp = wall_time().0.max(latest.map_or(0, |latest| latest.saturating_add(1)));
        let done = if addresses.is_empty() {
            "unpinned".to_owned()
        } else {
            format!("pinned to {}", listed(&addresses))
        };
        let pin = model::Pin { stamp, addresses, actor: String::new(), reason: self.reason.reason };
        let offer = &Pins([(name.clone(), pin.clone())].into());

        let outcomes = join_all(servers.iter().zip(before).map(async |((server, channel), before)| {
            let outcome = async {
                before?;
                let held = exchange(channel, offer)
                    .await?
                    .0
                    .remove(name)
                    .unwrap_or(model::Pin { addresses: BTreeSet::new(), ..pin.clone() });
                ensure!(held.addresses == pin.addresses, "it has a later pin of that name, or too many pins");
                Ok(())
            };
            (server, outcome.await.err().map(|error| format!("{error:#}")))
        }))
        .await;
        let rows = outcomes.iter().map(|(server, error)| {
            [server.to_string(), error.as_ref().map_or(done.clone(), |error| format!("NOT CHANGED: {error}"))]
        });
        let table = text::table(["SERVER", "OUTCOME"], rows);
        let missed = outcomes.iter().filter(|(_, error)| error.is_some()).count();
        ensure!(missed < outcomes.len(), "no server took the change:\n{table}");
        if missed > 0 {
            note(
                "warning: a server that was not changed will be once it reaches a hub that was; until then it answers as before",
            );
        }
        let servers =
            Vec::from_iter(outcomes.iter().map(|(server, error)| json!({"server": server, "error": error})));
        globals
            .output
            .print(&json!({"hostname": name, "addresses": pin.addresses, "servers": servers}), table)
    }
}
