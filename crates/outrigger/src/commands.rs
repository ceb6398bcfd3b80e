//! One module for each first word of the command line. A subcommand that outgrew it is in its folder.

pub mod agent;
pub mod app;
mod arguments;
pub mod ca;
pub mod check;
pub mod cluster;
pub mod completions;
pub mod demo;
pub mod dns;
pub mod events;
pub mod freeze;
pub mod hub;
pub mod init;
pub mod order;
pub mod source;
pub mod status;
pub mod user;
pub mod whatif;

use std::{fmt::Display, time::Duration};

use anyhow::Result;
use jiff::SignedDuration;
use outrigger_wire::admin;

use crate::{Globals, text, views};

/// `unchanged` says what was so already.
fn print_receipt(globals: &Globals, receipt: Option<admin::Receipt>, unchanged: impl Display) -> Result<()> {
    let receipt = views::Receipt::from(receipt);
    globals.output.print(&receipt, text::receipt(&receipt, unchanged))
}

fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse::<SignedDuration>().ok().filter(SignedDuration::is_positive);
    duration.map(SignedDuration::unsigned_abs).ok_or("use a positive duration such as 30s, 1m30s or 24h")
}
