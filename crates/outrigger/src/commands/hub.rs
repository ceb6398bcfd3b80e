//! `outrigger hub`.

use std::{net::SocketAddr, path::PathBuf};

use anyhow::{Context, Result};
use outrigger_model::HubName;
use outrigger_source::Source;
use outrigger_wire::{
    admin::{ExcuseHubRequest, TransferLeaderRequest},
    request_id,
};
use serde_json::json;

use super::{
    arguments::{NameServer, Reason},
    bootstrap::Bootstrap,
};
use crate::{Globals, fleet::Fleet, process::stop_on_signal, text, views};

/// Run and manage the hubs, which decide by raft and answer DNS
#[derive(clap::Subcommand)]
#[command(after_help = "Examples:\n  outrigger hub bootstrap\n  outrigger hub list")]
pub enum Command {
    Run(Run),
    Bootstrap(Bootstrap),
    /// List the hubs, and which one leads
    #[command(after_help = "Example:\n  outrigger hub list")]
    List,
    /// Hand the raft leadership to a hub
    #[command(after_help = "Example:\n  outrigger hub lead us")]
    Lead {
        /// The hub that is to lead
        name: HubName,
    },
    /// Remove old sites without waiting for an absent hub, which must be answering no DNS queries
    #[command(after_help = "Example:\n  outrigger hub excuse eu --reason INC-42")]
    Excuse {
        /// The absent hub; the order ends when it is heard again
        name: HubName,
        #[command(flatten)]
        reason: Reason,
    },
}

/// Run one hub
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  outrigger hub run --identity fleet/hubs/eu.yaml --data-dir data --source-dir resources"
)]
pub struct Run {
    /// This hub's file from `outrigger init`
    #[arg(long, value_name = "FILE")]
    identity: PathBuf,
    /// Holds the raft log; it must outlive the process
    #[arg(long, value_name = "DIR")]
    data_dir: PathBuf,
    /// For gRPC from hubs, agents and users
    #[arg(long, value_name = "IP:PORT", default_value = "0.0.0.0:7400")]
    listen: SocketAddr,
    /// For DNS, over UDP and TCP
    #[arg(long, value_name = "IP:PORT", default_value = "0.0.0.0:7453")]
    dns_listen: SocketAddr,
    /// For Prometheus, at /metrics over plain HTTP [default: none]
    #[arg(long, value_name = "IP:PORT")]
    metrics_listen: Option<SocketAddr>,
    #[command(flatten)]
    dns: NameServer,
    /// Read resources from the Kubernetes API that this hub runs beside, or the one in KUBECONFIG
    #[arg(long, conflicts_with = "source_dir")]
    source_kubernetes: bool,
    /// Read resources from the YAML files in this folder
    #[arg(long, value_name = "DIR")]
    source_dir: Option<PathBuf>,
    /// Compact the log after this many entries
    #[arg(long, value_name = "N", default_value_t = 4096, value_parser = clap::value_parser!(u64).range(1..))]
    snapshot_every: u64,
}

impl Command {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        match self {
            Self::Run(run) => outrigger_hub::run(run.into(), stop_on_signal()?).await,
            Self::Bootstrap(bootstrap) => {
                let fleet = Fleet::open(globals)?;
                bootstrap.run(&fleet).await?;
                list(&fleet, globals).await
            }
            Self::List => list(&Fleet::open(globals)?, globals).await,
            Self::Excuse { name, reason: Reason { reason } } => {
                let fleet = Fleet::open(globals)?;
                let request = &ExcuseHubRequest { request_id: request_id(), hub: name.to_string(), reason };
                let stored = fleet.call(|mut hub| async move { hub.excuse_hub(request.clone()).await }).await;
                let receipt = views::Receipt::from(
                    stored.with_context(|| format!("cannot excuse hub {name}"))?.receipt,
                );
                globals
                    .output
                    .print(&receipt, text::receipt(&receipt, format!("hub {name} is excused already")))
            }
            Self::Lead { name } => {
                let fleet = Fleet::open(globals)?;
                let request = &TransferLeaderRequest { hub: name.to_string() };
                let moved =
                    fleet.call(|mut hub| async move { hub.transfer_leader(request.clone()).await }).await;
                moved.with_context(|| format!("cannot make hub {name} the leader"))?;
                list(&fleet, globals).await
            }
        }
    }
}

impl From<Run> for outrigger_hub::Options {
    fn from(run: Run) -> Self {
        let Run {
            identity,
            data_dir,
            listen,
            dns_listen,
            metrics_listen,
            dns,
            source_kubernetes,
            source_dir,
            snapshot_every,
        } = run;
        let source = source_dir.map(Source::Folder).or(source_kubernetes.then_some(Source::Kubernetes));
        Self {
            identity,
            data_dir,
            listen,
            dns_listen,
            metrics_listen,
            dns: dns.into(),
            source,
            snapshot_every,
        }
    }
}

async fn list(fleet: &Fleet, globals: &Globals) -> Result<()> {
    let hubs = views::all(fleet.read().await?.status.hubs);
    globals.output.print(&json!({ "hubs": hubs }), text::hubs(&hubs))
}
