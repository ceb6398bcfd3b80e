//! A hub's end of one agent's session: reports come in, and work goes out. After the first of each, both are deltas.

use std::{sync::Arc, time::Duration};

use outrigger_model::session::{AgentMessage, HubContent, HubMessage, HubStatus, Report, Subscription};
use outrigger_model::{ClusterName, Epoch, Fleet, Moment, timers::HEARTBEAT};
use outrigger_planner::WorkIndex;

/// Sites, probes and preflights together. Without a limit, deltas could grow a report for ever.
const MAX_REPORT_ENTRIES: usize = 200_000;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadReport {
    #[error("a delta must follow a report")]
    DeltaFirst,
    #[error("a report may have {MAX_REPORT_ENTRIES} entries at most")]
    TooLarge,
}

/// What a message from the agent calls for.
#[derive(Debug, PartialEq, Eq)]
pub enum Received {
    Nothing,
    Planning,
    Subscription(Subscription),
}

#[derive(Default)]
pub struct ReportReceiver {
    report: Option<Arc<Report>>,
}

impl ReportReceiver {
    /// An error ends the session.
    pub fn receive(&mut self, message: AgentMessage) -> Result<Received, BadReport> {
        let report = match message {
            AgentMessage::Heartbeat => return Ok(Received::Nothing),
            AgentMessage::Subscribe(subscription) => return Ok(Received::Subscription(subscription)),
            AgentMessage::Report(report) => *report,
            AgentMessage::Delta(delta) => {
                let last = self.report.take().ok_or(BadReport::DeltaFirst)?;
                Arc::unwrap_or_clone(last).with_delta(*delta)
            }
        };
        if report.sites.len() + report.probes.len() + report.preflights.len() > MAX_REPORT_ENTRIES {
            return Err(BadReport::TooLarge);
        }
        self.report = Some(Arc::new(report));
        Ok(Received::Planning)
    }

    /// The agent's whole report, which its latest message has said still holds.
    pub fn report(&self) -> Option<&Arc<Report>> {
        self.report.as_ref()
    }
}

/// What all of a hub's sessions go by.
#[derive(Clone, Copy)]
pub struct HubView<'a> {
    pub fleet: &'a Fleet,
    pub work: &'a Arc<WorkIndex>,
    pub is_leading: bool,
}

pub struct WorkSender {
    cluster: ClusterName,
    subscription: Subscription,

    /// What the next delta is from.
    sent: Option<Arc<WorkIndex>>,
    /// Of the last work or delta that went out.
    sent_epoch: Epoch,
    heartbeat_due: Moment,
}

impl WorkSender {
    pub fn new(cluster: ClusterName, subscription: Subscription) -> Self {
        Self {
            cluster,
            subscription,
            sent: None,
            sent_epoch: Epoch::default(),
            heartbeat_due: Moment::default(),
        }
    }

    pub fn subscribe(&mut self, subscription: Subscription) {
        if subscription.obeyed > self.sent_epoch {
            // The agent has taken another hub's work since, which no delta of ours would undo.
            self.sent = None;
        }
        self.subscription = subscription;
    }

    /// Call it when the cluster's work changes, after a subscription, and at [`Self::heartbeat_due`].
    pub fn poll(&mut self, hub: HubView<'_>, now: Moment) -> Option<HubMessage> {
        let is_heartbeat_due = now >= self.heartbeat_due;
        if is_heartbeat_due {
            // Every session's heartbeat falls on the same instant, so that one wakeup serves them all.
            let since_last = Duration::from_nanos((now.0.as_nanos() % HEARTBEAT.as_nanos()) as u64);
            self.heartbeat_due = now + (HEARTBEAT - since_last);
        }
        let content = match self.changed_work(hub.work) {
            Some(content) => content,
            None if !is_heartbeat_due => return None,
            None if hub.fleet.awaits_last_known_state(&self.cluster) => {
                HubContent::AskLastKnownState { takes_upload: true }
            }
            None => HubContent::Heartbeat,
        };
        let status = HubStatus { epoch: hub.work.fleet.epoch, is_follower: !hub.is_leading };
        Some(HubMessage { status, heartbeat: HEARTBEAT, content })
    }

    fn changed_work(&mut self, index: &Arc<WorkIndex>) -> Option<HubContent> {
        if self.subscription.stand_by {
            // The agent will need the whole work if it turns to this hub again.
            self.sent = None;
            return None;
        }
        if !index.has_work_for(&self.cluster) || index.fleet.epoch < self.subscription.obeyed {
            return None;
        }
        // Even if nothing has changed for this agent, so that no session keeps an old state alive.
        let mut content = match self.sent.replace(index.clone()) {
            Some(before) => HubContent::Delta(Box::new(index.work_since(&before, &self.cluster)?)),
            None => HubContent::Work(Box::new(index.work(&self.cluster)?)),
        };
        content.work_mut()?.epoch = index.fleet.epoch;
        self.sent_epoch = index.fleet.epoch;
        Some(content)
    }

    pub fn heartbeat_due(&self) -> Moment {
        self.heartbeat_due
    }

    /// While it is, changes to the cluster's work call for no poll.
    pub fn is_standing_by(&self) -> bool {
        self.subscription.stand_by
    }
}

#[cfg(test)]
mod tests {
    use outrigger_model::{Agent, Link, session::ProbeResult};

    use super::*;

    fn report(results: &[ProbeResult]) -> Report {
        let key = |digest| ("demo/web".parse().unwrap(), "eu-1".parse().unwrap(), digest);
        Report { probes: (0..).map(key).zip(results.iter().cloned()).collect(), ..Report::default() }
    }

    #[test]
    fn an_agent_that_took_newer_work_from_another_hub_gets_the_whole_work_again() {
        let cluster: ClusterName = "eu-1".parse().unwrap();
        let epoch = |index| Epoch { incarnation: 1, index };
        let mut sender = WorkSender::new(cluster.clone(), Subscription { obeyed: epoch(0), stand_by: false });
        let mut sends_whole_work = |index, obeyed| {
            let agent =
                Agent { key_fingerprint: String::new(), cluster_uid: String::new(), link: Link::Reporting };
            let mut fleet = Fleet { epoch: epoch(index), ..Fleet::default() };
            fleet.agents.insert(cluster.clone(), Arc::new(agent));
            sender.subscribe(Subscription { obeyed: epoch(obeyed), stand_by: false });
            matches!(
                sender.changed_work(&Arc::new(WorkIndex::default().next(&Arc::new(fleet)))),
                Some(HubContent::Work(_))
            )
        };
        assert!(sends_whole_work(72, 0));
        assert!(!sends_whole_work(77, 72), "nothing has changed for it");
        assert!(sends_whole_work(77, 73));
    }

    #[test]
    fn a_delta_needs_a_report_and_cannot_grow_it_past_the_limit() {
        let full = report(&vec![ProbeResult::Pass; MAX_REPORT_ENTRIES]);
        let over = report(&vec![ProbeResult::Pass; MAX_REPORT_ENTRIES + 1]);
        let delta = AgentMessage::Delta(Box::new(over.since(&full).unwrap()));
        let mut receiver = ReportReceiver::default();
        assert_eq!(receiver.receive(delta.clone()), Err(BadReport::DeltaFirst));
        receiver.receive(AgentMessage::Report(Box::new(full))).unwrap();
        assert_eq!(receiver.receive(delta), Err(BadReport::TooLarge));
    }
}
