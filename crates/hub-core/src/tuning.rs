//! The one value that trades speed for fewer messages.

use std::num::NonZeroU32;

/// Running hubs use [`Tuning::DEFAULT`]. The simulator draws it from its seed, down to 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Tuning {
    /// How many apps a round plans, how many decisions a raft entry holds, and how many changed apps make a hub
    /// gather the agents' work for longest.
    pub batch: NonZeroU32,
}

impl Tuning {
    /// A round then takes about 20 ms, which is the most that a failover waits behind one.
    pub const DEFAULT: Self = Self { batch: NonZeroU32::new(256).unwrap() };
}

impl Default for Tuning {
    fn default() -> Self {
        Self::DEFAULT
    }
}
