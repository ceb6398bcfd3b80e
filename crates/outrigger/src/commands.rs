//! One module for each group of commands, and one for each command that outgrew its group.

pub mod agent;
pub mod app;
mod arguments;
mod backup;
mod bootstrap;
pub mod cluster;
pub mod demo;
mod diff;
pub mod dns;
mod drain;
mod drill;
pub mod events;
mod failover;
mod follow;
pub mod freeze;
pub mod hub;
pub mod init;
mod input;
pub mod order;
mod rollback;
pub mod status;
mod validate;
pub mod whatif;
mod wrap;
mod writer;

use std::time::Duration;

use jiff::SignedDuration;

fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse::<SignedDuration>().ok().filter(SignedDuration::is_positive);
    duration.map(SignedDuration::unsigned_abs).ok_or("use a positive duration such as 30s, 1m30s or 24h")
}
