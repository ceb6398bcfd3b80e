//! What the hubs need of anything that sends clients to sites.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use outrigger_model::traffic::TrafficTable;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Writers {
    /// One writer at a time, for a service that all hubs share.
    Leader,
    /// Each hub has its own, and says when it has lost touch with the leader.
    HubsInTouch,
    /// Each hub has its own, and keeps it up with no quorum too.
    AllHubs,
}

pub trait Output: Send {
    const WRITERS: Writers;

    /// An output keeps what it has read of the service. After this long it is told to read again, which finds any drift.
    const REREAD_AFTER: Duration = Duration::MAX;

    fn reread(&mut self) {}

    /// Whether the two tables differ in anything that it can express.
    fn tells_apart(old: &TrafficTable, new: &TrafficTable) -> bool {
        old.records != new.records
    }

    /// This hub may be out of date, so what it wrote must give way to the other hubs'.
    fn withhold(&mut self) -> impl Future<Output = anyhow::Result<()>> + Send {
        async { Ok(()) }
    }

    /// Brings the service in line with the table. Every name that is not returned is acknowledged, so an old
    /// site that it led to may be removed.
    fn apply(
        &mut self,
        table: &Arc<TrafficTable>,
    ) -> impl Future<Output = anyhow::Result<PendingNames>> + Send;
}

pub type PendingNames = BTreeMap<String, Pending>;

/// Why the service does not answer one name as the hubs do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pending {
    /// The change may still be on its way.
    Propagating,
    /// A query for it gets an error, such as REFUSED.
    Unanswered,
    /// Someone else's records are there.
    NotOurs,
    /// The service does not let us write that name.
    Forbidden,
}

/// The service answered, and turned everything down. Unlike an outage, that seldom ends by itself, and each try may
/// read the whole zone, so the driver backs off.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Rejected(pub String);
