//! When each of the hub's loops last went round, for the liveness probe.

use std::{
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use outrigger_model::Moment;

#[derive(Default)]
pub struct Loops {
    pub planner: LastRound,
    pub table: LastRound,
    pub dns: LastRound,
}

/// When a loop last went round, in milliseconds since the hub started. It is 0 until the loop has begun.
#[derive(Default)]
pub struct LastRound(AtomicU64);

impl LastRound {
    pub fn note(&self, now: Moment) {
        self.0.store((now.0.as_millis() as u64).max(1), Ordering::Relaxed);
    }

    pub fn age(&self, now: Moment) -> Duration {
        match self.0.load(Ordering::Relaxed) {
            0 => Duration::ZERO,
            last => now.0.saturating_sub(Duration::from_millis(last)),
        }
    }
}
