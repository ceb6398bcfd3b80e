//! Who is given which site.

use std::{collections::BTreeMap, net::IpAddr, sync::Arc, time::Duration};

use hickory_proto::{
    op::Message,
    rr::rdata::opt::{EdnsCode, EdnsOption},
};
use ipnet::IpNet;
use outrigger_dns::{Answers, GeoIpDatabase, Responder, Transport};
use outrigger_model::traffic::{Policy, Record, Side, Target, TrafficTable};
use outrigger_model::{Area, Zone};

use crate::{serving, with_options, zone};

const EAST: &str = "192.0.2.1";
const WEST: &str = "192.0.2.2";
const ASIA: &str = "192.0.2.3";

/// Sites in the regions east, west and asia, as far as there are weights.
fn record(policy: Policy, weights: &[u32]) -> Record {
    let sites = [(EAST, "east"), (WEST, "west"), (ASIA, "asia")].into_iter().zip(weights);
    let targets = sites.map(|((address, region), &weight)| Target {
        addresses: [address.parse().unwrap()].into(),
        region: Some(region.parse().unwrap()),
        weight,
        side: Side::Staying,
    });
    let (hostname, ttl) = ("web.global.test".parse().unwrap(), Duration::from_secs(5));
    Record { hostname, ttl, policy, targets: targets.collect(), shifted_percent: 0, failover: None }
}

fn areas() -> Zone {
    fn all<T: std::str::FromStr<Err: std::fmt::Debug>>(words: &str) -> Vec<T> {
        words.split_whitespace().map(|word| word.parse().unwrap()).collect()
    }
    let area = |networks, countries, continents, regions| Area {
        networks: all(networks),
        countries: all(countries),
        continents: all(continents),
        regions: all(regions),
    };
    let areas = vec![
        area("10.0.0.0/8 2001:db8::/32", "", "", "east"),
        area("10.128.0.0/16", "DE", "", "west east"),
        area("172.16.0.0/12", "", "EU", "asia west"),
    ];
    Zone { areas, ..zone("global.test", &[]) }
}

/// The addresses, and the scope for which a resolver may reuse them.
fn ask(responder: &mut Responder<'_>, answers: &Answers, from: &str, subnet: &str) -> (String, Option<u8>) {
    let option = subnet.parse().map(|subnet: IpNet| {
        let (family, octets) = match subnet.addr() {
            IpAddr::V4(address) => (1, address.octets().to_vec()),
            IpAddr::V6(address) => (2, address.octets().to_vec()),
        };
        let prefix = subnet.prefix_len();
        (8, [&[0, family, prefix, 0], &octets[..prefix.div_ceil(8).into()]].concat())
    });
    let (query, mut reply) = (with_options("web.global.test.", option.ok().as_slice()), Vec::new());
    responder.respond(Some(answers), &query, from.parse().unwrap(), Transport::Udp, &mut reply);
    let reply = Message::from_vec(&reply).unwrap();
    let scope = match reply.edns.as_ref().unwrap().option(EdnsCode::Subnet) {
        Some(EdnsOption::Subnet(echo)) => {
            assert_eq!(format!("{}/{}", echo.addr(), echo.source_prefix()), subnet);
            Some(echo.scope_prefix())
        }
        _ => None,
    };
    (Vec::from_iter(reply.answers.iter().map(|record| record.data.to_string())).join(" "), scope)
}

/// Each answer's share of 20,000, to the nearest five percent.
fn shares(record: Record) -> Vec<(String, u32)> {
    let (answers, mut responder) = (serving([areas()], [record]), Responder::new(None, 7));
    let mut counts = BTreeMap::<_, u32>::new();
    for _ in 0..20_000 {
        *counts.entry(ask(&mut responder, &answers, "127.0.0.1", "").0).or_default() += 1;
    }
    counts.into_iter().map(|(answer, count)| (answer, (count + 500) / 1000 * 5)).collect()
}

#[test]
fn a_weighted_answer_names_one_site_so_no_resolver_can_spoil_the_split() {
    let cases: [(&[u32], &[_]); _] = [
        (&[80, 20, 0], &[(EAST, 80), (WEST, 20)]),
        (&[1, 1, 2], &[(EAST, 25), (WEST, 25), (ASIA, 50)]),
        (&[u32::MAX, u32::MAX], &[(EAST, 50), (WEST, 50)]),
        // Only sites without a weight are left, and some answer beats none.
        (&[0, 0], &[(EAST, 50), (WEST, 50)]),
    ];
    for (weights, expected) in cases {
        let expected = Vec::from_iter(expected.iter().map(|&(address, share)| (address.to_owned(), share)));
        assert_eq!(shares(record(Policy::Weighted, weights)), expected, "{weights:?}");
    }
}

#[test]
fn a_shift_moves_its_share_of_the_answers_and_spares_the_sites_that_stay() {
    let mut record = Record { shifted_percent: 25, ..record(Policy::All, &[1, 1, 1]) };
    (record.targets[0].side, record.targets[1].side) = (Side::Leaving, Side::Entering);
    assert_eq!(shares(record), [(format!("{EAST} {ASIA}"), 75), (format!("{WEST} {ASIA}"), 25)]);
}

#[test]
fn the_nearest_site_goes_by_the_subnet_and_then_by_the_resolver() {
    let nearest = Policy::Nearest(vec!["nowhere".parse().unwrap(), "west".parse().unwrap()]);
    let answers = serving([areas()], [record(nearest, &[1, 1])]);
    let cases = [
        ("the resolver", "10.1.1.1", "", EAST, None),
        ("an IPv4 resolver on an IPv6 socket", "::ffff:10.1.1.1", "", EAST, None),
        ("the subnet outranks it", "10.1.1.1", "10.128.5.0/24", WEST, Some(16)),
        ("a scope leaves out the network inside", "127.0.0.1", "10.1.1.0/24", EAST, Some(9)),
        ("and ends where that begins", "127.0.0.1", "10.129.0.0/24", EAST, Some(16)),
        ("a withheld subnet", "10.1.1.1", "0.0.0.0/0", EAST, Some(0)),
        ("IPv6", "127.0.0.1", "2001:db8:1::/48", EAST, Some(32)),
        ("no site in the nearest region", "172.16.0.1", "", WEST, None),
        ("in no area: the fallback", "10.1.1.1", "203.0.113.0/24", WEST, Some(2)),
    ];
    for (case, from, subnet, address, scope) in cases {
        let seen = ask(&mut Responder::new(None, 1), &answers, from, subnet);
        assert_eq!(seen, (address.to_owned(), scope), "{case}");
    }
}

#[test]
fn an_answer_that_is_the_same_everywhere_has_no_scope() {
    let answers = serving([areas()], [record(Policy::All, &[1, 1])]);
    let seen = ask(&mut Responder::new(None, 1), &answers, "10.1.1.1", "10.128.5.0/24");
    assert_eq!(seen, (format!("{EAST} {WEST}"), Some(0)));
}

/// A MaxMind database of two nodes: 0.0.0.0/1 is unknown, 128.0.0.0/2 is Germany and 192.0.0.0/2 is France.
fn small_database() -> Vec<u8> {
    let text = |text: &str| [&[0x40 | text.len() as u8], text.as_bytes()].concat();
    let map = |entries: &[(&str, Vec<u8>)]| {
        let entries_bytes = entries.iter().flat_map(|(key, value)| [text(key), value.clone()].concat());
        Vec::from_iter([0xe0 | entries.len() as u8].into_iter().chain(entries_bytes))
    };
    let place = |country| {
        map(&[("continent", map(&[("code", text("EU"))])), ("country", map(&[("iso_code", text(country))]))])
    };
    let (nodes, first_datum) = (2, 2 + 16);
    let tree = [nodes, 1, first_datum, first_datum + place("DE").len() as u8].map(|to| [0, 0, to]);
    let metadata = map(&[
        ("binary_format_major_version", vec![0xa1, 2]),
        ("binary_format_minor_version", vec![0xa0]),
        ("build_epoch", vec![1, 2, 1]),
        ("database_type", text("Test")),
        ("description", map(&[])),
        ("ip_version", vec![0xa1, 4]),
        ("languages", vec![0, 4]),
        ("node_count", vec![0xc1, nodes]),
        ("record_size", vec![0xa1, 24]),
    ]);
    [tree.as_flattened(), &[0; 16], &place("DE"), &place("FR"), b"\xab\xcd\xefMaxMind.com", &metadata]
        .concat()
}

#[test]
fn a_network_outranks_a_country_and_that_a_continent() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, small_database()).unwrap();
    let geoip = GeoIpDatabase::open(file.path()).unwrap();
    let answers = serving([areas()], [record(Policy::Nearest(vec!["east".parse().unwrap()]), &[1, 1, 1])]);
    let cases = [
        ("country", "130.0.0.0/24", WEST, 3),
        ("continent", "200.0.0.0/24", ASIA, 2),
        ("network", "172.16.0.0/24", ASIA, 12),
        ("unknown", "100.0.0.0/24", EAST, 2),
    ];
    for (case, subnet, address, scope) in cases {
        let seen = ask(&mut Responder::new(Some(&geoip), 1), &answers, "127.0.0.1", subnet);
        assert_eq!(seen, (address.to_owned(), Some(scope)), "{case}");
    }

    std::fs::write(&file, "not a database").unwrap();
    assert!(GeoIpDatabase::open(file.path()).err().unwrap().to_string().contains("MaxMind"));
}

#[test]
fn a_changed_record_replaces_its_answer_and_leaves_the_old_answers_whole() {
    let before = serving([areas()], [record(Policy::All, &[1])]);
    let records = vec![Arc::new(record(Policy::All, &[1, 1]))];
    let (after, changed) =
        before.next(Arc::new(TrafficTable { records, ..TrafficTable::clone(before.table()) }));
    assert_eq!(changed, after.table().records);
    let seen = [before, after].map(|answers| ask(&mut Responder::new(None, 1), &answers, "127.0.0.1", "").0);
    assert_eq!(seen, [EAST.to_owned(), format!("{EAST} {WEST}")]);
}
