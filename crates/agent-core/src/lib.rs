//! What an agent decides about its hubs and its probes. Nothing here does I/O, reads a clock or draws a random
//! number, so the running agent and the simulator call the same code.

mod gate;
mod hub_pool;
mod probing;
mod reporting;
mod session;
mod tally;
mod watchdog;

pub use gate::{Gate, Offer};
pub use hub_pool::{HubPool, Treatment};
pub use probing::Probing;
pub use reporting::{Finding, Pulse, first_report, update_report};
pub use session::{DeltaFirst, ReportSender, Step, WorkReceiver, heartbeat_of};
pub use tally::Sample;
pub use watchdog::{Silence, Watchdog};
