//! A zone in the master file format (RFC 1035), which has no traffic policies.

use std::collections::BTreeMap;

use outrigger_model::Zone;
use outrigger_model::traffic::{Policy, TrafficTable};

use crate::{
    host::ttl_of,
    zone::{self, NAME_SERVER_TTL, NEGATIVE_TTL, SOA_TIMERS},
};

pub fn zone_file(table: &TrafficTable, zone: &Zone) -> String {
    let (domain, servers) = (&zone.domain, zone::name_servers(zone));
    let (primary, contact) = (servers.first().unwrap_or(domain), zone::contact(domain));
    let (serial, timers) = (zone::serial(table), SOA_TIMERS.map(|timer| timer.to_string()).join(" "));
    let mut lines = vec![
        format!("; {domain} at epoch {}", table.epoch),
        format!("{domain}. {NEGATIVE_TTL} IN SOA {primary}. {contact}. {serial} {timers}"),
    ];
    lines.extend(servers.iter().map(|server| format!("{domain}. {NAME_SERVER_TTL} IN NS {server}.")));

    let mut records =
        BTreeMap::from_iter(table.records_in(domain).map(|record| (record.hostname.clone(), record.clone())));
    for server in
        table.zones.iter().flat_map(zone::name_servers).filter(|name| table.zone_of(name) == Some(zone))
    {
        records.insert(server.clone(), zone::name_server_record(table, server));
    }
    for (name, record) in records {
        if record.targets.is_empty() {
            let remedy =
                if servers.contains(&name) { "; list it in the DNSZone's nameServers" } else { " yet" };
            lines.push(format!("; {name} has no address{remedy}"));
        } else if record.policy != Policy::All || record.shifted_percent > 0 {
            lines.push(format!("; {name} has a traffic policy, which chooses among these"));
        }
        for address in record.addresses() {
            let kind = if address.is_ipv4() { "A" } else { "AAAA" };
            lines.push(format!("{name}. {} IN {kind} {address}", ttl_of(&record)));
        }
    }
    lines.join("\n") + "\n"
}
