//! The agent's side of its dealings with the hubs: which ones there are, and which it hears.

mod attend;
mod credentials;
mod fetch;
mod join;
mod reports;
mod testimony;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use outrigger_model::Testimony;
use outrigger_wire::Keyring;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;
use tonic::transport::Channel;

pub use self::join::{Enrolment, enrol, trade};
use crate::{inbox::Inbox, reporter::Reporter};

pub struct Hubs {
    enrolment: Enrolment,
    keyring: Keyring,
    inbox: Arc<Inbox>,
    reporter: Arc<Reporter>,
    /// By address, a connection that carries only revisions.
    bulk: watch::Sender<BTreeMap<String, Channel>>,
    /// The addresses whose streams are alive.
    heard: watch::Sender<BTreeSet<String>>,
    /// None until the stored one has been read.
    testimony: watch::Sender<Option<Testimony>>,
}

impl Hubs {
    pub fn new(enrolment: Enrolment, inbox: Arc<Inbox>, reporter: Arc<Reporter>) -> anyhow::Result<Self> {
        let keyring = Keyring::new(enrolment.membership.credentials(&enrolment.key_pem))?;
        let (bulk, heard, testimony) = Default::default();
        Ok(Self { enrolment, keyring, inbox, reporter, bulk, heard, testimony })
    }

    pub fn heard(&self) -> usize {
        self.heard.borrow().len()
    }

    pub fn certificate_life(&self) -> Option<(outrigger_model::WallTime, outrigger_model::WallTime)> {
        self.keyring.life()
    }

    /// Keeps one stream open to each hub on the latest list.
    pub async fn attend_all(self: Arc<Self>) {
        let (mut work, mut heard) = (self.inbox.subscribe(), self.heard.subscribe());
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
                    if let Ok(channel) = self.keyring.channel(address) {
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
}
