//! Where an app's data is. This is apart from who may write, and outlives the GlobalApp.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use serde::{Deserialize, Serialize};

use crate::{
    ActiveCount, App, AppId, AppSpec, Backup, ClusterName, Contents, CronPlan, Fleet, Hook, LastKnownApp,
    LifecyclePlan, Plan, RevisionId, WallTime, WriterLease, is_default, timers,
};

/// For an app that stays with its data.
pub const HOW_TO_LET_DATA_MOVE: &str = "to let it move, set spec.data to Replicated or Disposable, or give it a database replica or a restore hook";

/// What a site's writable volumes hold, by the user's word.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum DataKind {
    /// The app, or its storage, copies the data to every site.
    Replicated,
    /// A site may start without it.
    Disposable,
}

impl DataKind {
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "Replicated" => Some(Self::Replicated),
            "Disposable" => Some(Self::Disposable),
            _ => None,
        }
    }
}

/// An app has one from the time that it first serves with data.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct DataRecord {
    /// The clusters whose copy is current: one, unless several sites are active. Empty if they were all forgotten.
    pub current: BTreeSet<ClusterName>,
    /// The old writer's cluster, until clients are sent to the new writer. It has all that they wrote.
    #[serde(skip_serializing_if = "is_default")]
    pub previous: Option<ClusterName>,
    /// When clients stopped reaching the current copy. No other copy falls further behind after this.
    #[serde(skip_serializing_if = "is_default")]
    pub unserved_since: Option<WallTime>,
    /// The writer has no lease, and its agent has not been heard throughout since it was revoked.
    #[serde(skip_serializing_if = "is_default")]
    pub has_unwatched_writer: bool,
    /// The sites that were verified while they could copy from the current one.
    #[serde(skip_serializing_if = "is_default")]
    pub replicas: BTreeMap<ClusterName, DatabaseReplica>,
    /// The backup that was taken after the writer had been demoted, until a writer starts again.
    #[serde(skip_serializing_if = "is_default")]
    pub final_backup: Option<String>,
    /// The latest migration that has passed.
    #[serde(skip_serializing_if = "is_default")]
    pub migration: Option<Migration>,
    /// The clusters whose copy is from before that migration.
    #[serde(skip_serializing_if = "is_default")]
    pub unmigrated: BTreeSet<ClusterName>,
    /// The PVCs that agents have traced to the app's custom resources.
    #[serde(skip_serializing_if = "is_default")]
    pub operator_pvcs: BTreeSet<String>,
    /// What the failover that `FailoverReady` counts on would lose, for that condition's message.
    #[serde(skip_serializing_if = "is_default")]
    pub failover_loss: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DatabaseReplica {
    /// When the `lag` hook was last started there.
    pub asked: Option<WallTime>,
    pub lag: Option<Lag>,
    /// Of the latest run.
    pub failure: Option<String>,
}

/// An answer of the `lag` hook.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lag {
    pub behind: Duration,
    /// When the hook was started, so that an answer which arrives late does not pass for a recent one.
    pub time: WallTime,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Migration {
    pub revision: RevisionId,
    pub time: WallTime,
}

/// What the hubs keep of an app that has left the fleet, for when it is declared again.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Retained {
    /// Agents keep this part too, so that it survives a restore of the hubs.
    pub state: Arc<LastKnownApp>,
    pub backups: Vec<Backup>,
}

impl Retained {
    /// `None` for an app that leaves no data, writer or running CronJob behind.
    pub fn of(fleet: &Fleet, id: &AppId, app: &App) -> Option<Self> {
        let mut state = LastKnownApp::of(fleet, id, app);
        state.is_deleted = true;
        state.has_left = true;
        state.sites = Default::default();
        state.records = Default::default();
        if let Some(data) = &mut state.data {
            // Nothing watches the app from here on, though it may go on taking writes.
            data.replicas.clear();
        }
        let is_needed = state.data.is_some() || state.remaining_clusters().next().is_some();
        is_needed.then(|| Self { state: Arc::new(state), backups: app.plan.lifecycle.backups.clone() })
    }

    /// What the app starts from when it is declared again.
    pub fn plan(&self) -> Plan {
        Plan {
            data: self.state.data.clone(),
            cron: self.state.cron.clone(),
            lifecycle: LifecyclePlan {
                writer_lease: self.state.writer_lease.clone(),
                backups: self.backups.clone(),
                ..LifecyclePlan::default()
            },
            ..Plan::default()
        }
    }
}

impl LastKnownApp {
    /// The clusters that have the app's data, its writer or its CronJobs, whether or not it still has a site there.
    pub fn remaining_clusters(&self) -> impl Iterator<Item = &ClusterName> {
        remaining_clusters(self.data.as_ref(), self.writer_lease.as_ref(), self.cron.as_ref())
    }
}

pub fn remaining_clusters<'a>(
    data: Option<&'a DataRecord>,
    writer: Option<&'a WriterLease>,
    cron: Option<&'a CronPlan>,
) -> impl Iterator<Item = &'a ClusterName> {
    let with_data = data.into_iter().flat_map(|data| &data.current);
    with_data.chain(writer.map(|writer| &writer.cluster)).chain(cron.and_then(|cron| cron.owner.as_ref()))
}

impl AppSpec {
    /// Otherwise, if it has writable PVCs, each site's data is its own.
    pub fn says_how_data_moves(&self) -> bool {
        let can_restore =
            self.hooks.contains_key(&Hook::Restore) && self.placement.active == ActiveCount::Exactly(1);
        self.data.is_some() || can_restore || self.single_writer.is_some_and(|writer| writer.has_replicas)
    }

    pub fn max_lag(&self) -> Duration {
        self.max_lag.unwrap_or(timers::MAX_LAG)
    }

    /// The time between runs of the `lag` hook in one site.
    pub fn lag_interval(&self) -> Duration {
        (self.max_lag() / 3).clamp(timers::SHORTEST_LAG_INTERVAL, timers::LONGEST_LAG_INTERVAL)
    }

    /// How long an answer of the `lag` hook counts. One run may fail, or be slow, without ending that.
    pub fn lag_answer_lifetime(&self) -> Duration {
        self.lag_interval() * 2 + timers::LAG_GRACE
    }

    pub fn max_backup_age(&self) -> Duration {
        let by_schedule = self.backups.every.map(|every| every * 2);
        self.backups.max_age.or(by_schedule).unwrap_or(timers::MAX_BACKUP_AGE)
    }
}

impl App {
    pub fn data_kind(&self) -> Option<DataKind> {
        self.spec.data.or(self.marked_data)
    }
}

impl Fleet {
    /// Of the declared revision, and of those that sites run. A revision may come more than once.
    pub fn contents_of<'a>(&'a self, app: &'a App) -> impl Iterator<Item = &'a Contents> {
        let running = app.plan.sites.values().map(|site| &site.revision);
        let others = running.filter(|revision| **revision != app.revision);
        let revisions = [&app.revision].into_iter().chain(others);
        revisions.filter_map(|revision| self.footprints.get(revision)?.contents.as_ref())
    }
}
