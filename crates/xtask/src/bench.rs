//! `cargo xtask bench`: measurements on kind, seen from outside.

use std::{fmt::Display, path::Path};

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use outrigger_chaos::{measure_failovers, race};
use serde::Serialize;

use crate::fleet::OnKind;

#[derive(Args)]
pub struct Options {
    /// How many times to run each case
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..=1000))]
    runs: u16,
    #[command(flatten)]
    fleet: OnKind,
    #[arg(short, long, value_enum, default_value_t = Output::Text)]
    output: Output,
}

#[derive(Clone, Copy, ValueEnum)]
enum Output {
    Text,
    Json,
}

pub fn failover(options: &Options) -> Result<()> {
    let report = options.fleet.run(true, async |fleet| measure_failovers(fleet, options.runs).await)?;
    conclude(options, &report, report.met)
}

pub fn apply(file: &Path, options: &Options) -> Result<()> {
    let report = options.fleet.run(true, async |fleet| race(fleet, file, options.runs).await)?;
    conclude(options, &report, report.ratio <= 1.0)
}

fn conclude(options: &Options, report: &(impl Display + Serialize), is_met: bool) -> Result<()> {
    match options.output {
        Output::Text => println!("{report}"),
        Output::Json => println!("{}", serde_json::to_string_pretty(report)?),
    }
    ensure!(is_met, "a target was missed");
    Ok(())
}
