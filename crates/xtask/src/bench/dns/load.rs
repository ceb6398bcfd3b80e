//! dnsperf, and a client that reads the answers, which dnsperf does not.

use std::{
    net::{IpAddr, SocketAddr},
    path::Path,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use outrigger_demo::{ask, tool::Tool};
use tokio::time::{Instant, sleep};

use super::{
    SITES, hostname,
    hub::{APPS, names_of},
    report::Row,
    servers::{CLIENT_CORE, Server},
};

const SECONDS: u64 = 4;
/// Latency is taken at a rate that every server can keep up, or it would only measure the queue.
const STEADY: &str = "-Q 10000 -v";

pub struct Load {
    pub completed: u64,
    pub successes: u64,
    pub lost: u64,
    a_second: f64,
    /// In seconds; only with `-v`.
    latencies: Vec<f64>,
}

pub async fn dnsperf(server: &Server, queries: &Path, seconds: u64, flags: &str) -> Result<Load> {
    let (ip, port) = (server.address.ip(), server.address.port());
    let arguments = format!("-c {CLIENT_CORE} dnsperf -s {ip} -p {port} -l {seconds} {flags} -d");
    let output = Tool::new("taskset").words(arguments).arg(queries).run().await?;
    let figure = |label: &str| {
        let text = output.rsplit_once(label).and_then(|(_, rest)| rest.split_whitespace().next());
        text.and_then(|text| text.parse::<f64>().ok()).with_context(|| format!("dnsperf printed no {label}"))
    };
    let answers = output.lines().filter(|line| line.starts_with("> NOERROR"));
    Ok(Load {
        completed: figure("Queries completed:")? as u64,
        successes: figure("NOERROR")? as u64,
        lost: figure("Queries lost:")? as u64,
        a_second: figure("Queries per second:")?,
        latencies: answers.filter_map(|line| line.rsplit(' ').next()?.parse().ok()).collect(),
    })
}

pub async fn sample(server: &Server, queries: &Path) -> Result<Row> {
    let mut latencies = dnsperf(server, queries, 2, STEADY).await?.latencies;
    latencies.sort_by(f64::total_cmp);
    let p99 = latencies.get(latencies.len() * 99 / 100).context("no query was answered")?;

    let before = server.process.cpu_time()?;
    let load = dnsperf(server, queries, SECONDS, "").await?;
    let spent = server.process.cpu_time()? - before;
    ensure!(load.successes == load.completed, "{} answered with errors", server.address);
    Ok(Row {
        queries_a_second: load.a_second,
        cpu_micros_a_query: spent.as_secs_f64() * 1e6 / load.completed as f64,
        p99_micros: p99 * 1e6,
    })
}

pub struct Watched {
    pub ended: Instant,
    pub compared: u64,
    pub lost: u64,
    pub wrong: u64,
}

/// Until every app has the second site. Any answer but one site is wrong, and so is a return to the first.
pub async fn watch_the_move(server: SocketAddr) -> Result<Watched> {
    let ([old, new], start) = (SITES.map(IpAddr::from), Instant::now());
    let (mut has_moved, mut watched) =
        ([false; APPS], Watched { ended: start, compared: 0, lost: 0, wrong: 0 });
    for turn in 0.. {
        for (app, has_moved) in has_moved.iter_mut().enumerate() {
            let names = names_of(app);
            watched.compared += 1;
            match ask(server, &hostname(names.start + turn % names.len())).await {
                Ok(reply) if reply.addresses == [new] => *has_moved = true,
                Ok(reply) => watched.wrong += u64::from(*has_moved || reply.addresses != [old]),
                Err(_) => watched.lost += 1,
            }
        }
        if !has_moved.contains(&false) {
            break;
        }
        ensure!(start.elapsed() < Duration::from_secs(180), "the changes were not served");
        sleep(Duration::from_millis(20)).await;
    }
    Ok(Watched { ended: Instant::now(), ..watched })
}
