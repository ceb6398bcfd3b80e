//! Whether the parent zone sends resolvers to the servers that a DNSZone lists.

use std::{
    collections::BTreeSet,
    fs,
    net::{IpAddr, SocketAddr},
};

use anyhow::{Context, Result, bail, ensure};
use hickory_proto::{
    op::Message,
    rr::{RData, RecordType},
};
use outrigger_dns::client;
use outrigger_model::{Zone, listed};

pub async fn check(zone: &Zone, parent: Option<SocketAddr>) -> Result<String> {
    let parent = match parent {
        Some(parent) => parent,
        None => find_parent(zone).await.context("cannot find the parent zone's server; pass --parent")?,
    };
    let domain = zone.domain.as_str();
    let reply = client::ask(parent, &client::question(domain, RecordType::NS)?)
        .await
        .with_context(|| format!("the parent {parent}"))?;
    let delegated = name_servers_in(&reply, domain);
    let wanted = BTreeSet::from_iter(zone.name_servers.iter().map(|server| server.hostname.to_string()));
    ensure!(
        !delegated.is_empty(),
        "the parent {parent} has no NS record for it; add one for each name server"
    );
    ensure!(
        delegated == wanted,
        "the parent names [{}], and the DNSZone [{}]; make them the same",
        listed(&delegated),
        listed(&wanted)
    );
    for server in zone.name_servers.iter().filter(|server| server.hostname.is_within(&zone.domain)) {
        let (name, own) = (&server.hostname, BTreeSet::from_iter(server.addresses.iter().copied()));
        let glue = reply.additionals.iter().filter(|record| client::text(&record.name) == name.as_str());
        let glue = BTreeSet::from_iter(glue.filter_map(|record| record.data.ip_addr()));
        ensure!(
            glue == own && !glue.is_empty(),
            "the parent gives {name} the addresses [{}], and the DNSZone [{}]",
            listed(&glue),
            listed(&own)
        );
    }
    Ok(format!("{parent} names {}", listed(delegated)))
}

fn name_servers_in(reply: &Message, domain: &str) -> BTreeSet<String> {
    let records =
        reply.answers.iter().chain(&reply.authorities).filter(|record| client::text(&record.name) == domain);
    records
        .filter_map(
            |record| if let RData::NS(server) = &record.data { Some(client::text(&server.0)) } else { None },
        )
        .collect()
}

async fn find_parent(zone: &Zone) -> Result<SocketAddr> {
    let settings = fs::read_to_string("/etc/resolv.conf").context("cannot read /etc/resolv.conf")?;
    let resolver =
        settings.lines().find_map(|line| line.strip_prefix("nameserver")?.trim().parse::<IpAddr>().ok());
    let resolver = SocketAddr::new(resolver.context("/etc/resolv.conf names no server")?, 53);
    let mut above = zone.domain.as_str();
    while let Some((_, parent)) = above.split_once('.') {
        let mut query = client::question(parent, RecordType::NS)?;
        query.metadata.recursion_desired = true;
        if let Some(server) = name_servers_in(&client::ask(resolver, &query).await?, parent).first() {
            return client::locate(&format!("{server}:53")).await;
        }
        above = parent;
    }
    bail!("no name above it has name servers")
}
