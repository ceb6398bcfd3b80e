//! The tables that end a run, and whether it succeeded.

use std::{fmt, path::PathBuf};

use anyhow::{Context, Result, ensure};
use outrigger_promises::{Judgement, Millis, Promise};

use super::{Trial, against_bound, word};
use crate::{Bug, stack, writer::Outcome};

/// Of each failed scenario, in the closing message. Its report has all.
const MOST_FAILURES: usize = 3;

#[derive(Default)]
pub struct Summary {
    rows: Vec<Row>,
    writers: Vec<(Outcome, PathBuf)>,
    stacks: Vec<(stack::Outcome, PathBuf)>,
}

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
        self.rows.push(Row { name, remark, length: history.length, judgement, report });
    }

    pub(crate) fn add_writer(&mut self, outcome: Outcome, report: PathBuf) {
        self.writers.push((outcome, report));
    }

    pub(crate) fn add_stack(&mut self, outcome: stack::Outcome, report: PathBuf) {
        self.stacks.push((outcome, report));
    }

    pub(crate) fn len(&self) -> usize {
        self.rows.len() + self.writers.len() + self.stacks.len()
    }

    pub fn has_results(&self) -> bool {
        self.len() > 0
    }

    /// Each scenario's name, report and failures.
    fn results(&self) -> impl Iterator<Item = (&str, &PathBuf, Vec<String>)> {
        let rows = self.rows.iter().map(|row| (row.name.as_str(), &row.report, row.judgement.failures()));
        let writers = self.writers.iter().map(|(outcome, report)| (outcome.name, report, outcome.failures()));
        let stacks = self.stacks.iter().map(|(outcome, report)| (stack::NAME, report, outcome.failures()));
        rows.chain(writers).chain(stacks)
    }

    /// The error says what broke.
    pub fn check_passed(&self) -> Result<String> {
        let failed = Vec::from_iter(self.results().filter_map(|(name, report, failures)| {
            let lines = failures.iter().take(MOST_FAILURES).map(|failure| format!("\n    {failure}"));
            let lines = String::from_iter(lines);
            (!lines.is_empty()).then(|| format!("\n  {name} ({}){lines}", report.display()))
        }));
        ensure!(failed.is_empty(), "{} of {} failed:{}", failed.len(), self.len(), failed.concat());
        Ok(format!("All {} passed.", self.len()))
    }

    /// With a deliberate bug, every scenario must have found its promise broken.
    pub fn check_caught(&self, Bug { name: bug, breaks, .. }: Bug) -> Result<String> {
        ensure!(self.has_results(), "no scenario ran");
        let lines = self.results().map(|(name, _, failures)| {
            let evidence = failures.iter().find(|failure| failure.starts_with(&format!("`{breaks}`")));
            evidence.map(|failure| format!("{name} caught the bug {bug}: {failure}")).with_context(|| {
                format!("{name} did not find `{breaks}` broken by the bug {bug}; was the binary built with `--features bugs`?")
            })
        });
        Ok(lines.collect::<Result<Vec<_>>>()?.join("\n"))
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (outcome, _) in &self.stacks {
            writeln!(formatter, "{outcome}")?;
        }
        if !self.writers.is_empty() {
            writeln!(formatter, "{}", Outcome::HEADER)?;
            self.writers.iter().try_for_each(|(outcome, _)| writeln!(formatter, "{outcome}"))?;
            writeln!(formatter)?;
        }
        if self.rows.is_empty() {
            return Ok(());
        }
        let cell = |promise: Promise, text: &str| format!(" {text:<0$}", promise.to_string().len() + 1);
        let header = Promise::ALL.map(|promise| cell(promise, &promise.to_string())).concat();
        writeln!(formatter, "{:<18}{}", "", header.trim_end())?;
        for Row { name, judgement, .. } in &self.rows {
            let cells = judgement.promises.iter().map(|(promise, outcome)| cell(*promise, word(outcome)));
            writeln!(formatter, "{name:<18}{}", String::from_iter(cells).trim_end())?;
        }

        writeln!(
            formatter,
            "\n{:<18} result  seconds  moves  requests  failed  fault to DNS, of the bound",
            ""
        )?;
        for Row { name, length, judgement, .. } in &self.rows {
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
        for Row { name, remark, .. } in &self.rows {
            if let Some(remark) = remark {
                writeln!(formatter, "{name}: {remark}")?;
            }
        }
        Ok(())
    }
}
