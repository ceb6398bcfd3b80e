//! When the leader next plans.

use std::time::Duration;

use outrigger_model::Moment;

/// A change after a quiet spell is planned at once. The changes of the next this long share one round.
pub const DEBOUNCE: Duration = Duration::from_millis(25);
/// A round also looks at what comes with no trigger: heartbeats, the other hubs, and the progress of name servers.
const IDLE_INTERVAL: Duration = Duration::from_millis(250);

#[derive(Debug, Default)]
pub struct Scheduler {
    wanted_at: Moment,
    not_before: Moment,
}

impl Scheduler {
    /// `wake_at` is when the planner has asked for its next round.
    pub(crate) fn after_round(&mut self, wake_at: Option<Moment>, now: Moment) {
        let idle = now + IDLE_INTERVAL;
        self.wanted_at = wake_at.map_or(idle, |at| at.min(idle));
        self.not_before = now + DEBOUNCE;
    }

    /// The round's entries have been committed, or given up.
    pub fn after_commit(&mut self, now: Moment) {
        self.not_before = now + DEBOUNCE;
    }

    /// A report has changed, an entry has been committed, or the leader has changed.
    pub fn trigger(&mut self) {
        self.wanted_at = Moment::default();
    }

    pub fn due(&self) -> Moment {
        self.wanted_at.max(self.not_before)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_round_is_due_at_a_trigger_a_deadline_or_the_idle_interval_but_never_within_the_debounce() {
        let at = |millis| Moment(Duration::from_millis(millis));
        for (wake_at, is_triggered, due) in [
            (None, false, 1250),
            (Some(9000), false, 1250),
            (Some(1100), false, 1100),
            (Some(1000), false, 1035),
            (None, true, 1035),
        ] {
            let mut scheduler = Scheduler::default();
            scheduler.after_round(wake_at.map(at), at(1000));
            scheduler.after_commit(at(1010));
            if is_triggered {
                scheduler.trigger();
            }
            assert_eq!(scheduler.due(), at(due), "{wake_at:?}, {is_triggered}");
        }
    }
}
