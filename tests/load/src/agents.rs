//! A stand-in agent for each cluster, and what they have all been told.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::SocketAddr,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use crate::stand_in::{Outages, StandIn, Witness};
use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use outrigger_model::session::ProbeResult;
use outrigger_model::{AppId, RevisionId};
use tokio::{sync::watch, time::Instant};
use tokio_util::task::AbortOnDropHandle;

use crate::{hubs::Hubs, resources};

const JOINS_AT_ONCE: usize = 32;
const PULSE: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Told {
    /// By app, the clusters that are to run it, and since when.
    pub sites: BTreeMap<usize, BTreeMap<usize, Instant>>,
    fetched: BTreeSet<(usize, RevisionId, bool)>,
    pub fetched_again: usize,
}

struct Clerk {
    cluster: usize,
    told: Arc<Mutex<Told>>,
}

impl Witness for Clerk {
    fn assigned(&self, app: &AppId, is_assigned: bool) {
        let Some(app) = resources::number_of(app.as_str()) else { return };
        let mut told = self.told.lock().unwrap_or_else(PoisonError::into_inner);
        let sites = told.sites.entry(app).or_default();
        match is_assigned {
            true => drop(sites.entry(self.cluster).or_insert_with(Instant::now)),
            false => drop(sites.remove(&self.cluster)),
        }
    }

    fn fetched(&self, revision: &RevisionId, without_secrets: bool) {
        let mut told = self.told.lock().unwrap_or_else(PoisonError::into_inner);
        let is_new = told.fetched.insert((self.cluster, revision.clone(), without_secrets));
        told.fetched_again += usize::from(!is_new);
    }
}

struct Agent {
    stand_in: Arc<StandIn>,
    streams: Option<AbortOnDropHandle<()>>,
    _work: AbortOnDropHandle<()>,
}

pub struct Agents {
    all: Vec<Agent>,
    told: Arc<Mutex<Told>>,
    outages: watch::Sender<Outages>,
    _pulse: AbortOnDropHandle<()>,
}

impl Agents {
    /// Each front door is on `port` of its cluster's own loopback address.
    pub async fn join(hubs: &Hubs, count: usize, port: u16) -> Result<Self> {
        let (told, outages) = (Arc::<Mutex<Told>>::default(), watch::Sender::default());
        let joined = Arc::<Mutex<Vec<Arc<StandIn>>>>::default();
        let pulse = AbortOnDropHandle::new(tokio::spawn(pulse(joined.clone())));
        let join = async |cluster| {
            let door = SocketAddr::from((resources::address(cluster), port));
            let stand_in =
                Arc::new(StandIn::join(hubs.token(&resources::cluster(cluster)).await?, door).await?);
            joined.lock().unwrap_or_else(PoisonError::into_inner).push(stand_in.clone());
            let (worker, outages, clerk) =
                (stand_in.clone(), outages.subscribe(), Clerk { cluster, told: told.clone() });
            let work = AbortOnDropHandle::new(tokio::spawn(async move { worker.work(outages, clerk).await }));
            let mut agent = Agent { stand_in, streams: None, _work: work };
            agent.connect();
            anyhow::Ok(agent)
        };
        let all = stream::iter(0..count).map(join).buffered(JOINS_AT_ONCE).try_collect().await?;
        Ok(Self { all, told, outages, _pulse: pulse })
    }

    pub fn told(&self) -> MutexGuard<'_, Told> {
        self.told.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn cut_off(&mut self, clusters: &[usize]) {
        clusters.iter().for_each(|cluster| self.all[*cluster].streams = None);
    }

    /// Ends any streams that they have, and opens new ones.
    pub fn connect(&mut self, clusters: &[usize]) {
        clusters.iter().for_each(|cluster| self.all[*cluster].connect());
    }

    /// From now on, probes of these clusters give that result, and all others pass.
    pub fn probes_find(&self, clusters: &[usize], result: &ProbeResult) -> Result<()> {
        let outages =
            clusters.iter().map(|cluster| Ok((resources::cluster(*cluster).parse()?, result.clone())));
        self.outages.send_replace(Arc::new(outages.collect::<Result<_>>()?));
        Ok(())
    }

    pub fn most_probers_of_a_site(&self) -> usize {
        let mut probers = BTreeMap::<_, usize>::new();
        self.all
            .iter()
            .flat_map(|agent| agent.stand_in.targets())
            .for_each(|site| *probers.entry(site).or_default() += 1);
        probers.into_values().max().unwrap_or(0)
    }
}

impl Agent {
    fn connect(&mut self) {
        let stand_in = self.stand_in.clone();
        self.streams =
            Some(AbortOnDropHandle::new(tokio::spawn(async move { stand_in.keep_sessions().await })));
    }
}

async fn pulse(all: Arc<Mutex<Vec<Arc<StandIn>>>>) {
    loop {
        all.lock().unwrap_or_else(PoisonError::into_inner).iter().for_each(|one| one.look_for_a_stall());
        tokio::time::sleep(PULSE).await;
    }
}

pub fn failure() -> ProbeResult {
    ProbeResult::Fail { cause: "timed out".to_owned() }
}
