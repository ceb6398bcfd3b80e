//! The records of every zone, and what they say about a name and a type.

use std::{
    collections::{BTreeSet, HashMap},
    iter,
    net::IpAddr,
    time::Duration,
};

use hickory_proto::rr::{
    Name, RData, Record, RecordType,
    rdata::{HINFO, NS, SOA},
};
use outrigger_model::{Hostname, Zone};

/// How long a resolver may remember that a name is missing, and so how late a new app can appear.
const NEGATIVE_TTL: u32 = 5;
/// For name servers and their addresses, which no failover changes.
const NAME_SERVER_TTL: u32 = 300;
/// Resolvers read anything larger as zero (RFC 2181).
const MAX_TTL: u32 = i32::MAX as u32;
// The SOA must carry these, though only a secondary would read them.
const REFRESH: i32 = 3600;
const RETRY: i32 = 600;
const EXPIRE: i32 = 1_209_600;

/// Everything that a server says. Immutable: build another for each change.
#[derive(Debug)]
pub struct Answers {
    zones: HashMap<Name, Apex>,
    /// Every name that exists, also those that only have children.
    names: HashMap<Name, Option<Host>>,
}

#[derive(Debug)]
struct Apex {
    soa: Record,
    name_servers: Vec<Name>,
}

#[derive(Debug)]
struct Host {
    ttl: u32,
    addresses: BTreeSet<IpAddr>,
}

pub(crate) enum Lookup {
    Found { records: Vec<Record>, glue: Vec<Record> },
    NoSuchType { soa: Record },
    NoSuchName { soa: Record },
    NotServedYet,
    OutsideOurZones,
}

impl Answers {
    /// A record with no addresses is declared but not yet served. Asking for its address gives
    /// SERVFAIL, since a resolver would cache a denial. So does a name server with no glue.
    ///
    /// A name server's name is never given to a record: that would hand an app the whole zone.
    pub fn new<'a>(
        serial: u32,
        zones: impl IntoIterator<Item = &'a Zone>,
        records: impl IntoIterator<Item = (&'a Hostname, Duration, &'a BTreeSet<IpAddr>)>,
    ) -> Self {
        let mut apexes = HashMap::new();
        let mut hosts = HashMap::new();
        for zone in zones {
            let Some(domain) = to_name(&zone.domain) else { continue };
            let mut name_servers = Vec::new();
            for (name, addresses) in name_servers_of(zone, &domain) {
                let without_glue = Host { ttl: NAME_SERVER_TTL, addresses: BTreeSet::new() };
                hosts.entry(name.clone()).or_insert(without_glue).addresses.extend(addresses);
                if !name_servers.contains(&name) {
                    name_servers.push(name);
                }
            }
            let soa = soa(&domain, name_servers.first().unwrap_or(&domain), serial);
            apexes.entry(domain).or_insert(Apex { soa, name_servers });
        }
        for (hostname, ttl, addresses) in records {
            let Some(name) = to_name(hostname) else { continue };
            let ttl = u32::try_from(ttl.as_secs()).unwrap_or(MAX_TTL).min(MAX_TTL);
            hosts.entry(name).or_insert_with(|| Host { ttl, addresses: addresses.clone() });
        }

        let mut names: HashMap<_, _> =
            apexes.keys().chain(hosts.keys()).flat_map(with_ancestors).map(|name| (name, None)).collect();
        names.extend(hosts.into_iter().map(|(name, host)| (name, Some(host))));
        Self { zones: apexes, names }
    }

    /// The records found are owned by `name` as it is spelled: resolvers check that its case returns.
    pub(crate) fn look_up(&self, name: &Name, kind: RecordType) -> Lookup {
        let Some(apex) = self.zone_of(name) else { return Lookup::OutsideOurZones };
        let Some(host) = self.names.get(name) else { return Lookup::NoSuchName { soa: apex.soa.clone() } };
        let is_apex = *name == apex.soa.name;
        let record = |ttl, data| Record::from_rdata(name.clone(), ttl, data);

        let mut glue = Vec::new();
        let records: Vec<_> = match (kind, host) {
            (RecordType::A | RecordType::AAAA, Some(host)) if host.addresses.is_empty() => {
                return Lookup::NotServedYet;
            }
            (RecordType::A | RecordType::AAAA, Some(host)) => {
                host.records(name).filter(|record| record.record_type() == kind).collect()
            }
            (RecordType::SOA, _) if is_apex => vec![record(apex.soa.ttl, apex.soa.data.clone())],
            (RecordType::NS, _) if is_apex => {
                glue = self.glue(apex);
                let targets = apex.name_servers.iter().cloned();
                targets.map(|target| record(NAME_SERVER_TTL, RData::NS(NS(target)))).collect()
            }
            // One small record (RFC 8482), so that ANY is of no use for amplifying a flood.
            (RecordType::ANY, _) if is_apex || host.is_some() => {
                vec![record(NEGATIVE_TTL, RData::HINFO(HINFO::new("RFC8482".into(), String::new())))]
            }
            _ => Vec::new(),
        };
        if records.is_empty() {
            return Lookup::NoSuchType { soa: apex.soa.clone() };
        }
        Lookup::Found { records, glue }
    }

    /// The innermost zone that holds `name`.
    fn zone_of(&self, name: &Name) -> Option<&Apex> {
        with_ancestors(name).find_map(|domain| self.zones.get(&domain))
    }

    fn glue(&self, apex: &Apex) -> Vec<Record> {
        let ours = apex.name_servers.iter().filter(|name| self.zone_of(name).is_some());
        ours.filter_map(|name| Some(self.names.get(name)?.as_ref()?.records(name))).flatten().collect()
    }
}

impl Host {
    fn records(&self, name: &Name) -> impl Iterator<Item = Record> {
        self.addresses.iter().map(|&address| Record::from_rdata(name.clone(), self.ttl, address.into()))
    }
}

fn to_name(hostname: &Hostname) -> Option<Name> {
    Name::from_labels(hostname.as_str().split('.').map(str::as_bytes)).ok()
}

/// `name`, then each name above it, short of the root.
fn with_ancestors(name: &Name) -> impl Iterator<Item = Name> {
    iter::successors(Some(name.clone()), |name| Some(name.base_name())).take(name.iter().count())
}

/// `label` under `domain`, or `domain` itself when that would be too long for a name.
fn under(domain: &Name, label: &str) -> Name {
    domain.prepend_label(label).unwrap_or_else(|_| domain.clone())
}

fn name_servers_of<'a>(zone: &'a Zone, domain: &Name) -> Vec<(Name, &'a [IpAddr])> {
    if zone.name_servers.is_empty() {
        return vec![(under(domain, "ns"), &[])];
    }
    let declared = zone.name_servers.iter();
    declared.filter_map(|server| Some((to_name(&server.hostname)?, server.addresses.as_slice()))).collect()
}

fn soa(domain: &Name, primary: &Name, serial: u32) -> Record {
    let contact = under(domain, "hostmaster");
    let soa = SOA::new(primary.clone(), contact, serial, REFRESH, RETRY, EXPIRE, NEGATIVE_TTL);
    Record::from_rdata(domain.clone(), NEGATIVE_TTL, RData::SOA(soa))
}
