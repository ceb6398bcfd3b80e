//! What agents remember for the hubs, so that hubs restored from an old backup carry on from the present.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
    sync::Arc,
    time::Duration,
};

use serde::{Deserialize, Serialize};

use crate::{
    App, AppId, Claim, ClusterName, CronPlan, DataRecord, Epoch, FeatureLevel, FewMap, Fleet, FormerRoute,
    FrontDoor, Health, HoldKind, Hostname, Placement, Region, RevisionId, Role, Rollout, RouteEdit, Shape,
    SourceId, Traffic, Upgrade, WriterLease, access::Revoked, is_default, session::Work,
};

/// Of one cluster's last known state, as JSON. It is one entry of the raft log, which takes 32 MiB.
pub const MAX_LAST_KNOWN_STATE_BYTES: usize = 30 << 20;

/// What was decided for one app, less whatever can be observed again.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LastKnownApp {
    pub declared: RevisionId,
    pub sites: FewMap<ClusterName, LastKnownSite>,
    pub records: FewMap<Hostname, BTreeSet<IpAddr>>,
    pub rollout: Rollout,
    #[serde(default, skip_serializing_if = "is_default")]
    pub rolled_back_to: Option<RevisionId>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub stays_by_order: bool,
    #[serde(rename = "seat", default, skip_serializing_if = "is_default")]
    pub writer_lease: Option<WriterLease>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub upgrade: Option<Upgrade>,
    /// The one in effect, which the restored hubs' freeze keeps.
    #[serde(default, skip_serializing_if = "is_default")]
    pub placement: Placement,
    #[serde(default, skip_serializing_if = "is_default")]
    pub homes: BTreeSet<ClusterName>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub shares: BTreeMap<ClusterName, u32>,
    /// Of any answer that may still be in use.
    #[serde(default, skip_serializing_if = "is_default")]
    pub longest_ttl: Option<Duration>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub source: Option<SourceId>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_deleted: bool,
    /// The app is no longer in the fleet. This is what was [retained](crate::Retained) of it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_left: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub data: Option<DataRecord>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cron: Option<CronPlan>,
    /// A backup may be from before it was raised.
    #[serde(default, skip_serializing_if = "is_default")]
    pub feature_level: FeatureLevel,
    /// Its suspension and its scaling by order.
    #[serde(default, skip_serializing_if = "is_default")]
    pub holds: Vec<HoldKind>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub former_routes: Vec<FormerRoute>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub route_edit: Option<Box<RouteEdit>>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LastKnownSite {
    pub region: Region,
    pub role: Role,
    pub traffic: Traffic,
    pub revision: RevisionId,
    #[serde(default, skip_serializing_if = "is_default")]
    pub shape: Shape,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_starting: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_replica: bool,
    /// Its own agent may be away, and a site that is not probed is given up though it serves.
    #[serde(default, skip_serializing_if = "is_default")]
    pub front_doors: FewMap<Hostname, FrontDoor>,
}

/// Of each app that has a site in one cluster.
pub type LastKnownApps = BTreeMap<AppId, Arc<LastKnownApp>>;

/// What one agent was last told of its apps, and the epoch of the work that said so.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LastKnownState {
    pub epoch: Epoch,
    #[serde(rename = "memories")]
    pub last_known_apps: LastKnownApps,
    #[serde(default, skip_serializing_if = "is_default")]
    pub revoked: Revoked,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recovery {
    /// The name and key of the admin who restored the hubs. The backup's other users may have been removed since.
    #[serde(default, skip_serializing_if = "is_default")]
    pub restorer: Option<(String, String)>,
    pub backup_epoch: Epoch,
    #[serde(rename = "testimonies")]
    pub last_known_states: BTreeMap<ClusterName, Arc<LastKnownState>>,
    /// An admin has promoted one since the restore.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_chosen_source: bool,
}

impl LastKnownApp {
    pub fn of(fleet: &Fleet, id: &AppId, app: &App) -> Self {
        let plan = &app.plan;
        let sites = plan.sites.iter().map(|(cluster, site)| {
            let last_known = LastKnownSite {
                region: site.region.clone(),
                role: site.role,
                traffic: site.traffic,
                revision: site.revision.clone(),
                shape: site.shape.clone(),
                is_starting: site.health == Health::Starting,
                has_replica: site.has_replica,
                front_doors: site.front_doors.clone(),
            };
            (cluster.clone(), last_known)
        });
        let mut data = plan.data.clone();
        if let Some(data) = &mut data {
            // After a restore these would be out of date, and would make a copy look more recent than it is.
            data.unserved_since = None;
            data.replicas.values_mut().for_each(|replica| *replica = Default::default());
            data.failover_loss = None;
        }
        let holds = fleet.holds.iter().map(|hold| &hold.kind);
        Self {
            declared: app.revision.clone(),
            sites: sites.collect(),
            records: plan.records.clone(),
            rollout: plan.rollout.clone(),
            rolled_back_to: fleet.rollback_of(id).map(|(_, to)| to.clone()),
            stays_by_order: plan.stays_by_order,
            writer_lease: plan.lifecycle.writer_lease.clone(),
            upgrade: plan.lifecycle.upgrade.clone(),
            placement: app.spec.placement.clone(),
            homes: plan.homes.clone(),
            is_deleted: app.claim == Claim::Deleted,
            has_left: false,
            data,
            cron: plan.cron.clone(),
            feature_level: fleet.feature_level,
            holds: holds
                .filter(|kind| kind.stands_in_for_an_edit() && kind.app() == Some(id))
                .cloned()
                .collect(),
            former_routes: plan.edits.former_routes.clone(),
            route_edit: plan.edits.route_edit.clone(),
            source: fleet.source.clone(),
            shares: plan.sizing.shares.clone(),
            longest_ttl: app.spec.longest_ttl().max(plan.edits.former_ttl.map(|former| former.ttl)),
        }
    }
}

impl LastKnownState {
    pub fn of(work: &Work) -> Option<Self> {
        Some(Self {
            epoch: work.epoch,
            last_known_apps: work.last_known_apps.clone()?,
            revoked: work.revoked.clone(),
        })
    }
}

impl Recovery {
    /// Those that know better than the backup.
    pub fn later_last_known_states(&self) -> impl Iterator<Item = (&ClusterName, &LastKnownState)> {
        let all =
            self.last_known_states.iter().map(|(cluster, last_known_state)| (cluster, &**last_known_state));
        all.filter(|(_, last_known_state)| last_known_state.epoch > self.backup_epoch)
    }

    /// The source that the newest last known state names. The backup's may have been replaced since.
    pub fn source(&self) -> Option<&SourceId> {
        let named = self.later_last_known_states().filter_map(|(_, last_known_state)| {
            Some((last_known_state.epoch, last_known_state.last_known_apps.values().next()?.source.as_ref()?))
        });
        named.max_by_key(|(epoch, _)| *epoch).map(|(_, source)| source)
    }

    /// The newest of each app. An agent's word counts only for the apps that have something in its cluster.
    pub fn last_known_apps(&self) -> BTreeMap<&AppId, &LastKnownApp> {
        let mut later = Vec::from_iter(self.later_last_known_states());
        later.sort_by_key(|(_, last_known_state)| last_known_state.epoch);
        let own = later.into_iter().flat_map(|(cluster, last_known_state)| {
            last_known_state.last_known_apps.iter().filter(move |(_, last_known)| {
                last_known.sites.contains_key(cluster)
                    || last_known.remaining_clusters().any(|other| other == cluster)
            })
        });
        let mut newest = BTreeMap::new();
        newest.extend(own.map(|(id, last_known)| (id, &**last_known)));
        newest
    }
}

impl Fleet {
    /// Whether the hubs were restored, and that cluster's agent has yet to say what it was last told.
    pub fn awaits_last_known_state(&self, cluster: &ClusterName) -> bool {
        self.recovery.as_ref().is_some_and(|recovery| !recovery.last_known_states.contains_key(cluster))
    }

    /// Until restored hubs know which source is the fleet's, they take declarations from none.
    pub fn doubts_its_source(&self) -> bool {
        self.recovery.as_ref().is_some_and(|recovery| {
            !recovery.has_chosen_source
                && self.agents.keys().any(|cluster| !recovery.last_known_states.contains_key(cluster))
        })
    }

    /// Whether the app runs this revision, or may come back to it. Restored hubs need not hold it for that.
    pub fn knows_revision(&self, id: &AppId, revision: &RevisionId) -> bool {
        let last_known_states = self.recovery.iter().flat_map(|recovery| recovery.last_known_states.values());
        let mut last_known_apps = (last_known_states
            .filter_map(|last_known_state| last_known_state.last_known_apps.get(id)))
        .chain(self.undeclared.get(id))
        .chain(self.retained.get(id).map(|retained| &retained.state));
        let is_in_plan = |app: &Arc<App>| {
            app.plan.sites.values().any(|site| site.revision == *revision)
                || app.plan.rollout.history.contains(revision)
        };
        self.revisions.contains_key(revision)
            || self.apps.get(id).is_some_and(is_in_plan)
            || last_known_apps.any(|last_known| last_known.declared == *revision)
    }

    /// The key of the only user who may call, until every agent has said who was shut out since the backup.
    pub fn sole_user(&self) -> Option<&str> {
        let recovery = self.recovery.as_ref()?;
        let awaits_any = self.agents.keys().any(|cluster| !recovery.last_known_states.contains_key(cluster));
        let (name, key) = recovery.restorer.as_ref()?;
        (awaits_any && !self.security.access.removed_admins.contains(name)).then_some(key)
    }

    /// Why restored hubs do not yet know the present, a line for each cause.
    pub fn recovery_waits_for(&self) -> Vec<String> {
        let Some(recovery) = &self.recovery else { return Vec::new() };
        let last_known_apps = recovery.last_known_apps();
        let named = last_known_apps.values().flat_map(|last_known| last_known.sites.keys());
        let clusters = BTreeSet::from_iter(self.agents.keys().chain(named));
        let unheard =
            clusters.into_iter().filter(|cluster| !recovery.last_known_states.contains_key(cluster));
        let undeclared = last_known_apps
            .iter()
            .filter(|(_, last_known)| !last_known.is_deleted)
            .map(|(id, _)| id)
            .filter(|id| self.apps.get(id).is_none_or(|app| app.claim == Claim::Unclaimed));
        (unheard.map(|cluster| format!("the agent of {cluster} has not said what it was last told; it is away, or unknown to the backup")))
            .chain(undeclared.map(|id| format!("the source has not declared {id}, which is running")))
            .collect()
    }
}
