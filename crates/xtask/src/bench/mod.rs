//! `cargo xtask bench`: measurements, all taken from outside.

mod dns;

use std::{
    fmt::Display,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use outrigger_chaos::{measure_failovers, measure_writers, race};
use serde::Serialize;

use crate::{cargo, fleet::OnKind};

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

#[derive(Args)]
pub struct DnsOptions {
    /// How many turns each server gets
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..=100))]
    runs: u16,
    /// The outrigger to measure [default: a release build]
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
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
    conclude(options.output, &report, report.met)
}

pub fn writer(options: &Options) -> Result<()> {
    let report = options.fleet.run(true, async |fleet| measure_writers(fleet, options.runs).await)?;
    conclude(options.output, &report, report.met)
}

pub fn apply(file: &Path, options: &Options) -> Result<()> {
    let report = options.fleet.run(true, async |fleet| race(fleet, file, options.runs).await)?;
    conclude(options.output, &report, report.ratio <= 1.0)
}

pub fn dns(options: &DnsOptions) -> Result<()> {
    dns::require_tools()?;
    let binary = options.binary.clone().map_or_else(|| cargo::build_binary(true), Ok)?.canonicalize()?;
    let measuring = outrigger_demo::unless_interrupted(dns::measure(&binary, options.runs));
    let report = tokio::runtime::Runtime::new()?.block_on(measuring)?;
    conclude(options.output, &report, report.is_met())
}

/// A debug build of the load generator would take the CPU that it is there to measure.
pub fn load(name: &str, arguments: &[String]) -> Result<()> {
    let binary = cargo::build_with("--profile release --package outrigger --package outrigger-load")?;
    let status = Command::new(binary.with_file_name("outrigger-load")).arg(name).args(arguments).status()?;
    ensure!(status.success(), "`bench {name}` failed");
    Ok(())
}

fn conclude(output: Output, report: &(impl Display + Serialize), is_met: bool) -> Result<()> {
    match output {
        Output::Text => println!("{report}"),
        Output::Json => println!("{}", serde_json::to_string_pretty(report)?),
    }
    ensure!(is_met, "a target was missed");
    Ok(())
}
