//! Carries the session with one hub over gRPC, and reconnects when it fails.

use std::{convert::Infallible, sync::Arc};

use anyhow::{Context, anyhow};
use futures::{StreamExt, stream};
use outrigger_agent_core::{HubPool, ReportSender, Silence, Watchdog, WorkReceiver, heartbeat_of};
use outrigger_model::session::{HubContent, HubMessage, HubStatus};
use outrigger_model::timers::HEARTBEAT;
use outrigger_wire::{
    agent::{AttendRequest, Hello, agent_service_client::AgentServiceClient, attend_request},
    describe,
};
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{Hubs, reports::reports};
use crate::last_cause::LastCause;

const MAX_WORK_BYTES: usize = 32 << 20;
const UNREADABLE: &str = "the hub sent unreadable work";

impl Hubs {
    pub(super) async fn keep_session(self: Arc<Self>, address: String) {
        let mut watchdog = Watchdog::default();
        let mut last_cause = LastCause::default();
        loop {
            let Err(error) = self.run_session(&address, &mut watchdog).await;
            if self.lose(&address) {
                last_cause = LastCause::default();
            }
            let cause = format!("{error:#}");
            if last_cause.is_new(&cause) {
                tracing::warn!(hub = address, cause, "no stream to a hub; retrying");
            }
            sleep(watchdog.pause_after_failure(rand::random())).await;
        }
    }

    async fn run_session(
        self: &Arc<Self>,
        address: &str,
        watchdog: &mut Watchdog,
    ) -> anyhow::Result<Infallible> {
        // A new connection each time, since the old one may be what hung.
        let channel = self.keyring.channel(address)?;
        let mut client = AgentServiceClient::new(channel).max_decoding_message_size(MAX_WORK_BYTES);
        let stands_by = self.pool.borrow().treatment(address).stands_by;
        let hello = attend_request::Message::Hello(Hello {
            cluster: self.enrolment.membership.cluster.to_string(),
            cluster_uid: self.enrolment.cluster_uid.clone(),
            epoch: Some(self.inbox.highest().into()),
            // A hub of the first release sends none without this.
            takes_deltas: true,
            stand_by: stands_by,
            feature_level: outrigger_model::FeatureLevel::NEWEST.number(),
        });
        // The connection owns the outgoing half, and would go on sending after we stopped listening.
        let ended = CancellationToken::new();
        let _end_on_return = ended.clone().drop_guard();
        let heartbeat = watch::Sender::new(HEARTBEAT);
        let sender = ReportSender::new(stands_by, self.now());
        let reports = reports(self.clone(), address, sender, heartbeat.subscribe());
        let outgoing = stream::iter([hello])
            .chain(reports.map(|message| (&message).into()))
            .map(|message| AttendRequest { message: Some(message) })
            .take_until(ended.cancelled_owned());

        watchdog.dial(self.now());
        let opened = self
            .in_time(address, watchdog, client.attend(outgoing))
            .await
            .context("the hub did not answer")?;
        let mut incoming = opened.map_err(|status| anyhow!(describe(&status)))?.into_inner();
        let mut receiver = WorkReceiver::default();

        let mut upload: Option<AbortOnDropHandle<()>> = None;
        loop {
            let response = self
                .in_time(address, watchdog, incoming.message())
                .await
                .context("the hub went silent")?
                .map_err(|status| anyhow!(describe(&status)))?
                .context("the hub ended the stream")?;
            let message = HubMessage::try_from(response).context(UNREADABLE)?;
            watchdog.hear(heartbeat_of(&message), self.now());
            heartbeat.send_replace(heartbeat_of(&message));
            self.hear(address, message.status);

            // The hub asks again with each heartbeat, which is what retries an upload that failed.
            if let HubContent::AskLastKnownState { takes_upload } = message.content
                && upload.as_ref().is_none_or(AbortOnDropHandle::is_finished)
            {
                let task = self.clone().send_last_known_state(address.to_owned(), takes_upload);
                upload = Some(AbortOnDropHandle::new(tokio::spawn(task)));
            }
            let held = self.inbox.latest();
            if let Some(work) = receiver.receive(message.content, held.as_deref()).context(UNREADABLE)? {
                self.inbox.offer(work);
            }
        }
    }

    /// `None` once the watchdog has given up on the hub.
    async fn in_time<T>(
        &self,
        address: &str,
        watchdog: &mut Watchdog,
        answer: impl Future<Output = T>,
    ) -> Option<T> {
        let mut answer = std::pin::pin!(answer);
        loop {
            if let Ok(answer) = timeout(watchdog.deadline().since(self.now()), &mut answer).await {
                return Some(answer);
            }
            match watchdog.expire(self.now()) {
                Silence::Late => self.lose(address),
                Silence::HangUp => return None,
            };
        }
    }

    fn hear(&self, address: &str, status: HubStatus) {
        if self.update_pool(|pool| pool.hear(address, status, self.now())) {
            tracing::info!(hub = address, "connected to a hub");
        }
    }

    /// Returns whether it was heard.
    fn lose(&self, address: &str) -> bool {
        self.update_pool(|pool| pool.lose(address))
    }

    fn update_pool(&self, change: impl FnOnce(&mut HubPool) -> bool) -> bool {
        let mut is_new = false;
        self.pool.send_if_modified(|pool| {
            let before = pool.treatments();
            is_new = change(pool);
            is_new || pool.treatments() != before
        });
        is_new
    }
}
