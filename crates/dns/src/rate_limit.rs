//! Response rate limiting, so that spoofed queries cannot turn the server on someone else.

use std::{
    hash::BuildHasher,
    net::IpAddr,
    num::NonZeroU32,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use foldhash::fast::RandomState;

use crate::Transport;

/// Networks that share one share its limit. The hash is keyed, so nobody can choose whom to share with.
const COUNTERS: usize = 1 << 16;

pub struct RateLimit {
    per_second: u64,
    hasher: RandomState,
    /// Each holds a second in its high half, and that second's count in its low one.
    counters: Box<[AtomicU64]>,
}

impl RateLimit {
    pub fn new(per_second: NonZeroU32) -> Self {
        let counters = (0..COUNTERS).map(|_| AtomicU64::new(0)).collect();
        Self { per_second: per_second.get().into(), hasher: RandomState::default(), counters }
    }

    /// Counts a query from a /24 or a /56. Over the limit, every other one gets no reply at all.
    pub fn admit(&self, client: IpAddr, second: u32) -> Option<Transport> {
        let network = match client.to_canonical() {
            IpAddr::V4(address) => u64::from(address.to_bits() >> 8),
            IpAddr::V6(address) => (address.to_bits() >> 72) as u64 | 1 << 63,
        };
        let counter = &self.counters[self.hasher.hash_one(network) as usize % COUNTERS];
        let start = u64::from(second) << 32;
        counter.fetch_max(start, Relaxed);
        match counter.fetch_add(1, Relaxed) & u64::from(u32::MAX) {
            count if count < self.per_second => Some(Transport::Udp),
            count => (count % 2 == 0).then_some(Transport::Throttled),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Transport::{Throttled, Udp};

    #[test]
    fn a_network_over_its_rate_is_sent_to_tcp_or_ignored_until_the_next_second() {
        let limit = RateLimit::new(NonZeroU32::new(2).unwrap());
        let admit = |last, second| limit.admit([192, 0, 2, last].into(), second);
        assert_eq!(
            [1, 2, 3, 4, 5].map(|last| admit(last, 7)),
            [Some(Udp), Some(Udp), Some(Throttled), None, Some(Throttled)]
        );
        let others = (0..10).filter_map(|third| limit.admit([198, 51, third, 1].into(), 7));
        assert!(others.filter(|transport| *transport == Udp).count() >= 9);
        assert_eq!(admit(1, 8), Some(Udp));
    }
}
