//! The figures, and the targets that they meet or miss.

use std::{collections::BTreeMap, fmt};

use serde::Serialize;

pub const PLAIN: &str = "outrigger";
pub const NEAREST: &str = "outrigger, nearest";
pub const WEIGHTED: &str = "outrigger, weighted";
pub const COREDNS: &str = "coredns";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    pub queries_a_second: f64,
    pub cpu_micros_a_query: f64,
    pub p99_micros: f64,
}

impl Row {
    pub fn median(samples: &[Self]) -> Self {
        let of = |figure: fn(&Self) -> f64| {
            let mut figures = Vec::from_iter(samples.iter().map(figure));
            figures.sort_by(f64::total_cmp);
            figures[figures.len() / 2]
        };
        Self {
            queries_a_second: of(|row| row.queries_a_second),
            cpu_micros_a_query: of(|row| row.cpu_micros_a_query),
            p99_micros: of(|row| row.p99_micros),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Churn {
    pub records_a_second: f64,
    pub queries: u64,
    pub lost: u64,
    /// Those whose addresses were read. Of the rest, only the code was.
    pub compared: u64,
    pub wrong: u64,
}

#[derive(Serialize)]
pub struct Report {
    servers: BTreeMap<&'static str, Row>,
    churn: Churn,
    targets: Vec<(String, bool)>,
}

impl Report {
    pub fn new(servers: BTreeMap<&'static str, Row>, churn: Churn) -> Self {
        let cpu = |name| servers[name].cpu_micros_a_query;
        let peers = servers.keys().filter(|name| !name.starts_with(PLAIN));
        let best = peers.map(|name| cpu(*name)).fold(f64::INFINITY, f64::min);
        let ratios = [
            ("the best of the others", cpu(PLAIN) / best, 1.0),
            ("CoreDNS", cpu(PLAIN) / cpu(COREDNS), 1.0 / 3.0),
            ("plain, when weighted", cpu(WEIGHTED) / cpu(PLAIN), 1.2),
            ("plain, when nearest", cpu(NEAREST) / cpu(PLAIN), 1.2),
        ];
        let mut targets = Vec::from(ratios.map(|(what, ratio, most)| {
            (format!("CPU time a query is {ratio:.2} of {what}; at most {most:.2}"), ratio <= most)
        }));
        let Churn { records_a_second, queries, lost, compared, wrong } = churn;
        targets.push((
            format!(
                "{records_a_second:.0} records a second changed under {queries} queries, and {compared} more whose addresses were read: {lost} lost, {wrong} wrong"
            ),
            records_a_second >= 1000.0 && lost + wrong == 0,
        ));
        Self { servers, churn, targets }
    }

    pub fn is_met(&self) -> bool {
        self.targets.iter().all(|(_, is_met)| *is_met)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "{:<22}{:>12}{:>16}{:>10}", "SERVER", "QUERIES/S", "CPU µs/QUERY", "P99 µs")?;
        for (name, Row { queries_a_second, cpu_micros_a_query, p99_micros }) in &self.servers {
            writeln!(out, "{name:<22}{queries_a_second:>12.0}{cpu_micros_a_query:>16.2}{p99_micros:>10.0}")?;
        }
        let verdict = |is_met| if is_met { "met" } else { "MISSED" };
        self.targets.iter().try_for_each(|(text, is_met)| write!(out, "\n{:<8}{text}", verdict(*is_met)))
    }
}
