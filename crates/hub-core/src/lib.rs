//! What a hub decides around the planner. Nothing here does I/O, reads a clock or draws a random number, so the
//! running hub and the simulator call the same code.

mod admin_change;
mod gatherer;
mod lead;
mod liveness;
mod machine;
mod relay;
mod scheduler;
mod serving;
mod session;
mod tuning;

pub use gatherer::Gatherer;
pub use lead::{Lead, PlannerInput};
pub use liveness::{Liveness, Progress};
pub use machine::{Machine, Observer};
pub use relay::{Receipt, Relay, RelayedReport};
pub use scheduler::{DEBOUNCE, Scheduler};
pub use serving::{Freshness, TableBuilder};
pub use session::{BadReport, HubView, Received, ReportReceiver, WorkSender};
pub use tuning::Tuning;
