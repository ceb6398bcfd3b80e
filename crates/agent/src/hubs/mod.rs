//! The agent's side of its dealings with the hubs: which ones there are, and which it hears.

mod attend;
mod credentials;
mod fetch;
mod join;
mod reports;
mod testimony;
mod upload;

use std::{collections::BTreeMap, sync::Arc, time::Instant};

use outrigger_model::Testimony;
use outrigger_protocol::Panel;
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
    /// By address, a connection that carries only revisions. It is opened when it is first needed.
    bulk: watch::Sender<BTreeMap<String, Channel>>,
    /// By address, the connection of the stream, where small revisions may share that.
    shortcuts: watch::Sender<BTreeMap<String, fetch::Shortcut>>,
    /// Signals when a hub is heard or lost, and when its treatment changes.
    panel: watch::Sender<Panel>,
    started: Instant,
    /// None until the stored one has been read.
    testimony: watch::Sender<Option<Testimony>>,
    /// Held while the last known state is sent. Every restored hub asks for it, and only one needs to get it.
    upload_turn: Mutex<()>,
}

impl Hubs {
    pub fn new(enrolment: Enrolment, inbox: Arc<Inbox>, reporter: Arc<Reporter>) -> anyhow::Result<Self> {
        let keyring = Keyring::new(enrolment.membership.credentials(&enrolment.key_pem))?;
        let (bulk, shortcuts, panel, testimony) = Default::default();
        let started = Instant::now();
        Ok(Self {
            enrolment,
            keyring,
            inbox,
            reporter,
            bulk,
            shortcuts,
            panel,
            started,
            testimony,
            upload_turn: Mutex::new(()),
        })
    }

    pub fn heard(&self) -> usize {
        self.panel.borrow().heard()
    }

    pub fn certificate_life(&self) -> Option<(outrigger_model::WallTime, outrigger_model::WallTime)> {
        self.keyring.life()
    }

    /// Keeps one stream open to each hub on the latest list.
    pub async fn attend_all(self: Arc<Self>) {
        let (mut work, mut panel) = (self.inbox.subscribe(), self.panel.subscribe());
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
            self.panel.send_modify(|panel| panel.set_hubs(addresses.clone()));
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
            let reached = {
                let panel = panel.borrow_and_update();
                contacts
                    .iter()
                    .filter(|hub| panel.is_heard(&hub.address))
                    .map(|hub| hub.region.clone())
                    .collect()
            };
            self.reporter.set_reached_regions(reached);
            tokio::select! {
                _ = work.wait_for(|work| work.as_ref().is_some_and(|work| work.hubs != contacts)) => {}
                _ = panel.changed() => {}
            }
        }
    }
}
