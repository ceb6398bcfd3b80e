//! Follows one hub. Every hub is followed at once, so the loss of one costs no time.

use std::{sync::Arc, time::Duration};

use anyhow::anyhow;
use outrigger_model::HubName;
use outrigger_wire::{MAX_PUBLICATION_BYTES, describe, dns::feed_service_client::FeedServiceClient};
use tokio::time::{sleep, timeout};
use tonic::transport::Channel;

use crate::copy::Copy;

/// For the hub's wait, and a large publication on a slow link.
const PATIENCE: Duration = Duration::from_secs(20);
const RETRY: Duration = Duration::from_millis(500);

pub async fn follow(copy: Arc<Copy>, hub: HubName, channel: Channel) {
    let mut client = FeedServiceClient::new(channel).max_decoding_message_size(MAX_PUBLICATION_BYTES);
    let mut last_cause = None;
    loop {
        let outcome = match timeout(PATIENCE, client.follow(copy.request().await)).await {
            Ok(Ok(reply)) => copy.take(reply.into_inner()).await,
            Ok(Err(status)) => Err(anyhow!(describe(&status))),
            Err(_) => Err(anyhow!("it does not answer")),
        };
        let cause = outcome.err().map(|error| format!("{error:#}"));
        match &cause {
            _ if cause == last_cause => {}
            Some(cause) => tracing::warn!(%hub, cause, "cannot follow a hub; retrying"),
            None => tracing::info!(%hub, "following a hub again"),
        }
        if cause.is_some() {
            sleep(RETRY).await;
        }
        last_cause = cause;
    }
}
