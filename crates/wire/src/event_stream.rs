//! Follows the audit trail from hub to hub. It goes on after the last sequence that it was sent, which
//! means the same on every hub, so nothing is skipped or repeated.

use std::time::Duration;

use anyhow::{Result, bail};
use tokio::time::{sleep, timeout};
use tonic::{Response, Status, Streaming};

use crate::{
    AdminClient, HubClient,
    admin::{Event, ListEventsRequest, WatchEventsRequest, WatchEventsResponse},
    admin_client::may_pass,
    describe,
};

/// A hub sends something every second. One that misses three is taken for frozen.
const SILENCE: Duration = Duration::from_secs(3);
const RETRY_PAUSE: Duration = Duration::from_millis(200);

pub struct EventStream {
    client: AdminClient,
    filter: ListEventsRequest,
    attached: Option<Attached>,
    /// The loss was reported, and nothing has been heard since.
    is_lost: bool,
}

struct Attached {
    hub: String,
    unread: Option<WatchEventsResponse>,
    responses: Streaming<WatchEventsResponse>,
}

pub enum Streamed {
    /// Both may be nothing. `dropped` events, of any kind, left the trail unread before these.
    Events {
        events: Vec<Event>,
        dropped: u64,
    },
    Attached {
        hub: String,
    },
    Lost {
        cause: String,
    },
}

impl EventStream {
    /// All that pass `filter` after the event numbered `after`.
    pub fn new(client: AdminClient, filter: ListEventsRequest, after: u64) -> Self {
        let filter = ListEventsRequest { after, limit: 0, since: None, ..filter };
        Self { client, filter, attached: None, is_lost: false }
    }

    /// Waits for as long as no hub is in touch with a leader. Fails only if a hub refuses the call.
    pub async fn receive(&mut self) -> Result<Streamed> {
        let Some(attached) = &mut self.attached else { return self.attach().await };
        let response = match attached.unread.take() {
            Some(response) => Ok(response),
            None => next(&mut attached.responses).await,
        };
        Ok(match response {
            Ok(WatchEventsResponse { events, last_sequence, dropped, .. }) => {
                self.filter.after = last_sequence;
                Streamed::Events { events, dropped }
            }
            Err(status) => {
                let cause = format!("lost hub {}: {}", attached.hub, describe(&status));
                (self.attached, self.is_lost) = (None, true);
                Streamed::Lost { cause }
            }
        })
    }

    async fn attach(&mut self) -> Result<Streamed> {
        loop {
            match self.client.call(|hub| open(hub, self.filter.clone())).await {
                Ok(attached) => {
                    let hub = attached.hub.clone();
                    (self.attached, self.is_lost) = (Some(attached), false);
                    return Ok(Streamed::Attached { hub });
                }
                Err(status) if !may_pass(&status) => bail!(describe(&status)),
                Err(_) if self.is_lost => sleep(RETRY_PAUSE).await,
                Err(status) => {
                    self.is_lost = true;
                    return Ok(Streamed::Lost { cause: describe(&status) });
                }
            }
        }
    }
}

/// A hub is accepted only on its first response, which it sends only if it is current.
async fn open(mut hub: HubClient, filter: ListEventsRequest) -> Result<Response<Attached>, Status> {
    let mut responses = hub.watch_events(WatchEventsRequest { filter: Some(filter) }).await?.into_inner();
    let first = next(&mut responses).await?;
    Ok(Response::new(Attached { hub: first.hub.clone(), unread: Some(first), responses }))
}

async fn next(responses: &mut Streaming<WatchEventsResponse>) -> Result<WatchEventsResponse, Status> {
    let silent = |_| Status::unavailable(format!("it sent nothing for {SILENCE:?}"));
    let response = timeout(SILENCE, responses.message()).await.map_err(silent)??;
    response.ok_or_else(|| Status::unavailable("it ended the stream"))
}
