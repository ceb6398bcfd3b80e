//! The waits between tries of something that failed.

use std::time::Duration;

const FIRST: Duration = Duration::from_millis(100);

pub struct Backoff {
    next: Duration,
    longest: Duration,
}

impl Backoff {
    pub fn up_to(longest: Duration) -> Self {
        Self { next: FIRST, longest }
    }

    pub fn reset(&mut self) {
        self.next = FIRST;
    }

    pub async fn wait(&mut self) {
        // Jitter, so that what failed together does not return together.
        let wait = self.next.mul_f64(rand::random_range(0.75..1.0));
        self.next = (self.next * 2).min(self.longest);
        tokio::time::sleep(wait).await;
    }
}
