//! When one target is probed, and what its probes add up to.

use std::time::Duration;

use outrigger_model::session::ProbeResult;
use outrigger_model::{Moment, ProbeTiming, timers::EAGER_PROBE_INTERVAL};

use crate::tally::{Sample, Tally};

/// As many as an eager target starts within a timeout.
const MAX_EAGER_OVERLAP: usize = 12;
const MAX_STEADY_OVERLAP: usize = 2;
/// A site that takes longer than this to start does not miss the second that eagerness saves.
const EAGER_FOR: Duration = Duration::from_secs(120);

pub struct Probing {
    interval: Duration,
    tally: Tally,
    eager_since: Option<Moment>,
    last_due: Option<Moment>,
}

impl Probing {
    pub fn new(timing: ProbeTiming, eager: bool, now: Moment) -> Self {
        let (interval, tally) = (timing.interval, Tally::new(timing));
        Self { interval, tally, eager_since: eager.then_some(now), last_due: None }
    }

    pub fn result(&self) -> Option<&ProbeResult> {
        self.tally.result()
    }

    pub fn record(&mut self, sample: Sample) {
        self.tally.record(sample);
    }

    pub fn is_eager(&self, now: Moment) -> bool {
        !self.tally.passes() && self.eager_since.is_some_and(|since| now.since(since) < EAGER_FOR)
    }

    /// Counted from the last start, so that slow failures are found as soon as quick ones.
    pub fn due(&self, now: Moment) -> Moment {
        let interval = if self.is_eager(now) { EAGER_PROBE_INTERVAL } else { self.interval };
        self.last_due.map_or(now, |last| last + interval)
    }

    /// Takes the turn that is due. Returns whether a probe may start beside those `in_flight`.
    pub fn take_turn(&mut self, in_flight: usize, now: Moment) -> bool {
        let due = self.due(now);
        // After a delay the schedule moves on, and does not make up for lost probes.
        self.last_due = Some(if now.since(due) > EAGER_PROBE_INTERVAL { now } else { due });
        in_flight < if self.is_eager(now) { MAX_EAGER_OVERLAP } else { MAX_STEADY_OVERLAP }
    }

    /// Returns false if probing must start afresh: the site has just been verified, and failures from
    /// while it started must not count against it.
    pub fn set_eager(&mut self, eager: bool, now: Moment) -> bool {
        let goes_on = self.eager_since.is_none() || eager || self.result().is_some();
        self.eager_since = eager.then(|| self.eager_since.unwrap_or(now));
        goes_on
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(millis: u64) -> Moment {
        Moment(Duration::from_millis(millis))
    }

    #[test]
    fn probes_keep_their_pace_and_are_never_made_up_for() {
        for (name, second_turn, next) in
            [("on time", 1000, 2000), ("a little late", 1100, 2000), ("late", 5000, 6000)]
        {
            let mut probing = Probing::new(ProbeTiming::default(), false, at(0));
            assert!(probing.take_turn(0, at(0)) && probing.take_turn(1, at(second_turn)));
            assert_eq!(probing.due(at(second_turn)), at(next), "{name}");
            assert!(!probing.take_turn(2, at(next)), "{name}");
        }
    }

    #[test]
    fn eagerness_ends_with_the_first_pass() {
        let mut probing = Probing::new(ProbeTiming::default(), true, at(0));
        probing.take_turn(0, at(0));
        assert_eq!(probing.due(at(0)), at(100));
        probing.record(Sample { started: at(0), finished: at(1), eager: true, outcome: Ok(()) });
        assert_eq!(probing.due(at(1)), at(1000));
        assert!(probing.set_eager(false, at(2)));
        assert!(!Probing::new(ProbeTiming::default(), true, at(0)).set_eager(false, at(2)), "undecided");
    }
}
