//! From single probes to a result: one success passes, a run of failures fails.

use outrigger_model::session::ProbeResult;
use outrigger_model::{Moment, ProbeTiming};

pub struct Sample {
    pub started: Moment,
    pub finished: Moment,
    pub eager: bool,
    pub outcome: Result<(), String>,
}

pub struct Tally {
    timing: ProbeTiming,
    result: Option<ProbeResult>,
    /// When the latest successful probe started.
    last_success: Option<Moment>,
    run: Option<Run>,
}

/// The failures since the last success.
struct Run {
    began: Moment,
    length: u32,
    steady: u32,
    last_cause: String,
}

impl Tally {
    pub fn new(timing: ProbeTiming) -> Self {
        Self { timing, result: None, last_success: None, run: None }
    }

    pub fn passes(&self) -> bool {
        matches!(self.result, Some(ProbeResult::Pass | ProbeResult::Faltering))
    }

    pub fn result(&self) -> Option<&ProbeResult> {
        self.result.as_ref()
    }

    pub fn record(&mut self, sample: Sample) {
        // Probes overlap, so a slow failure can arrive after the success that outdates it.
        if self.last_success > Some(sample.started) {
            return;
        }
        let Err(cause) = sample.outcome else {
            *self = Self {
                result: Some(ProbeResult::Pass),
                last_success: Some(sample.started),
                ..Self::new(self.timing)
            };
            return;
        };
        let run = self.run.get_or_insert(Run {
            began: sample.started,
            length: 0,
            steady: 0,
            last_cause: String::new(),
        });
        run.length = run.length.saturating_add(1);
        run.steady = run.steady.saturating_add(u32::from(!sample.eager));
        let repeated = std::mem::replace(&mut run.last_cause, cause.clone()) == cause;
        // Probing more often must not make a site fail sooner.
        let ProbeTiming { interval, failures, .. } = self.timing;
        let lasted = sample.finished.since(run.began) >= interval.saturating_mul(failures);
        let failed = run.steady >= failures || (run.length >= failures && lasted);
        // A cause is replaced only by one that repeats, since each change is sent to every hub.
        if failed && (repeated || !matches!(self.result, Some(ProbeResult::Fail { .. }))) {
            self.result = Some(ProbeResult::Fail { cause });
        } else if self.passes() {
            self.result = Some(ProbeResult::Faltering);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// Each sample is its start and its length in milliseconds, and its cause of failure or "".
    fn decide(eager: bool, samples: &[(u64, u64, &str)]) -> String {
        let mut tally = Tally::new(ProbeTiming::default());
        let at = |milliseconds| Moment(Duration::from_millis(milliseconds));
        for &(start, length, cause) in samples {
            let outcome = if cause.is_empty() { Ok(()) } else { Err(cause.to_owned()) };
            tally.record(Sample { started: at(start), finished: at(start + length), eager, outcome });
        }
        match tally.result() {
            None => "undecided".into(),
            Some(ProbeResult::Pass) => "pass".into(),
            Some(ProbeResult::Faltering) => "faltering".into(),
            Some(ProbeResult::Fail { cause }) => cause.clone(),
        }
    }

    #[test]
    fn three_failures_in_a_row_fail_and_one_success_passes() {
        let cases: [(&[&str], &str); 8] = [
            (&["a", "a"], "undecided"),
            (&[""], "pass"),
            (&["", "a", "a"], "faltering"),
            (&["", "a", "a", "a"], "a"),
            (&["a", "a", "", "a", "a"], "faltering"),
            (&["a", "a", "a", ""], "pass"),
            (&["a", "a", "a", "b"], "a"),
            (&["a", "a", "a", "b", "b"], "b"),
        ];
        for (causes, expected) in cases {
            let samples: Vec<_> =
                (0..).zip(causes).map(|(second, cause)| (second * 1000, 1, *cause)).collect();
            assert_eq!(decide(false, &samples), expected, "{causes:?}");
        }
    }

    #[test]
    fn eager_probes_take_three_seconds_to_fail() {
        let refusals: Vec<_> = (0..=30).map(|tick| (tick * 100, 1, "refused")).collect();
        assert_eq!(decide(true, &refusals[..30]), "undecided");
        assert_eq!(decide(true, &refusals), "refused");
    }

    #[test]
    fn a_failure_that_began_before_a_success_does_not_count() {
        let late = [(500, 1, ""), (0, 1000, "slow"), (1500, 1, "a"), (2500, 1, "a")];
        assert_eq!(decide(false, &late), "faltering");
    }
}
