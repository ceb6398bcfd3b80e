//! The replicated view. Large parts are shared, so that a copy for each commit stays cheap.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use crate::{access::*, is_default, *};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Fleet {
    /// The incarnation, and the last log entry applied. Zero until the bootstrap.
    pub epoch: Epoch,
    pub hubs: BTreeMap<HubName, HubRecord>,
    /// The hubs that the leader does not hear.
    #[serde(default)]
    pub absent_hubs: BTreeSet<HubName>,
    /// The one source whose declarations are accepted.
    pub source: Option<SourceId>,
    pub members: Shared<BTreeMap<ClusterName, Arc<Member>>>,
    pub agents: Shared<BTreeMap<ClusterName, Arc<Agent>>>,
    pub apps: BTreeMap<AppId, Arc<App>>,
    pub revisions: Shared<BTreeMap<RevisionId, Sealed>>,
    /// Of those revisions. One that was accepted without its footprint asks for no room.
    #[serde(default)]
    pub footprints: Shared<BTreeMap<RevisionId, Arc<Footprint>>>,
    pub refusals: BTreeMap<Subject, String>,
    /// The holds that stand, oldest first.
    #[serde(default)]
    pub holds: Vec<Arc<Hold>>,
    /// The checksum of the backup that this incarnation began with.
    #[serde(default, skip_serializing_if = "is_default")]
    pub restored_from: Option<String>,
    /// While it is set, the hubs plan nothing, instruct no agent and answer no DNS query.
    #[serde(default, skip_serializing_if = "is_default")]
    pub recovery: Option<Arc<Recovery>>,
    /// Of the running apps that restored hubs took over without, until a source declares them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub undeclared: LastKnownApps,
    #[serde(default, skip_serializing_if = "is_default")]
    pub feature_level: FeatureLevel,
    /// Of the apps that have left the fleet, until they are declared again or a person drops them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub retained: Shared<BTreeMap<AppId, Retained>>,
    #[serde(flatten)]
    pub dns: DnsState,
    #[serde(flatten)]
    pub trail: AuditTrail,
    #[serde(flatten)]
    pub security: Security,
}

/// The zones, and who answers for them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct DnsState {
    pub zones: BTreeMap<ZoneName, Zone>,
    /// The app that has each name among its routes. It is made from `apps`, and not stored.
    #[serde(skip)]
    pub hostnames: Shared<BTreeMap<Hostname, AppId>>,
    /// The name servers beside the hubs.
    #[serde(default)]
    pub replicas: BTreeMap<ReplicaName, Replica>,
    /// What is wrong with each publisher that has a problem, by [`Publisher::id`].
    #[serde(default)]
    pub publisher_problems: BTreeMap<String, String>,
}

/// What has happened lately.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct AuditTrail {
    /// The most recent, oldest first.
    pub events: VecDeque<Arc<Event>>,
    /// Those events that are kept for longer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub acts: Acts,
    /// The ids of the latest operator writes, so that a retry changes nothing.
    pub requests: VecDeque<Arc<str>>,
}

/// Who is let in, and with which keys.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Security {
    /// By the hash of the token's secret.
    pub tokens: Shared<BTreeMap<String, Arc<Token>>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub access: Arc<Access>,
    /// `None` while the CA is the one in the hubs' identity files.
    #[serde(default, skip_serializing_if = "is_default")]
    pub trust: Option<Arc<Trust>>,
    /// The id of the seal key in use. `None` while that is the fleet's first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub seal_key: Option<String>,
}

impl Fleet {
    /// Whether the state may hold where apps' data is, and which site runs their CronJobs.
    pub fn keeps_data(&self) -> bool {
        self.feature_level >= FeatureLevel::KEEPS_DATA
    }

    pub fn link(&self, cluster: &ClusterName) -> Link {
        self.agents.get(cluster).map_or(Link::NotJoined, |agent| agent.link)
    }

    /// The number of the latest event, or 0.
    pub fn last_event(&self) -> u64 {
        self.trail.events.back().map_or(0, |event| event.sequence)
    }

    /// Fills in what is not stored.
    pub fn index_apps(&mut self) {
        for (id, app) in self.apps.iter_mut().filter(|(id, app)| app.namespace != id.namespace()) {
            Arc::make_mut(app).namespace = id.namespace().to_owned();
        }
        let routes =
            self.apps.iter().flat_map(|(id, app)| app.spec.routes.iter().map(move |route| (id, route)));
        self.dns.hostnames =
            BTreeMap::from_iter(routes.map(|(id, route)| (route.hostname.clone(), id.clone()))).into();
    }

    /// Each app that is not the one that `old` has: as it was, and as it is.
    pub fn apps_since<'a>(
        &'a self,
        old: &'a Self,
    ) -> impl Iterator<Item = (&'a AppId, Option<&'a Arc<App>>, Option<&'a Arc<App>>)> {
        side_by_side(&old.apps, &self.apps)
            .filter(|(_, old, new)| old.map(Arc::as_ptr) != new.map(Arc::as_ptr))
    }

    /// The most specific zone that covers a name.
    pub fn zone_of(&self, hostname: &Hostname) -> Option<&Zone> {
        self.named_zone_of(hostname).map(|(_, zone)| zone)
    }

    pub fn named_zone_of(&self, hostname: &Hostname) -> Option<(&ZoneName, &Zone)> {
        let covering = self.dns.zones.iter().filter(|(_, zone)| hostname.is_within(&zone.domain));
        covering.max_by_key(|(_, zone)| zone.domain.as_str().len())
    }

    /// The zone that keeps a name from an app, if one does.
    pub fn denier_of(&self, app: &AppId, hostname: &Hostname) -> Option<&ZoneName> {
        self.named_zone_of(hostname).filter(|(_, zone)| !zone.allows(app, hostname)).map(|(name, _)| name)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Replica {
    /// `host:port`, for pins.
    pub address: String,
    pub key_fingerprint: String,
}

/// What a cluster's name is bound to.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Agent {
    pub key_fingerprint: String,
    pub cluster_uid: String,
    pub link: Link,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Token {
    pub cluster: ClusterName,
    pub expires: WallTime,
    /// The key that spent it. Only that key may present it again, to finish an interrupted join.
    pub spent_by: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct App {
    /// It is taken from the app's id, and not stored.
    #[serde(skip)]
    pub namespace: String,
    pub origin: Origin,
    pub spec: AppSpec,
    /// An edit of the placement that was made under a freeze, and enters `spec` when that is lifted.
    #[serde(default)]
    pub held_placement: Option<Placement>,
    /// What the source says of `spec.suspend`, while an order overrules that in `spec`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub declared_suspension: Option<bool>,
    /// From `hub finish-upgrade --data`, until the spec has its own word.
    #[serde(default, skip_serializing_if = "is_default")]
    pub marked_data: Option<DataKind>,
    /// The revisions that it had before its namespace became restricted. As in Kubernetes, the stricter level leaves
    /// alone what runs already, which can then still fail over and roll back.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unrestricted: BTreeSet<RevisionId>,
    pub revision: RevisionId,
    pub claim: Claim,
    pub order: Option<Order>,
    pub plan: Plan,
    /// The log index of the last change to any of the above, to a hold, or to the member of a site.
    /// A decision names the one it was made from.
    pub version: u64,
    /// The log index at which a site may last have left the answers.
    pub traffic_changed_at: u64,
}

/// What the source last said of an app.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Claim {
    Declared,
    Unclaimed,
    Deleted,
}
