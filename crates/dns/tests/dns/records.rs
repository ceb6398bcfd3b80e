//! What is said about each name and type.

use hickory_proto::{
    op::ResponseCode::{NXDomain, NoError, Refused, ServFail},
    rr::{Record, RecordType::*},
};

use crate::{answers, ask, query, serving, zone};

fn lines(records: &[Record]) -> Vec<String> {
    records.iter().map(|record| format!("{} {} {}", record.name, record.ttl, record.data)).collect()
}

const GLOBAL_SOA: &str = "global.test. 5 ns1.global.test. hostmaster.global.test. 42 3600 600 1209600 5";

#[test]
fn records_are_answered_with_authority() {
    let cases: &[(_, _, _, &[&str])] = &[
        ("IPv4", "web.global.test.", A, &["web.global.test. 7 192.0.2.1", "web.global.test. 7 192.0.2.2"]),
        ("IPv6", "web.global.test.", AAAA, &["web.global.test. 7 2001:db8::1"]),
        ("at the apex", "global.test.", A, &["global.test. 7 192.0.2.9"]),
        ("nested zone", "web.inner.sub.global.test.", A, &["web.inner.sub.global.test. 7 192.0.2.5"]),
        ("case is kept", "V4.sHoP.GLOBAL.test.", A, &["V4.sHoP.GLOBAL.test. 7 192.0.2.4"]),
        ("wildcard", "x.apps.global.test.", A, &["x.apps.global.test. 7 192.0.2.7"]),
        ("wildcard, deeper", "y.x.apps.global.test.", A, &["y.x.apps.global.test. 7 192.0.2.7"]),
        ("beside a wildcard", "own.deep.apps.global.test.", A, &["own.deep.apps.global.test. 7 192.0.2.8"]),
        ("glue outranks an app", "ns1.global.test.", A, &["ns1.global.test. 300 192.0.2.53"]),
        ("SOA", "global.test.", SOA, &[GLOBAL_SOA]),
        (
            "NS",
            "global.test.",
            NS,
            &["global.test. 300 ns1.global.test.", "global.test. 300 ns.elsewhere.test."],
        ),
        ("default NS", "bare.test.", NS, &["bare.test. 300 ns.bare.test."]),
        ("minimal ANY", "sixty.global.test.", ANY, &["sixty.global.test. 5 RFC8482 "]),
    ];
    for &(case, name, kind, expected) in cases {
        let reply = ask(&answers(), &query(name, kind));
        assert_eq!((reply.response_code, reply.authoritative), (NoError, true), "{case}");
        assert_eq!(lines(&reply.answers), expected, "{case}");
        assert_eq!(reply.queries[0].name.to_ascii(), name, "{case}");
    }
}

#[test]
fn glue_is_given_only_for_names_in_our_zones() {
    for domain in ["global.test.", "inner.sub.global.test."] {
        let reply = ask(&answers(), &query(domain, NS));
        assert_eq!(lines(&reply.additionals), ["ns1.global.test. 300 192.0.2.53"], "{domain}");
    }
}

#[test]
fn a_denial_carries_the_soa_of_the_innermost_zone() {
    let cases = [
        ("unknown name", "nope.global.test.", A, NXDomain, "global.test."),
        ("below a host", "x.web.global.test.", A, NXDomain, "global.test."),
        ("a dot inside a label", "v4\\.shop.global.test.", A, NXDomain, "global.test."),
        ("a star is no wildcard", "*.global.test.", A, NXDomain, "global.test."),
        ("a wildcard stops at a name", "x.deep.apps.global.test.", A, NXDomain, "global.test."),
        ("even one that only has children", "deep.apps.global.test.", A, NoError, "global.test."),
        ("above a wildcard", "apps.global.test.", A, NoError, "global.test."),
        ("AAAA of an IPv4 wildcard", "x.apps.global.test.", AAAA, NoError, "global.test."),
        ("in a nested zone", "nope.inner.sub.global.test.", A, NXDomain, "inner.sub.global.test."),
        ("AAAA of an IPv4 name", "v4.shop.global.test.", AAAA, NoError, "global.test."),
        ("HTTPS", "web.global.test.", HTTPS, NoError, "global.test."),
        ("TXT of a name not yet served", "pending.global.test.", TXT, NoError, "global.test."),
        ("NS below the apex", "web.global.test.", NS, NoError, "global.test."),
        ("SOA below the apex", "web.global.test.", SOA, NoError, "global.test."),
        ("only has children", "shop.global.test.", A, NoError, "global.test."),
        ("ANY where there are only children", "shop.global.test.", ANY, NoError, "global.test."),
        ("only has a zone below", "sub.global.test.", A, NoError, "global.test."),
        ("apex with no address", "bare.test.", A, NoError, "bare.test."),
    ];
    for (case, name, kind, code, domain) in cases {
        let reply = ask(&answers(), &query(name, kind));
        assert_eq!(
            (reply.response_code, reply.authoritative, reply.answers.len()),
            (code, true, 0),
            "{case}"
        );
        assert_eq!(lines(&reply.authorities), lines(&ask(&answers(), &query(domain, SOA)).answers), "{case}");
        assert_eq!(reply.authorities[0].ttl, 5, "{case}");
    }
}

#[test]
fn what_we_do_not_know_leaves_nothing_to_cache() {
    let cases = [
        ("not yet served", "pending.global.test.", A, ServFail),
        ("not yet served, IPv6", "pending.global.test.", AAAA, ServFail),
        ("name server with no glue", "ns.bare.test.", A, ServFail),
        ("another zone", "example.com.", A, Refused),
        ("a record in no zone", "stray.test.", A, Refused),
        ("a name server in no zone", "ns.elsewhere.test.", A, Refused),
        ("same ending", "notglobal.test.", A, Refused),
        ("above the zone", "test.", NS, Refused),
        ("the root", ".", NS, Refused),
        ("transfer", "global.test.", AXFR, Refused),
        ("incremental transfer", "global.test.", IXFR, Refused),
    ];
    for (case, name, kind, code) in cases {
        let reply = ask(&answers(), &query(name, kind));
        assert_eq!((reply.response_code, reply.authoritative), (code, false), "{case}");
        assert_eq!(reply.all_sections().count(), 0, "{case}");
    }
}

#[test]
fn the_longest_domain_is_served() {
    let domain = format!("{0}.{0}.{0}.{1}", "a".repeat(63), "b".repeat(61));
    let reply = ask(&serving([zone(&domain, &[])], []), &query(&format!("{domain}."), SOA));
    assert_eq!((reply.response_code, reply.answers.len()), (NoError, 1));
}
