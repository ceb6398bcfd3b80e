//! Kills and freezes whole regions of a kind fleet, and judges the recovery by what a client saw.

mod report;
mod runs;

pub use report::Report;
pub use runs::measure_failovers;
