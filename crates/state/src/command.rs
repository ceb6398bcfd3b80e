//! What goes into the log, and why a command can be turned down.

use std::sync::Arc;

use outrigger_model::access::{AccessChange, KeyReplacement, TrustChange};
use outrigger_model::{
    AppId, ClusterName, Control, Decision, Declaration, EventKind, Footprint, Hostname, HubChange, HubName,
    LastKnownState, Link, Order, RevisionId, Sealed, SourceId, WallTime, ZoneName,
};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Command {
    /// The proposer's clock.
    pub time: WallTime,
    pub actor: String,
    pub request_id: Option<String>,
    pub change: Change,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[allow(clippy::large_enum_variant, reason = "few exist at once")]
pub enum Change {
    /// Does nothing once the fleet has a source.
    ClaimSource {
        source: SourceId,
    },
    Declare {
        source: SourceId,
        declaration: Declaration<Revision>,
    },
    IssueToken {
        hash: String,
        cluster: ClusterName,
        expires: WallTime,
    },
    Join {
        token_hash: String,
        cluster: ClusterName,
        key_fingerprint: String,
        cluster_uid: String,
    },
    /// Replaces any order that the app has.
    Order {
        app: AppId,
        order: Order,
    },
    Control {
        control: Control,
        /// The operator's own words, for the audit trail.
        reason: String,
    },
    Decide {
        term: u64,
        #[serde(default, rename = "hubs_heard")]
        connected_hubs: Vec<(HubName, bool)>,
        links: Vec<(ClusterName, Link)>,
        decisions: Vec<Decision>,
    },
    /// The leader's word on a publisher.
    Publisher {
        term: u64,
        id: String,
        problem: Option<String>,
    },
    /// Needs format 3.
    #[serde(rename = "Upkeep")]
    AdminChange {
        #[serde(rename = "upkeep")]
        admin_change: AdminChange,
        reason: String,
    },
    FinishUpgrade(crate::FinishUpgrade),
    /// Something that a person did outside the log, such as a pin. It only enters the audit trail.
    Record {
        kind: EventKind,
        message: String,
    },
}

/// A change to the control plane itself. One that is already in effect changes nothing.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum AdminChange {
    Hubs(HubChange),
    Access(AccessChange),
    Trust(TrustChange),
    ReplaceKeys(KeyReplacement),
    PromoteSource(SourceId),
    #[serde(rename = "Testify")]
    LastKnownState(ClusterName, LastKnownState),
    /// Ends a recovery with what is known.
    Resume,
}

impl Revision {
    /// Enough to tell whether declaring it would change anything.
    pub fn unsealed(id: RevisionId) -> Self {
        Self { id, objects: Sealed(Arc::default()), footprint: Some(Arc::default()) }
    }
}

impl From<AdminChange> for Change {
    fn from(admin_change: AdminChange) -> Self {
        Self::AdminChange { admin_change, reason: String::new() }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Revision {
    pub id: RevisionId,
    pub objects: Sealed,
    #[serde(default)]
    pub footprint: Option<Arc<Footprint>>,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
pub enum Rejection {
    #[error("it was made from a view that has since changed")]
    Stale,
    #[error("this is not the fleet's source")]
    NotTheSource,
    #[error("spec.routes[{route}].hostname: {hostname} belongs to GlobalApp {holder}; choose another name")]
    HostnameTaken { route: usize, hostname: Hostname, holder: AppId },
    #[error("{0}")]
    NameNotAllowed(String),
    #[error("spec.domain: {domain} belongs to DNSZone {holder}; edit that one instead")]
    DomainTaken { domain: Hostname, holder: ZoneName },
    #[error("an earlier GlobalApp {0} is still being deleted")]
    StillDeleting(AppId),
    #[error("there is no app {0}; see `outrigger app list`")]
    NoSuchApp(AppId),
    #[error("there are too many unexpired tokens; wait for some to expire")]
    TooManyTokens,
    #[error("the token for {cluster} {problem}; make a new one with `outrigger cluster token {cluster}`")]
    BadToken { cluster: ClusterName, problem: String },
    #[error(
        "the name {0} is bound to another cluster; join under a name of this cluster's own, or if that one is gone, run `outrigger cluster revoke {0}`"
    )]
    NameTaken(ClusterName),
    #[error("this cluster has already joined as {0}; use a token for that name")]
    AlreadyJoined(ClusterName),
    #[error(
        "spec.singleWriter: it cannot be added to an app that runs, or removed; delete the app with deletionPolicy Orphan, and declare it again with adoptionPolicy IfUnowned"
    )]
    WriterChanged,
    #[error(
        "{0} needs the fleet's upgrade to be finished; upgrade every hub and agent, and run `outrigger hub finish-upgrade`"
    )]
    UpgradeUnfinished(String),
    #[error(
        "nobody is let in while the fleet's keys are being replaced; run `outrigger hub replace-keys` to its end"
    )]
    KeysBeingReplaced,
}
