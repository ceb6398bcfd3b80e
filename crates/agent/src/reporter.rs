//! The agent's current report, which every part writes to and every hub's stream reads.
//!
//! It also notices when the whole process was frozen or starved. What was seen before that is dropped,
//! since a heartbeat would otherwise vouch for it.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use outrigger_agent_core::{Finding, Pulse, first_report, update_report};
use outrigger_model::session::{PreflightResult, ProbeKey, ProbeResult, Report, SiteReport};
use outrigger_model::{AppId, Capacity, Moment, Region};
use tokio::sync::watch;

const PULSE: Duration = Duration::from_millis(100);

pub struct Reporter {
    report: watch::Sender<Report>,
    /// With the origin of its moments.
    pulse: Mutex<(Instant, Pulse)>,
    stalls: watch::Sender<u64>,
}

impl Default for Reporter {
    fn default() -> Self {
        Self {
            report: watch::Sender::new(first_report(rand::random())),
            pulse: Mutex::new((Instant::now(), Pulse::default())),
            stalls: watch::Sender::new(0),
        }
    }
}

impl Reporter {
    pub fn subscribe(&self) -> watch::Receiver<Report> {
        self.report.subscribe()
    }

    fn update_report(&self, finding: Finding<'_>) {
        self.report.send_if_modified(|report| update_report(report, finding));
    }

    pub fn set_api_reachable(&self, reachable: bool) {
        self.update_report(Finding::ApiReachable(reachable));
    }

    pub fn set_reached_regions(&self, regions: BTreeSet<Region>) {
        self.update_report(Finding::ReachedRegions(regions));
    }

    pub fn set_trust_generation(&self, generation: u64) {
        self.update_report(Finding::TrustGeneration(generation));
    }

    pub fn set_last_known_state_problem(&self, problem: Option<String>) {
        self.update_report(Finding::LastKnownStateProblem(problem));
    }

    pub fn set_site(&self, app: &AppId, site: Option<SiteReport>) {
        self.update_report(Finding::Site(app, site));
    }

    pub fn set_probe(&self, target: &ProbeKey, result: Option<ProbeResult>) {
        self.update_report(Finding::Probe(target, result));
    }

    pub fn set_capacity(&self, capacity: Option<Capacity>) {
        self.update_report(Finding::Capacity(capacity));
    }

    pub fn set_preflight(&self, app: &AppId, result: Option<PreflightResult>) {
        self.update_report(Finding::Preflight(app, result));
    }

    pub fn set_only_namespaces(&self, namespaces: &[String]) {
        self.update_report(Finding::OnlyNamespaces(namespaces.to_vec()));
    }

    /// How often the process has stalled. Whoever wakes first after a stall finds it by calling this,
    /// so call it before trusting anything that was seen earlier.
    pub fn stalls(&self) -> u64 {
        let (origin, pulse) = &mut *self.pulse.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(pause) = pulse.beat(Moment(origin.elapsed())) {
            self.update_report(Finding::Stall);
            self.stalls.send_modify(|stalls| *stalls += 1);
            tracing::warn!(?pause, "the agent was not running; it is checking everything afresh");
        }
        *self.stalls.borrow()
    }

    pub fn subscribe_to_stalls(&self) -> watch::Receiver<u64> {
        self.stalls.subscribe()
    }

    pub async fn watch_for_stalls(self: Arc<Self>) {
        loop {
            self.stalls();
            tokio::time::sleep(PULSE).await;
        }
    }
}

#[cfg(test)]
impl Reporter {
    pub fn pretend_to_stall(&self) {
        self.pulse.lock().unwrap().0 -= outrigger_model::timers::PROBE_TIMEOUT * 2;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_change_makes_a_new_version_and_a_stall_drops_the_health_that_was_seen() {
        let reporter = Reporter::default();
        let report = reporter.subscribe();
        let target = ("demo/web".parse().unwrap(), "us-1".parse().unwrap(), 1);
        reporter.set_probe(&target, Some(ProbeResult::Pass));
        reporter.set_probe(&target, Some(ProbeResult::Pass));
        assert_eq!(report.borrow().version.sequence, 2);
        reporter.set_capacity(Some(Capacity::default()));
        reporter.pretend_to_stall();
        assert_eq!(reporter.stalls(), 1);
        assert!(report.borrow().probes.is_empty());
        assert_eq!(report.borrow().capacity, Some(Capacity::default()));
        assert_eq!(report.borrow().version.sequence, 4);
    }
}
