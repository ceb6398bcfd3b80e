//! Probing front doors: those of other regions, and the agent's own.

mod address;
mod approach;
mod attempt;
mod certificates;
mod connect;
mod grpc;
mod page;
mod redirect;
mod request;
mod stream;
mod tls;
mod unserved;
mod visit;

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use futures::{StreamExt, stream::FuturesUnordered};
use outrigger_agent_core::{Probing, Sample};
use outrigger_model::session::{Check, ProbeKey, ProbeResult};
use outrigger_model::{Moment, ProbeTiming};
use tokio::sync::{Semaphore, watch};
use tokio_util::task::AbortOnDropHandle;

use self::attempt::Target;
pub use self::certificates::{TlsDoor, TlsDoors};
use crate::{inbox::LatestWork, notify::set_if_changed, reporter::Reporter};

/// Open connections. Eager probes have their own share, so they never delay the finding of a failure.
const STEADY_CONNECTIONS: u32 = 512;
const EAGER_CONNECTIONS: u32 = 256;

/// What to probe. Changing `checks` or `timing` starts afresh.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Subject {
    pub checks: Vec<Check>,
    pub eager: bool,
    pub timing: ProbeTiming,
}

pub struct Prober {
    allow_loopback: bool,
    tls: tls::Tls,
    steady: Semaphore,
    eager: Semaphore,
    reporter: Arc<Reporter>,
    origin: Instant,
}

impl Prober {
    pub fn new(allow_loopback: bool, reporter: Arc<Reporter>) -> Self {
        Self {
            allow_loopback,
            tls: tls::Tls::new(),
            steady: Semaphore::new(STEADY_CONNECTIONS as usize),
            eager: Semaphore::new(EAGER_CONNECTIONS as usize),
            reporter,
            origin: Instant::now(),
        }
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
            let targets: Vec<_> =
                checks.iter().map(|check| Target::new(check, self.allow_loopback)).collect();
            let mut probing = Probing::new(timing, eager, self.now());
            let mut samples = FuturesUnordered::new();
            while self.reporter.stalls() == stalls {
                publish(&checks, probing.result().cloned());
                let now = self.now();
                tokio::select! {
                    () = tokio::time::sleep(probing.due(now).since(now)), if !checks.is_empty() => {
                        let now = self.now();
                        if probing.take_turn(samples.len(), now) {
                            samples.push(self.sample(&targets, timing.timeout, probing.is_eager(now)));
                        }
                    }
                    Some(sample) = samples.next() => probing.record(sample),
                    _ = stalled.changed() => {}
                    changed = subject.changed() => {
                        let latest = subject.borrow_and_update();
                        if changed.is_err() {
                            return;
                        }
                        let is_same = (&latest.checks, latest.timing) == (&checks, timing);
                        if !is_same || !probing.set_eager(latest.eager, self.now()) {
                            break;
                        }
                    }
                }
            }
        }
    }

    async fn sample(&self, targets: &[Target], timeout: Duration, eager: bool) -> Sample {
        let (share, size) =
            if eager { (&self.eager, EAGER_CONNECTIONS) } else { (&self.steady, STEADY_CONNECTIONS) };
        let connections: usize = targets.iter().map(Target::connections).sum();
        let connections = u32::try_from(connections).unwrap_or(size).min(size);
        // Waiting here is not the site's fault, so it comes before the clock starts.
        let _permit = share.acquire_many(connections).await;
        let started = self.now();
        let outcome = attempt::all(targets, timeout, &self.tls).await;
        crate::metrics::probed(self.now().since(started).as_secs_f64(), outcome.is_ok());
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
            set_if_changed(&subject, wanted);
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
mod proxy_tests;
#[cfg(test)]
mod tests;
