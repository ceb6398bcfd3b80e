//! Kills and freezes whole regions many times over, and times the failovers.

mod report;
mod runs;

pub use report::Report;
pub use runs::measure_failovers;
