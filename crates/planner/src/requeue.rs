//! When an app must be planned again though nobody has edited it, and no report about it has changed.
//!
//! No rule has to state this. Rules ask a [`Clock`] whether a wait is over, and it keeps the first that is not.

use std::{cell::Cell, time::Duration};

use outrigger_model::{Moment, Site, Traffic};

#[derive(Debug, Clone, Copy, Default)]
pub struct Requeue {
    /// When the first of its waits ends.
    pub at: Option<Moment>,
    pub depends_on: Dependencies,
    /// Of the next change to the app.
    pub urgency: Urgency,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    #[default]
    Routine,
    /// A site that takes no traffic may have to be replaced.
    SiteAtRisk,
    /// Clients are sent to a site that has failed, or may be about to be found Down.
    TrafficAtRisk,
}

impl Urgency {
    /// When there is evidence against the site.
    pub fn of_doubt_in(site: &Site) -> Self {
        match site.traffic {
            Traffic::Published => Self::TrafficAtRisk,
            _ if site.has_failed() => Self::Routine,
            _ => Self::SiteAtRisk,
        }
    }
}

/// What a plan went by, beyond the app itself and the reports about it.
#[derive(Debug, Clone, Copy, Default)]
pub struct Dependencies {
    /// Whether clusters where it has no site are connected, and would take it.
    pub other_clusters: bool,
    /// The capacity that other apps leave, or their names and revisions.
    pub other_apps: bool,
    /// How far the name servers have got.
    pub dns: bool,
}

impl Dependencies {
    pub fn overlap(self, changed: Self) -> bool {
        (self.other_clusters && changed.other_clusters)
            || (self.other_apps && changed.other_apps)
            || (self.dns && changed.dns)
    }
}

pub struct Clock {
    pub now: Moment,
    first_deadline: Cell<Option<Moment>>,
}

impl Clock {
    pub fn at(now: Moment) -> Self {
        Self { now, first_deadline: Cell::new(None) }
    }

    /// Whether `elapsed` has reached `limit`. If not, the app is planned again when it will have.
    pub fn has_lasted(&self, elapsed: Duration, limit: Duration) -> bool {
        if elapsed < limit {
            self.requeue_after(limit - elapsed);
        }
        elapsed >= limit
    }

    pub fn requeue_after(&self, wait: Duration) {
        let at = self.now + wait;
        self.first_deadline.set(Some(self.first_deadline.get().map_or(at, |first| first.min(at))));
    }

    pub fn first_deadline(&self) -> Option<Moment> {
        self.first_deadline.get()
    }
}
