//! From the bytes of a query to the bytes of its reply. No I/O, and the query is not trusted.

use hickory_proto::{
    op::{Edns, Header, Message, MessageType, Metadata, OpCode, ResponseCode},
    rr::{DNSClass, RecordType},
    serialize::binary::BinDecodable,
};

use crate::{Answers, answers::Lookup};

/// The largest datagram that crosses the internet without being fragmented.
const MAX_UDP_REPLY: u16 = 1232;
/// Room for any real query with its padding. It bounds the memory that a client can make us hold.
pub(crate) const MAX_QUERY: usize = 4096;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Transport {
    Udp,
    Tcp,
}

/// The reply to `query`, or `None` for bytes that must get none. Without `answers` it is SERVFAIL.
pub fn respond(answers: Option<&Answers>, query: &[u8], transport: Transport) -> Option<Vec<u8>> {
    let header = Header::from_bytes(query).ok()?.metadata;
    // Two servers that answered responses could be set to answer each other for ever.
    if header.message_type == MessageType::Response {
        return None;
    }
    let mut reply = Message::response(header.id, header.op_code);
    reply.metadata = Metadata::response_from_request(&header);

    let Ok(query) = Message::from_vec(query) else {
        let is_query = header.op_code == OpCode::Query;
        reply.metadata.response_code = if is_query { ResponseCode::FormErr } else { ResponseCode::NotImp };
        return reply.to_vec().ok();
    };
    if let [question] = query.queries.as_slice() {
        reply.queries.push(question.clone());
    }
    reply.edns = query.edns.as_ref().map(|theirs| {
        let mut ours = Edns::new();
        ours.set_max_payload(MAX_UDP_REPLY).set_dnssec_ok(theirs.flags().dnssec_ok);
        ours
    });
    reply.metadata.response_code = answer(answers, &query, &mut reply);

    let limit = match transport {
        Transport::Udp => query.max_payload().min(MAX_UDP_REPLY),
        Transport::Tcp => u16::MAX,
    };
    encode(reply, limit.into())
}

/// Adds the records that answer `query` to `reply`.
fn answer(answers: Option<&Answers>, query: &Message, reply: &mut Message) -> ResponseCode {
    if query.version() != 0 {
        return ResponseCode::BADVERS;
    }
    if query.metadata.op_code != OpCode::Query {
        return ResponseCode::NotImp;
    }
    let [question] = query.queries.as_slice() else { return ResponseCode::FormErr };
    let Some(answers) = answers else { return ResponseCode::ServFail };
    let is_transfer = matches!(question.query_type, RecordType::AXFR | RecordType::IXFR);
    if is_transfer || question.query_class != DNSClass::IN {
        return ResponseCode::Refused;
    }

    let code = match answers.look_up(&question.name, question.query_type) {
        Lookup::OutsideOurZones => return ResponseCode::Refused,
        Lookup::NotServedYet => return ResponseCode::ServFail,
        Lookup::Found { records, glue } => {
            reply.answers = records;
            reply.additionals = glue;
            ResponseCode::NoError
        }
        Lookup::NoSuchType { soa } => {
            reply.authorities.push(soa);
            ResponseCode::NoError
        }
        Lookup::NoSuchName { soa } => {
            reply.authorities.push(soa);
            ResponseCode::NXDomain
        }
    };
    reply.metadata.authoritative = true;
    code
}

/// Glue goes first, as it can be asked for. Then every record goes, lest a part be taken for the whole.
fn encode(mut reply: Message, limit: usize) -> Option<Vec<u8>> {
    let within_limit = |reply: &Message| reply.to_vec().ok().filter(|bytes| bytes.len() <= limit);
    if let Some(bytes) = within_limit(&reply) {
        return Some(bytes);
    }
    reply.additionals.clear();
    within_limit(&reply).or_else(|| within_limit(&reply.truncate()))
}
