//! The tables that end a run, and whether it succeeded.

use std::{fmt, path::PathBuf};

use anyhow::{Result, ensure};
use outrigger_promises::{Judgement, Millis, Promise};

use super::{Trial, against_bound, word};
use crate::Bug;

/// Of each failed scenario, in the closing message. Its report has all.
const MOST_FAILURES: usize = 3;

#[derive(Default)]
pub struct Summary(Vec<Row>);

struct Row {
    name: String,
    remark: Option<String>,
    length: Millis,
    judgement: Judgement,
    report: PathBuf,
}

impl Summary {
    pub(crate) fn add(&mut self, trial: Trial, report: PathBuf) {
        let Trial { name, remark, history, judgement, .. } = trial;
        self.0.push(Row { name, remark, length: history.length, judgement, report });
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub fn has_results(&self) -> bool {
        !self.0.is_empty()
    }

    /// The error says what broke.
    pub fn check_passed(&self) -> Result<String> {
        let failed = Vec::from_iter(self.0.iter().filter_map(|row| {
            let failures = row.judgement.failures();
            let lines = failures.iter().take(MOST_FAILURES).map(|failure| format!("\n    {failure}"));
            let lines = String::from_iter(lines);
            (!lines.is_empty()).then(|| format!("\n  {} ({}){lines}", row.name, row.report.display()))
        }));
        ensure!(failed.is_empty(), "{} of {} failed:{}", failed.len(), self.0.len(), failed.concat());
        Ok(format!("All {} passed.", self.0.len()))
    }

    /// With a deliberate bug, every scenario must have found its promise broken.
    pub fn check_caught(&self, bug: Bug) -> Result<String> {
        let Bug { name, breaks, .. } = bug;
        let mut lines = Vec::new();
        for row in &self.0 {
            ensure!(
                row.judgement.is_broken(breaks),
                "{} did not find `{breaks}` broken by the bug {name}; was the binary built with `--features bugs`?",
                row.name
            );
            let failures = row.judgement.failures().into_iter();
            let evidence = failures.filter(|failure| failure.starts_with(&format!("`{breaks}`"))).take(1);
            lines.extend(evidence.map(|failure| format!("{} caught the bug {name}: {failure}", row.name)));
        }
        ensure!(!lines.is_empty(), "no scenario ran");
        Ok(lines.join("\n"))
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cell = |promise: Promise, text: &str| format!(" {text:<0$}", promise.to_string().len() + 1);
        let header = Promise::ALL.map(|promise| cell(promise, &promise.to_string())).concat();
        writeln!(formatter, "{:<18}{}", "", header.trim_end())?;
        for Row { name, judgement, .. } in &self.0 {
            let cells = judgement.promises.iter().map(|(promise, outcome)| cell(*promise, word(outcome)));
            writeln!(formatter, "{name:<18}{}", String::from_iter(cells).trim_end())?;
        }

        writeln!(
            formatter,
            "\n{:<18} result  seconds  moves  requests  failed  fault to DNS, of the bound",
            ""
        )?;
        for Row { name, length, judgement, .. } in &self.0 {
            let Judgement { moves, recoveries, requests, failed_requests, .. } = judgement;
            let result = if judgement.failures().is_empty() { "passed" } else { "FAILED" };
            let times = match recoveries.iter().max_by_key(|recovery| recovery.took) {
                Some(slowest) if recoveries.len() > 2 => {
                    format!("{}, the slowest of {}", against_bound(slowest), recoveries.len())
                }
                Some(_) => Vec::from_iter(recoveries.iter().map(against_bound)).join(", "),
                None => "-".to_owned(),
            };
            let (seconds, moves) = (length / 1000, moves.len());
            writeln!(
                formatter,
                "{name:<18} {result}{seconds:>9}{moves:>7}{requests:>10}{failed_requests:>8}  {times}"
            )?;
        }
        for Row { name, remark, .. } in &self.0 {
            if let Some(remark) = remark {
                writeln!(formatter, "{name}: {remark}")?;
            }
        }
        Ok(())
    }
}
