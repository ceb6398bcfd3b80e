//! When each hub came to have a drill's moves, on this machine's clock. A hub streams an event from the
//! same state that it answers DNS from.

use std::{collections::BTreeMap, time::Duration};

use anyhow::Result;
use outrigger_model::AppId;
use outrigger_wire::{
    HubClient,
    admin::{ListEventsRequest, WatchEventsRequest},
};
use tokio::{
    sync::watch,
    task::JoinSet,
    time::{Instant, sleep, timeout},
};
use tonic::Status;

use crate::fleet::{Fleet, answer};

pub const MOVES: [&str; 2] = ["DrillMoved", "OrderDone"];
const RETRY_PAUSE: Duration = Duration::from_millis(100);
/// As long as a hub may lag before it stops answering DNS.
const PATIENCE: Duration = outrigger_model::timers::DNS_LAG;

/// By the event's sequence, and the hub.
type Seen = BTreeMap<(u64, String), Instant>;

pub struct Arrivals {
    /// Nobody was listening for the events up to this one.
    after: u64,
    hubs: Vec<String>,
    seen: watch::Receiver<Seen>,
    _listeners: JoinSet<()>,
}

impl Arrivals {
    pub async fn watch(fleet: &Fleet, app: &AppId) -> Result<Self> {
        let newest = ListEventsRequest { limit: 1, ..Default::default() };
        let mut hub = fleet.read().await?.hub;
        let after = answer(hub.list_events(newest)).await?.last_sequence;
        let kinds = MOVES.map(String::from).into();
        let filter = ListEventsRequest { after, app: app.to_string(), kinds, ..Default::default() };

        let (sender, seen) = watch::channel(Seen::new());
        let mut listeners = JoinSet::new();
        for (_, hub) in fleet.client.hubs() {
            let (filter, sender) = (filter.clone(), sender.clone());
            listeners.spawn(async move {
                loop {
                    // A hub that is away is no error: only those in touch at the end are counted.
                    let _ = listen(hub.clone(), filter.clone(), &sender).await;
                    sleep(RETRY_PAUSE).await;
                }
            });
        }
        let hubs = fleet.client.hubs().map(|(name, _)| name.to_string()).collect();
        Ok(Self { after, hubs, seen, _listeners: listeners })
    }

    /// When the first and the last of `reachable` had an event. `None` unless all were seen to get it.
    pub async fn span(&mut self, sequence: u64, reachable: &[String]) -> Option<(Instant, Instant)> {
        if sequence <= self.after {
            return None;
        }
        let hubs = self.hubs.iter().filter(|hub| reachable.contains(hub));
        let keys: Vec<_> = hubs.map(|hub| (sequence, hub.clone())).collect();
        let all_have_it = self.seen.wait_for(|seen| keys.iter().all(|key| seen.contains_key(key)));
        let seen = timeout(PATIENCE, all_have_it).await.ok()?.ok()?;
        let times = keys.iter().filter_map(|key| seen.get(key)).copied();
        times.clone().min().zip(times.max())
    }
}

async fn listen(
    mut hub: HubClient,
    filter: ListEventsRequest,
    seen: &watch::Sender<Seen>,
) -> Result<(), Status> {
    let mut responses = hub.watch_events(WatchEventsRequest { filter: Some(filter) }).await?.into_inner();
    while let Some(response) = responses.message().await? {
        for event in &response.events {
            seen.send_modify(|seen| {
                seen.entry((event.sequence, response.hub.clone())).or_insert_with(Instant::now);
            });
        }
    }
    Ok(())
}
