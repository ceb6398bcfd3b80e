//! The audit trail.

use serde::{Deserialize, Serialize};

use crate::{AppId, ClusterName, FailoverTrace, WallTime, ZoneName};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    /// Rises by one with each event of the fleet.
    pub sequence: u64,
    pub time: WallTime,
    /// `planner`, `source`, `user NAME` or `agent NAME`.
    pub actor: String,
    /// The operator's request that caused it, so that a retry can be given the first attempt's answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request_id: Option<String>,
    #[serde(flatten)]
    pub note: Note,
}

/// An event before the log has given it a place and a time.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Note {
    pub kind: EventKind,
    pub app: Option<AppId>,
    pub cluster: Option<ClusterName>,
    pub zone: Option<ZoneName>,
    pub message: String,
    /// For a Down verdict: how long before the decision its evidence was complete.
    pub evidence_age_ms: Option<u64>,
    /// The id of the order that it belongs to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub order: Option<u64>,
    /// What the hubs knew when an order was given or traffic moved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<String>,
    /// For the end of a move: how long it took, on the leader's clock.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub took_ms: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failover: Option<FailoverTrace>,
    /// It is that failover's verdict.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub begins_failover: bool,
}

impl Note {
    pub fn new(kind: EventKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            app: None,
            cluster: None,
            zone: None,
            message: message.into(),
            evidence_age_ms: None,
            order: None,
            evidence: None,
            took_ms: None,
            failover: None,
            begins_failover: false,
        }
    }

    pub fn order(self, id: u64) -> Self {
        Self { order: Some(id), ..self }
    }

    pub fn evidence(self, evidence: String) -> Self {
        Self { evidence: Some(evidence), ..self }
    }

    pub fn app(self, app: &AppId) -> Self {
        Self { app: Some(app.clone()), ..self }
    }

    pub fn zone(self, zone: &ZoneName) -> Self {
        Self { zone: Some(zone.clone()), ..self }
    }

    pub fn cluster(self, cluster: &ClusterName) -> Self {
        Self { cluster: Some(cluster.clone()), ..self }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum EventKind {
    Accepted,
    Refused,
    Deleted,
    Unclaimed,
    SourceClaimed,
    HubLost,
    HubBack,
    TokenIssued,
    Joined,
    AgentReporting,
    AgentLost,
    SiteStarted,
    SiteHealthy,
    SiteImpaired,
    SiteDown,
    SiteRetiring,
    SiteRemoved,
    /// A site entered DNS, and none left.
    Published,
    /// A site left DNS. `cluster` is the one that took its place, if any did.
    TrafficMoved,
    Waiting,
    Ordered,
    OrderDone,
    OrderAbandoned,
    OrderCancelled,
    DrillMoved,
    Cordoned,
    Draining,
    Uncordoned,
    Frozen,
    Unfrozen,
    Forgotten,
    /// A site took a new revision.
    RollingOut,
    RolledOut,
    RolloutHalted,
    RolledBack,
    DriftCorrected,
    HubExcused,
    /// A step of a failback or a drain.
    TrafficShifted,
    ReplicaAdded,
    ReplicaRemoved,
    PublisherFailing,
    PublisherWorking,
    DnsExcused,
    WriterRevoked,
    WriterFenced,
    WriterStarted,
    HookPassed,
    HookFailed,
    HookOverridden,
    BackupRequested,
    HubAdded,
    HubPromoted,
    HubMoved,
    HubRemoved,
    Restored,
    Resumed,
    SourcePromoted,
    UserAdded,
    UserRemoved,
    Revoked,
    CaAnnounced,
    CaSwitched,
    CaRetired,
    UpgradeFinished,
    /// A site took over with less than all the data.
    DataLost,
    CronJobsMoved,
    ScheduleRanLate,
    ScheduleMissed,
    /// The first call of an admin that `outrigger init` made.
    AdminSeen,
    KeysReplaced,
    Pinned,
    Unpinned,
    HubBackupTaken,
    LeaderTransferred,
    Exported,
    AppSuspended,
    AppResumed,
    AppScaled,
    /// A name has lost its route or its grant, and is served for a while longer.
    NameUnclaimed,
    NameReleased,
}

impl EventKind {
    pub fn is_warning(self) -> bool {
        use EventKind::*;
        matches!(self, Refused | Unclaimed | HubLost | AgentLost | SiteImpaired | SiteDown | OrderAbandoned)
            || matches!(self, RolloutHalted | RolledBack | DriftCorrected | PublisherFailing | HookFailed)
            || matches!(self, DataLost | ScheduleMissed | NameUnclaimed)
    }
}
