//! The table of verdicts, and each run's timeline.

use std::fmt;

use outrigger_promises::{
    Millis, Promise, Request, Seconds,
    stack::{History, Verdict},
};
use outrigger_wire::admin::Event;

use crate::report::word;

const COLUMNS: [Promise; 4] = [Promise::Recovers, Promise::KeepsData, Promise::Once, Promise::OneWriter];

pub struct Run {
    pub name: &'static str,
    pub verdict: Verdict,
    pub history: History,
    pub notes: Vec<(Millis, String)>,
    /// The hubs' own account. It is for the reader, and is not judged.
    pub events: Vec<Event>,
}

impl Run {
    /// Each line has a time, who saw it, and what. What came before the run is shown at its start.
    fn timeline(&self) -> Vec<(Millis, &'static str, String)> {
        let history = &self.history;
        let mut lines = Vec::from_iter(self.notes.iter().map(|(at, what)| (*at, "SCRIPT", what.clone())));
        for alike in history.requests.chunk_by(|one, next| one.saw == next.saw) {
            let what = match &alike[0].saw {
                Request::Served(region) => format!("{} served by {region}", alike.len()),
                Request::Failed(why) => format!("{} failed: {why}", alike.len()),
            };
            lines.push((alike[0].asked, "client", what));
        }
        for job in &history.jobs {
            let result = if job.has_succeeded { "succeeded" } else { "did not finish" };
            let time = if job.scheduled < history.began { "an earlier time" } else { "this time" };
            let what = format!("the Job for {time} {result} in {}", job.region);
            lines.push((job.scheduled.saturating_sub(history.began), "CronJob", what));
        }
        for event in &self.events {
            let time = event.time.unwrap_or_default();
            let unix_time = time.seconds * 1000 + i64::from(time.nanos / 1_000_000);
            let at = unix_time.unsigned_abs().saturating_sub(history.began);
            lines.push((at, "(event)", format!("{}: {}", event.kind, event.message)));
        }
        lines.sort_by_key(|(at, ..)| *at);
        lines
    }
}

impl fmt::Display for Run {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "Run: {}", self.name)?;
        for failure in self.verdict.failures() {
            writeln!(formatter, "  {failure}")?;
        }
        for (at, who, what) in self.timeline() {
            writeln!(formatter, "{:>10}  {who:<9}{what}", Seconds(at))?;
        }
        writeln!(formatter)
    }
}

/// The verdict of each run, by its name.
pub struct Outcome(Vec<(&'static str, Verdict)>);

impl Outcome {
    pub(super) fn of(runs: &[Run]) -> Self {
        Self(runs.iter().map(|run| (run.name, run.verdict.clone())).collect())
    }

    pub fn failures(&self) -> Vec<String> {
        self.0.iter().flat_map(|(_, verdict)| verdict.failures()).collect()
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:<16} result", super::NAME)?;
        for promise in COLUMNS {
            write!(formatter, "  {promise:<10}")?;
        }
        writeln!(formatter, "  writes  lost  times due  to writes")?;
        for (name, verdict) in &self.0 {
            let result = if verdict.failures().is_empty() { "passed" } else { "FAILED" };
            write!(formatter, "  {name:<14} {result}")?;
            for promise in COLUMNS {
                let judged = verdict.promises.iter().find(|(other, _)| *other == promise);
                write!(formatter, "  {:<10}", judged.map_or("-", |(_, outcome)| word(outcome)))?;
            }
            let Verdict { writes, lost, scheduled_times, outage, .. } = verdict;
            let outage = outage.map_or("-".to_owned(), |outage| Seconds(outage).to_string());
            writeln!(formatter, "{writes:>8}{lost:>6}{scheduled_times:>11}{outage:>11}")?;
        }
        Ok(())
    }
}
