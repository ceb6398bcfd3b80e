//! Every agent's work at one epoch.

use std::{collections::BTreeMap, sync::Arc};

use outrigger_model::{ClusterName, Epoch, Fleet, Work};

#[derive(Default)]
pub struct Dispatch {
    pub epoch: Epoch,
    /// Work that did not change keeps its allocation, so a stream can tell by the pointer.
    work: BTreeMap<ClusterName, Arc<Work>>,
}

impl Dispatch {
    pub fn next(&self, fleet: &Fleet) -> Self {
        let work = outrigger_planner::work_by_cluster(fleet).into_iter().map(|(cluster, work)| {
            let same = self.work.get(&cluster).filter(|known| ***known == work).cloned();
            (cluster, same.unwrap_or_else(|| Arc::new(work)))
        });
        Self { epoch: fleet.epoch, work: work.collect() }
    }

    /// What to send on a stream whose agent had `obeyed` an epoch when it called, and was last `sent` that.
    pub fn news(&self, cluster: &ClusterName, obeyed: Epoch, sent: Option<&Arc<Work>>) -> Option<&Arc<Work>> {
        let work = self.work.get(cluster).filter(|_| self.epoch >= obeyed)?;
        sent.is_none_or(|sent| !Arc::ptr_eq(sent, work)).then_some(work)
    }
}
