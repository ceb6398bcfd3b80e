//! The stream to one hub: reports and heartbeats go out, work comes in.

use std::{convert::Infallible, sync::Arc, time::Duration};

use anyhow::{Context, anyhow};
use futures::{Stream, StreamExt, stream};
use outrigger_model::{Work, timers};
use outrigger_wire::{
    agent::{
        AttendRequest, Heartbeat, Hello, TestifyRequest, agent_service_client::AgentServiceClient,
        attend_request, attend_response,
    },
    describe, write_memories,
};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::Hubs;
use crate::{backoff::Backoff, reporter::Reporter};

/// Four missed heartbeats, and short enough to be back before that hub counts this agent as silent.
const HUB_SILENCE: Duration = Duration::from_secs(2);
/// Longer than the channel's own limit on connecting, whose error says more.
const OPEN_TIMEOUT: Duration = Duration::from_secs(3);
const LONGEST_RECONNECT: Duration = Duration::from_secs(1);
const MAX_WORK_BYTES: usize = 32 << 20;

impl Hubs {
    pub(super) async fn attend(self: Arc<Self>, address: String) {
        let mut backoff = Backoff::up_to(LONGEST_RECONNECT);
        let mut last_cause = String::new();
        loop {
            let Err(error) = self.attend_once(&address).await;
            if self.heard.send_if_modified(|heard| heard.remove(&address)) {
                backoff.reset();
                last_cause.clear();
            }
            let cause = format!("{error:#}");
            if cause != last_cause {
                tracing::warn!(hub = address, cause, "no stream to a hub; retrying");
                last_cause = cause;
            }
            backoff.wait().await;
        }
    }

    async fn attend_once(&self, address: &str) -> anyhow::Result<Infallible> {
        // A new connection each time, since the old one may be what hung.
        let channel = self.keyring.channel(address)?;
        let mut client = AgentServiceClient::new(channel).max_decoding_message_size(MAX_WORK_BYTES);
        let hello = attend_request::Message::Hello(Hello {
            cluster: self.enrolment.membership.cluster.to_string(),
            cluster_uid: self.enrolment.cluster_uid.clone(),
            epoch: Some(self.orders.highest().into()),
        });
        // The connection owns the outgoing half, and would go on sending after we stopped listening.
        let ended = CancellationToken::new();
        let _end_on_return = ended.clone().drop_guard();
        let outgoing = stream::iter([hello])
            .chain(reports(self.reporter.clone()))
            .map(|message| AttendRequest { message: Some(message) })
            .take_until(ended.cancelled_owned());

        let opened =
            timeout(OPEN_TIMEOUT, client.attend(outgoing)).await.context("the hub did not answer")?;
        let mut incoming = opened.map_err(|status| anyhow!(describe(&status)))?.into_inner();
        loop {
            let response = timeout(HUB_SILENCE, incoming.message())
                .await
                .context("the hub went silent")?
                .map_err(|status| anyhow!(describe(&status)))?
                .context("the hub ended the stream")?;
            match response.message {
                Some(attend_response::Message::Work(work)) => {
                    self.orders.offer(Work::try_from(work).context("the hub sent unreadable work")?);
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
fn reports(reporter: Arc<Reporter>) -> impl Stream<Item = attend_request::Message> + Send {
    let mut report = reporter.subscribe();
    report.mark_changed();
    stream::unfold((reporter, report), |(reporter, mut report)| async move {
        let changed = timeout(timers::HEARTBEAT, report.changed()).await.is_ok();
        reporter.stalls();
        let message = {
            let latest = report.borrow_and_update();
            if changed || latest.has_changed() {
                attend_request::Message::Report((&*latest).into())
            } else {
                attend_request::Message::Heartbeat(Heartbeat {})
            }
        };
        Some((message, (reporter, report)))
    })
}
