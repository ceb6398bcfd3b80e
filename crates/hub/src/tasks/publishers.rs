//! Runs each zone's publishers, each in a task of its own, so that one that is down delays nothing else.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use anyhow::{Result, bail};
use outrigger_model::{Hostname, Publication, Publisher, PublisherTarget, Secret, joined};
use outrigger_state::Change;
use outrigger_traffic::{Confirmer, Endpoints, Key, Output, Progress, RETRY_INTERVAL, Rfc2136};
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;

use super::TICK;
use crate::{commit::command, hub::Hub};

/// How long drift in the DNSEndpoints can last.
const RELIST_AFTER: Duration = Duration::from_secs(30);
/// Outlasts an election, so that one does not relabel every DNSEndpoint twice.
const OUT_OF_TOUCH: Duration = Duration::from_secs(10);
const MAX_SECRET_BYTES: usize = 4096;

pub async fn supervise(hub: Arc<Hub>, is_in_kubernetes: bool) {
    let (mut changes, mut running) = (hub.fleet.subscribe(), BTreeMap::new());
    loop {
        let fleet = changes.borrow_and_update().clone();
        let wanted = fleet.zones.iter().flat_map(|(name, zone)| {
            zone.publishers.iter().map(|one| (one.id(name), (zone.domain.clone(), one.clone())))
        });
        let wanted = BTreeMap::from_iter(wanted);
        running.retain(|id, (settings, _)| wanted.get(id) == Some(settings));
        for (id, (domain, publisher)) in wanted {
            running.entry(id.clone()).or_insert_with(|| {
                hub.liveness().outputs.remove(&id);
                let job = Job { hub: hub.clone(), id, domain: domain.clone(), publisher: publisher.clone() };
                ((domain, publisher), AbortOnDropHandle::new(tokio::spawn(job.run(is_in_kubernetes))))
            });
        }
        if changes.changed().await.is_err() {
            return;
        }
    }
}

struct Job {
    hub: Arc<Hub>,
    id: String,
    domain: Hostname,
    publisher: Publisher,
}

impl Job {
    async fn run(self, is_in_kubernetes: bool) {
        let (write_problem, latest_write_problem) = watch::channel(None);
        match &self.publisher.target {
            PublisherTarget::Rfc2136 { server, zone, key_name, algorithm, secret } => {
                let open = || {
                    let key = Key { name: key_name, algorithm, secret: self.open_secret(secret)? };
                    Rfc2136::new(server, zone, &self.domain, &self.hub.seal().fleet_name(), key)
                };
                self.drive(open, latest_write_problem).await;
            }
            PublisherTarget::Endpoints { namespace, confirm_at } => {
                let writing = async {
                    if is_in_kubernetes {
                        self.write_endpoints(namespace, write_problem).await;
                    }
                };
                let open = || Ok(Confirmer::new(confirm_at, &self.domain));
                tokio::join!(writing, self.drive(open, latest_write_problem));
            }
        }
    }

    /// Keeps an output in line with the records while this hub leads, and tells the planner which names it has.
    async fn drive<O: Output>(
        &self,
        open: impl Fn() -> Result<O>,
        write_problem: watch::Receiver<Option<String>>,
    ) {
        let mut served = self.hub.served.subscribe();
        let mut progress = Progress::default();
        let mut output: Option<O> = None;
        let mut last_term = 0;
        let mut read_at = Instant::now();
        loop {
            let (term, publication) = self.lead().await;
            // Another leader may have written meanwhile.
            if std::mem::replace(&mut last_term, term) != term {
                output = None;
                progress = Progress::default();
            }
            if read_at.elapsed() >= O::REREAD_AFTER {
                read_at = Instant::now();
                output.iter_mut().for_each(O::reread);
            }
            let outcome = async {
                let opened = output.take().map_or_else(&open, Ok)?;
                output.insert(opened).apply(&publication).await
            };
            let next = match outcome.await {
                Ok(pending) => {
                    let next = progress.applied(&pending, self.hub.now());
                    self.hub.confirm(&self.id, publication.epoch, pending.into_keys().collect());
                    next
                }
                Err(error) => progress.failed(&error),
            };
            let problems = joined(write_problem.borrow().iter().chain(&next.problem), "; ");
            self.report(term, Some(problems).filter(|problems| !problems.is_empty())).await;
            let records_changed = async {
                sleep(next.at_least).await;
                while served.changed().await.is_ok() {
                    if self.publication().is_none_or(|latest| latest.records != publication.records) {
                        return;
                    }
                }
            };
            let _ = timeout(next.after, records_changed).await;
        }
    }

    /// `None` while this hub may be out of date.
    fn publication(&self) -> Option<Publication> {
        let served = self.hub.served.borrow().clone();
        Some(served.filter(|_| self.hub.is_current())?.with_pins(&self.hub.pins.current()))
    }

    /// Waits until this hub leads. Returns the term, and what to publish.
    async fn lead(&self) -> (u64, Publication) {
        loop {
            let status = self.hub.raft_status();
            match status.leading.then(|| self.publication()).flatten() {
                Some(publication) => return (status.term, publication),
                None => sleep(TICK).await,
            }
        }
    }

    async fn report(&self, term: u64, problem: Option<String>) {
        if self.hub.view().publisher_problems.get(&self.id) != problem.as_ref() {
            // If this does not commit, the next round says it again.
            let _ = self
                .hub
                .commit(&command("planner", None, Change::Publisher { term, id: self.id.clone(), problem }))
                .await;
        }
    }

    fn open_secret(&self, secret: &Secret) -> Result<Vec<u8>> {
        let Secret::Sealed { id, bytes } = secret else { bail!("it has no key") };
        self.hub.seal().open_plain(id, bytes, MAX_SECRET_BYTES)
    }

    /// Every hub does this, leader or not, so that no region's loss stops it.
    async fn write_endpoints(&self, namespace: &str, problem: watch::Sender<Option<String>>) {
        let mut served = self.hub.served.subscribe();
        let mut kept: Option<(Endpoints, Instant)> = None;
        let mut in_touch_at = Instant::now();
        loop {
            let publication = self.publication();
            if publication.is_some() {
                in_touch_at = Instant::now();
            } else if in_touch_at.elapsed() < OUT_OF_TOUCH {
                sleep(TICK).await;
                continue;
            }
            kept.take_if(|(_, opened_at)| opened_at.elapsed() >= RELIST_AFTER);
            let outcome = async {
                let writer = match kept.take() {
                    Some(same) => same,
                    None => (
                        Endpoints::connect(namespace, &self.publisher.name, &self.domain).await?,
                        Instant::now(),
                    ),
                };
                kept.insert(writer).0.write(publication.as_ref()).await
            };
            let cause = outcome.await.err().map(|error| format!("hub {}: {error:#}", self.hub.identity.name));
            if problem.send_replace(cause.clone()) != cause && cause.is_some() {
                tracing::warn!(publisher = self.id, cause, "a publisher is failing; retrying");
            }
            // A round that failed is not hurried by changes.
            tokio::select! {
                _ = served.changed(), if cause.is_none() => {}
                () = sleep(RETRY_INTERVAL) => {}
            }
        }
    }
}
