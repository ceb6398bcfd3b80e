//! The server as a resolver sees it, over one set of zones.

mod any_bytes;
mod protocol;
mod records;
mod sockets;

use std::{collections::BTreeSet, net::IpAddr, time::Duration};

use hickory_proto::{
    op::{Edns, Message, MessageType, OpCode, Query},
    rr::{Name, RecordType},
};
use outrigger_dns::{Answers, Transport, respond};
use outrigger_model::{Hostname, NameServer, Zone};

fn zone(domain: &str, name_servers: &[(&str, &[&str])]) -> Zone {
    let name_servers = name_servers.iter().map(|(hostname, addresses)| NameServer {
        hostname: hostname.parse().unwrap(),
        addresses: addresses.iter().map(|address| address.parse().unwrap()).collect(),
    });
    Zone { domain: domain.parse().unwrap(), name_servers: name_servers.collect() }
}

fn answers() -> Answers {
    let zones = [
        zone("global.test", &[("ns1.global.test", &["192.0.2.53"]), ("ns.elsewhere.test", &["192.0.2.54"])]),
        zone("inner.sub.global.test", &[("ns1.global.test", &[])]),
        zone("bare.test", &[]),
    ];
    let listed = |addresses: &[&str]| addresses.iter().map(|address| address.parse().unwrap()).collect();
    let many = |count| (0..count).map(|last| IpAddr::from([198, 51, 100, last])).collect();
    let records: [(Hostname, BTreeSet<IpAddr>); _] = [
        ("global.test", listed(&["192.0.2.9"])),
        ("web.global.test", listed(&["192.0.2.1", "192.0.2.2", "2001:db8::1"])),
        ("v4.shop.global.test", listed(&["192.0.2.4"])),
        ("pending.global.test", listed(&[])),
        ("ns1.global.test", listed(&["192.0.2.66"])),
        ("web.inner.sub.global.test", listed(&["192.0.2.5"])),
        ("stray.test", listed(&["192.0.2.6"])),
        ("sixty.global.test", many(60)),
        ("hundred.global.test", many(100)),
    ]
    .map(|(name, addresses)| (name.parse().unwrap(), addresses));
    let ttl = Duration::from_secs(7);
    Answers::new(42, &zones, records.iter().map(|(name, addresses)| (name, ttl, addresses)))
}

fn query(name: &str, kind: RecordType) -> Message {
    let mut message = Message::new(7, MessageType::Query, OpCode::Query);
    message.add_query(Query::query(Name::from_ascii(name).unwrap(), kind));
    message
}

fn with_edns(mut query: Message, size: u16) -> Message {
    query.edns.insert(Edns::new()).set_max_payload(size);
    query
}

fn ask(answers: &Answers, query: &Message) -> Message {
    Message::from_vec(&respond(Some(answers), &query.to_vec().unwrap(), Transport::Udp).unwrap()).unwrap()
}
