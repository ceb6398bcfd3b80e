//! Keeps one output in line with the traffic table. It decides which hub writes, and when to try again.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use outrigger_model::Epoch;
use outrigger_model::traffic::TrafficTable;
use outrigger_traffic::{Output, PendingNames, Progress, Writers};
use tokio::time::{Instant, sleep, timeout};

use super::TICK;
use crate::hub::Hub;

/// Outlasts an election, so that one does not have every hub withhold what it wrote.
const OUT_OF_TOUCH: Duration = Duration::from_secs(10);

/// How one try went.
pub struct Attempt {
    pub term: u64,
    /// The epoch that is in force, but for those names.
    pub acknowledged: Option<(Epoch, PendingNames)>,
    pub problem: Option<String>,
}

/// Never returns.
pub async fn drive<O: Output, Opening: Future<Output = Result<O>>, Reporting: Future<Output = ()>>(
    hub: &Hub,
    open: impl Fn() -> Opening,
    report: impl Fn(Attempt) -> Reporting,
) {
    let mut tables = hub.traffic.table.subscribe();
    let mut progress = Progress::default();
    let mut output: Option<O> = None;
    let mut last_term = 0;
    let mut read_at = Instant::now();
    loop {
        let (term, table) = take_turn(hub, O::WRITERS).await;
        // Another leader may have written meanwhile.
        if std::mem::replace(&mut last_term, term) != term && O::WRITERS == Writers::Leader {
            output = None;
            progress = Progress::default();
        }
        if read_at.elapsed() >= O::REREAD_AFTER {
            read_at = Instant::now();
            output.iter_mut().for_each(O::reread);
        }
        let outcome = async {
            let output = match &mut output {
                Some(output) => output,
                unopened => unopened.insert(open().await?),
            };
            match &table {
                Some(table) => output.apply(table).await.map(|pending| Some((table.epoch, pending))),
                None => output.withhold().await.map(|()| None),
            }
        };
        let (next, acknowledged) = match outcome.await {
            Ok(Some((epoch, pending))) => (progress.applied(&pending, hub.now()), Some((epoch, pending))),
            Ok(None) => (progress.applied(&PendingNames::new(), hub.now()), None),
            Err(error) => (progress.failed(&error), None),
        };
        report(Attempt { term, acknowledged, problem: next.problem }).await;

        let table_changed = async {
            sleep(next.at_least).await;
            while tables.changed().await.is_ok() {
                let latest = tables.borrow_and_update().clone();
                if table.as_ref().zip(latest).is_none_or(|(old, new)| O::tells_apart(old, &new)) {
                    return;
                }
            }
        };
        let _ = timeout(next.after, table_changed).await;
    }
}

/// Waits until this hub is to write. Returns the raft term, and the table, or `None` if the hub may be out of date.
async fn take_turn(hub: &Hub, writers: Writers) -> (u64, Option<Arc<TrafficTable>>) {
    let since = Instant::now();
    loop {
        let status = hub.raft_status();
        let table = hub.traffic.table.borrow().clone();
        match writers {
            Writers::AllHubs => return (status.term, table),
            _ if table.is_some() && hub.is_current() && (status.leading || writers != Writers::Leader) => {
                return (status.term, table);
            }
            Writers::HubsInTouch if since.elapsed() >= OUT_OF_TOUCH => return (status.term, None),
            _ => sleep(TICK).await,
        }
    }
}
