//! Runs each zone's publishers, each in a task of its own, so that one that is down delays nothing else.

use std::{collections::BTreeMap, future::ready, sync::Arc};

use anyhow::{Result, bail};
use futures::future::OptionFuture;
use outrigger_model::{Hostname, Publisher, PublisherTarget, Secret, joined};
use outrigger_state::Change;
use outrigger_traffic::{Confirmer, Endpoints, Key, Rfc2136};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::output::{Attempt, drive};
use crate::{commit::command, hub::Hub};

const MAX_SECRET_BYTES: usize = 4096;

pub async fn supervise(hub: Arc<Hub>, is_in_kubernetes: bool) {
    let (mut changes, mut running) = (hub.fleet.subscribe(), BTreeMap::new());
    loop {
        let fleet = changes.borrow_and_update().clone();
        let wanted = fleet.dns.zones.iter().flat_map(|(name, zone)| {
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
        let report = |attempt| self.report(attempt, latest_write_problem.borrow().clone());
        match &self.publisher.target {
            PublisherTarget::Rfc2136 { server, zone, key_name, algorithm, secret } => {
                let open = || async {
                    let key = Key { name: key_name, algorithm, secret: self.open_secret(secret)? };
                    Rfc2136::new(server, zone, &self.domain, &self.hub.seal().fleet_name(), key)
                };
                drive(&self.hub, open, report).await;
            }
            PublisherTarget::Endpoints { namespace, confirm_at } => {
                let connect = || Endpoints::connect(namespace, &self.publisher.name, &self.domain);
                let note = |Attempt { problem, .. }| {
                    let cause = problem.map(|problem| format!("hub {}: {problem}", self.hub.identity.name));
                    if write_problem.send_replace(cause.clone()) != cause && cause.is_some() {
                        tracing::warn!(publisher = self.id, cause, "a publisher is failing; retrying");
                    }
                    ready(())
                };
                let writing = OptionFuture::from(is_in_kubernetes.then(|| drive(&self.hub, connect, note)));
                tokio::join!(
                    writing,
                    drive(&self.hub, || ready(Ok(Confirmer::new(confirm_at, &self.domain))), report)
                );
            }
        }
    }

    /// Tells the planner which names are in force, and people what is wrong.
    async fn report(&self, Attempt { term, acknowledged, problem }: Attempt, write_problem: Option<String>) {
        if let Some((epoch, pending)) = acknowledged {
            self.hub.confirm(&self.id, epoch, pending.into_keys().collect());
        }
        let problem = Some(joined(write_problem.iter().chain(&problem), "; ")).filter(|all| !all.is_empty());
        if self.hub.view().dns.publisher_problems.get(&self.id) != problem.as_ref() {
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
}
