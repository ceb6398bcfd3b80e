//! What keeps one tenant's calls and edits from taking the time that another's failover needs.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use anyhow::Result;
use outrigger_model::{MAX_REVISION_BYTES, Moment};
use tokio::{sync::Semaphore, task::spawn_blocking};

pub const CALLS_A_SECOND: u32 = 50;
const BURST: u32 = 200;

pub struct Limits {
    /// For each user, when the calls that they have made would have been due at the steady rate.
    due: Mutex<BTreeMap<String, Duration>>,
    /// A diff or an export holds an app's objects, parsed, so they take turns.
    pub opened_apps: Arc<Semaphore>,
    /// A permit for each byte of the revisions that are on their way into the log, ahead of the planner's decisions.
    pub declared_bytes: Arc<Semaphore>,
    /// Hundreds of revisions may be sealed or opened at once, and must not each get a thread.
    revision_threads: Semaphore,
}

impl Limits {
    pub fn new() -> Self {
        Self {
            due: Mutex::default(),
            opened_apps: Semaphore::new(1).into(),
            declared_bytes: Semaphore::new(MAX_REVISION_BYTES).into(),
            revision_threads: Semaphore::new(4),
        }
    }

    /// Seals or opens a revision, off the threads that hear agents.
    pub async fn on_a_thread<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let _permit = self.revision_threads.acquire().await?;
        spawn_blocking(work).await?
    }

    pub fn admits_call(&self, user: &str, Moment(now): Moment) -> bool {
        let interval = Duration::from_secs(1) / CALLS_A_SECOND;
        let mut all = self.due.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|_, due| *due > now);
        let due = all.entry(user.to_owned()).or_insert(now);
        let is_admitted = *due < now + interval * BURST;
        if is_admitted {
            *due += interval;
        }
        is_admitted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_user_gets_a_burst_and_then_the_steady_rate_whatever_others_do() {
        let limits = Limits::new();
        let admitted = |user, second| {
            (0..1000).filter(|_| limits.admits_call(user, Moment(Duration::from_secs(second)))).count()
        };
        assert_eq!(
            [admitted("a", 0), admitted("b", 0), admitted("a", 1), admitted("a", 60)],
            [200, 200, 50, 200]
        );
    }
}
