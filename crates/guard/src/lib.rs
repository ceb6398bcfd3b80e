//! The guard's side of a lease, and the messages that it exchanges with the hubs. No I/O and no clock.
//!
//! A running guard is never upgraded, so every later hub must take format 1.

use std::time::Duration;

use hmac::{Hmac, Mac};
use sha2::Sha256;

/// What the agent sets in the writer's container. The child sees only the token.
pub const APP_VARIABLE: &str = "OUTRIGGER_GUARD_APP";
pub const KEY_VARIABLE: &str = "OUTRIGGER_GUARD_KEY";
pub const RELAY_VARIABLE: &str = "OUTRIGGER_GUARD_RELAY";
pub const TOKEN_VARIABLE: &str = "OUTRIGGER_FENCING_TOKEN";

pub const MAX_MESSAGE_BYTES: usize = 512;
/// How often an unanswered request is repeated.
pub const RETRY: Duration = Duration::from_millis(500);

const REQUEST: &[u8] = b"OLR1";
const GRANT: &[u8] = b"OLG1";
const TAG_BYTES: usize = 32;

/// A format mark, `run`, `sent` in milliseconds, `token`, the app, and an HMAC-SHA256 of all that.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Request {
    /// Random for each start of a guard, so that no grant from before a reboot counts.
    pub run: u64,
    /// On the guard's own clock.
    pub sent: Duration,
    pub token: u64,
    pub app: String,
}

fn mac(key: &str, body: &[u8]) -> Hmac<Sha256> {
    Hmac::new_from_slice(key.as_bytes()).expect("HMAC takes a key of any length").chain_update(body)
}

fn signed(key: &str, parts: &[&[u8]]) -> Vec<u8> {
    let mut message = parts.concat();
    message.extend(mac(key, &message).finalize().into_bytes());
    message
}

fn is_signed(key: &str, message: &[u8]) -> bool {
    message
        .split_last_chunk::<TAG_BYTES>()
        .is_some_and(|(body, tag)| mac(key, body).verify_slice(tag).is_ok())
}

/// The first three numbers, and what lies between them and the tag.
fn fields<'a>(mark: &[u8], message: &'a [u8]) -> Option<([u64; 3], &'a [u8])> {
    let (numbers, rest) =
        message.strip_prefix(mark)?.split_last_chunk::<TAG_BYTES>()?.0.split_first_chunk::<24>()?;
    let (numbers, _) = numbers.as_chunks::<8>();
    Some((std::array::from_fn(|at| u64::from_be_bytes(numbers[at])), rest))
}

fn milliseconds(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

impl Request {
    fn numbers(&self) -> Vec<u8> {
        [self.run, milliseconds(self.sent), self.token].map(u64::to_be_bytes).concat()
    }

    pub fn sign(&self, key: &str) -> Vec<u8> {
        signed(key, &[REQUEST, &self.numbers(), self.app.as_bytes()])
    }

    /// Its signature is not checked yet, since the key depends on the app.
    pub fn peek(message: &[u8]) -> Option<Self> {
        let ([run, sent, token], app) = fields(REQUEST, message)?;
        Some(Self {
            run,
            sent: Duration::from_millis(sent),
            token,
            app: str::from_utf8(app).ok()?.to_owned(),
        })
    }

    pub fn open(message: &[u8], key: &str) -> Option<Self> {
        Self::peek(message).filter(|_| is_signed(key, message))
    }

    /// The answer: the request's own numbers, and the lease in milliseconds.
    pub fn grant(&self, lease: Duration, key: &str) -> Vec<u8> {
        signed(key, &[GRANT, &self.numbers(), &milliseconds(lease).to_be_bytes()])
    }
}

/// A lease counts from when it was asked for, so a grant that is delayed or replayed adds nothing.
pub struct Lease {
    request: Request,
    key: String,
    expires: Duration,
    asks_at: Duration,
}

impl Lease {
    pub fn new(app: String, token: u64, key: String, run: u64) -> Self {
        let request = Request { run, sent: Duration::ZERO, token, app };
        Self { request, key, expires: Duration::ZERO, asks_at: Duration::ZERO }
    }

    /// The request to send, if one is due.
    pub fn ask(&mut self, now: Duration) -> Option<Vec<u8>> {
        (now >= self.asks_at).then(|| {
            (self.request.sent, self.asks_at) = (now, now + RETRY);
            self.request.sign(&self.key)
        })
    }

    /// Anything but a grant to this very guard is ignored.
    pub fn hear(&mut self, message: &[u8]) {
        if let Some(([run, sent, token], rest)) =
            fields(GRANT, message).filter(|_| is_signed(&self.key, message))
            && (run, token) == (self.request.run, self.request.token)
            && let Ok(lease) = rest.try_into().map(u64::from_be_bytes).map(Duration::from_millis)
        {
            let sent = Duration::from_millis(sent);
            self.expires = self.expires.max(sent.saturating_add(lease));
            // Most of the lease is left to ride out an election.
            self.asks_at = self.asks_at.max(sent.saturating_add(lease / 10));
        }
    }

    /// Zero if it is not held.
    pub fn remaining(&self, now: Duration) -> Duration {
        self.expires.saturating_sub(now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LEASE: Duration = Duration::from_secs(30);

    fn at(seconds: u64) -> Duration {
        Duration::from_secs(seconds)
    }

    fn asked() -> (Lease, Request) {
        let mut lease = Lease::new("shop/db".into(), 7, "key".into(), 1);
        let request = Request::open(&lease.ask(at(100)).unwrap(), "key").unwrap();
        (lease, request)
    }

    #[test]
    fn a_lease_counts_from_its_request_however_late_or_often_the_grant_comes() {
        let (mut lease, request) = asked();
        assert_eq!(lease.remaining(at(100)), Duration::ZERO);
        for now in [101, 129] {
            lease.hear(&request.grant(LEASE, "key"));
            assert_eq!(lease.remaining(at(now)), at(130 - now));
        }
        assert_eq!((lease.ask(at(102)).is_some(), lease.ask(at(103)).is_some()), (false, true));
    }

    #[test]
    fn only_a_whole_grant_to_this_guard_counts() {
        let (mut lease, request) = asked();
        let good = request.grant(LEASE, "key");
        let mut bad = vec![
            request.grant(LEASE, "another key"),
            Request { run: 2, ..request.clone() }.grant(LEASE, "key"),
            Request { token: 8, ..request.clone() }.grant(LEASE, "key"),
            Request { app: "12345678".into(), ..request.clone() }.sign("key"),
        ];
        for at in 0..good.len() {
            bad.extend([good[..at].to_vec(), [&good[..at], &[!good[at]], &good[at + 1..]].concat()]);
        }
        bad.iter().for_each(|message| lease.hear(message));
        assert_eq!(lease.remaining(at(100)), Duration::ZERO);
        assert_eq!(Request::open(&request.sign("another key"), "key"), None);
    }

    #[test]
    fn format_1_stays_as_it_is() {
        let (_, request) = asked();
        assert_eq!(
            hex::encode(request.sign("key")),
            "4f4c5231000000000000000100000000000186a0000000000000000773686f702f64620cfb8cde38\
             1318c96fbda35f76fe4bcacc2a53094b2fd55411bfd8a8ce1460a5"
        );
        assert_eq!(
            hex::encode(request.grant(LEASE, "key")),
            "4f4c4731000000000000000100000000000186a00000000000000007000000000000753014127350\
             8716ac50167c21649cc4e210244cae9d2c1970d20c23bcec336f5a84"
        );
    }
}
