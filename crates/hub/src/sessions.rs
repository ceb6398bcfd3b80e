//! What the agents' sessions share.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError},
};

use outrigger_model::ClusterName;
use outrigger_planner::WorkIndex;
use tokio::sync::{Notify, watch};

#[derive(Default)]
pub struct Sessions {
    pub work: watch::Sender<Arc<WorkIndex>>,
    /// Notified when a report changes.
    pub planner_wakeup: Notify,
    notifiers: Mutex<BTreeMap<ClusterName, Arc<Notify>>>,
}

impl Sessions {
    /// Notified when that cluster's work changes.
    pub fn notifier(&self, cluster: &ClusterName) -> Arc<Notify> {
        self.notifiers
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(cluster.clone())
            .or_default()
            .clone()
    }
}
