//! `outrigger init`: makes every credential of a new fleet in memory, then writes all of them or none.

use std::{net::SocketAddr, path::PathBuf};

use anyhow::{Context, Result, ensure};
use outrigger_model::HubName;
use outrigger_model::session::HubContact;
use outrigger_wire::{ClientConfig, Identity, LONG_LIFETIME, Recovery, check_address, wall_time};
use serde_json::json;

use crate::{
    Globals,
    files::{NewFile, PUBLIC, SECRET, write_all},
    output::note,
};

/// Make the CA, the hubs' identities and the first admin's credentials for a new fleet
#[derive(clap::Args)]
#[command(after_help = "Examples:
  outrigger init --dir fleet --hub eu=203.0.113.10:7400 --hub us=198.51.100.10:7400 --hub ap=192.0.2.10:7400
  outrigger init --dir trial --hub paris@eu=hub.example.com:7400
  outrigger init --dir restored --recovery recovery.yaml --hub eu=203.0.113.10:7400")]
pub struct Init {
    /// Where to write; created if missing, and nothing in it is overwritten
    #[arg(long)]
    dir: PathBuf,
    /// A hub, and its stable address for hubs, agents and you. Give three or five, or one for a trial.
    /// REGION defaults to NAME
    #[arg(long = "hub", value_name = "NAME[@REGION]=HOST:PORT", required = true, num_args = 1.., value_parser = parse_hub)]
    hubs: Vec<HubContact>,
    /// The hub beside the Kubernetes API that will hold the GlobalApps [default: the first]
    #[arg(long, value_name = "NAME")]
    source: Option<HubName>,
    /// Make them for the fleet of this recovery bundle, in place of a new one
    #[arg(long, value_name = "FILE")]
    recovery: Option<PathBuf>,
}

impl Init {
    pub fn run(self, globals: &Globals) -> Result<()> {
        let source = self.check()?;
        let files = self.files(source)?;
        write_all(&files)?;
        let count = self.hubs.len();
        if count.is_multiple_of(2) {
            note(format_args!(
                "warning: {count} hubs survive no more losses than {}, since a majority must remain; use three or five",
                count - 1
            ));
        }
        let paths: Vec<_> = files.iter().map(|file| file.path.display().to_string()).collect();
        let config = self.dir.join("config.yaml").display().to_string();
        let view = json!({ "config": config, "source": source, "files": paths });
        globals.output.print(&view, self.next_steps(source))
    }

    /// Returns the source's hub.
    fn check(&self) -> Result<&HubName> {
        for (index, hub) in self.hubs.iter().enumerate() {
            for earlier in &self.hubs[..index] {
                ensure!(hub.name != earlier.name, "hub {} is given twice", hub.name);
                ensure!(
                    hub.address != earlier.address,
                    "hubs {} and {} have the same address",
                    earlier.name,
                    hub.name
                );
            }
        }
        let source =
            self.source.as_ref().or(self.hubs.first().map(|hub| &hub.name)).context("give a --hub")?;
        ensure!(
            self.hubs.iter().any(|hub| hub.name == *source),
            "--source {source} is not the name of a --hub"
        );
        Ok(source)
    }

    fn files(&self, source: &HubName) -> Result<Vec<NewFile>> {
        let (recovery, admin) = match &self.recovery {
            // The first admin may have been removed.
            Some(path) => (Recovery::load(path)?, format!("admin-{}", wall_time().0 / 1000)),
            None => (Recovery::generate(vec![rand::random()])?, "admin".to_owned()),
        };
        let admin = recovery.authority()?.issue(&Identity::Admin(admin), LONG_LIFETIME)?;
        let config = ClientConfig { hubs: self.hubs.clone(), credentials: admin.clone() };
        let file =
            |name: &str, text: String, mode| NewFile { path: self.dir.join(name), bytes: text.into(), mode };
        let mut files = vec![
            file("config.yaml", config.to_yaml()?, SECRET),
            file("recovery.yaml", recovery.to_yaml()?, SECRET),
            file("ca.pem", admin.ca_pem, PUBLIC),
            file("admin.pem", admin.certificate_pem, PUBLIC),
            file("admin-key.pem", admin.key_pem, SECRET),
        ];
        for hub in &self.hubs {
            let identity =
                recovery.hub_identity(hub.name.clone(), hub.region.clone(), hub.name == *source)?;
            files.push(file(&format!("hubs/{}.yaml", hub.name), identity.to_yaml()?, SECRET));
        }
        Ok(files)
    }

    fn next_steps(&self, source: &HubName) -> String {
        let dir = self.dir.display();
        if self.recovery.is_some() {
            return format!(
                "Wrote new credentials for the same fleet to {dir}. Use {dir}/config.yaml as its admin.
To restore it, start each hub on an empty data folder with its file from {dir}/hubs, and run `outrigger hub restore BACKUP`."
            );
        }
        format!(
            "Wrote a new fleet's credentials to {dir}.

  hubs/NAME.yaml                    one hub's identity; it holds the CA's key
  config.yaml                       the admin's configuration for this CLI
  ca.pem, admin.pem, admin-key.pem  the same credentials, for other gRPC clients
  recovery.yaml                     the CA's key and the seal key; keep it offline

Next:
  1. In each hub's cluster, store its identity, then install the chart with hub.enabled=true:
       kubectl create namespace outrigger-system
       kubectl -n outrigger-system create secret generic outrigger-hub --from-file=identity.yaml={dir}/hubs/NAME.yaml
     Outside Kubernetes: outrigger hub run --identity {dir}/hubs/NAME.yaml --data-dir DIR
  2. Form the hubs into one group:
       export OUTRIGGER_CONFIG={dir}/config.yaml
       outrigger hub bootstrap
  3. Get a token for each member cluster's agent:
       outrigger cluster token CLUSTER
  4. Declare ClusterMembers, a DNSZone and GlobalApps in the source of hub {source}."
        )
    }
}

fn parse_hub(text: &str) -> Result<HubContact> {
    let (names, address) =
        text.split_once('=').context("use NAME=HOST:PORT, such as eu=203.0.113.10:7400")?;
    let (name, region) = names.split_once('@').unwrap_or((names, names));
    check_address(address)?;
    ensure!(
        !address.parse::<SocketAddr>().is_ok_and(|address| address.ip().is_unspecified()),
        "{address} is for listening; give the address at which others reach the hub"
    );
    Ok(HubContact { name: name.parse()?, region: region.parse()?, address: address.to_owned() })
}
