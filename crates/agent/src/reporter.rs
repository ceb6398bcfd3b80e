//! The agent's current report, which every part writes to and every hub's stream reads.
//!
//! It also notices when the whole process was frozen or starved. What was seen before that is dropped,
//! since a heartbeat would otherwise vouch for it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use outrigger_model::{AppId, ProbeKey, ProbeResult, Region, Report, ReportVersion, SiteReport, timers};
use tokio::sync::watch;

const PULSE: Duration = Duration::from_millis(100);
/// A pause this long can make a probe of a healthy site time out.
const STALL: Duration = timers::PROBE_TIMEOUT;

pub struct Reporter {
    report: watch::Sender<Report>,
    last_pulse: Mutex<Instant>,
    stalls: watch::Sender<u64>,
}

impl Reporter {
    pub fn new() -> Self {
        let version = ReportVersion { boot: rand::random(), sequence: 1 };
        // The agent has just read its credentials from the API server.
        let report = Report { version, api_reachable: true, ..Report::default() };
        Self {
            report: watch::Sender::new(report),
            last_pulse: Mutex::new(Instant::now()),
            stalls: watch::Sender::new(0),
        }
    }

    pub fn subscribe(&self) -> watch::Receiver<Report> {
        self.report.subscribe()
    }

    /// `change` says whether it changed anything.
    fn edit(&self, change: impl FnOnce(&mut Report) -> bool) {
        self.report.send_if_modified(|report| {
            let changed = change(report);
            report.version.sequence += u64::from(changed);
            changed
        });
    }

    pub fn set_api_reachable(&self, reachable: bool) {
        self.edit(|report| std::mem::replace(&mut report.api_reachable, reachable) != reachable);
    }

    pub fn set_reached_regions(&self, regions: BTreeSet<Region>) {
        self.edit(|report| std::mem::replace(&mut report.reached_regions, regions) != report.reached_regions);
    }

    pub fn set_site(&self, app: &AppId, site: Option<SiteReport>) {
        self.edit(|report| set(&mut report.sites, app, site));
    }

    pub fn set_probe(&self, target: &ProbeKey, result: Option<ProbeResult>) {
        self.edit(|report| set(&mut report.probes, target, result));
    }

    /// How often the process has stalled. Whoever wakes first after a stall finds it by calling this,
    /// so call it before trusting anything that was seen earlier.
    pub fn stalls(&self) -> u64 {
        let mut last_pulse = self.last_pulse.lock().unwrap_or_else(PoisonError::into_inner);
        let now = Instant::now();
        let pause = now - std::mem::replace(&mut *last_pulse, now);
        if pause > STALL {
            self.edit(|report| {
                report.sites.clear();
                report.probes.clear();
                true
            });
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

fn set<K: Ord + Clone, V: PartialEq>(map: &mut BTreeMap<K, V>, key: &K, value: Option<V>) -> bool {
    if map.get(key) == value.as_ref() {
        return false;
    }
    match value {
        Some(value) => map.insert(key.clone(), value),
        None => map.remove(key),
    };
    true
}

#[cfg(test)]
impl Reporter {
    pub fn pretend_to_stall(&self) {
        *self.last_pulse.lock().unwrap() = Instant::now() - STALL * 2;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_change_makes_a_new_version_and_a_stall_drops_what_was_seen() {
        let reporter = Reporter::new();
        let report = reporter.subscribe();
        let target = ("demo/web".parse().unwrap(), "us-1".parse().unwrap(), 1);
        reporter.set_probe(&target, Some(ProbeResult::Pass));
        reporter.set_probe(&target, Some(ProbeResult::Pass));
        assert_eq!(report.borrow().version.sequence, 2);
        reporter.pretend_to_stall();
        assert_eq!(reporter.stalls(), 1);
        assert!(report.borrow().probes.is_empty());
        assert_eq!(report.borrow().version.sequence, 3);
    }
}
