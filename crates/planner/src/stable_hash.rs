//! A hash that is the same on every hub and in every release, to spread work without randomness.

use std::fmt::{self, Display, Write};

/// FNV-1a, then a multiply and shift, since FNV alone orders similar names alike.
#[derive(Clone, Copy)]
pub struct StableHash(u64);

impl StableHash {
    pub fn new() -> Self {
        Self(0xcbf2_9ce4_8422_2325)
    }

    pub fn add(&mut self, part: impl Display) {
        // Writing to a hash cannot fail.
        let _ = write!(self, "{part}\0");
    }

    /// The same for text, without the cost of formatting.
    pub fn and(self, part: &str) -> Self {
        self.absorb(part).absorb("\0")
    }

    fn absorb(self, text: &str) -> Self {
        Self(text.bytes().fold(self.0, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)))
    }

    pub fn finish(self) -> u64 {
        let hash = (self.0 ^ (self.0 >> 32)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        hash ^ (hash >> 29)
    }
}

impl Write for StableHash {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        *self = self.absorb(text);
        Ok(())
    }
}
