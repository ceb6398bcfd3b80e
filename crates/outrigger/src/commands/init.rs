//! `outrigger init`: makes every credential of a new fleet in memory, then writes all of them or none.

use std::{
    fs::{self, DirBuilder, OpenOptions},
    io::{self, Write},
    net::SocketAddr,
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use outrigger_model::{HubContact, HubName};
use outrigger_wire::{CertificateAuthority, ClientConfig, HubIdentity, Identity, Recovery, check_address};
use serde_json::json;

use crate::{Globals, output::note};

const SECRET: u32 = 0o600;
const PUBLIC: u32 = 0o644;

/// Make the CA, the hubs' identities and the first admin's credentials for a new fleet
#[derive(clap::Args)]
#[command(after_help = "Examples:
  outrigger init --dir fleet --hub eu=203.0.113.10:7400 --hub us=198.51.100.10:7400 --hub ap=192.0.2.10:7400
  outrigger init --dir trial --hub paris@eu=hub.example.com:7400")]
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
}

struct NewFile {
    path: PathBuf,
    text: String,
    mode: u32,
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
        let ca = CertificateAuthority::generate()?;
        let seal_key = rand::random();
        let admin = ca.issue(&Identity::User("admin".into()))?;
        let config = ClientConfig { hubs: self.hubs.clone(), credentials: admin.clone() };
        let recovery = Recovery { ca_pem: admin.ca_pem.clone(), ca_key_pem: ca.key_pem(), seal_key };
        let file = |name: &str, text, mode| NewFile { path: self.dir.join(name), text, mode };
        let mut files = vec![
            file("config.yaml", config.to_yaml()?, SECRET),
            file("recovery.yaml", recovery.to_yaml()?, SECRET),
            file("ca.pem", admin.ca_pem, PUBLIC),
            file("admin.pem", admin.certificate_pem, PUBLIC),
            file("admin-key.pem", admin.key_pem, SECRET),
        ];
        for hub in &self.hubs {
            let identity = HubIdentity {
                name: hub.name.clone(),
                region: hub.region.clone(),
                claims_source: hub.name == *source,
                credentials: ca.issue(&Identity::Hub(hub.name.clone()))?,
                ca_key_pem: ca.key_pem(),
                seal_key,
            };
            files.push(file(&format!("hubs/{}.yaml", hub.name), identity.to_yaml()?, SECRET));
        }
        Ok(files)
    }

    fn next_steps(&self, source: &HubName) -> String {
        let dir = self.dir.display();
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

fn write_all(files: &[NewFile]) -> Result<()> {
    for NewFile { path, .. } in files {
        ensure!(
            path.symlink_metadata().is_err(),
            "{} already exists, and may hold a fleet's only keys; choose another --dir",
            path.display()
        );
    }
    let mut created = Vec::new();
    for file in files {
        if let Err(error) = write(file, &mut created) {
            // Half a set is useless, and would block the next try.
            for path in created {
                let _ = fs::remove_file(path);
            }
            return Err(error).with_context(|| format!("cannot write {}", file.path.display()));
        }
    }
    Ok(())
}

fn write<'a>(NewFile { path, text, mode }: &'a NewFile, created: &mut Vec<&'a Path>) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    }
    let mut file = OpenOptions::new().write(true).create_new(true).mode(*mode).open(path)?;
    created.push(path);
    file.write_all(text.as_bytes())?;
    file.sync_all()
}
