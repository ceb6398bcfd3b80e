//! The agent's side of its dealings with the hubs: which ones there are, and which it hears.

mod credentials;
mod fetch;
mod join;
mod last_known_state;
mod reports;
mod session;
mod upload;

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
    time::Instant,
};

use outrigger_agent_core::HubPool;
use outrigger_model::{LastKnownState, Moment};
use outrigger_wire::Keyring;
use tokio::sync::{Mutex, watch};
use tokio_util::task::AbortOnDropHandle;
use tonic::transport::Channel;

pub use self::join::{Enrolment, enrol, trade};
use crate::{inbox::Inbox, member::fingerprint, reporter::Reporter};

pub struct Hubs {
    enrolment: Enrolment,
    keyring: Keyring,
    inbox: Arc<Inbox>,
    reporter: Arc<Reporter>,
    /// By address, a connection that carries only revisions, so that no heartbeat waits behind one.
    bulk: Mutex<BTreeMap<String, Weak<Channel>>>,
    /// Signals when a hub is heard or lost, and when its treatment changes.
    pool: watch::Sender<HubPool>,
    started: Instant,
    /// None until the stored one has been read.
    last_known_state: watch::Sender<Option<LastKnownState>>,
    /// Held while the last known state is sent. Every restored hub asks for it, and only one needs to get it.
    upload_turn: Mutex<()>,
}

impl Hubs {
    pub fn new(enrolment: Enrolment, inbox: Arc<Inbox>, reporter: Arc<Reporter>) -> anyhow::Result<Self> {
        let keyring = Keyring::new(enrolment.membership.credentials(&enrolment.key_pem))?;
        let (bulk, pool, last_known_state) = Default::default();
        let started = Instant::now();
        Ok(Self {
            enrolment,
            keyring,
            inbox,
            reporter,
            bulk,
            pool,
            started,
            last_known_state,
            upload_turn: Mutex::new(()),
        })
    }

    fn now(&self) -> Moment {
        Moment(self.started.elapsed())
    }

    pub fn connected(&self) -> usize {
        self.pool.borrow().connected()
    }

    pub fn certificate_life(&self) -> Option<(outrigger_model::WallTime, outrigger_model::WallTime)> {
        self.keyring.life()
    }

    /// Keeps one stream open to each hub on the latest list.
    pub async fn keep_sessions(self: Arc<Self>) {
        let (mut work, mut pool) = (self.inbox.subscribe(), self.pool.subscribe());
        let mut addresses = self.enrolment.membership.hubs.clone();
        let mut streams = BTreeMap::new();
        loop {
            let contacts =
                work.borrow_and_update().as_ref().map(|work| work.hubs.clone()).unwrap_or_default();
            if !contacts.is_empty() {
                addresses = contacts.iter().map(|hub| hub.address.clone()).collect();
            }
            // Each agent has an order of its own, so that the fleet spreads over all.
            addresses.sort_by_key(|address| fingerprint(&(&self.enrolment.cluster_uid, address)));
            self.pool.send_modify(|pool| pool.set_hubs(addresses.clone()));
            streams.retain(|address, _| addresses.contains(address));

            for address in &addresses {
                streams.entry(address.clone()).or_insert_with(|| {
                    AbortOnDropHandle::new(tokio::spawn(self.clone().keep_session(address.clone())))
                });
            }
            let reached = {
                let pool = pool.borrow_and_update();
                contacts
                    .iter()
                    .filter(|hub| pool.is_connected(&hub.address))
                    .map(|hub| hub.region.clone())
                    .collect()
            };
            self.reporter.set_reached_regions(reached);
            tokio::select! {
                _ = work.wait_for(|work| work.as_ref().is_some_and(|work| work.hubs != contacts)) => {}
                _ = pool.changed() => {}
            }
        }
    }
}
