//! From single probes to a result: one success passes, a run of failures fails. Pure.

use outrigger_model::{Moment, ProbeResult, timers};

pub struct Sample {
    pub started: Moment,
    pub finished: Moment,
    pub eager: bool,
    pub outcome: Result<(), String>,
}

#[derive(Default)]
pub struct Tally {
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
    pub fn result(&self) -> Option<&ProbeResult> {
        self.result.as_ref()
    }

    pub fn record(&mut self, sample: Sample) {
        // Probes overlap, so a slow failure can arrive after the success that outdates it.
        if self.last_success > Some(sample.started) {
            return;
        }
        let Err(cause) = sample.outcome else {
            *self = Self { result: Some(ProbeResult::Pass), last_success: Some(sample.started), run: None };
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
        let lasted = sample.finished.since(run.began) >= timers::PROBE_INTERVAL * timers::PROBE_FAILURES;
        let failed = run.steady >= timers::PROBE_FAILURES || (run.length >= timers::PROBE_FAILURES && lasted);
        // A cause is replaced only by one that repeats, since each change is sent to every hub.
        if failed && (repeated || !matches!(self.result, Some(ProbeResult::Fail { .. }))) {
            self.result = Some(ProbeResult::Fail { cause });
        }
    }
}
