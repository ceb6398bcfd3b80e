//! One scenario's outcome, and the two files that it leaves.

mod summary;
mod timeline;

use std::{
    fmt, fs,
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::{Context, Result};
use outrigger_promises::{Expectations, History, Judgement, Outcome, Recovery, Seconds};
use outrigger_wire::admin::Event;
use serde::Serialize;

pub use summary::Summary;

/// One app's part in one run of a scenario.
pub struct Trial {
    pub name: String,
    pub about: &'static str,
    pub remark: Option<String>,
    pub started: SystemTime,
    pub expectations: Expectations,
    pub history: History,
    /// The hubs' own account. It is for the reader, and is not judged.
    pub events: Vec<Event>,
    pub judgement: Judgement,
}

impl Trial {
    pub fn failures(&self) -> Vec<String> {
        self.judgement.failures()
    }

    pub fn headline(&self) -> String {
        let (name, seconds) = (&self.name, self.history.length / 1000);
        match self.failures().first() {
            None => format!("{name} passed in {seconds} s"),
            Some(failure) => format!("{name} FAILED in {seconds} s: {failure}"),
        }
    }
}

/// Returns the path of the report. The history is beside it.
pub fn write(dir: &Path, number: usize, trial: &Trial, logs: &str) -> Result<PathBuf> {
    #[derive(Serialize)]
    struct Evidence<'a> {
        expectations: &'a Expectations,
        history: &'a History,
    }
    let path = dir.join(format!("{number:02}-{}.txt", trial.name));
    let evidence =
        serde_json::to_vec(&Evidence { expectations: &trial.expectations, history: &trial.history })?;
    let logs = if logs.is_empty() { String::new() } else { format!("\nLogs\n{logs}") };
    fs::create_dir_all(dir)
        .and_then(|()| fs::write(&path, format!("{trial}{logs}")))
        .and_then(|()| fs::write(path.with_extension("json"), evidence))
        .with_context(|| format!("could not write {}", path.display()))?;
    Ok(path)
}

pub fn word(outcome: &Outcome) -> &'static str {
    match outcome {
        Outcome::Held => "held",
        Outcome::Broken(_) => "BROKEN",
        Outcome::NotExercised => "-",
    }
}

fn against_bound(recovery: &Recovery) -> String {
    let bound = recovery.bound.map(|bound| format!(" of {}", Seconds(bound))).unwrap_or_default();
    format!("{}{bound}", Seconds(recovery.took))
}

impl fmt::Display for Trial {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Judgement { promises, moves, recoveries, requests, failed_requests, .. } = &self.judgement;
        writeln!(formatter, "{}, with {}: {}", self.name, self.history.app, self.about)?;
        if let Some(remark) = &self.remark {
            writeln!(formatter, "{remark}")?;
        }
        let failures = self.failures();
        writeln!(formatter, "\n{}", if failures.is_empty() { "Passed" } else { "FAILED" })?;
        for failure in failures {
            writeln!(formatter, "  {failure}")?;
        }
        writeln!(formatter, "\nPromises (-: not exercised)")?;
        for (promise, outcome) in promises {
            writeln!(formatter, "  {promise:<19}{}", word(outcome))?;
        }
        writeln!(formatter, "\nMoves: {}; expected {}", moves.len(), self.expectations.moves)?;
        for recovery in recoveries {
            let (from, failed) = (&recovery.from, Seconds(recovery.failed));
            writeln!(
                formatter,
                "  {from} failed at {failed}, and DNS left it in {}",
                against_bound(recovery)
            )?;
        }
        writeln!(formatter, "Requests: {requests}, of which {failed_requests} failed")?;
        writeln!(formatter, "Acknowledged writes: {}\n\nTimeline", self.history.writes.len())?;
        for (at, who, what) in timeline::lines(self) {
            writeln!(formatter, "{:>10}  {who:<9}{what}", Seconds(at))?;
        }
        Ok(())
    }
}
