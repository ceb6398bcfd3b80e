//! Recording one app's history. Each observer is a task of its own, so that none holds up another.

mod api;
mod client;
mod regions;
mod resolver;
pub mod writes;

use std::{
    mem,
    net::SocketAddr,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use anyhow::Result;
use outrigger_demo::Fleet;
use outrigger_promises::{History, Millis, Region, Sample};
use tokio::{
    task::JoinSet,
    time::{Interval, MissedTickBehavior, interval},
};

pub use self::resolver::Resolver;
use crate::app::App;

/// Between two queries, fetches or requests. A measured time can be this much too long at either end.
const PERIOD: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
pub struct Clock(Instant);

impl Clock {
    pub fn start() -> Self {
        Self(Instant::now())
    }

    pub fn now(self) -> Millis {
        millis(self.0.elapsed())
    }

    pub async fn sample<T>(self, look: impl Future<Output = T>) -> Sample<T> {
        let asked = self.now();
        let saw = look.await;
        Sample { asked, at: self.now(), saw }
    }
}

pub fn millis(duration: Duration) -> Millis {
    duration.as_millis().try_into().unwrap_or(Millis::MAX)
}

pub fn every(period: Duration) -> Interval {
    let mut ticks = interval(period);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    ticks
}

#[derive(Clone)]
struct Log {
    clock: Clock,
    history: Arc<Mutex<History>>,
}

impl Log {
    fn edit<T>(&self, edit: impl FnOnce(&mut History) -> T) -> T {
        edit(&mut self.history.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn of_region(&self, name: &str, edit: impl FnOnce(&mut Region)) {
        self.edit(|history| edit(history.regions.entry(name.to_owned()).or_default()));
    }
}

pub struct Recording {
    log: Log,
    observers: JoinSet<()>,
}

impl Recording {
    /// The client asks `replica` alone, or else the hubs.
    pub async fn start(fleet: &Fleet, app: &App, clock: Clock, replica: Option<SocketAddr>) -> Result<Self> {
        let history = History { app: app.web.id(), ..History::default() };
        let log = Log { clock, history: Arc::new(Mutex::new(history)) };
        let mut observers = JoinSet::new();
        for region in fleet.regions() {
            log.of_region(&region.name, |seen| seen.address = Some(region.address));
            let api = fleet.kubernetes(region).await?;
            observers.spawn(api::watch(log.clone(), region.name.clone(), api, app.clone()));
            observers.spawn(regions::watch_name_server(log.clone(), region.clone(), app.web.clone()));
            observers.spawn(regions::watch_site(log.clone(), region.clone(), app.web.clone()));
        }
        let servers = replica
            .map_or_else(|| fleet.regions().iter().map(|hub| hub.dns).collect(), |replica| vec![replica]);
        observers.spawn(client::visit(log.clone(), servers, fleet.regions().to_vec(), app.web.clone()));
        observers.spawn(writes::keep_writing(log.clone(), fleet.admin().clone()));
        Ok(Self { log, observers })
    }

    pub async fn stop(mut self) -> History {
        self.observers.shutdown().await;
        let mut history = self.log.edit(mem::take);
        history.length = self.log.clock.now();
        history.requests.sort_by_key(|request| request.asked);
        history
    }
}
