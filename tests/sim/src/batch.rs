//! Many seeds, on any number of threads.

use std::{
    collections::BTreeMap,
    ops::Range,
    sync::{Mutex, MutexGuard, PoisonError},
};

use outrigger_model::Bug;

use crate::{Counts, Violation};

/// More would say nothing new.
const MAX_FAILURES: usize = 20;

#[derive(Clone)]
pub struct Batch {
    pub seeds: Range<u64>,
    pub threads: usize,
    /// Has an effect only with the `bugs` feature.
    pub bug: Option<Bug>,
    /// Stops at the first seed that breaks this promise.
    pub until: Option<&'static str>,
}

#[derive(Debug, Default)]
pub struct Summary {
    pub seeds: u64,
    pub simulated_ms: u64,
    pub counts: Counts,
    /// By seed.
    pub failures: BTreeMap<u64, Violation>,
}

impl Batch {
    /// `watch` sees the summary so far after each seed.
    pub fn run(&self, watch: impl Fn(u64, &Summary) + Sync) -> Summary {
        let shared = Mutex::new((self.seeds.clone(), Summary::default()));
        std::thread::scope(|scope| {
            for _ in 0..self.threads {
                scope.spawn(|| self.work(&shared, &watch));
            }
        });
        shared.into_inner().unwrap_or_else(PoisonError::into_inner).1
    }

    /// Turns the batch's bug on for this thread.
    pub fn switch_bug_on(&self) {
        #[cfg(feature = "bugs")]
        {
            Bug::switch_to(self.bug);
            outrigger_consensus::SKIPS_SYNC.set(self.bug == Some(Bug::AcknowledgeBeforeSync));
        }
    }

    fn work(&self, shared: &Mutex<(Range<u64>, Summary)>, watch: &impl Fn(u64, &Summary)) {
        self.switch_bug_on();
        loop {
            let Some(seed) = lock(shared).0.next() else { return };
            let outcome = crate::run(seed, false);
            let (seeds, summary) = &mut *lock(shared);
            summary.seeds += 1;
            summary.simulated_ms += outcome.simulated_ms;
            summary.counts.add(&outcome.counts);
            if let Some(violation) = outcome.violation {
                let is_enough = match self.until {
                    Some(promise) => violation.promise == promise,
                    None => summary.failures.len() + 1 >= MAX_FAILURES,
                };
                summary.failures.insert(seed, violation);
                if is_enough {
                    *seeds = 0..0;
                }
            }
            watch(seed, summary);
        }
    }
}

impl Summary {
    /// What never happened, and so was not tested.
    pub fn untested(&self) -> Vec<&'static str> {
        self.counts.named().filter(|(_, count)| *count == 0).map(|(name, _)| name).collect()
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
