//! `outrigger agent`.

use std::{
    env,
    fs::File,
    io::{ErrorKind, Read},
    net::IpAddr,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use outrigger_agent::{Cluster, Options};

use crate::process::stop_on_signal;

const MAX_TOKEN_BYTES: u64 = 64 << 10;

/// Run the agent of a member cluster
#[derive(clap::Subcommand)]
#[command(after_help = "Example:\n  outrigger agent run --token-file eu-1.token")]
pub enum Command {
    Run(Run),
}

/// Join the fleet, apply what the hubs assign, report health and probe other regions
#[derive(clap::Args)]
#[command(after_help = "Examples:
  outrigger agent run --token-file eu-1.token
  outrigger agent run --token-file eu-1.token --embedded 127.0.0.2 --data-dir eu-1 --allow-loopback-probes")]
pub struct Run {
    /// Holds the token from `outrigger cluster token`; or set OUTRIGGER_TOKEN. Needed only until joined
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Where the agent keeps its credentials and inventory
    #[arg(long, env = "POD_NAMESPACE", default_value = "outrigger-system")]
    namespace: String,
    /// Run only the apps of these namespaces, and need no right beyond Roles in them
    #[arg(long, value_name = "NAMESPACE,...", value_delimiter = ',', conflicts_with = "embedded")]
    only_namespaces: Vec<String>,
    /// A ServiceAccount in --namespace to act as for trusted apps, and to watch for drift [default: its own]
    #[arg(long, value_name = "NAME", conflicts_with = "embedded")]
    trusted_account: Option<String>,
    /// Probe front doors on loopback addresses, for a fleet on one machine
    #[arg(long)]
    allow_loopback_probes: bool,
    /// Simulate a cluster whose Services answer on this address, in place of Kubernetes
    #[arg(long, value_name = "IP", requires = "data_dir")]
    embedded: Option<IpAddr>,
    /// Where the simulated cluster keeps its state
    #[arg(long, value_name = "DIR", requires = "embedded")]
    data_dir: Option<PathBuf>,
}

impl Command {
    pub async fn run(self) -> Result<()> {
        let Self::Run(run) = self;
        let token = run.token_file.as_deref().map(read_token).transpose()?.flatten();
        let token =
            token.or_else(|| env::var("OUTRIGGER_TOKEN").ok()).filter(|token| !token.trim().is_empty());
        let cluster = match run.embedded.zip(run.data_dir) {
            Some((address, data_dir)) => Cluster::Embedded { data_dir, address },
            None => Cluster::Kubernetes {
                namespace: run.namespace,
                only_namespaces: run.only_namespaces,
                trusted_account: run.trusted_account,
            },
        };
        let options = Options { token, cluster, allow_loopback_probes: run.allow_loopback_probes };
        outrigger_agent::run(options, stop_on_signal()?).await
    }
}

/// A spent token may be deleted, so a missing file is left for the agent to judge.
fn read_token(path: &Path) -> Result<Option<String>> {
    let mut token = String::new();
    match File::open(path).and_then(|file| file.take(MAX_TOKEN_BYTES).read_to_string(&mut token)) {
        Ok(_) => Ok(Some(token)),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            tracing::info!(path = %path.display(), "no token file; none is needed if this agent has joined");
            Ok(None)
        }
        Err(error) => Err(error).with_context(|| format!("cannot read the token file {}", path.display())),
    }
}
