//! What every part of a running hub shares.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use anyhow::Result;
use outrigger_consensus::{Config, Disk, Node, Status};
use outrigger_dns::PinBoard;
use outrigger_hub_core::{Liveness, Progress};
use outrigger_model::{ClusterName, Epoch, Event, Fleet, HubName, Moment, Publication, Roster};
use outrigger_planner::WorkIndex;
use outrigger_source::Source;
use outrigger_state::{Command, Rejection};
use outrigger_wire::{HubIdentity, Keyring};
use tokio::sync::{Notify, SetOnce, broadcast, mpsc, watch};

use crate::{limits::Limits, liveness_probe::LastRound, seal::Seal, seal_keys::SealKeys, transport::Links};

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
    pub node_id: u64,
    pub keyring: Keyring,
    pub seal_keys: SealKeys,
    pub limits: Limits,
    pub planner_round: LastRound,
    pub dns_round: LastRound,
    /// What people have done, on its way to the audit trail.
    pub(crate) unrecorded: (mpsc::Sender<Command>, tokio::sync::Mutex<mpsc::Receiver<Command>>),
    /// The applied state. Empty until the bootstrap.
    pub fleet: watch::Sender<Arc<Fleet>>,
    /// The newest that this hub knows of, which may be ahead of its state. It signals only a change of hubs.
    pub roster: watch::Sender<Roster>,
    /// Each event as it is applied. The loss of a region can make more at once than the fleet keeps.
    pub trail: broadcast::Sender<Arc<Event>>,
    pub links: Links,
    pub work: watch::Sender<Arc<WorkIndex>>,
    /// What this hub's name server answers from, before its pins. `None` while it answers SERVFAIL.
    pub served: watch::Sender<Option<Arc<Publication>>>,
    pub pins: PinBoard,
    pub source_readers: crate::source_readers::SourceReaders,
    pub settings: Settings,
    /// Notified when a report changes.
    pub planner_wakeup: Notify,
    /// The disk, until raft takes it.
    pub(crate) idle_disk: Mutex<Option<Disk>>,
    pub(crate) group: SetOnce<Group>,
    liveness: Mutex<Liveness>,
    notifiers: Mutex<BTreeMap<ClusterName, Arc<Notify>>>,
    started: Instant,
}

/// The raft group that this hub belongs to.
pub struct Group {
    pub node: Node<Result<(), Rejection>>,
    /// The hubs and the incarnation that the group began with.
    pub founding: Fleet,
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
            node_id: disk.node_id(),
            keyring: Keyring::new(identity.credentials.clone())?,
            seal_keys,
            limits: Limits::new(),
            planner_round: LastRound::default(),
            dns_round: LastRound::default(),
            unrecorded: (to_record, unrecorded.into()),
            identity,
            fleet: watch::Sender::default(),
            work: watch::Sender::default(),
            served: watch::Sender::default(),
            pins,
            source_readers: Default::default(),
            settings,
            roster: watch::Sender::default(),
            trail: broadcast::Sender::new(MAX_UNTOLD_EVENTS),
            links: Links::default(),
            planner_wakeup: Notify::new(),
            idle_disk: Mutex::default(),
            group: SetOnce::new(),
            liveness: Mutex::default(),
            notifiers: Mutex::default(),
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

    /// Notified when that cluster's work changes.
    pub fn notifier(&self, cluster: &ClusterName) -> Arc<Notify> {
        self.notifiers
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(cluster.clone())
            .or_default()
            .clone()
    }

    /// Notes that a DNS replica or a publisher answers from that epoch, for all names but the `pending` ones.
    pub fn confirm(&self, follower: &str, epoch: Epoch, pending: BTreeSet<String>) {
        if epoch.incarnation == self.view().epoch.incarnation {
            self.liveness().confirm(follower, epoch.index, pending);
        }
    }

    pub fn group(&self) -> Result<&Group, NotBootstrapped> {
        self.group.get().ok_or_else(|| NotBootstrapped(self.identity.name.clone()))
    }

    pub fn raft_status(&self) -> Status {
        self.group.get().map(|group| group.node.status().borrow().clone()).unwrap_or_default()
    }

    pub fn is_leading(&self) -> bool {
        self.group.get().is_some_and(|group| group.node.is_leading())
    }

    /// Whether the applied state can be taken for the fleet's present one.
    pub fn is_current(&self) -> bool {
        let Status { applied, caught_up, leading, .. } = self.raft_status();
        !self.is_displaced()
            && self.liveness().is_current(Progress { applied, caught_up, leading }, self.now())
    }
}
