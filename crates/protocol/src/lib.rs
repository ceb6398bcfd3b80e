//! What hubs and agents decide around the planner. No I/O, no clock and no randomness, so the running
//! parts and the simulator call the same code.
//!
//! A hub's side: `hearing`, `relay`, `lead`, `churn`, `dispatch` and `serving`. An agent's: `gate`, `panel`,
//! `probing`, `tally` and `reporting`.

mod churn;
mod dispatch;
mod gate;
mod hearing;
mod lead;
mod panel;
mod probing;
mod relay;
mod reporting;
mod serving;
mod tally;
mod upkeep;

pub use churn::Churn;
pub use dispatch::Dispatch;
pub use gate::{Gate, Offer};
pub use hearing::{Hearing, Progress};
pub use lead::{Briefing, Lead, Round};
pub use panel::{Panel, Treatment, Word};
pub use probing::Probing;
pub use relay::{Hearsay, Receipt, Relay};
pub use reporting::{Finding, Pulse, amend, first_report};
pub use serving::{Freshness, Press};
pub use tally::Sample;
