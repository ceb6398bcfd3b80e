//! The project's own tasks: `cargo xtask --help`.

mod bench;
mod cargo;
mod chaos;
mod checks;
mod generate;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Write the CRDs into deploy/chart/crds
    Generate {
        /// Write nothing, and fail if the files differ from the Rust types
        #[arg(long)]
        check: bool,
    },
    /// Build the container image, which needs no base image
    Image {
        #[arg(long, default_value = concat!("outrigger:", env!("CARGO_PKG_VERSION")))]
        tag: String,
        /// Pack a debug build, which is quicker to make
        #[arg(long)]
        debug: bool,
    },
    /// Run seeded simulations of a fleet under faults
    #[command(disable_help_flag = true)]
    Sim {
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Run the tests on three kind clusters
    E2e,
    /// Inflict faults on three kind clusters, and judge what clients saw
    Chaos(chaos::Options),
    /// Measure against the project's targets
    #[command(subcommand)]
    Bench(Bench),
    /// Run every check: format, lints, generated files, tests, simulation, e2e and two chaos scenarios
    Ci,
}

#[derive(Subcommand)]
enum Bench {
    /// Time failovers on three kind clusters, on default timers
    Failover(bench::Options),
}

fn main() -> ExitCode {
    match run(Task::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(task: Task) -> Result<()> {
    match task {
        Task::Generate { check: true } => generate::check(),
        Task::Generate { check: false } => generate::write(),
        Task::Image { tag, debug } => {
            outrigger_demo::tool::require(&[outrigger_demo::tool::DOCKER])?;
            let binary = cargo::build_binary(!debug)?;
            tokio::runtime::Runtime::new()?.block_on(outrigger_demo::image::build(&binary, &tag))?;
            println!("{tag}");
            Ok(())
        }
        Task::Sim { arguments } => checks::sim(&arguments.join(" ")),
        Task::E2e => checks::e2e(),
        Task::Chaos(options) => chaos::run(&options),
        Task::Bench(Bench::Failover(options)) => bench::run(&options),
        Task::Ci => checks::ci(),
    }
}
