//! Operators' overrides of names. They need no quorum, so each server keeps its own, and the later one wins.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
};

use serde::{Deserialize, Serialize};

use crate::{Hostname, WallTime};

/// With those that were lifted, of which the oldest make room.
pub const MAX_PINS: usize = 1024;
/// Beyond any clock's error. The limit moves with the time, so a later change can always outrank a pin.
const MAX_STAMP_AHEAD_MS: u64 = 100 * 365 * 24 * 3600 * 1000;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pins(pub BTreeMap<Hostname, Pin>);

/// Its order is that of `stamp`, and settles a tie alike on every server.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Pin {
    /// Milliseconds since 1970, and above that of any pin of this name that its author could see.
    pub stamp: u64,
    /// With none it was lifted. That is remembered, or a server that missed it would bring the pin back.
    pub addresses: BTreeSet<IpAddr>,
    pub actor: String,
    pub reason: String,
}

impl Pin {
    pub fn is_dated_a_century_after(&self, now: WallTime) -> bool {
        self.stamp > now.0.saturating_add(MAX_STAMP_AHEAD_MS)
    }

    pub fn is_in_force(&self) -> bool {
        !self.addresses.is_empty()
    }
}

impl Pins {
    pub fn in_force(&self) -> impl Iterator<Item = (&Hostname, &Pin)> {
        self.0.iter().filter(|(_, pin)| pin.is_in_force())
    }

    pub fn merged(&self, others: Pins) -> Pins {
        let mut all = self.0.clone();
        for (name, pin) in others.0 {
            if all.get(&name).is_none_or(|held| *held < pin) {
                all.insert(name, pin);
            }
        }
        let mut by_worth = Vec::from_iter(all);
        by_worth.sort_by_key(|(_, pin)| std::cmp::Reverse((!pin.addresses.is_empty(), pin.stamp)));
        Pins(by_worth.into_iter().take(MAX_PINS).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pins(name: &str, stamp: u64, addresses: &[[u8; 4]]) -> Pins {
        let addresses = addresses.iter().map(|address| IpAddr::from(*address)).collect();
        Pins(
            [(name.parse().unwrap(), Pin { stamp, addresses, actor: String::new(), reason: String::new() })]
                .into(),
        )
    }

    #[test]
    fn the_later_word_wins_in_either_order_and_lifted_pins_make_room() {
        let (pinned, lifted) = (pins("a.test", 1, &[[192, 0, 2, 1]]), pins("a.test", 2, &[]));
        assert_eq!((pinned.merged(lifted.clone()), lifted.merged(pinned.clone())), (lifted.clone(), lifted));
        let many = Pins((0..2000).flat_map(|n| pins(&format!("{n}.test"), 9, &[]).0).collect());
        let all = pinned.merged(many);
        assert_eq!((all.0.len(), all.in_force().count()), (MAX_PINS, 1));
    }
}
