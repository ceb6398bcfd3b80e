//! The server as a resolver sees it, over one set of zones.

mod any_bytes;
mod policies;
mod protocol;
mod records;
mod sockets;

use std::{collections::BTreeSet, net::IpAddr, sync::Arc, time::Duration};

use hickory_proto::{
    op::{Edns, Message, MessageType, OpCode, Query},
    rr::{Name, RecordType},
};
use outrigger_dns::{Answers, Responder, Transport};
use outrigger_model::traffic::{Record, TrafficTable};
use outrigger_model::{Epoch, Hostname, NameServer, Zone};

fn zone(domain: &str, name_servers: &[(&str, &[&str])]) -> Zone {
    let name_servers = name_servers.iter().map(|(hostname, addresses)| NameServer {
        hostname: hostname.parse().unwrap(),
        addresses: addresses.iter().map(|address| address.parse().unwrap()).collect(),
    });
    Zone { name_servers: name_servers.collect(), ..Zone::new(domain.parse().unwrap()) }
}

fn serving(zones: impl Into<Vec<Zone>>, records: impl IntoIterator<Item = Record>) -> Answers {
    let (zones, records) = (zones.into(), records.into_iter().map(Arc::new).collect());
    Answers::new(Arc::new(TrafficTable { epoch: Epoch { index: 42, ..Epoch::default() }, zones, records }))
}

fn respond(answers: Option<&Answers>, query: &[u8], transport: Transport) -> Option<Vec<u8>> {
    let mut reply = Vec::new();
    Responder::new(None, 1).respond(answers, query, [127, 0, 0, 1].into(), transport, &mut reply);
    Some(reply).filter(|reply| !reply.is_empty())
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
        ("*.apps.global.test", listed(&["192.0.2.7"])),
        ("own.deep.apps.global.test", listed(&["192.0.2.8"])),
        ("stray.test", listed(&["192.0.2.6"])),
        ("sixty.global.test", many(60)),
        ("hundred.global.test", many(100)),
    ]
    .map(|(name, addresses)| (name.parse().unwrap(), addresses));
    let ttl = Duration::from_secs(7);
    serving(zones, records.map(|(name, addresses)| Record::plain(name, ttl, addresses)))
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

/// An A query with these EDNS options, as they are.
fn with_options(name: &str, options: &[(u16, Vec<u8>)]) -> Vec<u8> {
    let mut bytes = with_edns(query(name, RecordType::A), 1232).to_vec().unwrap();
    let encode = |(code, data): &(u16, Vec<u8>)| {
        [&code.to_be_bytes(), &(data.len() as u16).to_be_bytes(), &data[..]].concat()
    };
    let data = Vec::from_iter(options.iter().flat_map(encode));
    bytes.truncate(bytes.len() - 2);
    [&bytes[..], &(data.len() as u16).to_be_bytes(), &data].concat()
}
