//! The latest report of each agent, as one hub has heard it: from the agent, or relayed by another hub.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use outrigger_model::session::{ProbeKey, ProbeResult, Report, ReportVersion, SiteReport};
use outrigger_model::{
    AppId, ClusterName, FeatureLevel, Link, Moment,
    timers::{HEARTBEAT, RELAY_INTERVAL, SILENCE},
};

#[derive(Debug, Clone, Default)]
pub struct Observations {
    clusters: BTreeMap<ClusterName, LatestReport>,
}

#[derive(Debug, Clone)]
pub(crate) struct LatestReport {
    pub report: Arc<Report>,
    at: Moment,
    /// Only what was heard first hand is relayed, or hubs would keep a dead agent alive between them.
    first_hand_at: Option<Moment>,
    pub failing_since: Arc<BTreeMap<ProbeKey, Moment>>,
}

/// What one hub passes on to another.
pub struct Relayed {
    pub cluster: ClusterName,
    pub age: Duration,
    pub report: Arc<Report>,
}

impl Observations {
    /// Takes a report that was current `age` ago, unless a later one is known.
    pub fn record(
        &mut self,
        cluster: &ClusterName,
        report: impl Into<Arc<Report>>,
        age: Duration,
        now: Moment,
    ) {
        let (report, at): (Arc<Report>, _) = (report.into(), earlier(now, age));
        if !self.lacks(cluster, report.version, at) {
            return self.refresh(cluster, report.version, at);
        }
        // An agent on a lost node may still reach the hubs. It must not speak over the one that replaced it.
        let is_better = |latest: &LatestReport| {
            latest.report.api_reachable && latest.report.version.boot != report.version.boot
        };
        if !report.api_reachable && self.fresh(cluster, now).is_some_and(is_better) {
            return;
        }
        let before = self.clusters.get(cluster);
        let failing = report.probes.iter().filter(|(_, result)| matches!(result, ProbeResult::Fail { .. }));
        let failing_since = failing
            .map(|(target, _)| {
                let since = before.and_then(|latest| latest.failing_since.get(target));
                (target.clone(), since.copied().unwrap_or(now))
            })
            .collect();
        let latest = LatestReport {
            report,
            at: before.map_or(at, |latest| latest.at.max(at)),
            first_hand_at: before.and_then(|latest| latest.first_hand_at),
            failing_since: Arc::new(failing_since),
        };
        self.clusters.insert(cluster.clone(), latest);
    }

    /// The agent itself says that its report still holds.
    pub fn heartbeat(&mut self, cluster: &ClusterName, version: ReportVersion, now: Moment) {
        if let Some(latest) = self.clusters.get_mut(cluster).filter(|latest| latest.report.version == version)
        {
            latest.at = now;
            latest.first_hand_at = Some(now);
        }
    }

    /// Another hub heard `version` some time ago. Returns whether that report is wanted.
    pub fn relayed_report(
        &mut self,
        cluster: &ClusterName,
        version: ReportVersion,
        age: Duration,
        now: Moment,
    ) -> bool {
        let at = earlier(now, age);
        self.refresh(cluster, version, at);
        // An agent that has just spoken will bring that version itself, with its next heartbeat.
        let patience = HEARTBEAT + RELAY_INTERVAL;
        let first_hand_at = self.clusters.get(cluster).and_then(|latest| latest.first_hand_at);
        self.lacks(cluster, version, at) && first_hand_at.is_none_or(|at| now.since(at) > patience)
    }

    fn refresh(&mut self, cluster: &ClusterName, version: ReportVersion, at: Moment) {
        if let Some(latest) = self.clusters.get_mut(cluster).filter(|latest| latest.report.version == version)
        {
            latest.at = latest.at.max(at);
        }
    }

    fn lacks(&self, cluster: &ClusterName, version: ReportVersion, at: Moment) -> bool {
        self.clusters.get(cluster).is_none_or(|latest| match latest.report.version {
            known if known.boot == version.boot => known.sequence < version.sequence,
            _ => latest.at <= at,
        })
    }

    pub fn to_relay(&self, now: Moment) -> Vec<Relayed> {
        let relayed = self.clusters.iter().filter_map(|(cluster, latest)| {
            let age = now.since(latest.first_hand_at?);
            (age < SILENCE).then(|| Relayed { cluster: cluster.clone(), age, report: latest.report.clone() })
        });
        relayed.collect()
    }

    /// What would be heard, from now on and for good, once every probe had found some clusters gone.
    pub(crate) fn after_losing(&self, is_lost: impl Fn(&ClusterName) -> bool, now: Moment) -> Self {
        let mut after = Self::default();
        for cluster in self.clusters.keys().filter(|cluster| !is_lost(cluster)) {
            let Some(latest) = self.fresh(cluster, now) else { continue };
            let mut report = Report::clone(&latest.report);
            for (_, result) in report.probes.iter_mut().filter(|((_, target, _), _)| is_lost(target)) {
                *result = ProbeResult::Fail { cause: "supposed lost".to_owned() };
            }
            after.record(cluster, report, Duration::ZERO, Moment(Duration::MAX));
        }
        after
    }

    /// As of its last report.
    pub fn trust_generation(&self, cluster: &ClusterName) -> u64 {
        self.clusters.get(cluster).map_or(0, |latest| latest.report.trust_generation)
    }

    /// `None` unless it is heard.
    pub fn feature_level(&self, cluster: &ClusterName, now: Moment) -> Option<FeatureLevel> {
        Some(self.fresh(cluster, now)?.report.feature_level)
    }

    /// However old it is.
    pub(crate) fn last_site_report(&self, cluster: &ClusterName, app: &AppId) -> Option<&SiteReport> {
        self.clusters.get(cluster)?.report.sites.get(app).map(Arc::as_ref)
    }

    pub fn last_known_state_problem(&self, cluster: &ClusterName) -> Option<&str> {
        self.clusters.get(cluster)?.report.last_known_state_problem.as_deref()
    }

    pub fn age(&self, cluster: &ClusterName, now: Moment) -> Option<Duration> {
        self.clusters.get(cluster).map(|latest| now.since(latest.at))
    }

    pub(crate) fn fresh(&self, cluster: &ClusterName, now: Moment) -> Option<&LatestReport> {
        self.clusters.get(cluster).filter(|latest| now.since(latest.at) < SILENCE)
    }

    pub(crate) fn all_fresh(&self, now: Moment) -> impl Iterator<Item = (&ClusterName, &Arc<Report>)> {
        let fresh = self.clusters.iter().filter(move |(_, latest)| now.since(latest.at) < SILENCE);
        fresh.map(|(cluster, latest)| (cluster, &latest.report))
    }

    pub(crate) fn silent_since(&self, cluster: &ClusterName, now: Moment) -> Option<Moment> {
        self.clusters.get(cluster).map(|latest| latest.at + SILENCE).filter(|since| *since <= now)
    }

    pub(crate) fn next_silence(&self, now: Moment) -> Option<Moment> {
        self.clusters.values().map(|latest| latest.at + SILENCE).filter(|at| *at > now).min()
    }

    pub(crate) fn link(&self, cluster: &ClusterName, now: Moment) -> Link {
        link_of(self.fresh(cluster, now).map(|latest| &latest.report))
    }
}

/// From an agent's report, if that is fresh.
pub(crate) fn link_of(report: Option<&Arc<Report>>) -> Link {
    match report {
        Some(report) if report.api_reachable => Link::Reporting,
        Some(_) => Link::ApiLost,
        None => Link::Silent,
    }
}

fn earlier(now: Moment, age: Duration) -> Moment {
    Moment(now.0.saturating_sub(age))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(seconds: u64) -> Moment {
        Moment(Duration::from_secs(seconds))
    }

    fn report(boot: u64, sequence: u64) -> Report {
        Report { version: ReportVersion { boot, sequence }, api_reachable: true, ..Report::default() }
    }

    #[test]
    fn a_relayed_report_keeps_an_agent_connected_and_is_not_passed_on() {
        let cluster = "eu-1".parse().unwrap();
        let mut latest = Observations::default();
        let version = report(1, 1).version;
        assert!(latest.relayed_report(&cluster, version, Duration::ZERO, at(10)));
        latest.record(&cluster, report(1, 1), Duration::ZERO, at(10));
        assert!(!latest.relayed_report(&cluster, version, Duration::from_secs(1), at(20)));
        assert_eq!(latest.link(&cluster, at(21)), Link::Reporting);
        assert_eq!(latest.link(&cluster, at(22)), Link::Silent);
        assert!(latest.to_relay(at(21)).is_empty());
        latest.heartbeat(&cluster, version, at(21));
        assert_eq!(latest.to_relay(at(21)).len(), 1);
    }

    #[test]
    fn an_agent_that_has_lost_its_api_is_heard_only_while_no_other_is() {
        let cluster = "eu-1".parse().unwrap();
        let cut_off = Report { api_reachable: false, ..report(1, 9) };
        let mut latest = Observations::default();
        latest.record(&cluster, report(2, 1), Duration::ZERO, at(10));
        latest.record(&cluster, cut_off.clone(), Duration::ZERO, at(11));
        assert_eq!(latest.link(&cluster, at(11)), Link::Reporting);
        latest.record(&cluster, cut_off, Duration::ZERO, at(20));
        assert_eq!(latest.fresh(&cluster, at(20)).unwrap().report.version.boot, 1);
    }

    #[test]
    fn a_late_report_never_replaces_a_newer_one() {
        let cluster = "eu-1".parse().unwrap();
        let cases = [
            ("an earlier sequence", report(1, 4), 0, (1, 5)),
            ("a later sequence", report(1, 6), 2, (1, 6)),
            ("an earlier run", report(9, 99), 2, (1, 5)),
            ("a later run", report(9, 1), 0, (9, 1)),
        ];
        for (name, offered, age, expected) in cases {
            let mut latest = Observations::default();
            latest.record(&cluster, report(1, 5), Duration::ZERO, at(10));
            latest.record(&cluster, offered, Duration::from_secs(age), at(11));
            let kept = latest.fresh(&cluster, at(11)).unwrap().report.version;
            assert_eq!((kept.boot, kept.sequence), expected, "{name}");
        }
    }
}
