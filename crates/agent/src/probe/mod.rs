//! Probing front doors: those of other regions, and the agent's own.

mod address;
mod attempt;
mod tally;
mod tls;

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use futures::{StreamExt, stream::FuturesUnordered};
use outrigger_model::{Check, Moment, ProbeKey, ProbeResult, ProbeTiming, timers};
use tokio::sync::{Semaphore, watch};
use tokio_rustls::TlsConnector;
use tokio_util::task::AbortOnDropHandle;

use self::tally::{Sample, Tally};
use crate::{hubs::LatestWork, reporter::Reporter};

/// Open connections. Eager probes have their own share, so they never delay the finding of a failure.
const STEADY_CONNECTIONS: u32 = 512;
const EAGER_CONNECTIONS: u32 = 256;
/// For each target: as many as an eager one starts within a timeout.
const MAX_OVERLAP: usize = 12;
/// A site that takes longer than this to start does not miss the second that eagerness saves.
const EAGER_FOR: Duration = Duration::from_secs(120);

/// What to probe. Changing `checks` or `timing` starts afresh.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Subject {
    pub checks: Vec<Check>,
    pub eager: bool,
    pub timing: ProbeTiming,
}

pub struct Prober {
    allow_loopback: bool,
    tls: TlsConnector,
    steady: Semaphore,
    eager: Semaphore,
    reporter: Arc<Reporter>,
    origin: Instant,
}

impl Prober {
    pub fn new(allow_loopback: bool, reporter: Arc<Reporter>) -> anyhow::Result<Self> {
        Ok(Self {
            allow_loopback,
            tls: tls::connector()?,
            steady: Semaphore::new(STEADY_CONNECTIONS as usize),
            eager: Semaphore::new(EAGER_CONNECTIONS as usize),
            reporter,
            origin: Instant::now(),
        })
    }

    fn now(&self) -> Moment {
        Moment(self.origin.elapsed())
    }

    /// Probes `subject` until its sender is dropped. `publish` gets the checks and what is known of them,
    /// as often as that may have changed. No checks give no result.
    pub async fn follow(
        &self,
        mut subject: watch::Receiver<Subject>,
        publish: impl Fn(&[Check], Option<ProbeResult>),
    ) {
        let mut stalled = self.reporter.subscribe_to_stalls();
        loop {
            let stalls = self.reporter.stalls();
            let Subject { checks, eager, timing } = subject.borrow_and_update().clone();
            let mut eager_since = eager.then(|| self.now());
            let mut tally = Tally::new(timing);
            let mut samples = FuturesUnordered::new();
            let mut last_due: Option<Moment> = None;
            while self.reporter.stalls() == stalls {
                publish(&checks, tally.result().cloned());
                let eager =
                    !tally.passes() && eager_since.is_some_and(|since| self.now().since(since) < EAGER_FOR);
                let interval = if eager { timers::EAGER_PROBE_INTERVAL } else { timing.interval };
                // Counted from the last start, so that slow failures are found as soon as quick ones.
                let due = last_due.map_or(self.now(), |last| last + interval);
                tokio::select! {
                    () = tokio::time::sleep(due.since(self.now())), if !checks.is_empty() => {
                        // After a delay the schedule moves on, and does not make up for lost probes.
                        let is_late = self.now().since(due) > timers::EAGER_PROBE_INTERVAL;
                        last_due = Some(if is_late { self.now() } else { due });
                        if samples.len() < if eager { MAX_OVERLAP } else { 2 } {
                            samples.push(self.sample(&checks, timing.timeout, eager));
                        }
                    }
                    Some(sample) = samples.next() => tally.record(sample),
                    _ = stalled.changed() => {}
                    changed = subject.changed() => {
                        let latest = subject.borrow_and_update();
                        if changed.is_err() {
                            return;
                        } else if (&latest.checks, latest.timing) != (&checks, timing) {
                            break;
                        }
                        // The site has just been verified, so failures from while it started must not
                        // count against it.
                        if eager_since.is_some() && !latest.eager && tally.result().is_none() {
                            break;
                        }
                        eager_since = latest.eager.then(|| eager_since.unwrap_or(self.now()));
                    }
                }
            }
        }
    }

    async fn sample(&self, checks: &[Check], timeout: Duration, eager: bool) -> Sample {
        let (share, size) =
            if eager { (&self.eager, EAGER_CONNECTIONS) } else { (&self.steady, STEADY_CONNECTIONS) };
        let connections =
            checks.iter().map(|check| check.front_door.addresses.len().min(address::MAX_ADDRESSES));
        let connections = u32::try_from(connections.sum::<usize>()).unwrap_or(size).min(size);
        // Waiting here is not the site's fault, so it comes before the clock starts.
        let _permit = share.acquire_many(connections).await;
        let started = self.now();
        let outcome = attempt::all(checks, timeout, self.allow_loopback, &self.tls).await;
        Sample { started, finished: self.now(), eager, outcome }
    }
}

/// Probes the targets in the latest work, and reports the results.
pub async fn probe_targets(prober: Arc<Prober>, mut work: LatestWork, reporter: Arc<Reporter>) {
    type Running = (watch::Sender<Subject>, AbortOnDropHandle<()>);
    let mut running = BTreeMap::<ProbeKey, Running>::new();
    loop {
        let latest = work.borrow_and_update().clone();
        let mut unwanted = std::mem::take(&mut running);
        for target in latest.iter().flat_map(|work| &work.probes) {
            let key = target.key();
            let wanted =
                Subject { checks: target.checks.clone(), eager: target.eager, timing: target.timing };
            let (subject, task) =
                unwanted.remove(&key).or_else(|| running.remove(&key)).unwrap_or_else(|| {
                    let (subject, receiver) = watch::channel(wanted.clone());
                    let (prober, reporter, key) = (prober.clone(), reporter.clone(), key.clone());
                    let task = async move {
                        prober.follow(receiver, |_, result| reporter.set_probe(&key, result)).await
                    };
                    (subject, AbortOnDropHandle::new(tokio::spawn(task)))
                });
            subject.send_if_modified(|subject| std::mem::replace(subject, wanted) != *subject);
            running.insert(key, (subject, task));
        }
        for (key, (_, task)) in unwanted {
            // It must have ended, or it could write its result back.
            task.abort();
            let _ = task.await;
            reporter.set_probe(&key, None);
        }
        if work.changed().await.is_err() {
            return;
        }
    }
}

#[cfg(test)]
mod tests;
