//! Follows every hub at once, so that the loss of one costs no time.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use anyhow::anyhow;
use outrigger_model::HubName;
use outrigger_wire::{
    MAX_TABLE_BYTES, describe,
    dns::{FollowRequest, feed_service_client::FeedServiceClient},
};
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;
use tonic::transport::Channel;

use crate::{copy::Copy, standing::Standing};

/// For the hub's wait, and a large table on a slow link.
const PATIENCE: Duration = Duration::from_secs(20);
const RETRY: Duration = Duration::from_millis(500);

pub async fn follow_all(copy: Arc<Copy>, standing: Arc<Standing>) {
    let (mut changes, mut following) = (standing.known.subscribe(), BTreeMap::new());
    changes.mark_changed();
    while changes.changed().await.is_ok() {
        let hubs = changes.borrow_and_update().hubs.clone();
        following.retain(|address, _| hubs.iter().any(|hub| hub.address == *address));
        for hub in hubs {
            match standing.keyring.channel(&hub.address) {
                Ok(channel) => {
                    let task = follow(copy.clone(), standing.clone(), hub.name, channel);
                    following
                        .entry(hub.address)
                        .or_insert_with(|| AbortOnDropHandle::new(tokio::spawn(task)));
                }
                Err(error) => tracing::warn!(hub = %hub.name, "cannot follow a hub: {error:#}"),
            }
        }
    }
}

async fn follow(copy: Arc<Copy>, standing: Arc<Standing>, hub: HubName, channel: Channel) {
    let mut client = FeedServiceClient::new(channel).max_decoding_message_size(MAX_TABLE_BYTES);
    let mut last_cause = None;
    loop {
        let trust_generation = *standing.saved_trust.borrow();
        let request = FollowRequest { trust_generation, ..copy.request().await };
        let outcome = match timeout(PATIENCE, client.follow(request)).await {
            Ok(Ok(reply)) => {
                let taken = standing.take(reply.get_ref());
                copy.take(reply.into_inner()).await.and(taken)
            }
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
