//! An agent for load tests. It joins, reports and fetches as any does. Its member is made up: whatever it has
//! fetched is running at once, and its probes' results are handed in.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::SocketAddr,
    sync::Arc,
};

use anyhow::Result;
use futures::{StreamExt, stream::FuturesUnordered};
use outrigger_model::session::{
    Availability, Intent, PreflightResult, ProbeKey, ProbeResult, ProbeTarget, SiteReport, Work,
};
use outrigger_model::{AppId, Capacity, ClusterName, FrontDoor, Resources, RevisionId, differences};
use outrigger_wire::JoinToken;
use tokio::sync::watch;

use outrigger_agent::session::{Enrolment, Hubs, Inbox, Reporter, Revisions, trade};

const ROOM: Resources = Resources { millicores: 1 << 24, bytes: 1 << 46, pods: 1 << 20 };

/// What probes of each cluster find, where that is not a pass.
pub type Outages = Arc<BTreeMap<ClusterName, ProbeResult>>;

/// What a load test sees of one stand-in.
pub trait Witness: Send + Sync + 'static {
    fn assigned(&self, app: &AppId, is_assigned: bool);
    fn fetched(&self, revision: &RevisionId, without_secrets: bool);
}

pub struct StandIn {
    hubs: Arc<Hubs>,
    inbox: Arc<Inbox>,
    reporter: Arc<Reporter>,
    door: SocketAddr,
}

/// A revision, and whether it is without its Secrets.
type Wanted = (RevisionId, bool);

impl StandIn {
    pub async fn join(token: JoinToken, door: SocketAddr) -> Result<Self> {
        let (key_pem, cluster_uid) = (outrigger_wire::generate_key()?, format!("stand-in {}", token.cluster));
        let membership = trade(token, &key_pem, &cluster_uid).await?;
        let enrolment = Enrolment { key_pem, membership, cluster_uid, epoch: Default::default() };
        let (inbox, reporter) = (Arc::new(Inbox::new(enrolment.epoch)), Arc::new(Reporter::default()));
        Ok(Self {
            hubs: Arc::new(Hubs::new(enrolment, inbox.clone(), reporter.clone())?),
            inbox,
            reporter,
            door,
        })
    }

    /// Holds its streams to the hubs. Dropping it closes them all.
    pub async fn keep_sessions(&self) {
        self.hubs.clone().keep_sessions().await;
    }

    pub fn targets(&self) -> Vec<ProbeKey> {
        let work = self.inbox.latest();
        work.iter().flat_map(|work| &work.probes).map(|target| target.key()).collect()
    }

    /// Call it often. The whole process stalls at once, so one timer can serve every stand-in.
    pub fn look_for_a_stall(&self) {
        self.reporter.stalls();
    }

    /// Carries out its work, for ever.
    pub async fn work(&self, outages: watch::Receiver<Outages>, witness: impl Witness) {
        tokio::join!(self.probe(outages), self.run(witness));
    }

    async fn probe(&self, mut outages: watch::Receiver<Outages>) {
        let (mut inbox, mut stalls) = (self.inbox.subscribe(), self.reporter.subscribe_to_stalls());
        let (mut probed, mut before, mut has_stalled) = (Arc::<Work>::default(), Outages::default(), false);
        loop {
            let work = inbox.borrow_and_update().clone().unwrap_or_default();
            let (delta, known) = (work.since(&probed), outages.borrow_and_update().clone());
            delta.dropped.probes.iter().for_each(|key| self.reporter.set_probe(key, None));
            let is_due = |target: &&Arc<ProbeTarget>| {
                has_stalled
                    || (!Arc::ptr_eq(&known, &before)
                        && known.get(&target.cluster) != before.get(&target.cluster))
            };
            for target in work.probes.iter().filter(is_due).chain(&delta.changed.probes) {
                let result = known.get(&target.cluster).cloned().unwrap_or(ProbeResult::Pass);
                self.reporter.set_probe(&target.key(), Some(result));
            }
            (probed, before) = (work, known);
            has_stalled = tokio::select! {
                Ok(()) = outages.changed() => false,
                _ = stalls.changed() => true,
                _ = inbox.changed() => false,
            };
        }
    }

    async fn run(&self, witness: impl Witness) {
        let (mut inbox, mut stalls) = (self.inbox.subscribe(), self.reporter.subscribe_to_stalls());
        let (mut held, mut fetches) = (BTreeMap::<Wanted, Option<Resources>>::new(), FuturesUnordered::new());
        let (mut running, mut before) = (BTreeMap::new(), Arc::<Work>::default());
        loop {
            let work = inbox.borrow_and_update().clone().unwrap_or_default();
            let runs = BTreeMap::from_iter(work.assignments.iter().filter_map(|one| match &one.intent {
                Intent::Run { copy, .. } => Some((one.app.clone(), copy.revision.clone())),
                Intent::Remove | Intent::Release => None,
            }));
            differences(&running, &runs)
                .for_each(|(app, _, revision)| witness.assigned(app, revision.is_some()));
            running = runs;
            let checked = work.preflights.iter().map(|one| (one.copy.revision.clone(), !one.is_running));
            let wanted = BTreeSet::from_iter(running.values().map(|id| (id.clone(), false)).chain(checked));
            held.retain(|key, _| wanted.contains(key));
            for key in wanted {
                held.entry(key.clone()).or_insert_with(|| {
                    fetches.push(self.fetch(key));
                    None
                });
            }
            let dropped = work.since(&before).dropped;
            before = work.clone();
            dropped.sites.iter().for_each(|app| self.reporter.set_site(app, None));
            dropped.preflights.iter().for_each(|app| self.reporter.set_preflight(app, None));
            self.report(&work, &held);
            loop {
                tokio::select! {
                    biased;
                    Some((key, used)) = fetches.next() => {
                        used.inspect(|_| witness.fetched(&key.0, key.1));
                        match used {
                            Some(used) => held.get_mut(&key).into_iter().for_each(|held| *held = Some(used)),
                            None => drop(held.remove(&key)),
                        }
                        if fetches.is_empty() { break }
                    }
                    _ = inbox.changed() => {
                        let latest = inbox.borrow().clone().unwrap_or_default();
                        if (&latest.assignments, &latest.preflights) != (&work.assignments, &work.preflights) { break }
                    }
                    _ = stalls.changed() => break,
                }
            }
        }
    }

    /// With what its pods ask for, or `None` if it is to be tried again.
    async fn fetch(&self, key: Wanted) -> (Wanted, Option<Resources>) {
        let Ok(bundle) = self.hubs.fetch(&key.0, key.1).await else {
            tokio::time::sleep(std::time::Duration::from_millis(200)).await;
            return (key, None);
        };
        let workloads = bundle.footprint("default").workloads;
        (key, Some(workloads.values().map(|workload| workload.pod.times(workload.replicas)).sum()))
    }

    fn report(&self, work: &Work, held: &BTreeMap<Wanted, Option<Resources>>) {
        let mut used = BTreeMap::new();
        for assignment in &work.assignments {
            let Intent::Run { copy, routes, .. } = &assignment.intent else {
                self.reporter.set_site(&assignment.app, Some(SiteReport::new(Availability::Removed, "")));
                continue;
            };
            let Some(Some(pods)) = held.get(&(copy.revision.clone(), false)) else { continue };
            used.insert(assignment.app.clone(), *pods);
            let doors = routes
                .iter()
                .map(|route| (route.hostname.clone(), FrontDoor::new([self.door.ip()], self.door.port())));
            let report = SiteReport {
                converged: Some(copy.revision.clone()),
                front_doors: doors.collect(),
                shape: copy.shape.clone(),
                ..SiteReport::new(Availability::Available, "")
            };
            self.reporter.set_site(&assignment.app, Some(report));
        }
        for asked in &work.preflights {
            let revision = asked.copy.revision.clone();
            if let Some(Some(_)) = held.get(&(revision.clone(), !asked.is_running)) {
                self.reporter.set_preflight(&asked.app, Some(PreflightResult::passed(revision)));
            }
        }
        let free = ROOM.less(used.values().copied().sum());
        self.reporter.set_capacity(Some(Capacity {
            free,
            roomiest: vec![free],
            used,
            ..Capacity::default()
        }));
    }
}
