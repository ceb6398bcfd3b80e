//! `outrigger dns pin` and `unpin`, which go to each server directly and so need no quorum.

mod outcome;

use std::{
    collections::BTreeSet,
    net::{IpAddr, SocketAddr},
};

use anyhow::{Result, bail, ensure};
use futures::future::join_all;
use outrigger_model::traffic::{Pins, TrafficTable};
use outrigger_model::{self as model, Hostname, listed};
use outrigger_wire::{
    admin::GetDnsRequest,
    channel,
    dns::{ExchangePinsRequest, pin_service_client::PinServiceClient},
    read_pins, replica_channel, wall_time, write_pins,
};
use serde_json::json;
use tonic::transport::Channel;

use self::outcome::Outcome;
use super::{
    super::{arguments::Reason, consent::Consent},
    traffic_table,
};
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
    #[command(flatten)]
    consent: Consent,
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
    #[arg(value_parser = Hostname::from_typed)]
    hostname: Hostname,
    /// A replica's --pin-listen, for when no hub is left to list them; may be repeated
    #[arg(long, value_name = "HOST:PORT")]
    replica: Vec<String>,
    #[command(flatten)]
    reason: Reason,
}

impl Pin {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        let (fleet, name) = (Fleet::open(globals)?, &self.target.hostname);
        let addresses = BTreeSet::from_iter(self.addresses);
        let (servers, doors) = tokio::join!(self.target.servers(&fleet, true), front_doors(&fleet, name));
        let servers = servers?;
        let strangers = doors.map(|doors| listed(addresses.difference(&doors))).unwrap_or_default();
        if !strangers.is_empty() {
            note(format_args!("warning: no site serves {name} at {strangers}"));
        }
        let effect = format!("send every client of {name} to {}, whatever fails", listed(&addresses));
        let is_routine = strangers.is_empty() && !self.consent.dry_run;
        if is_routine || self.consent.ask(globals, &effect)? {
            self.target.set(globals, servers, addresses).await?;
        }
        Ok(())
    }
}

impl Unpin {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        let servers = self.target.servers(&Fleet::open(globals)?, false).await?;
        self.target.set(globals, servers, BTreeSet::new()).await
    }
}

/// Of every site of the app that has the name. `None` if no hub answers.
async fn front_doors(fleet: &Fleet, name: &Hostname) -> Option<BTreeSet<IpAddr>> {
    let apps = fleet.read_quietly().await.ok()?.status.apps;
    let owners = apps.iter().filter(|app| app.routes.iter().any(|route| route.hostname == name.as_str()));
    let doors = owners.flat_map(|app| &app.sites).flat_map(|site| &site.front_doors);
    Some(doors.filter_map(|door| Some(door.parse::<SocketAddr>().ok()?.ip())).collect())
}

/// The pins that a server answers with.
struct Held {
    pins: Pins,
    /// Why they would not outlast its restart.
    unsaved: Option<String>,
}

async fn exchange(channel: &Channel, pins: &Pins) -> Result<Held> {
    let mut client = PinServiceClient::new(channel.clone());
    let reply = answer(client.exchange_pins(ExchangePinsRequest { pins: write_pins(pins) })).await?;
    Ok(Held { pins: read_pins(reply.pins)?, unsaved: Some(reply.unsaved).filter(|cause| !cause.is_empty()) })
}

impl Target {
    fn check_name(&self, traffic_table: &TrafficTable) -> Result<()> {
        let name = &self.hostname;
        let Some(zone) = traffic_table.zone_of(name) else {
            bail!("no DNSZone covers {name}, so no server would answer for it")
        };
        ensure!(!zone.is_name_server(name), "{name} is a name server; change its addresses in the DNSZone");
        if !traffic_table.records.iter().any(|record| record.hostname == *name) {
            note(format_args!("warning: no app has a route for {name}, so this pin adds a name"));
        }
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
                    self.check_name(&traffic_table(&described)?)?;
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

    async fn set(
        self,
        globals: &Globals,
        servers: Vec<(String, Channel)>,
        addresses: BTreeSet<IpAddr>,
    ) -> Result<()> {
        let name = &self.hostname;
        let nothing = Pins::default();
        let before = join_all(servers.iter().map(|(_, channel)| exchange(channel, &nothing))).await;
        let reached = Vec::from_iter(before.iter().flatten().map(|held| &held.pins));
        let is_everyone_reached = reached.len() == servers.len();
        let mistake = if addresses.is_empty() { outcome::nothing_to_unpin(name, &reached) } else { None };
        if let Some(mistake) = mistake.as_ref().filter(|_| is_everyone_reached) {
            bail!("{mistake}");
        }

        // It must outrank a pin from someone whose clock is ahead of this one.
        let latest = reached.iter().filter_map(|pins| pins.0.get(name)).map(|pin| pin.stamp).max();
        let stamp = wall_time().0.max(latest.map_or(0, |latest| latest.saturating_add(1)));
        let pin = model::traffic::Pin { stamp, addresses, actor: String::new(), reason: self.reason.reason };
        let offer = &Pins([(name.clone(), pin.clone())].into());
        let outcomes = join_all(servers.iter().zip(before).map(async |((server, channel), before)| {
            let outcome = match before {
                Ok(before) => Outcome::of(name, &pin, &before.pins, exchange(channel, offer).await),
                Err(error) => Outcome::Unchanged(format!("{error:#}")),
            };
            (server, outcome)
        }))
        .await;

        let rows = outcomes.iter().map(|(server, outcome)| [server.to_string(), outcome.describe(&pin)]);
        let table = text::table(["SERVER", "OUTCOME"], rows);
        ensure!(
            outcomes.iter().any(|(_, outcome)| outcome.error().is_none()),
            "no server confirmed the change:\n{table}"
        );
        if let Some(mistake) = mistake {
            bail!(
                "{mistake}. If a server that did not answer has such a pin, it is lifted once that is back:\n{table}"
            );
        }
        for warning in BTreeSet::from_iter(outcomes.iter().filter_map(|(_, outcome)| outcome.warning())) {
            note(format_args!("warning: {warning}"));
        }
        let servers = outcomes.iter().map(|(server, outcome)| {
            json!({"server": server, "error": outcome.error(), "unsaved": outcome.unsaved()})
        });
        let servers = Vec::from_iter(servers);
        globals
            .output
            .print(&json!({"hostname": name, "addresses": pin.addresses, "servers": servers}), table)
    }
}
