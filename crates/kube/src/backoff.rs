//! The waits between tries of something that failed.

use std::time::Duration;

#[derive(Debug, Clone, Copy)]
pub struct Backoff {
    first: Duration,
    longest: Duration,
    failures: u32,
}

/// For work that nobody is waiting on.
impl Default for Backoff {
    fn default() -> Self {
        Self::between(Duration::from_millis(250), Duration::from_secs(30))
    }
}

impl Backoff {
    pub fn up_to(longest: Duration) -> Self {
        Self::between(Duration::from_millis(100), longest)
    }

    pub fn between(first: Duration, longest: Duration) -> Self {
        Self { first, longest, failures: 0 }
    }

    pub fn set_longest(&mut self, longest: Duration) {
        self.longest = longest;
    }

    pub fn reset(&mut self) {
        self.failures = 0;
    }

    /// Counts a failure, and returns how long to wait after it.
    pub fn after_failure(&mut self) -> Duration {
        let wait = self.first.saturating_mul(2_u32.saturating_pow(self.failures)).min(self.longest);
        self.failures = self.failures.saturating_add(1);
        wait
    }

    pub async fn wait(&mut self) {
        // Jitter, so that what failed together does not return together.
        let wait = self.after_failure().mul_f64(rand::random_range(0.75..1.0));
        tokio::time::sleep(wait).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_doubles_up_to_a_limit() {
        let mut backoff = Backoff::default();
        let waits: Vec<_> = (0..100).map(|_| backoff.after_failure().as_millis()).collect();
        assert_eq!([waits[0], waits[2], waits[99]], [250, 1000, 30_000]);
    }
}
