//! Recording what a customer sees of the shop, and the Jobs that its CronJob makes in each cluster.

use std::{
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicI64, Ordering},
    },
    time::Duration,
};

use anyhow::{Context, Result};
use k8s_openapi::api::batch::v1 as batch;
use kube::{Api, ResourceExt, api::ListParams};
use outrigger_demo::Region;
use outrigger_promises::{
    Accepted, Millis, Request, Sample,
    stack::{History, Job, MINUTE, Read},
};
use tokio::{task::JoinSet, time::timeout};

use super::{
    Shop,
    https::{HOSTNAME, Https},
};
use crate::record::{Clock, Resolver, every};

const WRITE_PERIOD: Duration = Duration::from_millis(250);
const DIRECT_WRITE_PERIOD: Duration = Duration::from_millis(500);
const READ_PERIOD: Duration = Duration::from_secs(1);
const JOBS_PERIOD: Duration = Duration::from_secs(1);
const JOBS_PATIENCE: Duration = Duration::from_secs(3);

/// Shared by all recordings, since a later one finds the orders of an earlier one in the database.
static NEXT_ORDER: AtomicI64 = AtomicI64::new(0);

pub struct Recording {
    pub clock: Clock,
    observer: Arc<Observer>,
    tasks: JoinSet<()>,
}

impl Recording {
    pub async fn start(shop: &Shop<'_>) -> Result<Self> {
        let regions = shop.fleet.regions();
        let clock = Clock::start();
        let observer = Arc::new(Observer {
            clock,
            history: Mutex::new(History { began: outrigger_wire::wall_time().0, ..History::default() }),
            regions: regions.to_vec(),
            resolver: Resolver::new(regions.iter().map(|hub| hub.dns).collect()),
            https: shop.https()?,
        });

        let mut tasks = JoinSet::new();
        tasks.spawn(repeat(WRITE_PERIOD, observer.clone(), Observer::write));
        tasks.spawn(repeat(READ_PERIOD, observer.clone(), Observer::read));
        for region in regions {
            let jobs = Api::namespaced(shop.fleet.kubernetes(region).await?, &shop.namespace);
            tasks.spawn(observer.clone().watch_jobs(region.name.clone(), jobs));
            let region = region.clone();
            let write = move |observer: Arc<Observer>| observer.write_directly(region.clone());
            tasks.spawn(repeat(DIRECT_WRITE_PERIOD, observer.clone(), write));
        }
        Ok(Self { clock, observer, tasks })
    }

    /// Looks at the history so far.
    pub fn look<T>(&self, look: impl FnOnce(&History) -> T) -> T {
        look(&self.observer.history())
    }

    pub async fn stop(mut self) -> History {
        self.tasks.shutdown().await;
        let mut history = self.look(History::clone);
        history.length = self.clock.now();
        history.requests.sort_by_key(|request| request.asked);
        history.reads.sort_by_key(|read| read.asked);
        history
    }
}

/// Requests overlap, so that one which hangs on a dead region adds nothing to a measured time.
/// Each has a timeout, which bounds how many are under way.
async fn repeat<F>(period: Duration, observer: Arc<Observer>, request: impl Fn(Arc<Observer>) -> F)
where
    F: Future<Output = ()> + Send + 'static,
{
    let mut ticks = every(period);
    let mut under_way = JoinSet::new();
    loop {
        ticks.tick().await;
        while under_way.try_join_next().is_some() {}
        under_way.spawn(request(observer.clone()));
    }
}

struct Observer {
    clock: Clock,
    history: Mutex<History>,
    regions: Vec<Region>,
    resolver: Resolver,
    https: Https,
}

impl Observer {
    fn history(&self) -> MutexGuard<'_, History> {
        self.history.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn write(self: Arc<Self>) {
        let request = async {
            let region = self.look_up().await?;
            let accepted = self.place_order(region).await.with_context(|| region.name.clone())?;
            self.history().writes.push(accepted);
            Ok(region)
        };
        self.record(request).await;
    }

    async fn read(self: Arc<Self>) {
        let request = async {
            let region = self.look_up().await?;
            let asked = self.clock.now();
            let ids = self.https.list_orders(region.address).await.with_context(|| region.name.clone())?;
            self.history().reads.push(Read { region: region.name.clone(), asked, ids });
            Ok(region)
        };
        self.record(request).await;
    }

    /// As a client with an old address would. Every region but the writer's should refuse.
    async fn write_directly(self: Arc<Self>, region: Region) {
        if let Ok(accepted) = self.place_order(&region).await {
            self.history().direct_writes.push(accepted);
        }
    }

    async fn record(&self, request: impl Future<Output = Result<&Region>>) {
        let Sample { asked, at, saw } = self.clock.sample(request).await;
        let saw = match saw {
            Ok(region) => Request::Served(region.name.clone()),
            Err(error) => Request::Failed(format!("{error:#}")),
        };
        self.history().requests.push(Sample { asked, at, saw });
    }

    async fn look_up(&self) -> Result<&Region> {
        let Sample { asked, at, saw } = self.clock.sample(self.resolver.resolve(HOSTNAME)).await;
        let address = saw?;
        let region = self.regions.iter().find(|region| region.address == address);
        let region = region.with_context(|| format!("{address} is no region's address"))?;
        self.history().lookups.push(Sample { asked, at, saw: region.name.clone() });
        Ok(region)
    }

    async fn place_order(&self, region: &Region) -> Result<Accepted> {
        let id = NEXT_ORDER.fetch_add(1, Ordering::Relaxed);
        let asked = self.clock.now();
        self.https.place_order(region.address, id).await?;
        Ok(Accepted { id, region: region.name.clone(), asked, at: self.clock.now() })
    }

    /// A finished Job is kept for minutes, so one that is made while the API server cannot be read is still found.
    async fn watch_jobs(self: Arc<Self>, region: String, jobs: Api<batch::Job>) {
        let of_the_cron_job = ListParams::default().labels("app=report");
        let mut ticks = every(JOBS_PERIOD);
        loop {
            ticks.tick().await;
            let Ok(Ok(listed)) = timeout(JOBS_PATIENCE, jobs.list(&of_the_cron_job)).await else { continue };
            let mut history = self.history();
            for job in listed.iter().filter_map(|job| scheduled_job(&region, job)) {
                history.jobs.retain(|known| known.uid != job.uid);
                history.jobs.push(job);
            }
        }
    }
}

/// Kubernetes ends the name of a CronJob's Job with its scheduled time, in minutes of Unix time.
fn scheduled_job(region: &str, job: &batch::Job) -> Option<Job> {
    let minutes: Millis = job.name_any().strip_prefix("report-")?.parse().ok()?;
    let succeeded = job.status.as_ref().and_then(|status| status.succeeded);
    Some(Job {
        region: region.to_owned(),
        uid: job.uid()?,
        scheduled: minutes * MINUTE,
        has_succeeded: succeeded.is_some_and(|pods| pods > 0),
    })
}
