//! Posts failovers to a receiver. The leader sends; the others keep the latest, in case it dies before it has.

use std::{
    collections::VecDeque,
    fs,
    path::Path,
    sync::{Arc, LazyLock},
    time::Duration,
};

use anyhow::{Context, Result};
use outrigger_model::Event;
use outrigger_telemetry::{
    metrics::{IntCounterVec, counter},
    post::{Poster, may_pass, parse_url},
};
use tokio::{
    sync::broadcast::error::TryRecvError,
    time::{Instant, sleep},
};

use super::notice::{Form, Topic};
use crate::hub::Hub;

/// Gathers the loss of a region into a few posts, and keeps within Slack's rate.
const PACE: Duration = Duration::from_secs(1);
/// Longer than an election.
const KEPT_BY_FOLLOWERS: Duration = Duration::from_secs(15);
const MAX_WAITING: usize = 16_384;
const MAX_A_POST: usize = 1000;
/// About five minutes' worth.
const RETRIES: usize = 14;

static NOTICES: LazyLock<IntCounterVec> = LazyLock::new(|| {
    counter("outrigger_notices_total", "Notices for webhooks.", "result", &["sent", "dropped"])
});

pub struct Webhook {
    poster: Poster,
    form: Form,
}

impl Webhook {
    /// The URL is in a file, because it is a secret.
    pub fn open(url_file: &Path, form: Form) -> Result<Self> {
        let open = || Poster::new(parse_url(&fs::read_to_string(url_file)?)?);
        let poster = open().with_context(|| format!("cannot use the webhook in {}", url_file.display()))?;
        Ok(Self { poster, form })
    }

    pub(crate) async fn notify(self, hub: Arc<Hub>) {
        let (mut trail, mut waiting) =
            (hub.trail.events.subscribe(), VecDeque::<(Instant, Arc<Event>)>::new());
        let dropped = NOTICES.with_label_values(&["dropped"]);
        loop {
            sleep(PACE).await;
            loop {
                match trail.try_recv() {
                    Ok(event) if Topic::of(&event).is_none() || hub.is_history(&event) => {}
                    Ok(event) if waiting.len() < MAX_WAITING => waiting.push_back((Instant::now(), event)),
                    Ok(_) => dropped.inc(),
                    // Any of the events that were missed may have been a notice.
                    Err(TryRecvError::Lagged(missed)) => dropped.inc_by(missed),
                    Err(TryRecvError::Empty | TryRecvError::Closed) => break,
                }
            }
            if !hub.raft_status().leading {
                waiting.retain(|(since, _)| since.elapsed() < KEPT_BY_FOLLOWERS);
            } else if !waiting.is_empty() {
                let events = waiting.drain(..waiting.len().min(MAX_A_POST)).map(|(_, event)| event);
                self.post(&hub, &Vec::from_iter(events)).await;
            }
        }
    }

    async fn post(&self, hub: &Hub, events: &[Arc<Event>]) {
        let outcome =
            self.poster.deliver(&self.form.body(hub.identity.name.as_str(), events), RETRIES, may_pass).await;
        if let Err(error) = &outcome {
            tracing::warn!(webhook = self.poster.host(), "dropped {} notices: {error:#}", events.len());
        }
        NOTICES
            .with_label_values(&[if outcome.is_ok() { "sent" } else { "dropped" }])
            .inc_by(events.len() as u64);
    }
}
