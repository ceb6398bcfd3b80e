//! Which hub reads which source, so that a source can be named by its hub. Hubs tell each other, outside raft.

use std::{collections::BTreeMap, time::Duration};

use outrigger_model::{Fleet, HubName, Moment, SourceId};
use tokio::sync::watch;

/// A hub tries its source three times in this, and has heard from the others after this long a run.
pub const READ_WITHIN: Duration = Duration::from_secs(15);

/// Holds one entry for each hub that has been in the group since this one started.
#[derive(Default)]
pub struct SourceReaders {
    sources: watch::Sender<BTreeMap<HubName, SourceId>>,
    /// When each last read its source, or said that it does.
    read_at: watch::Sender<BTreeMap<HubName, Option<Moment>>>,
}

impl SourceReaders {
    /// `source` is an id, or empty from a hub that has declared nothing since it started. That one keeps its entry.
    pub fn record(&self, hub: &HubName, source: &str) {
        if !source.is_empty() && self.source_of(hub) != source {
            self.sources
                .send_modify(|readers| drop(readers.insert(hub.clone(), SourceId(source.to_owned()))));
        }
    }

    /// With `None`, that hub has said that it is not reading.
    pub fn note_read(&self, hub: &HubName, at: Option<Moment>) {
        self.read_at.send_modify(|all| {
            all.insert(hub.clone(), at);
        });
    }

    pub fn is_reading(&self, hub: &HubName, now: Moment) -> bool {
        self.read_at.borrow().get(hub).copied().flatten().is_some_and(|at| now.since(at) < READ_WITHIN)
    }

    /// Empty if it is not known.
    pub fn source_of(&self, hub: &HubName) -> String {
        self.sources.borrow().get(hub).map(|source| source.0.clone()).unwrap_or_default()
    }

    pub fn name(&self, fleet: &Fleet, source: &SourceId) -> String {
        let readers = self.sources.borrow();
        let hubs = readers.iter().filter(|(_, read)| *read == source).map(|(hub, _)| hub.clone());
        fleet.source_name(source, &Vec::from_iter(hubs))
    }

    /// Of the primary source. `None` if the fleet has none.
    pub fn primary_name(&self, fleet: &Fleet) -> Option<String> {
        fleet.source.as_ref().map(|source| self.name(fleet, source))
    }
}
