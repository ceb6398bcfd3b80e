//! Works out every agent's work once for each commit, for their streams to pick up.

use std::{collections::BTreeMap, sync::Arc};

use outrigger_model::{ClusterName, Epoch, Work};

use crate::hub::Hub;

#[derive(Default)]
pub struct Dispatch {
    pub epoch: Epoch,
    /// Work that did not change keeps its allocation, so a stream can tell by the pointer.
    pub work: BTreeMap<ClusterName, Arc<Work>>,
}

pub async fn prepare(hub: Arc<Hub>) {
    let mut changes = hub.fleet.subscribe();
    loop {
        let fleet = changes.borrow_and_update().clone();
        let before = hub.dispatch.borrow().clone();
        let work = outrigger_planner::work_by_cluster(&fleet).into_iter().map(|(cluster, work)| {
            let same = before.work.get(&cluster).filter(|known| ***known == work).cloned();
            (cluster, same.unwrap_or_else(|| Arc::new(work)))
        });
        hub.dispatch.send_replace(Arc::new(Dispatch { epoch: fleet.epoch, work: work.collect() }));
        if changes.changed().await.is_err() {
            return;
        }
    }
}
