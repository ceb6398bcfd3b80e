//! What people did, and each failover. They are kept apart from routine events, and from each other, so that no
//! flood pushes them out.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use crate::{Event, EventKind, Shared};

/// A year of 25 a day.
pub const MAX_ACTS_IN_A_LIST: usize = 10_000;
/// A year of 250 a day. Beyond it, the longest list gives way.
const MAX_ACTS: usize = 100_000;

/// One list for each actor, and two for each namespace. Each has its oldest first.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Acts(Shared<BTreeMap<String, Arc<VecDeque<Arc<Event>>>>>);

impl Acts {
    /// Ignores a routine event.
    pub fn keep(&mut self, event: &Arc<Event>) {
        let Some(name) = event.list_of_acts() else { return };
        let list = Arc::make_mut(self.0.entry(name).or_default());
        list.push_back(event.clone());
        if list.len() > MAX_ACTS_IN_A_LIST {
            list.pop_front();
        }
        if self.0.values().map(|list| list.len()).sum::<usize>() > MAX_ACTS {
            if let Some(longest) = self.0.values_mut().max_by_key(|list| list.len()) {
                Arc::make_mut(longest).pop_front();
            }
            self.0.retain(|_, list| !list.is_empty());
        }
    }

    /// In no order.
    pub fn iter(&self) -> impl Iterator<Item = &Arc<Event>> {
        self.0.values().flat_map(|list| list.iter())
    }
}

impl Event {
    pub fn is_act(&self) -> bool {
        self.list_of_acts().is_some()
    }

    fn list_of_acts(&self) -> Option<String> {
        use EventKind::*;
        let note = &self.note;
        if self.actor.starts_with("user ")
            || matches!(note.kind, Joined | Restored | Resumed | SourceClaimed | CaRetired | HubPromoted)
        {
            return Some(self.actor.clone());
        }
        let namespace = note.app.as_ref()?.namespace();
        let ends_failover = note.failover.is_some() && matches!(note.kind, TrafficMoved | Published);
        if note.begins_failover || ends_failover || note.kind == DataLost {
            return Some(format!("failovers in {namespace}"));
        }
        matches!(note.kind, TrafficMoved | DrillMoved | OrderDone | OrderAbandoned)
            .then(|| format!("moves in {namespace}"))
    }
}
