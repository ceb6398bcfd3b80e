//! What a zone says of itself: its SOA, its name servers and their addresses.

use std::{collections::BTreeSet, net::IpAddr, time::Duration};

use outrigger_model::traffic::{Record, TrafficTable};
use outrigger_model::{Hostname, Zone};

use crate::{
    areas::Areas,
    host::{AS_ASKED, Records},
    query::HEADER,
};

pub const NS: u16 = 2;
pub const SOA: u16 = 6;
/// How long a resolver may remember that a name is missing, and so how late a new app can appear.
pub const NEGATIVE_TTL: u32 = 5;
/// For name servers and their addresses, which no failover changes.
pub const NAME_SERVER_TTL: u32 = 300;
/// Refresh, retry and expire, which only a secondary would read, and the negative TTL.
pub const SOA_TIMERS: [u32; 4] = [3600, 600, 1_209_600, NEGATIVE_TTL];

/// As on the wire, without the final zero.
pub fn labels(name: &str) -> Vec<u8> {
    let labels = name.split('.').filter(|label| !label.is_empty());
    labels.flat_map(|label| [label.len() as u8].into_iter().chain(label.bytes())).collect()
}

/// `label` under `domain`, or `domain` itself when that would be too long for a name.
fn under(domain: &Hostname, label: &str) -> Hostname {
    format!("{label}.{domain}").parse().unwrap_or_else(|_| domain.clone())
}

pub fn name_servers(zone: &Zone) -> Vec<Hostname> {
    match zone.name_servers.is_empty() {
        true => vec![under(&zone.domain, "ns")],
        false => zone.name_servers.iter().map(|server| server.hostname.clone()).collect(),
    }
}

pub fn contact(domain: &Hostname) -> Hostname {
    under(domain, "hostmaster")
}

/// Serial numbers wrap by design (RFC 1982).
pub fn serial(table: &TrafficTable) -> u32 {
    table.epoch.index as u32
}

pub fn name_server_record(table: &TrafficTable, name_server: Hostname) -> Record {
    let addresses = addresses_of(table, &name_server);
    Record::plain(name_server, Duration::from_secs(NAME_SERVER_TTL.into()), addresses)
}

/// Whichever zones give them.
fn addresses_of(table: &TrafficTable, name_server: &Hostname) -> BTreeSet<IpAddr> {
    let all = table.zones.iter().flat_map(|zone| &zone.name_servers);
    all.filter(|server| server.hostname == *name_server).flat_map(|server| server.addresses.clone()).collect()
}

/// A name that ends in a pointer to the zone's own, where it can.
#[derive(Debug)]
struct Relative {
    labels: Vec<u8>,
    is_inside: bool,
}

impl Relative {
    fn new(name: &Hostname, domain: &Hostname) -> Self {
        let is_inside = name.is_within(domain);
        let own = name.as_str().len() - if is_inside { domain.as_str().len() } else { 0 };
        Self { labels: labels(&name.as_str()[..own]), is_inside }
    }

    fn write(&self, apex: [u8; 2], out: &mut Vec<u8>) {
        out.extend_from_slice(&self.labels);
        out.extend_from_slice(if self.is_inside { &apex } else { &[0] });
    }
}

#[derive(Debug)]
pub struct Apex {
    /// Of its name on the wire.
    pub length: usize,
    pub name_servers: Records,
    pub glue: Records,
    pub areas: Areas,
    primary: Relative,
    contact: Relative,
}

impl Apex {
    pub fn new(zone: &Zone, table: &TrafficTable) -> Self {
        let (domain, servers) = (&zone.domain, name_servers(zone));
        let (mut name_servers, mut glue) = (Records::default(), Records::default());
        for server in &servers {
            let mut name = Vec::new();
            Relative::new(server, domain).write(AS_ASKED, &mut name);
            name_servers.add(&AS_ASKED, NS, NAME_SERVER_TTL, &name);
            if table.zone_of(server).is_some() {
                glue.add_addresses(&name, NAME_SERVER_TTL, &addresses_of(table, server));
            }
        }
        Self {
            length: domain.as_str().len() + 2,
            name_servers,
            glue,
            areas: Areas::new(&zone.areas),
            primary: Relative::new(servers.first().unwrap_or(domain), domain),
            contact: Relative::new(&contact(domain), domain),
        }
    }

    /// `asked` is the length of the question's name, which ends in the zone's.
    pub fn write_soa(&self, serial: u32, asked: usize, out: &mut Vec<u8>) {
        let apex = (0xc000 | (HEADER + asked - self.length) as u16).to_be_bytes();
        for part in [&apex[..], &SOA.to_be_bytes(), &[0, 1], &NEGATIVE_TTL.to_be_bytes(), &[0, 0]] {
            out.extend_from_slice(part);
        }
        let start = out.len();
        self.primary.write(apex, out);
        self.contact.write(apex, out);
        out.extend([serial].into_iter().chain(SOA_TIMERS).flat_map(u32::to_be_bytes));
        let length = (out.len() - start) as u16;
        out[start - 2..start].copy_from_slice(&length.to_be_bytes());
    }
}
