//! An agent's end of its session with one hub: reports go out, and work comes in. After the first of each, both are
//! deltas.

use std::time::Duration;

use outrigger_model::session::{AgentMessage, HubContent, HubMessage, Report, Subscription, Work};
use outrigger_model::{Epoch, Moment, timers::HEARTBEAT};

use crate::Treatment;

/// A change after a quiet spell goes at once. The changes of the next this long share one message.
const REPORT_INTERVAL: Duration = Duration::from_millis(50);

/// The interval that a hub asks for. Hubs of the first release may ask for a shorter one than ours.
pub fn heartbeat_of(message: &HubMessage) -> Duration {
    message.heartbeat.clamp(HEARTBEAT / 2, HEARTBEAT)
}

#[derive(Debug, PartialEq, Eq)]
pub enum Step {
    Send(AgentMessage),
    /// Poll again at that time, or sooner if the hub sends something or its treatment changes.
    Wait {
        until: Moment,
        /// Also if the report changes.
        watches_report: bool,
    },
}

pub struct ReportSender {
    heartbeat: Duration,
    /// What this hub was last asked.
    subscription: Subscription,
    /// The report that the next delta is from.
    sent: Option<Report>,
    last_message: Moment,
    /// A heartbeat is due now, in answer to the hub's.
    must_answer: bool,

    next_report: Moment,
}

impl ReportSender {
    /// `stands_by` is what the session's first message asked of the hub.
    pub fn new(stands_by: bool, now: Moment) -> Self {
        Self {
            heartbeat: HEARTBEAT,
            subscription: Subscription { obeyed: Epoch::default(), stand_by: stands_by },
            sent: None,
            last_message: now,
            must_answer: false,

            next_report: now,
        }
    }

    /// The hub has sent a message, which asked for that interval. Agents answer the hub's heartbeat, so that it hears
    /// them all in one wakeup.
    pub fn hear_hub(&mut self, heartbeat: Duration, now: Moment) {
        self.heartbeat = heartbeat;
        if now.since(self.last_message) >= heartbeat * 2 / 3 {
            self.must_answer = true;
        }
    }

    /// `obeyed` is the highest epoch that the agent has had from any hub.
    pub fn poll(&mut self, report: &Report, treatment: Treatment, obeyed: Epoch, now: Moment) -> Step {
        let has_changed = self.sent.as_ref().is_none_or(|sent| sent.version != report.version);
        let is_urgent = has_changed && (!treatment.may_wait || self.sent.is_none());
        let must_subscribe = self.subscription.stand_by != treatment.stands_by;
        // Work from a former upstream hub may still arrive. This hub's next delta would then be from the wrong work.
        let has_newer_work = !treatment.stands_by && obeyed > self.subscription.obeyed;
        let due = if must_subscribe || self.must_answer {
            now
        } else if is_urgent {
            self.next_report
        } else {
            // A little late, so that the hub's heartbeat usually comes first.
            self.last_message + self.heartbeat * 9 / 8
        };
        if now < due {
            return Step::Wait { until: due, watches_report: !has_changed && !treatment.may_wait };
        }
        self.last_message = now;
        self.must_answer = false;
        // Any other message would say that the last report still holds, so a change goes first.
        Step::Send(if has_changed {
            self.report(report, now)
        } else if must_subscribe || has_newer_work {
            self.subscription = Subscription { obeyed, stand_by: treatment.stands_by };
            AgentMessage::Subscribe(self.subscription)
        } else {
            AgentMessage::Heartbeat
        })
    }

    fn report(&mut self, report: &Report, now: Moment) -> AgentMessage {
        self.next_report = now + REPORT_INTERVAL;
        match self.sent.replace(report.clone()).and_then(|before| report.since(&before)) {
            Some(delta) => AgentMessage::Delta(Box::new(delta)),
            None => AgentMessage::Report(Box::new(report.clone())),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("a delta must follow work")]
pub struct DeltaFirst;

#[derive(Default)]
pub struct WorkReceiver {
    work: Option<Work>,
}

impl WorkReceiver {
    /// Returns this hub's whole work, if the message changed it. `held` is the work that the agent obeys.
    pub fn receive(
        &mut self,
        mut content: HubContent,
        held: Option<&Work>,
    ) -> Result<Option<Work>, DeltaFirst> {
        // Each hub sends the same entries. One copy of each takes less memory, and compares equal at once.
        if let (Some(received), Some(held)) = (content.work_mut(), held) {
            received.share_with(held);
        }
        let work = match content {
            HubContent::Work(work) => *work,
            HubContent::Delta(delta) => self.work.as_ref().ok_or(DeltaFirst)?.with_delta(*delta),
            HubContent::Heartbeat | HubContent::AskLastKnownState { .. } => return Ok(None),
        };
        self.work = Some(work.clone());
        Ok(Some(work))
    }
}

#[cfg(test)]
mod tests {
    use outrigger_model::session::HubStatus;

    use super::*;
    use crate::first_report;

    const UPSTREAM: Treatment = Treatment { stands_by: false, may_wait: false };
    const FOLLOWER: Treatment = Treatment { stands_by: false, may_wait: true };
    const STANDING_BY: Treatment = Treatment { stands_by: true, may_wait: true };

    fn at(millis: u64) -> Moment {
        Moment(Duration::from_millis(millis))
    }

    fn poll(sender: &mut ReportSender, sequence: u64, treatment: Treatment, millis: u64) -> String {
        let mut report = first_report(1);
        report.version.sequence = sequence;
        match sender.poll(&report, treatment, Epoch::default(), at(millis)) {
            Step::Send(AgentMessage::Report(_)) => "report".into(),
            Step::Send(AgentMessage::Delta(_)) => "delta".into(),
            Step::Send(AgentMessage::Heartbeat) => "heartbeat".into(),
            Step::Send(AgentMessage::Subscribe(_)) => "subscribe".into(),
            Step::Wait { until, .. } => format!("wait until {}", until.0.as_millis()),
        }
    }

    #[test]
    fn changes_go_as_deltas_and_before_any_other_message() {
        let mut sender = ReportSender::new(false, at(0));
        for (name, sequence, treatment, millis, expected) in [
            ("the first goes to a follower at once", 1, FOLLOWER, 0, "report"),
            ("a change soon after", 2, UPSTREAM, 10, "wait until 50"),
            ("and another", 3, UPSTREAM, 50, "delta"),
            ("no change", 3, UPSTREAM, 60, "wait until 1062"),
            ("still none", 3, UPSTREAM, 1063, "heartbeat"),
            ("a change for a follower", 4, FOLLOWER, 1200, "wait until 2075"),
            ("it goes before a subscription", 4, STANDING_BY, 1210, "delta"),
            ("which follows", 4, STANDING_BY, 1210, "subscribe"),
            ("once", 4, STANDING_BY, 1210, "wait until 2222"),
        ] {
            assert_eq!(poll(&mut sender, sequence, treatment, millis), expected, "{name}");
        }
    }

    #[test]
    fn the_upstream_hub_hears_of_newer_work_in_place_of_one_heartbeat() {
        let (mut sender, obeyed) = (ReportSender::new(false, at(0)), Epoch { incarnation: 1, index: 73 });
        let mut poll = |millis| sender.poll(&first_report(1), UPSTREAM, obeyed, at(millis));
        poll(0);
        assert_eq!(poll(1100), Step::Send(AgentMessage::Subscribe(Subscription { obeyed, stand_by: false })));
        assert_eq!(poll(2200), Step::Send(AgentMessage::Heartbeat));
    }

    #[test]
    fn a_heartbeat_is_answered_unless_one_has_just_gone() {
        for (hub_sent, expected) in [(599, "wait until 1012"), (600, "heartbeat")] {
            let mut sender = ReportSender::new(false, at(0));
            poll(&mut sender, 1, UPSTREAM, 0);
            sender.hear_hub(HEARTBEAT, at(hub_sent));
            assert_eq!(poll(&mut sender, 1, UPSTREAM, hub_sent), expected);
        }
    }

    #[test]
    fn a_hub_can_slow_the_heartbeat_only_so_far() {
        for (asked, expected) in [(0, 450), (500, 500), (700, 700), (900, 900), (u64::MAX, 900)] {
            let heartbeat = Duration::from_millis(asked);
            let message =
                HubMessage { status: HubStatus::default(), heartbeat, content: HubContent::Heartbeat };
            assert_eq!(heartbeat_of(&message), Duration::from_millis(expected), "{asked}");
        }
    }
}
