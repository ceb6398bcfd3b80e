//! The stream to one hub: reports and heartbeats go out, work comes in.

use std::{
    convert::Infallible,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::{Context, anyhow};
use futures::{Stream, StreamExt, stream};
use outrigger_model::{Report, Work, timers};
use outrigger_wire::{
    agent::{
        AttendRequest, Heartbeat, Hello, TestifyRequest, agent_service_client::AgentServiceClient,
        attend_request, attend_response,
    },
    describe, write_memories,
};
use tokio::{
    sync::watch,
    time::{Instant, error::Elapsed, sleep_until, timeout},
};
use tokio_util::sync::CancellationToken;

use super::Hubs;
use crate::{backoff::Backoff, last_cause::LastCause, reporter::Reporter};

/// Four missed heartbeats, and short enough to be back before that hub counts this agent as silent.
const HUB_SILENCE: Duration = Duration::from_secs(2);
/// For a stream that follows a silent one. A hub that is merely busy would never catch up if the whole fleet kept
/// hanging up and shaking hands again.
const SECOND_SILENCE: Duration = Duration::from_secs(5);
const SECOND_CHANCE: Duration = Duration::from_secs(60);
/// Longer than the channel's own limit on connecting, whose error says more.
const OPEN_TIMEOUT: Duration = Duration::from_secs(3);
const LONGEST_RECONNECT: Duration = Duration::from_secs(1);
const MAX_WORK_BYTES: usize = 32 << 20;
/// A change after a quiet spell goes at once. Those that follow it share a report.
const REPORT_PACE: Duration = Duration::from_millis(50);
/// After this many with no pause, as when the whole fleet is changing, reports go no more often than heartbeats.
const BRISK_REPORTS: u32 = 6;
/// With fewer probes and sites than this, the fleet is too small for that to be worth the delay.
const LARGE_REPORT: usize = 50;
const UNREADABLE: &str = "the hub sent unreadable work";

impl Hubs {
    pub(super) async fn attend(self: Arc<Self>, address: String) {
        let mut backoff = Backoff::up_to(LONGEST_RECONNECT);
        let (mut last_cause, mut patient_until) = (LastCause::default(), Instant::now());
        loop {
            let Err(error) = self.attend_once(&address, patient_until).await;
            if error.is::<Elapsed>() {
                patient_until = Instant::now() + SECOND_CHANCE;
            }
            if self.heard.send_if_modified(|heard| heard.remove(&address)) {
                backoff.reset();
                last_cause = LastCause::default();
            }
            let cause = format!("{error:#}");
            if last_cause.is_new(&cause) {
                tracing::warn!(hub = address, cause, "no stream to a hub; retrying");
            }
            backoff.wait().await;
        }
    }

    async fn attend_once(&self, address: &str, patient_until: Instant) -> anyhow::Result<Infallible> {
        // A new connection each time, since the old one may be what hung.
        let channel = self.keyring.channel(address)?;
        let mut client = AgentServiceClient::new(channel).max_decoding_message_size(MAX_WORK_BYTES);
        let hello = attend_request::Message::Hello(Hello {
            cluster: self.enrolment.membership.cluster.to_string(),
            cluster_uid: self.enrolment.cluster_uid.clone(),
            epoch: Some(self.inbox.highest().into()),
            takes_amendments: true,
        });
        // The connection owns the outgoing half, and would go on sending after we stopped listening.
        let ended = CancellationToken::new();
        let _end_on_return = ended.clone().drop_guard();
        let takes_amendments = Arc::new(AtomicBool::new(false));
        let outgoing = stream::iter([hello])
            .chain(reports(self.reporter.clone(), takes_amendments.clone()))
            .map(|message| AttendRequest { message: Some(message) })
            .take_until(ended.cancelled_owned());

        let opened =
            timeout(OPEN_TIMEOUT, client.attend(outgoing)).await.context("the hub did not answer")?;
        let mut incoming = opened.map_err(|status| anyhow!(describe(&status)))?.into_inner();
        let mut last: Option<Work> = None;
        loop {
            let mut response = timeout(HUB_SILENCE, incoming.message()).await;
            if response.is_err() && Instant::now() < patient_until {
                self.heard.send_if_modified(|heard| heard.remove(address));
                response = timeout(SECOND_SILENCE - HUB_SILENCE, incoming.message()).await;
            }
            let response = response
                .context("the hub went silent")?
                .map_err(|status| anyhow!(describe(&status)))?
                .context("the hub ended the stream")?;
            takes_amendments.store(response.takes_amendments, Ordering::Relaxed);
            match response.message {
                Some(attend_response::Message::Work(work)) => {
                    self.inbox.offer(last.insert(work.try_into().context(UNREADABLE)?).clone());
                }
                Some(attend_response::Message::Amendment(amendment)) => {
                    let work =
                        last.take().context(UNREADABLE)?.amended(amendment.try_into().context(UNREADABLE)?);
                    self.inbox.offer(last.insert(work).clone());
                }
                Some(attend_response::Message::Recall(_)) if let Some(testimony) = self.testimony() => {
                    let (epoch, memories) =
                        (Some(testimony.epoch.into()), write_memories(&testimony.memories));
                    let sent =
                        timeout(OPEN_TIMEOUT, client.testify(TestifyRequest { epoch, memories })).await;
                    sent.context("the hub did not answer")?.map_err(|status| anyhow!(describe(&status)))?;
                }
                _ => {}
            }
            if self.heard.send_if_modified(|heard| heard.insert(address.to_owned())) {
                tracing::info!(hub = address, "connected to a hub");
            }
        }
    }
}

/// The report now and whenever it changes, with heartbeats between. A slow hub skips to the latest.
fn reports(
    reporter: Arc<Reporter>,
    takes_amendments: Arc<AtomicBool>,
) -> impl Stream<Item = attend_request::Message> + Send {
    let mut report = reporter.subscribe();
    report.mark_changed();
    let outgoing =
        Outgoing { reporter, report, takes_amendments, sent: None, in_a_row: 0, next_report: Instant::now() };
    stream::unfold(outgoing, |mut outgoing| async move { Some((outgoing.next().await, outgoing)) })
}

struct Outgoing {
    reporter: Arc<Reporter>,
    report: watch::Receiver<Report>,
    takes_amendments: Arc<AtomicBool>,
    sent: Option<Report>,
    in_a_row: u32,
    next_report: Instant,
}

impl Outgoing {
    async fn next(&mut self) -> attend_request::Message {
        let changed = timeout(timers::HEARTBEAT, self.report.changed()).await.is_ok();
        if changed && Instant::now() < self.next_report {
            sleep_until(self.next_report).await;
        }
        self.reporter.stalls();
        let latest = self.report.borrow_and_update();
        if !changed && !latest.has_changed() {
            self.in_a_row = 0;
            return attend_request::Message::Heartbeat(Heartbeat {});
        }
        self.in_a_row = self.in_a_row.saturating_add(1);
        let is_brisk =
            self.in_a_row < BRISK_REPORTS || latest.probes.len() + latest.sites.len() < LARGE_REPORT;
        self.next_report = Instant::now() + if is_brisk { REPORT_PACE } else { timers::HEARTBEAT };
        let before =
            self.sent.replace(latest.clone()).filter(|_| self.takes_amendments.load(Ordering::Relaxed));
        match before.and_then(|before| latest.since(&before)) {
            Some(amendment) => attend_request::Message::Amendment((&amendment).into()),
            None => attend_request::Message::Report((&*latest).into()),
        }
    }
}
