//! What the planner hands to the state machine.

use serde::{Deserialize, Serialize};

use crate::{AppId, Note, Order, Plan};

/// The planner's next plan for one app.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Decision {
    pub app: AppId,
    /// The [`crate::App::version`] that it was made from.
    pub based_on: u64,
    pub plan: Plan,
    pub ends_order: bool,
    /// The next step of the order that it ends.
    #[serde(default)]
    pub next_order: Option<Order>,
    pub notes: Vec<Note>,
}
