//! `outrigger dns check`.

use std::net::SocketAddr;

use anyhow::{Result, ensure};
use futures::{StreamExt, future::join_all, stream};
use hickory_proto::rr::RecordType;
use outrigger_dns::client;
use outrigger_model::traffic::{Policy, Record, TrafficTable};
use outrigger_model::{Hostname, Zone, listed};
use serde_json::json;

use super::{delegation, describe, traffic_table, zones};
use crate::{Globals, fleet::Fleet, text};

const AT_ONCE: usize = 32;

/// Check each zone's delegation, and that every name server answers as the hubs have decided
#[derive(clap::Args)]
#[command(after_help = "Examples:
  outrigger dns check
  outrigger dns check global.example.com --server 192.0.2.53:30053 --no-delegation")]
pub struct Check {
    /// Only the zone with this domain
    #[arg(value_parser = Hostname::from_typed)]
    domain: Option<Hostname>,
    #[command(flatten)]
    servers: Servers,
}

// Shared with `outrigger check`. A doc comment would replace the command's own.
#[derive(clap::Args)]
pub struct Servers {
    /// A name server to ask, in place of the DNSZone's nameServers; may be repeated
    #[arg(long, value_name = "IP:PORT")]
    server: Vec<SocketAddr>,
    /// A name server of the parent zone [default: found through the system's resolver]
    #[arg(long, value_name = "IP:PORT")]
    parent: Option<SocketAddr>,
    /// Skip the delegation, as before it is made
    #[arg(long, conflicts_with = "parent")]
    no_delegation: bool,
}

/// What was checked, and what was found or is wrong.
type Finding = (String, Result<String>);

impl Check {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        let findings = self.servers.check(&Fleet::open(globals)?, self.domain.as_ref()).await?;
        let findings = Vec::from_iter(findings.into_iter().map(|(zone, (subject, outcome))| {
            (zone, subject, outcome.is_ok(), outcome.unwrap_or_else(|error| format!("{error:#}")))
        }));
        let objects = findings.iter().map(|(zone, subject, ok, message)| json!({"zone": zone, "subject": subject, "ok": ok, "message": message}));
        let rows = findings.iter().map(|(zone, subject, is_ok, message)| {
            [
                zone.to_string(),
                subject.clone(),
                if *is_ok { "ok" } else { "FAILED" }.to_owned(),
                message.clone(),
            ]
        });
        let failed = findings.iter().filter(|(_, _, is_ok, _)| !is_ok).count();
        let table = text::table(["ZONE", "CHECK", "RESULT", "DETAIL"], rows);
        globals.output.print(&json!({"ok": failed == 0, "checks": Vec::from_iter(objects)}), table)?;
        ensure!(failed == 0, "{failed} of {} checks failed", findings.len());
        Ok(())
    }
}

impl Servers {
    /// Whether there is any server to ask about this zone.
    pub fn cover(&self, zone: &Zone) -> bool {
        !self.server.is_empty() || !zone.name_servers.is_empty()
    }

    pub async fn check(&self, fleet: &Fleet, domain: Option<&Hostname>) -> Result<Vec<(Hostname, Finding)>> {
        let findings = self.check_all(fleet, domain).await?;
        // Traffic may have moved between asking the hub and asking a server.
        if findings.iter().any(|(_, (subject, outcome))| subject.starts_with("server") && outcome.is_err()) {
            return self.check_all(fleet, domain).await;
        }
        Ok(findings)
    }

    async fn check_all(&self, fleet: &Fleet, domain: Option<&Hostname>) -> Result<Vec<(Hostname, Finding)>> {
        let described = describe(fleet, true).await?;
        let (traffic_table, mut all) = (traffic_table(&described)?, Vec::new());
        for zone in zones(&traffic_table, domain)? {
            let mut findings = self.check_servers(&traffic_table, zone).await;
            if !self.no_delegation {
                findings.push(("delegation".to_owned(), delegation::check(zone, self.parent).await));
            }
            if zone.areas.iter().any(|area| !area.countries.is_empty() || !area.continents.is_empty())
                && !described.has_geoip
            {
                let cause = anyhow::anyhow!(
                    "hub {} has no MaxMind database for countries and continents; pass --geoip",
                    described.hub
                );
                findings.push(("areas".to_owned(), Err(cause)));
            }
            all.extend(findings.into_iter().map(|finding| (zone.domain.clone(), finding)));
        }
        Ok(all)
    }

    async fn check_servers(&self, traffic_table: &TrafficTable, zone: &Zone) -> Vec<Finding> {
        let mut servers = Vec::from_iter(self.server.iter().map(ToString::to_string));
        for server in zone.name_servers.iter().filter(|_| self.server.is_empty()) {
            servers.extend(server.addresses.iter().map(|address| SocketAddr::new(*address, 53).to_string()));
            servers.extend(server.addresses.is_empty().then(|| format!("{}:53", server.hostname)));
        }
        if servers.is_empty() {
            return vec![(
                "name servers".to_owned(),
                Err(anyhow::anyhow!("the DNSZone lists none; set nameServers, or pass --server")),
            )];
        }
        join_all(servers.iter().map(async |server| {
            (format!("server {server}"), check_server(server, traffic_table, zone).await)
        }))
        .await
    }
}

async fn check_server(server: &str, traffic_table: &TrafficTable, zone: &Zone) -> Result<String> {
    let (server, soa) =
        (client::locate(server).await?, client::question(zone.domain.as_str(), RecordType::SOA)?);
    for reply in [client::ask(server, &soa).await?, client::ask_over_tcp(server, &soa).await?] {
        let code = reply.metadata.response_code;
        ensure!(
            reply.metadata.authoritative && !reply.answers.is_empty(),
            "it is no authority for the zone, and answers {code:?}"
        );
    }
    let records =
        Vec::from_iter(traffic_table.records_in(&zone.domain).filter(|record| !record.targets.is_empty()));
    let outcomes: Vec<_> =
        stream::iter(&records).map(|record| check_record(server, record)).buffered(AT_ONCE).collect().await;
    let wrong = listed(outcomes.into_iter().filter_map(Result::err));
    ensure!(wrong.is_empty(), "{wrong}");
    Ok(format!("agrees on all {} names, and answers over UDP and TCP", records.len()))
}

async fn check_record(server: SocketAddr, record: &Record) -> Result<(), String> {
    let (name, allowed) = (&record.hostname, record.addresses());
    let found = client::addresses(server, name).await.map_err(|error| format!("{name}: {error:#}"))?;
    let may_be_part = record.policy != Policy::All || record.shifted_percent > 0;
    match found == allowed || (may_be_part && !found.is_empty() && found.is_subset(&allowed)) {
        true => Ok(()),
        false => Err(format!("{name} is [{}] and should be [{}]", listed(found), listed(allowed))),
    }
}
