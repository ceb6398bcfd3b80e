//! What ties together the events, logs and spans of one failover.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::WallTime;

/// Prints as its id: 16 hex digits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct FailoverTrace {
    pub id: u64,
    /// When the evidence was complete, on the leader's clock.
    pub began: WallTime,
}

impl fmt::Display for FailoverTrace {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:016x}", self.id)
    }
}

/// An app's latest failover. Once it is over, it stays for as long as the answers that it led to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct LatestFailover {
    pub trace: FailoverTrace,
    pub is_over: bool,
}

impl LatestFailover {
    pub fn under_way(self) -> Option<FailoverTrace> {
        (!self.is_over).then_some(self.trace)
    }
}
