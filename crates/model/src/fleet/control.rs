//! What operators have ordered. Orders live in raft and not in a spec, so GitOps does not undo them.

use std::{collections::BTreeSet, fmt, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{
    AppId, ClusterName, FencingToken, Fleet, Hook, Hostname, HubName, Region, Replica, ReplicaName,
    RevisionId, WallTime,
};

/// Who gave an order, when and why. The state machine fills in all but the reason.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Issued {
    /// The order's place in the log.
    pub id: u64,
    pub actor: String,
    pub time: WallTime,
    pub reason: String,
}

impl fmt::Display for Issued {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "order {} by {}", self.id, self.actor)
    }
}

/// An order to move one app's traffic. It ends when it is carried out, or its targets fail to start.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Order {
    pub from: Option<ClusterName>,
    pub to: Option<ClusterName>,
    pub request_id: String,
    #[serde(default)]
    pub purpose: Purpose,
    #[serde(default)]
    pub issued: Issued,
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub accepts_data_loss: bool,
    /// Traffic goes to the target even if that has a fault.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub is_forced: bool,
}

/// A drill is one order that passes through three steps, so that it returns with nobody watching.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Purpose {
    #[default]
    Failover,
    Failback,
    DrillOut {
        stay: Duration,
    },
    /// `from` and `to` already describe the way back.
    DrillStay {
        stay: Duration,
    },
    DrillBack,
}

impl Order {
    pub fn is_drill(&self) -> bool {
        !matches!(self.purpose, Purpose::Failover | Purpose::Failback)
    }

    /// The cluster that a drill returns to.
    pub fn drill_origin(&self) -> Option<&ClusterName> {
        match self.purpose {
            Purpose::Failover | Purpose::Failback => None,
            Purpose::DrillOut { .. } => self.from.as_ref(),
            Purpose::DrillStay { .. } | Purpose::DrillBack => self.to.as_ref(),
        }
    }
}

impl fmt::Display for Order {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self.purpose {
            Purpose::Failover => "a move",
            Purpose::Failback => "a failback",
            Purpose::DrillOut { .. } => "a drill",
            Purpose::DrillStay { .. } | Purpose::DrillBack => "a drill's return",
        })?;
        self.from.iter().try_for_each(|cluster| write!(formatter, " from {cluster}"))?;
        self.to.iter().try_for_each(|cluster| write!(formatter, " to {cluster}"))?;
        if self.accepts_data_loss {
            formatter.write_str(", accepting data loss")?;
        }
        if self.is_forced {
            formatter.write_str(", by force")?;
        }
        Ok(())
    }
}

/// A region also covers the clusters that join it later.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Place {
    Cluster(ClusterName),
    Region(Region),
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cluster(cluster) => write!(formatter, "{cluster}"),
            Self::Region(region) => write!(formatter, "region {region}"),
        }
    }
}

/// The subject of a freeze of the whole fleet, where orders are listed.
pub const ALL_APPS: &str = "all apps";

/// An order that stands until it is lifted.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hold {
    pub kind: HoldKind,
    pub issued: Issued,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum HoldKind {
    /// No new site starts there. Those that run stay, and may take traffic.
    Cordon(Place),
    /// A cordon, and every site leaves. Those of `sacrificed` leave even if nothing can replace them.
    Drain {
        place: Place,
        sacrificed: BTreeSet<AppId>,
        /// Apps leave even if that loses their data. Otherwise such apps stay.
        #[serde(default, skip_serializing_if = "crate::is_default")]
        accepts_data_loss: bool,
    },
    /// Automation moves, starts and removes nothing, for one app or for all.
    Freeze(Option<AppId>),
    /// The app runs `to` in place of its declared revision, until another is declared.
    Rollback { app: AppId, to: RevisionId },
    /// Removals do not wait for this hub to confirm a DNS change, until it is heard again.
    Excuse(HubName),
    /// The same for a DNS replica or a publisher, by its name or id, until the order is cancelled.
    ExcuseDns(String),
    /// Takes the place of the app's `spec.suspend`.
    Suspension { app: AppId, is_suspended: bool },
    /// Takes the place of a workload's declared count. `workload` is `KIND NAME`.
    Scale { app: AppId, workload: String, replicas: u32 },
}

impl HoldKind {
    /// The one app that it is about.
    pub fn app(&self) -> Option<&AppId> {
        match self {
            Self::Freeze(Some(app))
            | Self::Rollback { app, .. }
            | Self::Suspension { app, .. }
            | Self::Scale { app, .. } => Some(app),
            _ => None,
        }
    }

    pub fn place(&self) -> Option<&Place> {
        match self {
            Self::Cordon(place) | Self::Drain { place, .. } => Some(place),
            _ => None,
        }
    }
}

impl fmt::Display for HoldKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cordon(place) => write!(formatter, "the cordon of {place}"),
            Self::Drain { place, accepts_data_loss: true, .. } => {
                write!(formatter, "the drain of {place}, accepting data loss")
            }
            Self::Drain { place, .. } => write!(formatter, "the drain of {place}"),
            Self::Freeze(Some(app)) => write!(formatter, "the freeze of {app}"),
            Self::Freeze(None) => formatter.write_str("the freeze of all apps"),
            Self::Rollback { app, to } => write!(formatter, "the rollback of {app} to {}", to.short()),
            Self::Excuse(hub) => write!(formatter, "the excusal of hub {hub}"),
            Self::ExcuseDns(name) => write!(formatter, "the excusal of {name} from confirming DNS changes"),
            Self::Suspension { app, is_suspended: true } => write!(formatter, "the suspension of {app}"),
            Self::Suspension { app, .. } => {
                write!(formatter, "the resumption of {app}, in spite of spec.suspend")
            }
            Self::Scale { app, workload, replicas } => {
                write!(formatter, "the scaling of {workload} of {app} to {replicas}")
            }
        }
    }
}

/// Every operator's write that is not a move. One that is already in effect changes nothing.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Control {
    Hold(HoldKind),
    /// Lifts the cordons and drains of a place, and for a region those of its clusters too.
    Uncordon(Place),
    Unfreeze(Option<AppId>),
    /// Ends the move or hold with this id. A drill that has moved traffic returns at once.
    Cancel(u64),
    /// Drops the sites and the agents' keys of clusters that are gone for good.
    ForgetClusters(Place),
    /// Drops an app that the source no longer declares. Its sites run on unless `delete_workloads`.
    ForgetApp {
        app: AppId,
        delete_workloads: bool,
    },
    /// Drops the record of where the data is of an app that has left the fleet.
    ForgetData(AppId),
    /// Gives a revision whose rollout has halted another trial.
    RetryRollout(AppId),
    /// Stops serving a name that has lost its route or its grant.
    ReleaseName(Hostname),
    /// With `None`, removes it.
    SetReplica(ReplicaName, Option<Replica>),
    /// A person's word that the writer with this token is stopped.
    Fence {
        app: AppId,
        token: FencingToken,
    },
    /// Goes on as if a hook that is failing had passed.
    Override {
        app: AppId,
        hook: Hook,
    },
    BackUp(AppId),
    Restore {
        app: AppId,
        backup: String,
    },
}

impl Fleet {
    pub fn is_in(&self, cluster: &ClusterName, place: &Place) -> bool {
        match place {
            Place::Cluster(name) => name == cluster,
            Place::Region(region) => self.members.get(cluster).is_some_and(|member| member.region == *region),
        }
    }

    /// The cordons and drains that cover a cluster.
    pub fn cordons_of(&self, cluster: &ClusterName) -> impl Iterator<Item = &Hold> {
        let holds = self.holds.iter().map(|hold| &**hold);
        holds.filter(|hold| hold.kind.place().is_some_and(|place| self.is_in(cluster, place)))
    }

    pub fn drain_of(&self, cluster: &ClusterName) -> Option<&Hold> {
        self.cordons_of(cluster).find(|hold| matches!(hold.kind, HoldKind::Drain { .. }))
    }

    /// Whether a drain of the cluster has leave to lose the data there.
    pub fn accepts_data_loss_in(&self, cluster: &ClusterName) -> bool {
        self.cordons_of(cluster)
            .any(|hold| matches!(hold.kind, HoldKind::Drain { accepts_data_loss: true, .. }))
    }

    pub fn is_sacrificed(&self, app: &AppId, cluster: &ClusterName) -> bool {
        self.cordons_of(cluster)
            .any(|hold| matches!(&hold.kind, HoldKind::Drain { sacrificed, .. } if sacrificed.contains(app)))
    }

    pub fn is_excused(&self, hub: &HubName) -> bool {
        self.holds.iter().any(|hold| matches!(&hold.kind, HoldKind::Excuse(name) if name == hub))
    }

    pub fn freeze_of(&self, app: &AppId) -> Option<&Hold> {
        let mut holds = self.holds.iter().map(|hold| &**hold);
        holds.find(|hold| matches!(&hold.kind, HoldKind::Freeze(only) if only.iter().all(|only| only == app)))
    }
}
