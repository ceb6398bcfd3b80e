//! The names under which the agent keeps its own state in its cluster.

use aws_lc_rs::digest::{SHA256, digest};
use outrigger_model::AppId;
use serde::{Deserialize, Serialize};

/// All that the API server lets a ConfigMap or a Secret hold.
pub const MAX_RECORD_BYTES: usize = 1 << 20;

/// Where one value is kept.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Record {
    Identity,
    Epoch,
    LastKnownState,
    /// Of a last known state that is too large for one record.
    LastKnownStatePart(Slot, usize),
    Inventory(AppId),
    Ledger(AppId),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Slot {
    A,
    B,
}

impl Record {
    pub fn name(&self) -> String {
        match self {
            Self::Identity => "outrigger-agent".into(),
            Self::Epoch => "outrigger-epoch".into(),
            Self::LastKnownState => "outrigger-testimony".into(),
            Self::LastKnownStatePart(Slot::A, number) => format!("outrigger-last-known-state-a-{number}"),
            Self::LastKnownStatePart(Slot::B, number) => format!("outrigger-last-known-state-b-{number}"),
            // An app's name may be too long to be part of another.
            Self::Inventory(app) | Self::Ledger(app) => {
                let hash = digest(&SHA256, app.as_str().as_bytes());
                let what = if matches!(self, Self::Ledger(_)) { "ledger" } else { "inventory" };
                format!("outrigger-{what}-{}-{}", app.namespace(), hex::encode(&hash.as_ref()[..10]))
            }
        }
    }
}
