//! How hubs pass on what they hear from agents. Versions go first, and a report only when it is asked for.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use outrigger_model::session::{Report, ReportVersion};
use outrigger_model::{ClusterName, HubName, Moment, timers::RELAY_INTERVAL};

use crate::Liveness;

/// Agents bring their own reports within this long of a hub's start, so it asks no other hub for them.
/// That leaves time to ask for the rest before it ends its abstention.
const AGENTS_RETURN: Duration = Duration::from_millis(2500);

#[derive(Debug, Clone)]
pub struct RelayedReport {
    pub cluster: ClusterName,
    pub age: Duration,
    pub version: ReportVersion,
    pub report: Option<Arc<Report>>,
}

/// The sending side, towards one other hub.
#[derive(Debug, Default)]
pub struct Relay {
    wanted: BTreeSet<ClusterName>,
}

impl Relay {
    pub fn make(&self, liveness: &Liveness, now: Moment) -> Vec<RelayedReport> {
        let relayed = if liveness.abstains(now) { Vec::new() } else { liveness.agents.to_relay(now) };
        let heard = relayed.into_iter().map(|relayed| RelayedReport {
            age: relayed.age,
            version: relayed.report.version,
            report: self.wanted.contains(&relayed.cluster).then_some(relayed.report),
            cluster: relayed.cluster,
        });
        heard.collect()
    }

    /// Takes the other hub's answer, empty if none came, and returns the pause before the next call.
    pub fn answered(&mut self, wanted: BTreeSet<ClusterName>) -> Duration {
        let is_urgent = self.wanted.is_empty() && !wanted.is_empty();
        self.wanted = wanted;
        if is_urgent { Duration::ZERO } else { RELAY_INTERVAL }
    }
}

#[derive(Debug, Default)]
pub struct Receipt {
    /// The clusters whose reports this hub lacks.
    pub wanted: BTreeSet<ClusterName>,
    pub has_new_evidence: bool,
}

impl Liveness {
    pub fn take_relay(
        &mut self,
        from: HubName,
        applied: u64,
        heard: Vec<RelayedReport>,

        now: Moment,
    ) -> Receipt {
        self.hear_peer(from, applied, now);
        let mut receipt = Receipt::default();
        let awaits_agents = now.0 < AGENTS_RETURN;
        for RelayedReport { cluster, age, version, report } in heard {
            if let Some(report) = report {
                self.agents.record(&cluster, report, age, now);
                receipt.has_new_evidence = true;
            } else if self.agents.relayed_report(&cluster, version, age, now) && !awaits_agents {
                receipt.wanted.insert(cluster);
            }
        }
        receipt
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_that_is_lacking_is_asked_for_and_sent_once() {
        let (cluster, now) = ("eu-1".parse().unwrap(), Moment(Duration::from_secs(5)));
        let (mut near, mut far, mut relay) = (Liveness::default(), Liveness::default(), Relay::default());
        (0..=5).for_each(|second| near.tick(Moment(Duration::from_secs(second))));
        let report = Report { api_reachable: true, ..Report::default() };
        near.hear_agent(&cluster, &report.into(), now);
        for expected in [(false, Duration::ZERO), (true, RELAY_INTERVAL), (false, RELAY_INTERVAL)] {
            let receipt = far.take_relay("eu".parse().unwrap(), 1, relay.make(&near, now), now);
            assert_eq!((receipt.has_new_evidence, relay.answered(receipt.wanted)), expected);
        }
        assert_eq!(far.agents.age(&cluster, now), Some(Duration::ZERO));
    }
}
