//! When a busy UDP loop lets queries gather. Waking for each one costs more than answering it.

use std::time::Duration;

/// All that a query can be delayed by, apart from the timer's slack.
const GATHER: Duration = Duration::from_micros(100);
const WINDOW: Duration = Duration::from_millis(10);
/// 20,000 a second. At a lower rate, too few would arrive during the wait to pay for it.
const BUSY_QUERIES: usize = 200;

#[derive(Default)]
pub struct Pace {
    window_start: Duration,
    queries: usize,
    was_busy: bool,
}

impl Pace {
    /// How long to wait after a batch. A full one means that more are waiting already.
    pub fn wait_after(&mut self, queries: usize, is_full: bool, now: Duration) -> Option<Duration> {
        let age = now.saturating_sub(self.window_start);
        if age >= WINDOW {
            let was_busy = self.queries >= BUSY_QUERIES && age < WINDOW * 2;
            *self = Self { window_start: now, queries: 0, was_busy };
        }
        self.queries += queries;
        (self.was_busy && !is_full).then_some(GATHER)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_busy_loop_with_nothing_waiting_lets_queries_gather() {
        let cases = [
            ("busy", 200, 10, false, Some(GATHER)),
            ("not quite", 199, 10, false, None),
            ("behind", 200, 10, true, None),
            ("quiet since", 200, 20, false, None),
        ];
        for (name, earlier, millis, is_full, expected) in cases {
            let mut pace = Pace::default();
            assert_eq!(pace.wait_after(earlier, false, Duration::ZERO), None, "{name}");
            assert_eq!(pace.wait_after(1, is_full, Duration::from_millis(millis)), expected, "{name}");
        }
    }
}
