//! The project's own tasks: `cargo xtask --help`.

mod bench;
mod cargo;
mod chaos;
mod chart;
mod checks;
mod compat;
mod fleet;
mod generate;
mod pinned;

use std::{collections::BTreeMap, path::PathBuf, process::ExitCode};

use anyhow::{Context, Result};
use clap::{Parser, Subcommand};

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Write the CRDs, their reference, the kustomize bases, the OLM bundles and the compatibility baseline
    Generate {
        /// Write nothing, and fail if the files differ from their sources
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
    /// Run the tests against BIND, Knot and Unbound, and with wrong clocks, on loopback; one needs port 53, and so root
    Dns,
    /// Run the tests of the live page in Chromium, and of the metrics and alerts in Prometheus
    Monitoring,
    /// Inflict faults on three kind clusters, and judge what clients saw
    Chaos(chaos::Options),
    /// Take apps through their life on three kind clusters, and compare their objects with kubectl's
    Apps {
        /// Each holds one app's plain manifests
        #[arg(required = true)]
        files: Vec<PathBuf>,
        #[command(flatten)]
        fleet: fleet::OnKind,
    },
    /// Measure against the project's targets
    #[command(subcommand)]
    Bench(Bench),
    /// Run every check: format, lints, generated files, compatibility, dependencies, tests, DNS servers, monitoring, simulation, e2e and two chaos scenarios
    Ci,
}

#[derive(Subcommand)]
enum Bench {
    /// Time failovers on three kind clusters, on default timers
    Failover(bench::Options),
    /// Time a PostgreSQL writer's moves on three kind clusters
    Writer(bench::Options),
    /// Load a hub's name server, gdnsd, Knot and CoreDNS with dnsperf
    Dns(bench::DnsOptions),
    /// Load three hubs with a large fleet, kill the leader, and lose a region
    Fleet(Load),
    /// See whether the hubs' memory, disk, tasks and open files level off under constant change
    Soak(Load),
    /// Have one real agent probe many HTTP targets
    Probes(Load),
    /// Place and drain many apps on three kind clusters, beside the same writes sent directly
    Kind(Load),
    /// Time an app's way into a member, beside `kubectl apply --server-side`
    Apply {
        /// Plain manifests, all namespaced, that name no namespace
        file: PathBuf,
        #[command(flatten)]
        options: bench::Options,
    },
}

/// For the load generator, which has its own `--help`.
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
struct Load {
    #[arg(allow_hyphen_values = true)]
    arguments: Vec<String>,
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
        Task::Dns => checks::dns(),
        Task::Monitoring => checks::monitoring(),
        Task::E2e => checks::e2e(),
        Task::Chaos(options) => chaos::run(&options),
        Task::Bench(Bench::Failover(options)) => bench::failover(&options),
        Task::Bench(Bench::Writer(options)) => bench::writer(&options),
        Task::Bench(Bench::Dns(options)) => bench::dns(&options),
        Task::Bench(Bench::Fleet(load)) => bench::load("fleet", &load.arguments),
        Task::Bench(Bench::Soak(load)) => bench::load("soak", &load.arguments),
        Task::Bench(Bench::Probes(load)) => bench::load("probes", &load.arguments),
        Task::Bench(Bench::Kind(load)) => bench::load("kind", &load.arguments),
        Task::Bench(Bench::Apply { file, options }) => bench::apply(&file, &options),
        Task::Apps { files, fleet } => fleet.run(false, async |fleet| {
            for file in files {
                let outcome = outrigger_chaos::try_app(fleet, &file).await;
                println!("{}: {}", file.display(), outcome.with_context(|| file.display().to_string())?);
            }
            Ok(())
        }),
        Task::Ci => checks::ci(),
    }
}

/// By their paths.
type Files = BTreeMap<String, String>;
