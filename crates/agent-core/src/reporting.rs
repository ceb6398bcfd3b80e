//! How an agent's report changes, and how it notices that its whole process was frozen or starved.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    sync::Arc,
    time::Duration,
};

use outrigger_model::session::{PreflightResult, ProbeKey, ProbeResult, Report, ReportVersion, SiteReport};
use outrigger_model::{AppId, Capacity, Moment, Region, timers};

/// A pause this long can make a probe of a healthy site time out.
const STALL: Duration = timers::PROBE_TIMEOUT;

#[derive(Debug, Default)]
pub struct Pulse {
    last: Moment,
}

impl Pulse {
    /// Returns the length of the stall that has just ended, if one has.
    pub fn beat(&mut self, now: Moment) -> Option<Duration> {
        Some(now.since(mem::replace(&mut self.last, now))).filter(|pause| *pause > STALL)
    }
}

#[allow(clippy::large_enum_variant, reason = "it is never stored")]
pub enum Finding<'a> {
    ApiReachable(bool),
    ReachedRegions(BTreeSet<Region>),
    Site(&'a AppId, Option<SiteReport>),
    Probe(&'a ProbeKey, Option<ProbeResult>),
    Capacity(Option<Capacity>),
    OnlyNamespaces(Vec<String>),
    TrustGeneration(u64),
    LastKnownStateProblem(Option<String>),
    Preflight(&'a AppId, Option<PreflightResult>),
    /// The health that was seen before a stall is dropped, since a heartbeat would otherwise vouch for it. The
    /// capacity stays, since a cluster that tells none is taken to have room for anything.
    Stall,
}

pub fn first_report(boot: u64) -> Report {
    // The agent has just read its credentials from the API server.
    Report {
        version: ReportVersion { boot, sequence: 1 },
        api_reachable: true,
        feature_level: outrigger_model::FeatureLevel::NEWEST,
        ..Report::default()
    }
}

/// Returns whether the report changed, and so has a new version.
pub fn update_report(report: &mut Report, finding: Finding<'_>) -> bool {
    let changed = match finding {
        Finding::ApiReachable(reachable) => mem::replace(&mut report.api_reachable, reachable) != reachable,
        Finding::ReachedRegions(regions) => {
            mem::replace(&mut report.reached_regions, regions) != report.reached_regions
        }
        Finding::Site(app, site) => set(&mut report.sites, app, site.map(Arc::new)),
        Finding::Probe(target, result) => set(&mut report.probes, target, result),
        Finding::Capacity(capacity) => mem::replace(&mut report.capacity, capacity) != report.capacity,
        Finding::OnlyNamespaces(only) => {
            mem::replace(&mut report.only_namespaces, only) != report.only_namespaces
        }
        Finding::TrustGeneration(stored) => mem::replace(&mut report.trust_generation, stored) != stored,
        Finding::LastKnownStateProblem(problem) => {
            mem::replace(&mut report.last_known_state_problem, problem) != report.last_known_state_problem
        }
        Finding::Preflight(app, result) => set(&mut report.preflights, app, result),
        Finding::Stall => {
            report.sites.clear();
            report.probes.clear();

            true
        }
    };
    report.version.sequence += u64::from(changed);
    changed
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
mod tests {
    use super::*;

    #[test]
    fn only_a_pause_longer_than_a_probes_timeout_is_a_stall() {
        let mut pulse = Pulse::default();
        assert_eq!(pulse.beat(Moment(STALL)), None);
        assert_eq!(pulse.beat(Moment(STALL * 3)), Some(STALL * 2));
        assert_eq!(pulse.beat(Moment(STALL * 3)), None);
    }
}
