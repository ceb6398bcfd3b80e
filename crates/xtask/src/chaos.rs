//! `cargo xtask chaos`: faults on kind clusters, judged against the promises.

use std::{fs, path::PathBuf, process, time::Duration};

use anyhow::{Context, Result, ensure};
use clap::Args;
use jiff::{SignedDuration, Timestamp};
use outrigger_chaos::{
    Bug, REAL_STACK, REAL_STACK_ABOUT, Release, SCENARIOS, SHOP_PROGRAMS, Scenario, Suite, Summary,
    WRITER_SCENARIOS, WriterScenario,
};
use outrigger_demo::{
    Fleet,
    tool::{self, DOCKER, HELM, KIND, KUBECTL},
};

use crate::{cargo, chart::CHART, pinned};

const RANDOM_DURATION: Duration = Duration::from_secs(600);

#[derive(Args)]
#[command(after_help = "Examples:
  cargo xtask chaos region-kill agent-kill
  cargo xtask chaos random --seed 7 --duration 30m
  cargo xtask chaos --bug silence-is-failure agent-kill")]
pub struct Options {
    /// Which to run; with none, all but `timing`, `rolling-upgrade` and `random`
    #[arg(value_name = "SCENARIO")]
    scenarios: Vec<String>,
    /// List the scenarios, and run none
    #[arg(long, exclusive = true)]
    list: bool,
    /// For `random`: what to draw the faults from [default: a new one]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// For `random`: how long to go on starting faults [default: 10m]
    #[arg(long, value_parser = parse_duration)]
    duration: Option<Duration>,
    /// How many passes to make
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    repeat: u32,
    /// Test this binary, in place of a fresh build
    #[arg(long)]
    binary: Option<PathBuf>,
    /// For `rolling-upgrade`: start from this build of the last release, in place of one from the git history
    #[arg(long, value_name = "BINARY")]
    from_binary: Option<PathBuf>,
    /// Where to make this run's folder of reports [default: target/chaos]
    #[arg(long, value_name = "DIR")]
    reports: Option<PathBuf>,
    /// Use the fleet in this folder, or start one there, and leave it up for `outrigger demo down`
    #[arg(long)]
    dir: Option<PathBuf>,
    /// Give the hubs a deliberate bug, and succeed only if its promise is found broken
    #[arg(long, value_name = "NAME", value_parser = Bug::named)]
    bug: Option<Bug>,
}

fn parse_duration(text: &str) -> Result<Duration> {
    let duration = text.parse::<SignedDuration>().ok().filter(SignedDuration::is_positive);
    Ok(duration.context("expected a time such as 90s or 30m")?.unsigned_abs())
}

pub fn run(options: &Options) -> Result<()> {
    if options.list {
        let extras = [Scenario::TIMING, Scenario::ROLLING_UPGRADE, Scenario::random(0, RANDOM_DURATION)];
        for Scenario { name, about, moves, .. } in SCENARIOS.into_iter().chain(extras) {
            println!("{name:<21}{moves:<18}{about}");
        }
        for WriterScenario { name, about, moves, .. } in WRITER_SCENARIOS {
            println!("{name:<21}{:<18}{about}", if moves { "the writer moves" } else { "the writer stays" });
        }
        println!("{REAL_STACK:<21}{:<18}{REAL_STACK_ABOUT}", "the writer moves");
        return Ok(());
    }
    let reports = options.reports.clone().unwrap_or_else(|| cargo::workspace().join("target/chaos"));
    let reports = reports.join(format!("{}-{}", Timestamp::now().strftime("%Y%m%d-%H%M%S"), process::id()));
    let Chosen { scenarios, writers, real_stack } = choose(options)?;
    let is_upgrade = scenarios.iter().any(|scenario| scenario.name == Scenario::ROLLING_UPGRADE.name);
    ensure!(
        !is_upgrade || (options.scenarios.len() == 1 && options.repeat == 1 && options.dir.is_none()),
        "`rolling-upgrade` starts a fleet of its own, so run it alone, once, and without --dir"
    );
    ensure!(is_upgrade || options.from_binary.is_none(), "--from-binary is for `rolling-upgrade`");
    let chart = cargo::workspace().join(CHART);
    let release = is_upgrade.then(|| binary(options)).transpose()?.map(|binary| Release { binary, chart });
    let suite =
        Suite { scenarios, writers, real_stack, passes: options.repeat, bug: options.bug, release, reports };
    tool::require(&[DOCKER, KIND, KUBECTL, HELM])?;
    if real_stack || is_upgrade {
        tool::require(&SHOP_PROGRAMS)?;
    }
    fs::create_dir_all(&suite.reports)
        .with_context(|| format!("could not create {}", suite.reports.display()))?;

    let mut summary = Summary::default();
    let finished = tokio::runtime::Runtime::new()?.block_on(on_a_fleet(options, &suite, &mut summary));
    if summary.has_results() {
        println!("\n{summary}\nThe reports are in {}", suite.reports.display());
        fs::write(suite.reports.join("summary.txt"), summary.to_string())?;
    }
    let verdict = options.bug.map_or_else(|| summary.check_passed(), |bug| summary.check_caught(bug));
    match (finished, verdict) {
        (Ok(()), verdict) => println!("{}", verdict?),
        (Err(error), Err(failures)) if summary.has_results() => anyhow::bail!("{error:#}; {failures:#}"),
        (Err(error), _) => return Err(error),
    }
    Ok(())
}

struct Chosen {
    scenarios: Vec<Scenario>,
    writers: Vec<WriterScenario>,
    real_stack: bool,
}

fn choose(options: &Options) -> Result<Chosen> {
    let has_random = options.scenarios.iter().any(|name| name == "random");
    ensure!(
        has_random || (options.seed.is_none() && options.duration.is_none()),
        "--seed and --duration are for the scenario `random`"
    );
    let named = |name: &str| match name {
        "random" => {
            let seed = options.seed.unwrap_or_else(|| Timestamp::now().as_second().unsigned_abs());
            Ok(Scenario::random(seed, options.duration.unwrap_or(RANDOM_DURATION)))
        }
        name => Scenario::named(name),
    };
    let names = match (options.scenarios.is_empty(), options.bug) {
        (true, None) => {
            return Ok(Chosen {
                scenarios: SCENARIOS.to_vec(),
                writers: WRITER_SCENARIOS.to_vec(),
                real_stack: true,
            });
        }
        (true, Some(bug)) => vec![bug.caught_by],
        (false, _) => options.scenarios.iter().map(String::as_str).collect(),
    };
    let mut chosen = Chosen { scenarios: Vec::new(), writers: Vec::new(), real_stack: false };
    for name in names {
        if name == REAL_STACK {
            chosen.real_stack = true;
        } else if let Some(writer) = WRITER_SCENARIOS.into_iter().find(|scenario| scenario.name == name) {
            chosen.writers.push(writer);
        } else {
            chosen.scenarios.push(named(name)?);
        }
    }
    Ok(chosen)
}

async fn on_a_fleet(options: &Options, suite: &Suite, summary: &mut Summary) -> Result<()> {
    if suite.release.is_some() {
        let dir = tempfile::tempdir()?;
        let fleet = pinned::start_fleet(dir.path(), options.from_binary.as_deref()).await?;
        return fleet.run_then_down(suite.run(&fleet, summary)).await;
    }
    let Some(dir) = &options.dir else {
        // The run also uses it as the command line, and a build meanwhile must not change that.
        let aside = tempfile::tempdir()?;
        let (built, binary) = (binary(options)?, aside.path().join("outrigger"));
        fs::copy(&built, &binary).with_context(|| format!("could not read {}", built.display()))?;
        let fleet = Fleet::up_apart(&binary, None).await?;
        return fleet.run_then_down(suite.run(&fleet, summary)).await;
    };
    let fleet = if Fleet::exists_in(dir) {
        ensure!(
            options.binary.is_none(),
            "the fleet in {0} has its binary already; leave out --binary, or run `outrigger demo down --dir {0}`",
            dir.display()
        );
        Fleet::open(dir)?
    } else {
        Fleet::up_apart(&binary(options)?, Some(dir)).await?
    };
    ensure!(!fleet.is_simulated(), "the fleet in {} is simulated; choose another --dir", dir.display());
    suite.run_and_tidy(&fleet, summary).await
}

fn binary(options: &Options) -> Result<PathBuf> {
    let features = if options.bug.is_some() { " --features outrigger/bugs" } else { "" };
    let build = || cargo::build_with(&format!("--workspace --bin outrigger{features}"));
    options.binary.clone().map_or_else(build, Ok)
}
