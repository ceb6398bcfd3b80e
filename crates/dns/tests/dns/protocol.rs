//! Headers, EDNS and sizes.

use hickory_proto::{
    op::{
        Message, MessageType, OpCode,
        ResponseCode::{BADVERS, FormErr, NoError, NotImp, Refused, ServFail},
    },
    rr::{DNSClass, RecordType},
};
use outrigger_dns::Transport::{Tcp, Throttled, Udp};

use crate::{answers, ask, query, respond, serving, with_edns, with_options, zone};

fn edited(edit: impl FnOnce(&mut Message)) -> Vec<u8> {
    let mut query = with_edns(query("web.global.test.", RecordType::A), 1232);
    edit(&mut query);
    query.to_vec().unwrap()
}

#[test]
fn an_odd_query_gets_its_error_or_silence() {
    let good = edited(|_| {});
    let option = |code, data: &[u8]| with_options("web.global.test.", &[(code, data.to_vec())]);
    let mut two_opts = [&good, &good[good.len() - 11..]].concat();
    two_opts[11] = 2;
    let cases = [
        ("unchanged", good.clone(), Some(NoError)),
        ("empty", Vec::new(), None),
        ("less than a header", good[..11].to_vec(), None),
        ("a response", edited(|query| query.metadata.message_type = MessageType::Response), None),
        ("only a header", good[..12].to_vec(), Some(FormErr)),
        ("cut short", good[..good.len() - 1].to_vec(), Some(FormErr)),
        ("a name that points at itself", [&good[..12], &[0xc0, 12, 0, 1, 0, 1]].concat(), Some(FormErr)),
        ("no question", edited(|query| query.queries.clear()), Some(FormErr)),
        ("two questions", edited(|query| query.queries.extend_from_within(..)), Some(FormErr)),
        ("update", edited(|query| query.metadata.op_code = OpCode::Update), Some(NotImp)),
        ("unknown operation", edited(|query| query.metadata.op_code = OpCode::Unknown(15)), Some(NotImp)),
        ("another class", edited(|query| query.queries[0].query_class = DNSClass::CH), Some(Refused)),
        ("EDNS 1", edited(|query| _ = query.edns.as_mut().unwrap().set_version(1)), Some(BADVERS)),
        ("two OPT records", two_opts, Some(FormErr)),
        ("an unknown option", option(65001, b"anything"), Some(NoError)),
        ("a subnet", option(8, &[0, 1, 20, 0, 198, 51, 0xf0]), Some(NoError)),
        ("a subnet that is withheld", option(8, &[0, 1, 0, 0]), Some(NoError)),
        ("a subnet of an unknown family", option(8, &[0, 3, 8, 0, 10]), Some(FormErr)),
        ("a subnet with bits past its prefix", option(8, &[0, 1, 20, 0, 198, 51, 0xf8]), Some(FormErr)),
        ("a subnet with a byte too many", option(8, &[0, 1, 8, 0, 10, 0]), Some(FormErr)),
        ("a subnet with a byte too few", option(8, &[0, 1, 24, 0, 10, 0]), Some(FormErr)),
        ("a prefix longer than an address", option(8, &[0, 1, 40, 0, 1, 2, 3, 4, 5]), Some(FormErr)),
    ];
    for (case, query, code) in cases {
        let reply = respond(Some(&answers()), &query, Udp).map(|bytes| Message::from_vec(&bytes).unwrap());
        // As numbers, since BADVERS shares its own with BADSIG.
        let seen = reply.map(|reply| (reply.id, u16::from(reply.response_code), reply.version()));
        assert_eq!(seen, code.map(|code| (7, u16::from(code), 0)), "{case}");
    }
}

#[test]
fn a_server_without_answers_denies_nothing() {
    for name in ["web.global.test.", "example.com."] {
        let reply = respond(None, &query(name, RecordType::A).to_vec().unwrap(), Udp).unwrap();
        assert_eq!(Message::from_vec(&reply).unwrap().response_code, ServFail, "{name}");
    }
}

#[test]
fn recursion_is_never_offered() {
    let mut query = query("web.global.test.", RecordType::A);
    query.metadata.recursion_desired = true;
    let reply = ask(&answers(), &query);
    assert_eq!((reply.recursion_desired, reply.recursion_available), (true, false));
}

#[test]
fn a_reply_that_does_not_fit_is_marked_and_emptied() {
    // Sixty addresses take 1006 bytes with EDNS, and a hundred take more than 1232.
    let cases = [
        ("no EDNS", "sixty", Udp, None, 0),
        ("one byte short", "sixty", Udp, Some(1005), 0),
        ("just fits", "sixty", Udp, Some(1006), 60),
        ("more than we send", "hundred", Udp, Some(4096), 0),
        ("over its rate", "web", Throttled, Some(1232), 0),
        ("TCP", "hundred", Tcp, None, 100),
        ("TCP ignores the EDNS size", "hundred", Tcp, Some(512), 100),
    ];
    for (case, host, transport, size, count) in cases {
        let query = size.into_iter().fold(query(&format!("{host}.global.test."), RecordType::A), with_edns);
        let bytes = respond(Some(&answers()), &query.to_vec().unwrap(), transport).unwrap();
        let reply = Message::from_vec(&bytes).unwrap();
        assert_eq!((reply.answers.len(), reply.truncation), (count, count == 0), "{case}");
        assert_eq!(reply.queries, query.queries, "{case}");
        assert_eq!(reply.edns.map(|edns| edns.max_payload()), size.map(|_| 1232), "{case}");
    }
}

#[test]
fn glue_that_does_not_fit_is_left_out_unmarked() {
    let addresses: Vec<_> = (1..40).map(|last| format!("192.0.2.{last}")).collect();
    let addresses: Vec<_> = addresses.iter().map(String::as_str).collect();
    let answers = serving([zone("a.test", &[("ns.a.test", &addresses)])], []);
    let reply = ask(&answers, &query("a.test.", RecordType::NS));
    assert_eq!((reply.answers.len(), reply.additionals.len(), reply.truncation), (1, 0, false));
}
