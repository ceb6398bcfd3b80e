//! Load tests at the size of a large fleet. `cargo xtask bench` builds this for release, beside the binary it tests.

mod agents;
mod answers;
mod delay;
mod fleet;
mod hubs;
mod kind;
mod probes;
mod report;
mod resources;
mod rig;
mod soak;
mod stand_in;
mod usage;

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Result, ensure};
use clap::{Parser, Subcommand, ValueEnum};
use nix::sys::resource::{Resource, getrlimit, setrlimit};

#[derive(Parser)]
#[command(bin_name = "cargo xtask bench")]
struct Cli {
    #[command(subcommand)]
    bench: Bench,
    /// The outrigger to measure [default: the one beside this program]
    #[arg(long, global = true, value_name = "FILE")]
    binary: Option<PathBuf>,
    #[arg(short, long, global = true, value_enum, default_value_t = Output::Text)]
    output: Output,
}

#[derive(Subcommand)]
enum Bench {
    /// Load three hubs with a large fleet, kill the leader, and lose a region
    Fleet(fleet::Options),
    /// Edit, fail and reconnect for a long time, and see whether the hubs' use of resources levels off
    Soak(soak::Options),
    /// Have one real agent probe many HTTP targets on loopback
    Probes(probes::Options),
    /// Place many apps on three kind clusters and drain one, beside the same writes sent directly
    Kind(kind::Options),
}

#[derive(Clone, Copy, ValueEnum)]
enum Output {
    Text,
    Json,
}

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    match run(Cli::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(Cli { bench, binary, output }: Cli) -> Result<()> {
    let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, most_files, most_files)?;
    let binary = &binary.unwrap_or(std::env::current_exe()?.with_file_name("outrigger")).canonicalize()?;
    let report = tokio::runtime::Runtime::new()?.block_on(async {
        match bench {
            Bench::Fleet(options) => {
                outrigger_demo::unless_interrupted(fleet::measure(binary, options)).await
            }
            Bench::Soak(options) => outrigger_demo::unless_interrupted(soak::measure(binary, options)).await,
            Bench::Probes(options) => {
                outrigger_demo::unless_interrupted(probes::measure(binary, options)).await
            }
            Bench::Kind(options) => kind::measure(binary, options).await,
        }
    })?;
    match output {
        Output::Text => print!("{report}"),
        Output::Json => println!("{:#}", report.to_json()),
    }
    let missed = report.missed();
    ensure!(missed.is_empty(), "missed the target for {}", missed.join(", "));
    Ok(())
}
