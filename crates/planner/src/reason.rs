//! Why an app is not where it should be, and why a cluster is passed over. Plans, conditions, events and
//! `app explain` all get their words from here.

use std::time::Duration;

use derive_more::Display;
use outrigger_model::{AppId, ClusterName, Hook, Issued, Link, Shift};

#[derive(Debug, Clone, Display)]
pub enum Waiting {
    #[display("{_0}")]
    Shift(Shift),
    #[display("no cluster can become active: {_0}")]
    NoCluster(String),
    #[display("{_0} is starting: {_1}")]
    Starting(ClusterName, String),
    #[display("{_0} is not verified: {_1}")]
    NotVerified(ClusterName, String),
    #[display("{_0} cannot apply the app: {_1}")]
    ApplyFails(ClusterName, String),
    #[display("{_0} gets no traffic while other sites serve better: {_1}")]
    OthersServeBetter(ClusterName, String),
    #[display("{_0} takes traffic once it is rolled out: {_1}")]
    FirstRollout(ClusterName, String),
    #[display("{_0} is growing to its active size before it takes traffic")]
    Growing(ClusterName),
    #[display("{_1} has failed and the app is frozen; run `outrigger app failover {_0} --from {_1}`")]
    FailedWhileFrozen(AppId, ClusterName),
    #[display("{_1} has failed and failover.mode is Manual; run `outrigger app failover {_0} --from {_1}`")]
    FailedInManualMode(AppId, ClusterName),
    #[display("an edit of spec.placement waits for `outrigger unfreeze`")]
    Unfreeze,
    #[display("the edit of the route for {_0} is on trial in {_1}")]
    RouteTrial(String, ClusterName),

    /// What a move would lose.
    #[display("{_0}")]
    Data(String),
    #[display("{cause}; `outrigger app failover {app} {direction} --accept-data-loss` moves it anyway")]
    DataLoss { app: AppId, cause: String, direction: String },
    #[display(
        "its data is in {_1}, which is not a ClusterMember; declare that again, or run \
         `outrigger app failover {_0} --to CLUSTER --accept-data-loss`"
    )]
    DetachedData(AppId, ClusterName),

    #[display("the writer in {_0} has failed; its agent is heard, so it gets {_1:?} to come back")]
    WriterRecovery(ClusterName, Duration),
    #[display("the move waits for the agent of {_0}, which must hand over the data")]
    WritersAgent(ClusterName),
    #[display("the move waits for the writer in {_0} to start, and hand over the data")]
    WriterStart(ClusterName),
    #[display("the move waits for a backup of {_1}; see `outrigger app backups {_0}`")]
    FinalBackup(AppId, ClusterName),
    #[display("{_0}")]
    Fence(String),
    #[display("{_0} is getting ready for the {_1} hook")]
    HookPreparing(ClusterName, Hook),
    #[display("the {_1} hook is running in {_0}")]
    HookRunning(ClusterName, Hook),
    #[display("{_0}")]
    HookFailing(String),
    #[display("the upgrade waits for {_0}")]
    Upgrade(String),
    #[display(
        "the upgrade waits for its backup; if the app is too broken to give one, remove spec.hooks.migrate for this \
         revision"
    )]
    UpgradeBackup,

    #[display("its CronJobs wait for the agent of {_0}")]
    CronAgent(ClusterName),
    #[display(
        "its CronJobs still run in {_0}, which is detached; declare it again, or stop them and its agent"
    )]
    CronDetached(ClusterName),
    #[display("its CronJobs move once their Jobs in {_0} have ended")]
    CronJobsRunning(ClusterName),
    #[display("its CronJobs move once {_0} has suspended them")]
    CronSuspension(ClusterName),

    #[display("{_0} {_1}")]
    Removal(ClusterName, Retiring),
}

/// Why a site that is no longer wanted is still there.
#[derive(Debug, Clone, Display)]
pub enum Retiring {
    #[display("stays while the app is frozen")]
    Frozen,
    #[display("stays while the app is suspended")]
    Suspended,
    #[display("stays until the sites that replace it are healthy")]
    NotReplaced,
    #[display("stays until its CronJobs have moved, and their Jobs have ended")]
    CronJobs,
    #[display("stays until {_0}")]
    Unconfirmed(Unconfirmed),
    #[display("is draining")]
    Draining,
    #[display("is removing its copy")]
    Removing,
    #[display(
        "must remove its copy and is not reporting; if it is gone for good, run `outrigger cluster forget {_0}`"
    )]
    Silent(ClusterName),
}

/// A name server that may still lead clients to an old site.
#[derive(Debug, Clone, Display)]
pub enum Unconfirmed {
    #[display("every hub has the DNS change; see `outrigger hub list` and `outrigger hub excuse`")]
    Hub,
    #[display("{_0} has the DNS change; if it answers no queries, run `outrigger dns excuse {_0}`")]
    Output(String),
}

/// Why a cluster gets no site, or no traffic.
#[derive(Debug, Display)]
pub enum Obstacle<'a> {
    #[display("{_0} is not a ClusterMember")]
    NotAMember(&'a ClusterName),
    #[display("{_0}'s spec.allowedNamespaces lacks {_1}")]
    Namespace(&'a ClusterName, &'a str),
    #[display("{_0} does not match spec.placement.clusterSelector")]
    Selector(&'a ClusterName),
    #[display("{_0} is outside spec.placement.allowedRegions")]
    Region(&'a ClusterName),
    #[display("{_0} has the taint {_1}, which the app does not tolerate")]
    Taint(&'a ClusterName, String),
    #[display("{_0} is drained ({_1})")]
    Drained(&'a ClusterName, &'a Issued),
    #[display("{_0} is cordoned ({_1})")]
    Cordoned(&'a ClusterName, &'a Issued),
    #[display("{_0} has failed ({_1})")]
    Failed(&'a ClusterName, &'a str),
    #[display("the suspension starts no site in {_0}")]
    Suspended(&'a ClusterName),
    #[display("{_0}")]
    NoRevision(String),
    #[display("{_0} has no agent yet")]
    NotJoined(&'a ClusterName),
    #[display("{_0}'s agent has lost its API server")]
    ApiLost(&'a ClusterName),
    #[display("{_0}'s agent is silent")]
    Silent(&'a ClusterName),
    #[display("{_0}'s agent is confined to other namespaces")]
    Confined(&'a ClusterName),
    #[display("{_0} is still removing an earlier copy")]
    Removing(&'a ClusterName),
    #[display("{_0}")]
    Capacity(String),
    #[display("it did not start in {_0} clusters; see their reasons, and fix the app")]
    FailedStarts(usize),
    #[display("{_0} would exceed spec.placement.spread")]
    Spread(&'a ClusterName),
}

impl<'a> Obstacle<'a> {
    pub fn of_link(link: Link, cluster: &'a ClusterName) -> Option<Self> {
        match link {
            Link::Reporting => None,
            Link::NotJoined => Some(Self::NotJoined(cluster)),
            Link::ApiLost => Some(Self::ApiLost(cluster)),
            Link::Silent => Some(Self::Silent(cluster)),
        }
    }
}
