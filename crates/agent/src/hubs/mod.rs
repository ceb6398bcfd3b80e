//! The agent's side of its dealings with the hubs: which ones there are, and which it hears.

mod attend;
mod fetch;
mod join;
mod orders;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use outrigger_wire::Credentials;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;
use tonic::transport::Channel;

pub use self::{
    join::{Enrolment, enrol},
    orders::{LatestWork, Orders},
};
use crate::{
    backoff::Backoff,
    member::Member,
    reporter::Reporter,
    stored::{self, Identity, Membership, Record},
};

pub struct Hubs {
    enrolment: Enrolment,
    credentials: Credentials,
    orders: Arc<Orders>,
    reporter: Arc<Reporter>,
    /// By address, a connection that carries only revisions.
    bulk: watch::Sender<BTreeMap<String, Channel>>,
    /// The addresses whose streams are alive.
    heard: watch::Sender<BTreeSet<String>>,
}

impl Hubs {
    pub fn new(enrolment: Enrolment, orders: Arc<Orders>, reporter: Arc<Reporter>) -> Self {
        let credentials = Credentials {
            ca_pem: enrolment.membership.ca_pem.clone(),
            certificate_pem: enrolment.membership.certificate_pem.clone(),
            key_pem: enrolment.key_pem.clone(),
        };
        Self { enrolment, credentials, orders, reporter, bulk: Default::default(), heard: Default::default() }
    }

    /// Keeps one stream open to each hub on the latest list.
    pub async fn attend_all(self: Arc<Self>) {
        let (mut work, mut heard) = (self.orders.subscribe(), self.heard.subscribe());
        let mut addresses = self.enrolment.membership.hubs.clone();
        let mut streams = BTreeMap::new();
        loop {
            let contacts =
                work.borrow_and_update().as_ref().map(|work| work.hubs.clone()).unwrap_or_default();
            if !contacts.is_empty() {
                addresses = contacts.iter().map(|hub| hub.address.clone()).collect();
            }
            streams.retain(|address, _| addresses.contains(address));
            self.bulk.send_modify(|bulk| bulk.retain(|address, _| addresses.contains(address)));
            for address in &addresses {
                streams.entry(address.clone()).or_insert_with(|| {
                    // A bad address fails the same way for the stream, which logs it.
                    if let Ok(channel) = outrigger_wire::channel(address, &self.credentials) {
                        self.bulk.send_modify(|bulk| drop(bulk.insert(address.clone(), channel)));
                    }
                    AbortOnDropHandle::new(tokio::spawn(self.clone().attend(address.clone())))
                });
            }
            let alive = heard.borrow_and_update().clone();
            let reached = contacts.into_iter().filter(|hub| alive.contains(&hub.address));
            self.reporter.set_reached_regions(reached.map(|hub| hub.region).collect());
            tokio::select! {
                _ = work.changed() => {}
                _ = heard.changed() => {}
            }
        }
    }

    /// Stores the list of hubs as it changes, so that a restarted agent finds them.
    pub async fn remember_addresses(self: Arc<Self>, member: Arc<dyn Member>) {
        let mut work = self.orders.subscribe();
        let mut remembered = self.enrolment.membership.hubs.clone();
        let mut backoff = Backoff::up_to(Duration::from_secs(30));
        loop {
            let latest = work.borrow_and_update().clone();
            let hubs: Vec<_> =
                latest.iter().flat_map(|work| &work.hubs).map(|hub| hub.address.clone()).collect();
            if !hubs.is_empty() && hubs != remembered {
                let membership = Membership { hubs: hubs.clone(), ..self.enrolment.membership.clone() };
                let identity =
                    Identity { key_pem: self.enrolment.key_pem.clone(), membership: Some(membership) };
                if let Err(error) = stored::store(&*member, &Record::Identity, &identity).await {
                    tracing::warn!(%error, "the list of hubs is not stored yet");
                    backoff.wait().await;
                    continue;
                }
                backoff.reset();
                remembered = hubs;
            }
            if work.changed().await.is_err() {
                return;
            }
        }
    }
}
