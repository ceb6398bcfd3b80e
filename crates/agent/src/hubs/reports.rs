//! The outgoing half of a session: wakes a [`ReportSender`] whenever it may have something to send.

use std::{sync::Arc, time::Duration};

use futures::{Stream, stream};
use outrigger_agent_core::{HubPool, ReportSender, Step};
use outrigger_model::session::{AgentMessage, Report};
use tokio::{sync::watch, time::sleep};

use super::Hubs;

/// A slow hub skips to the latest. `heartbeat` changes with each of the hub's messages.
pub fn reports(
    hubs: Arc<Hubs>,
    address: &str,
    sender: ReportSender,
    heartbeat: watch::Receiver<Duration>,
) -> impl Stream<Item = AgentMessage> + Send + use<> {
    let outgoing = Box::new(Outgoing {
        address: address.to_owned(),
        sender,
        report: hubs.reporter.subscribe(),
        pool: hubs.pool.subscribe(),
        heartbeat,
        hubs,
    });
    stream::unfold(outgoing, |mut outgoing| async move { Some((outgoing.next().await, outgoing)) })
}

struct Outgoing {
    hubs: Arc<Hubs>,
    address: String,
    sender: ReportSender,
    report: watch::Receiver<Report>,
    pool: watch::Receiver<HubPool>,
    heartbeat: watch::Receiver<Duration>,
}

impl Outgoing {
    async fn next(&mut self) -> AgentMessage {
        loop {
            // After a stall this empties the report, which must happen before a heartbeat vouches for it.
            self.hubs.reporter.stalls();
            let treatment = self.pool.borrow_and_update().treatment(&self.address);
            let obeyed = self.hubs.inbox.highest();
            let now = self.hubs.now();
            let step = self.sender.poll(&self.report.borrow_and_update(), treatment, obeyed, now);
            let (until, watches_report) = match step {
                Step::Send(message) => return message,
                Step::Wait { until, watches_report } => (until, watches_report),
            };
            tokio::select! {
                () = sleep(until.since(now)) => {}
                Ok(()) = self.report.changed(), if watches_report => {}
                Ok(()) = self.pool.changed() => {}
                Ok(()) = self.heartbeat.changed() => {
                    self.sender.hear_hub(*self.heartbeat.borrow(), self.hubs.now());
                }
            }
        }
    }
}
