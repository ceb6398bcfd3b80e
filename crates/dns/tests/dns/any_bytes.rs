//! Whatever arrives, the server does not panic, and its reply is well formed and bounded.

use hickory_proto::{
    op::{Message, MessageType},
    rr::RecordType,
};
use outrigger_dns::Transport;
use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
    test_runner::{Config, RngSeed, TestRunner},
};

use crate::{answers, query, respond, with_edns};

fn check(queries: impl Strategy<Value = Vec<u8>>) {
    let answers = answers();
    let config =
        Config { cases: 5000, rng_seed: RngSeed::Fixed(53), failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(config).run(&queries, |query| {
        let is_query = query.len() >= 12 && query[2] & 0x80 == 0;
        let reply = respond(Some(&answers), &query, Transport::Udp);
        prop_assert_eq!(reply.is_some(), is_query);
        if let Some(reply) = reply {
            let message = Message::from_vec(&reply)?;
            prop_assert_eq!(&reply[..2], &query[..2]);
            prop_assert_eq!(message.message_type, MessageType::Response);
            let limit = if message.edns.is_some() { 1232 } else { 512 };
            prop_assert!(reply.len() <= limit);
        }
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn arbitrary_bytes() {
    check(vec(any::<u8>(), 0..300));
}

#[test]
fn mutated_queries() {
    let names = select(&["global.test.", "web.global.test.", "sixty.global.test.", "hundred.global.test."]);
    let kinds = select(&[RecordType::A, RecordType::NS, RecordType::SOA, RecordType::ANY]);
    let changes = vec(any::<(Index, u8)>(), 0..4);
    check((names, kinds, any::<Option<u16>>(), changes).prop_map(|(name, kind, size, changes)| {
        let mut bytes = size.into_iter().fold(query(name, kind), with_edns).to_vec().unwrap();
        for (place, byte) in changes {
            *place.get_mut(&mut bytes) = byte;
        }
        bytes
    }));
}

#[test]
fn queries_that_carry_arbitrary_options() {
    let subnet = (0..4_u8, prop_oneof![0..34_u8, any::<u8>()], vec(prop_oneof![Just(0), any::<u8>()], 0..18))
        .prop_map(|(family, prefix, address)| (8, [&[0, family, prefix, 0], &address[..]].concat()));
    let options = vec(prop_oneof![subnet, (0..16_u16, vec(any::<u8>(), 0..12))], 0..3);
    check(options.prop_map(|options| crate::with_options("web.global.test.", &options)));
}

/// Mutation seldom gets past the question, so this goes straight there.
#[test]
fn queries_that_carry_an_arbitrary_record() {
    let kinds = prop_oneof![0..70_u16, 249..260_u16];
    let data = vec(prop_oneof![0..4_u8, any::<u8>()], 0..40);
    check((kinds, data).prop_map(|(kind, data)| {
        let mut bytes = query("web.global.test.", RecordType::A).to_vec().unwrap();
        let (additional_count, root, class_and_ttl) = (11, 0, [0, 1, 0, 0, 0, 0]);
        bytes[additional_count] = 1;
        bytes.push(root);
        bytes.extend(kind.to_be_bytes());
        bytes.extend(class_and_ttl);
        bytes.extend((data.len() as u16).to_be_bytes());
        bytes.extend(data);
        bytes
    }));
}
