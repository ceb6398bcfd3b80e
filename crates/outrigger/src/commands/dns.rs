//! `outrigger dns`.

mod check;
mod delegation;
mod pin;

use std::{net::SocketAddr, path::PathBuf};

use anyhow::{Context, Result};
use outrigger_model::traffic::TrafficTable;
use outrigger_model::{Epoch, Hostname, ReplicaName, Zone, listed};
use outrigger_wire::{
    ClientConfig, Credentials,
    admin::{
        AddDnsReplicaRequest, ExcuseDnsRequest, GetDnsRequest, GetDnsResponse, ReleaseDnsRequest,
        RemoveDnsReplicaRequest,
    },
    generate_key, request_id, signing_request,
};
use serde_json::json;

pub(super) use self::check::Servers;
use super::{
    arguments::{NameServer, Reason},
    consent::Consent,
    print_receipt,
};
use crate::{
    Globals,
    fleet::{Fleet, warn_unless_current},
    process::stop_on_signal,
    text,
};

/// Check, export and override zones, and run name servers beside the hubs
#[derive(clap::Subcommand)]
#[command(after_help = "Examples:\n  outrigger dns check\n  outrigger dns export global.example.com")]
pub enum Command {
    Check(check::Check),
    /// Print a zone as a zone file
    #[command(after_help = "Example:\n  outrigger dns export global.example.com > global.zone")]
    Export {
        /// The zone's domain; needed if there are several
        #[arg(value_parser = Hostname::from_typed)]
        domain: Option<Hostname>,
    },
    Pin(pin::Pin),
    Unpin(pin::Unpin),
    /// List the replicas and the publishers, and how far each has followed
    #[command(after_help = "Example:\n  outrigger dns list")]
    List,
    /// Register a replica, and print its identity; old sites are then removed only once it has confirmed
    #[command(after_help = "Example:\n  outrigger dns add edge-1 --address 192.0.2.54:7401 > edge-1.yaml")]
    Add {
        /// Its name; a replica that has it already is shut out
        name: ReplicaName,
        /// Where `dns pin` reaches its --pin-listen
        #[arg(long, value_name = "HOST:PORT")]
        address: String,
        #[command(flatten)]
        reason: Reason,
    },
    /// Shut a replica out, and stop waiting for it; take it out of the delegation first
    #[command(after_help = "Example:\n  outrigger dns remove edge-1")]
    Remove {
        /// The replica
        name: ReplicaName,
        #[command(flatten)]
        reason: Reason,
    },
    /// Remove old sites without waiting for a replica or a publisher, until the order is cancelled
    #[command(after_help = "Example:\n  outrigger dns excuse global/bind --reason INC-42")]
    Excuse {
        /// As `dns list` names it
        name: String,
        #[command(flatten)]
        reason: Reason,
    },
    /// Stop serving a name that has lost its route or grant, or a zone that was deleted or given another domain
    #[command(after_help = "Example:\n  outrigger dns release old.example.com --reason INC-42")]
    Release {
        /// The name; for a zone, the domain that it still serves or the DNSZone's name
        name: String,
        #[command(flatten)]
        consent: Consent,
        #[command(flatten)]
        reason: Reason,
    },
    /// Run a replica: a name server that follows the hubs, and answers from its disk when they are gone
    #[command(after_help = "Example:\n  outrigger dns run --identity edge-1.yaml --data-dir data")]
    Run {
        /// The output of `outrigger dns add`
        #[arg(long, value_name = "FILE")]
        identity: PathBuf,
        /// Holds its records and pins
        #[arg(long, value_name = "DIR")]
        data_dir: PathBuf,
        /// For DNS, over UDP and TCP
        #[arg(long, value_name = "IP:PORT", default_value = "0.0.0.0:7453")]
        dns_listen: SocketAddr,
        /// For `dns pin`, over gRPC
        #[arg(long, value_name = "IP:PORT", default_value = "0.0.0.0:7401")]
        pin_listen: SocketAddr,
        /// For Prometheus, at /metrics over plain HTTP [default: none]
        #[arg(long, value_name = "IP:PORT")]
        metrics_listen: Option<SocketAddr>,
        #[command(flatten)]
        settings: NameServer,
    },
}

impl Command {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        match self {
            Self::Check(check) => check.run(globals).await,
            Self::Export { domain } => export(globals, domain.as_ref()).await,
            Self::Pin(pin) => pin.run(globals).await,
            Self::Unpin(unpin) => unpin.run(globals).await,
            Self::List => list(globals).await,
            Self::Add { name, address, reason: Reason { reason } } => {
                add(globals, name, address, reason).await
            }
            Self::Remove { name, reason: Reason { reason } } => {
                let request =
                    &RemoveDnsReplicaRequest { request_id: request_id(), name: name.to_string(), reason };
                let stored = Fleet::open(globals)?
                    .call(|mut hub| async move { hub.remove_dns_replica(request.clone()).await })
                    .await;
                print_receipt(
                    globals,
                    stored.with_context(|| format!("cannot remove {name}"))?.receipt,
                    format!("there is no replica {name}"),
                )
            }
            Self::Excuse { name, reason: Reason { reason } } => {
                let request = &ExcuseDnsRequest { request_id: request_id(), name, reason };
                let stored = Fleet::open(globals)?
                    .call(|mut hub| async move { hub.excuse_dns(request.clone()).await })
                    .await;
                print_receipt(globals, stored.context("cannot excuse it")?.receipt, "it is excused already")
            }
            Self::Release { name, consent, reason } => release(globals, &name, consent, reason.reason).await,
            Self::Run { identity, data_dir, dns_listen, pin_listen, metrics_listen, settings } => {
                crate::process::export_spans("outrigger-replica")?;
                let options = outrigger_replica::Options {
                    identity,
                    data_dir,
                    dns_listen,
                    pin_listen,
                    metrics_listen,
                    settings: settings.into(),
                };
                outrigger_replica::run(options, stop_on_signal()?).await
            }
        }
    }
}

async fn describe(fleet: &Fleet, with_publication: bool) -> Result<GetDnsResponse> {
    let described =
        fleet.ask(|mut hub| async move { hub.get_dns(GetDnsRequest { with_publication }).await }).await?;
    warn_unless_current(&described.hub, described.current);
    Ok(described)
}

pub(super) fn traffic_table(described: &GetDnsResponse) -> Result<TrafficTable> {
    outrigger_wire::unpack(
        &described.publication,
        Epoch { incarnation: described.incarnation, index: described.applied_index },
    )
}

/// The one that is named, or else all.
fn zones<'a>(traffic_table: &'a TrafficTable, domain: Option<&Hostname>) -> Result<Vec<&'a Zone>> {
    let zones = Vec::from_iter(
        traffic_table.zones.iter().filter(|zone| domain.is_none_or(|domain| zone.domain == *domain)),
    );
    anyhow::ensure!(!traffic_table.zones.is_empty(), "there is no DNSZone; create one");
    let all = listed(traffic_table.zones.iter().map(|zone| &zone.domain));
    anyhow::ensure!(!zones.is_empty(), "there is no such zone; the domains are {all}");
    Ok(zones)
}

async fn export(globals: &Globals, domain: Option<&Hostname>) -> Result<()> {
    let traffic_table = traffic_table(&describe(&Fleet::open(globals)?, true).await?)?;
    let zones = zones(&traffic_table, domain)?;
    let [zone] = zones[..] else {
        anyhow::bail!("name one of the domains: {}", listed(zones.iter().map(|zone| &zone.domain)))
    };
    let file = outrigger_dns::zone_file(&traffic_table, zone);
    globals.output.print(
        &json!({"domain": zone.domain, "epoch": traffic_table.epoch.to_string(), "zoneFile": file}),
        &file,
    )
}

async fn list(globals: &Globals) -> Result<()> {
    let GetDnsResponse { followers, applied_index, hub, .. } =
        describe(&Fleet::open(globals)?, false).await?;
    let known = |text: &str| Some(text.to_owned()).filter(|text| !text.is_empty());
    let objects = followers.iter().map(|it| {
        json!({"name": it.name, "kind": it.kind, "address": known(&it.address), "confirmedIndex": it.confirmed_index, "problem": known(&it.problem)})
    });
    let rows = followers.iter().map(|it| {
        [
            it.name.clone(),
            it.kind.clone(),
            it.address.clone(),
            format!("{} of {applied_index}", it.confirmed_index),
            it.problem.clone(),
        ]
    });
    let table = match followers.is_empty() {
        true => "Only the hubs answer: there is no replica and no publisher.".to_owned(),
        false => text::table(["NAME", "KIND", "ADDRESS", "CONFIRMED", "PROBLEM"], rows),
    };
    globals.output.print(
        &json!({"hub": hub, "appliedIndex": applied_index, "followers": Vec::from_iter(objects)}),
        table,
    )
}

async fn add(globals: &Globals, name: ReplicaName, address: String, reason: String) -> Result<()> {
    let (fleet, key_pem) = (Fleet::open(globals)?, generate_key()?);
    let csr_pem = signing_request(&key_pem)?;
    let request =
        &AddDnsReplicaRequest { request_id: request_id(), name: name.to_string(), address, csr_pem, reason };
    let added = fleet.call(|mut hub| async move { hub.add_dns_replica(request.clone()).await }).await;
    let added = added.with_context(|| format!("cannot add {name}"))?;
    let credentials = Credentials { certificate_pem: added.certificate_pem, key_pem, ca_pem: added.ca_pem };
    let identity = ClientConfig { credentials, ..fleet.config }.to_yaml()?;
    globals.output.print(&json!({"name": name, "identity": identity}), &identity)
}

async fn release(globals: &Globals, name: &str, consent: Consent, reason: String) -> Result<()> {
    let name = name.trim_end_matches('.').to_lowercase();
    let fleet = Fleet::open(globals)?;
    let is_one_name = fleet.read_quietly().await?.status.former_names.contains(&name);
    let what = if is_one_name { name.clone() } else { format!("every name in the zone {name}") };
    if !consent.ask(globals, &format!("stop {what} from resolving"))? {
        return Ok(());
    }
    let request = &ReleaseDnsRequest { request_id: request_id(), name: name.clone(), reason };
    let stored = fleet.call(|mut hub| async move { hub.release_dns(request.clone()).await }).await;
    let stored = stored.with_context(|| format!("cannot release {name}"))?;
    print_receipt(globals, stored.receipt, format!("{name} is released already"))
}
