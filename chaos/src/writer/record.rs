//! What is seen from outside: the writes that each database accepts, DNS, and when pods start and stop.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicI64, Ordering},
    },
    time::Duration,
};

use anyhow::Result;
use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, ResourceExt,
    runtime::{WatchStreamExt, watcher},
};
use outrigger_demo::{Region, resolve};
use outrigger_promises::{Accepted, Millis};
use tokio::{
    task::JoinSet,
    time::{sleep, timeout},
};

use super::database::{self, Database, HOSTNAME};
use crate::record::Clock;

const PERIOD: Duration = Duration::from_millis(100);
const WRITE_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Default)]
pub struct Seen {
    pub accepted: Vec<Accepted>,
    /// When any hub first answered with each region.
    pub answered: BTreeMap<String, Millis>,
    /// The times in which a hook's pod was starting or running, or a database's starting or stopping.
    pub busy: Vec<Busy>,
}

#[derive(Debug, Clone)]
pub struct Busy {
    pub region: String,
    pub pod: String,
    pub from: Millis,
    pub until: Option<Millis>,
}

#[derive(Clone)]
struct Log(Clock, Arc<Mutex<Seen>>);

impl Log {
    fn seen(&self) -> MutexGuard<'_, Seen> {
        self.1.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct Recording {
    log: Log,
    observers: JoinSet<()>,
}

impl Recording {
    pub async fn start(database: &Database<'_>, clock: Clock) -> Result<Self> {
        let (log, mut observers) = (Log(clock, Arc::default()), JoinSet::new());
        let (regions, ids) = (database.fleet.regions(), Arc::new(AtomicI64::new(0)));
        for region in regions {
            let pods = Api::namespaced(database.fleet.kubernetes(region).await?, &database.namespace);
            observers.spawn(keep_writing(log.clone(), region.clone(), ids.clone()));
            observers.spawn(watch_name_server(log.clone(), region.clone(), regions.to_vec()));
            observers.spawn(watch_pods(log.clone(), region.name.clone(), pods));
        }
        Ok(Self { log, observers })
    }

    pub fn seen(&self) -> Seen {
        self.log.seen().clone()
    }

    pub async fn stop(mut self) -> Seen {
        self.observers.shutdown().await;
        self.seen()
    }
}

/// It ignores DNS, as a client with an old address would, so that a second writer cannot go unnoticed.
async fn keep_writing(log: Log, region: Region, ids: Arc<AtomicI64>) {
    let mut client = None;
    loop {
        sleep(PERIOD).await;
        let Some(open) = &client else {
            client = database::connect(&region, "app").await.ok();
            continue;
        };
        let (id, asked) = (ids.fetch_add(1, Ordering::Relaxed), log.0.now());
        match timeout(WRITE_PATIENCE, open.batch_execute(&format!("insert into writes (id) values ({id})")))
            .await
        {
            Ok(Ok(())) => {
                log.seen().accepted.push(Accepted { id, region: region.name.clone(), asked, at: log.0.now() })
            }
            Ok(Err(_)) if !open.is_closed() => {}
            _ => client = None,
        }
    }
}

async fn watch_name_server(log: Log, hub: Region, regions: Vec<Region>) {
    loop {
        let answer = resolve(hub.dns, HOSTNAME).await.unwrap_or_default();
        for region in regions.iter().filter(|region| answer.contains(&region.address)) {
            log.seen().answered.entry(region.name.clone()).or_insert(log.0.now());
        }
        sleep(PERIOD).await;
    }
}

fn is_busy(pod: &Pod) -> bool {
    let status = pod.status.clone().unwrap_or_default();
    let is_ready = status.conditions.iter().flatten().any(|one| one.type_ == "Ready" && one.status == "True");
    let is_serving = is_ready && pod.name_any() == "db-0" && pod.metadata.deletion_timestamp.is_none();
    !is_serving && !matches!(status.phase.as_deref(), Some("Succeeded" | "Failed"))
}

async fn watch_pods(log: Log, region: String, pods: Api<Pod>) {
    let mut events = watcher(pods, watcher::Config::default()).default_backoff().boxed();
    while let Some(event) = events.next().await {
        let (is_busy, pod) = match event {
            Ok(watcher::Event::Apply(pod) | watcher::Event::InitApply(pod)) => {
                (is_busy(&pod), pod.name_any())
            }
            Ok(watcher::Event::Delete(pod)) => (false, pod.name_any()),
            _ => continue,
        };
        let (mut seen, now) = (log.seen(), log.0.now());
        match seen.busy.iter_mut().find(|one| (&one.region, &one.pod, one.until) == (&region, &pod, None)) {
            Some(open) if !is_busy => open.until = Some(now),
            None if is_busy => seen.busy.push(Busy { region: region.clone(), pod, from: now, until: None }),
            _ => {}
        }
    }
}
