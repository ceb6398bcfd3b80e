//! What every part of a running hub shares.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use anyhow::Result;
use outrigger_consensus::{Config, Disk, Status};
use outrigger_dns::PinBoard;
use outrigger_hub_core::{Liveness, Progress};
use outrigger_model::traffic::TrafficTable;
use outrigger_model::{Epoch, Event, Fleet, HubName, Moment};
use outrigger_source::Source;
use outrigger_state::Command;
use outrigger_wire::{HubIdentity, Keyring};
use tokio::sync::{broadcast, mpsc, watch};

use crate::{
    limits::Limits,
    loops::Loops,
    raft::{Group, Raft},
    seal::Seal,
    seal_keys::SealKeys,
    sessions::Sessions,
    source_readers::SourceReaders,
};

const MAX_UNTOLD_EVENTS: usize = 32_768;
const MAX_UNRECORDED: usize = 1024;
/// Any shorter, and a hub that leads soon after a restart could skip a failover that nobody has posted.
const RECENT: Duration = Duration::from_secs(300);

pub struct Settings {
    pub express: tokio::runtime::Handle,
    pub raft: Config,
    pub has_geoip: bool,
    pub source: Option<Source>,
    pub certificate_lifetime: Duration,
    /// For the apps that this hub reads from a folder.
    pub prune_delay: Duration,
}

pub struct Hub {
    pub identity: HubIdentity,
    pub settings: Settings,
    pub keyring: Keyring,
    pub seal_keys: SealKeys,
    pub raft: Raft,
    /// The applied state. Empty until the bootstrap.
    pub fleet: watch::Sender<Arc<Fleet>>,
    pub trail: Trail,
    pub sessions: Sessions,
    pub traffic: Traffic,
    pub source_readers: SourceReaders,
    pub limits: Limits,
    pub loops: Loops,
    liveness: Mutex<Liveness>,
    started: Instant,
}

pub struct Trail {
    /// Each event as it is applied. The loss of a region can make more at once than the fleet keeps.
    pub events: broadcast::Sender<Arc<Event>>,
    /// What people have done, on its way into the log.
    pub unrecorded: (mpsc::Sender<Command>, tokio::sync::Mutex<mpsc::Receiver<Command>>),
}

pub struct Traffic {
    /// What every output goes by. `None` while this hub is known to be out of date.
    pub table: watch::Sender<Option<Arc<TrafficTable>>>,
    /// The same without the pins, for DNS replicas, which keep their own.
    pub unpinned: watch::Sender<Option<Arc<TrafficTable>>>,
    pub pins: PinBoard,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "hub {0} belongs to no raft group yet; run `outrigger hub bootstrap`, or for a fleet that exists `outrigger hub add`"
)]
pub struct NotBootstrapped(HubName);

impl Hub {
    pub fn open(
        identity: HubIdentity,
        seal_keys: SealKeys,
        disk: Disk,
        pins: PinBoard,
        settings: Settings,
    ) -> Result<Arc<Self>> {
        let (to_record, unrecorded) = mpsc::channel(MAX_UNRECORDED);
        let hub = Arc::new(Self {
            keyring: Keyring::new(identity.credentials.clone())?,
            identity,
            settings,
            seal_keys,
            raft: Raft::new(disk.node_id()),
            fleet: watch::Sender::default(),
            trail: Trail {
                events: broadcast::Sender::new(MAX_UNTOLD_EVENTS),
                unrecorded: (to_record, unrecorded.into()),
            },
            sessions: Sessions::default(),
            traffic: Traffic { table: watch::Sender::default(), unpinned: watch::Sender::default(), pins },
            source_readers: SourceReaders::default(),
            limits: Limits::new(),
            loops: Loops::default(),
            liveness: Mutex::default(),
            started: Instant::now(),
        });
        hub.resume(disk)?;
        hub.renew_own_certificate()?;
        Ok(hub)
    }

    pub fn now(&self) -> Moment {
        Moment(self.started.elapsed())
    }

    /// Whether this is an old event that a restarted hub is catching up on, which is neither counted nor posted.
    /// Only a hub that has just started finds any, so a wrong clock cannot silence one for good.
    pub fn is_history(&self, event: &Event) -> bool {
        let age = Duration::from_millis(outrigger_wire::wall_time().0.saturating_sub(event.time.0));
        self.started.elapsed() < RECENT && age > RECENT
    }

    pub fn view(&self) -> Arc<Fleet> {
        self.fleet.borrow().clone()
    }

    pub fn seal(&self) -> Seal {
        // An empty hub has no state to name the key, and goes by its identity file.
        let newest = || self.identity.seal_keys.last().map(outrigger_wire::seal_key_id);
        let fleet = self.view();
        let seal = self.seal_keys.seal_for(&fleet);
        if fleet.hubs.is_empty() { seal.using(newest().as_deref()) } else { seal }
    }

    pub fn liveness(&self) -> MutexGuard<'_, Liveness> {
        self.liveness.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Notes that a DNS replica or a publisher answers from that epoch, for all names but the `pending` ones.
    pub fn confirm(&self, follower: &str, epoch: Epoch, pending: BTreeSet<String>) {
        if epoch.incarnation == self.view().epoch.incarnation {
            self.liveness().confirm(follower, epoch.index, pending);
        }
    }

    pub fn group(&self) -> Result<&Group, NotBootstrapped> {
        self.raft.group.get().ok_or_else(|| NotBootstrapped(self.identity.name.clone()))
    }

    pub fn raft_status(&self) -> Status {
        self.raft.group.get().map(|group| group.node.status().borrow().clone()).unwrap_or_default()
    }

    pub fn is_leading(&self) -> bool {
        self.raft.group.get().is_some_and(|group| group.node.is_leading())
    }

    /// Whether the applied state can be taken for the fleet's present one.
    pub fn is_current(&self) -> bool {
        let Status { applied, caught_up, leading, .. } = self.raft_status();
        !self.is_displaced()
            && self.liveness().is_current(Progress { applied, caught_up, leading }, self.now())
    }
}
