//! When writes resume, after a partition and in a switchover, on the default lease.

use std::{fmt, time::Duration};

use anyhow::{Context, Result, ensure};
use outrigger_demo::Fleet;
use outrigger_promises::{Millis, Seconds};
use serde::Serialize;

use super::{Script, WRITER_SCENARIOS, WriterScenario, outcome::Times};
use crate::stage::Stage;

const DEFAULT_LEASE: Duration = Duration::from_secs(30);

#[derive(Serialize)]
pub struct WriterReport {
    pub cases: Vec<Case>,
    pub met: bool,
}

#[derive(Serialize)]
pub struct Case {
    name: &'static str,
    /// For `dns_ms` less `pods_ms`.
    target_ms: Millis,
    runs: Vec<Times>,
}

pub async fn measure_writers(fleet: &Fleet, runs: u16) -> Result<WriterReport> {
    let (stage, mut cases) = (Stage::new(fleet), Vec::new());
    for (name, script, target_ms) in
        [("writer-partition", Script::Partition, 40_000), ("writer-switchover", Script::Switchover, 3000)]
    {
        let known = WRITER_SCENARIOS
            .into_iter()
            .find(|scenario| scenario.name == name)
            .context("no such scenario")?;
        let mut case = Case { name, target_ms, runs: Vec::new() };
        for _ in 0..runs {
            let (outcome, _) = WriterScenario { script, lease: DEFAULT_LEASE, ..known }.run(&stage).await?;
            ensure!(outcome.failures().is_empty(), "{name} failed: {}", outcome.failures().join("; "));
            case.runs.push(outcome.times.context("the move was not timed")?);
        }
        cases.push(case);
    }
    let met = cases.iter().all(|case| case.runs.iter().all(|run| run.dns_ms - run.pods_ms <= case.target_ms));
    Ok(WriterReport { cases, met })
}

impl fmt::Display for WriterReport {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "{:<20}{:>11}{:>11}{:>11}{:>11}{:>11}",
            "", "to writes", "to DNS", "in pods", "the rest", "target"
        )?;
        for Case { name, target_ms, runs } in &self.cases {
            for &Times { dns_ms, pods_ms, writes_ms } in runs {
                let cells = [writes_ms, dns_ms, pods_ms, dns_ms - pods_ms, *target_ms]
                    .map(|time| format!("{:>11}", Seconds(time)));
                write!(formatter, "\n{name:<20}{}", cells.concat())?;
            }
        }
        Ok(())
    }
}
