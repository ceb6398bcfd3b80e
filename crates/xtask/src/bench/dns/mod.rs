//! `cargo xtask bench dns`: a whole hub beside gdnsd, Knot and CoreDNS, on the same names and the same core.

mod hub;
mod load;
mod report;
mod servers;

use std::{collections::BTreeMap, fs, path::Path, time::Duration};

use anyhow::{Result, ensure};
use outrigger_demo::{progress, tool};
use tokio::time::Instant;

pub use self::report::Report;
use self::{
    hub::{APPS, Hub, Traffic},
    report::{Churn, NEAREST, PLAIN, Row, WEIGHTED},
};

const NAMES: usize = 10_000;
const DOMAIN: &str = "bench.test";
/// The two sites of every name.
const SITES: [[u8; 4]; 2] = [[127, 0, 0, 21], [127, 0, 0, 22]];
/// A little over the target, so that the time to serve the last change does not pull the rate below it.
const CHANGES_A_SECOND: f64 = 1200.0;

fn hostname(number: usize) -> String {
    format!("app-{number}.{DOMAIN}")
}

pub fn require_tools() -> Result<()> {
    ensure!(std::thread::available_parallelism()?.get() >= 2, "this needs two cores");
    tool::require(&[
        ("dnsperf", "the dnsperf package"),
        ("gdnsd", "the gdnsd package"),
        ("knotd", "the knot package"),
        ("coredns", "https://coredns.io"),
        ("taskset", "the util-linux package"),
    ])
}

pub async fn measure(binary: &Path, rounds: u16) -> Result<Report> {
    let dir = tempfile::tempdir()?;
    let queries = dir.path().join("queries");
    // 7919 is prime, so this visits every name, and no two in the order in which they are stored.
    let lines = (0..NAMES).map(|turn| hostname(turn * 7919 % NAMES) + " A\n");
    fs::write(&queries, String::from_iter(lines))?;

    progress("starting the servers");
    let (hub, peers) = (Hub::start(binary, dir.path()).await?, servers::peers(dir.path()).await?);
    let mut samples = BTreeMap::<_, Vec<_>>::new();
    // Each takes its turn in every round, so that a change in the machine's speed falls on all.
    for round in 1..=rounds {
        for (name, traffic) in
            [(PLAIN, Traffic::All), (NEAREST, Traffic::Nearest), (WEIGHTED, Traffic::Weighted)]
        {
            hub.serve(traffic).await?;
            progress(format!("round {round}: {name}"));
            samples.entry(name).or_default().push(load::sample(&hub.server, &queries).await?);
        }
        for (name, server) in &peers {
            progress(format!("round {round}: {name}"));
            samples.entry(name).or_default().push(load::sample(server, &queries).await?);
        }
    }
    progress("changing every record under load");
    let rows = samples.into_iter().map(|(name, samples)| (name, Row::median(&samples))).collect();
    Ok(Report::new(rows, churn(&hub, &queries).await?))
}

/// Moves every name from the first site to the second, app by app.
async fn churn(hub: &Hub, queries: &Path) -> Result<Churn> {
    hub.serve(Traffic::Only(0)).await?;
    let (start, length) = (Instant::now(), Duration::from_secs_f64(NAMES as f64 / CHANGES_A_SECOND));
    let change = async {
        for app in 0..APPS {
            tokio::time::sleep_until(start + length.mul_f64(app as f64 / APPS as f64)).await;
            hub.declare(app, Traffic::Only(1))?;
        }
        anyhow::Ok(())
    };
    let (load, watched, ()) = tokio::try_join!(
        load::dnsperf(&hub.server, queries, length.as_secs() + 2, ""),
        load::watch_the_move(hub.server.address),
        change
    )?;
    Ok(Churn {
        records_a_second: NAMES as f64 / (watched.ended - start).as_secs_f64(),
        queries: load.completed + load.lost,
        lost: load.lost + watched.lost,
        compared: watched.compared,
        wrong: load.completed - load.successes + watched.wrong,
    })
}
