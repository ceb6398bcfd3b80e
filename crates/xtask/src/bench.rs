//! `cargo xtask bench failover`: how long a failover takes on kind, seen from outside.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use outrigger_chaos::{Report, measure_failovers};
use outrigger_demo::{
    Fleet,
    tool::{self, DOCKER, HELM, KIND, KUBECTL},
};

use crate::cargo;

#[derive(Args)]
pub struct Options {
    /// How many times to run each of the five scenarios
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..=1000))]
    runs: u16,
    /// Measure this binary, in place of a fresh release build
    #[arg(long)]
    binary: Option<PathBuf>,
    /// Measure the fleet that `demo up --kind` started in this folder, and leave it up
    #[arg(long, conflicts_with = "binary")]
    dir: Option<PathBuf>,
    #[arg(short, long, value_enum, default_value_t = Output::Text)]
    output: Output,
}

#[derive(Clone, Copy, ValueEnum)]
enum Output {
    Text,
    Json,
}

pub fn run(options: &Options) -> Result<()> {
    tool::require(&[DOCKER, KIND, KUBECTL, HELM])?;
    let report = tokio::runtime::Runtime::new()?.block_on(measure(options))?;
    match options.output {
        Output::Text => println!("{report}"),
        Output::Json => println!("{}", serde_json::to_string_pretty(&report)?),
    }
    ensure!(report.met, "a target was missed");
    Ok(())
}

async fn measure(options: &Options) -> Result<Report> {
    if let Some(dir) = &options.dir {
        let fleet = Fleet::open(dir)?;
        ensure!(!fleet.is_simulated(), "the fleet in {} is simulated; start one with --kind", dir.display());
        return measure_failovers(&fleet, options.runs).await;
    }
    let binary = options.binary.clone().map_or_else(|| cargo::build_binary(true), Ok)?;
    let fleet =
        Fleet::up_in_temporary_dir(&outrigger_demo::Options { kind: true, image: None }, &binary).await?;
    fleet.run_then_down(measure_failovers(&fleet, options.runs)).await
}
