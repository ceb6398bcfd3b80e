//! What was known at some moment, in one bounded line, for the audit trail.

use crate::{ClusterName, Fleet, Place, Plan, Traffic, joined, listed};

/// A site's reason until its agent has checked it: when it is new, and for a moment after its routes change.
pub const NOT_REPORTED_YET: &str = "its agent has yet to report on it";

impl Plan {
    pub fn summary(&self) -> String {
        let sites = self.sites.iter().map(|(cluster, site)| match site.reason.as_str() {
            "" => format!("{cluster} {} {}", site.role, site.health),
            reason => format!("{cluster} {} {} ({reason})", site.role, site.health),
        });
        if self.sites.is_empty() { "no sites".to_owned() } else { joined(sites, "; ") }
    }
}

impl Fleet {
    pub fn summary(&self) -> String {
        let failed =
            self.apps.iter().filter(|(_, app)| app.plan.sites.values().any(|site| site.has_failed()));
        match listed(failed.map(|(id, _)| id)) {
            none if none.is_empty() => "no app has a failed site".to_owned(),
            some => format!("apps with a failed site: {some}"),
        }
    }

    pub fn summary_of(&self, place: &Place) -> String {
        let describe = |cluster: &ClusterName| {
            let sites = || self.apps.values().filter_map(|app| app.plan.sites.get(cluster));
            let serving = sites().filter(|site| site.traffic == Traffic::Published).count();
            format!("{cluster}: agent {}, sites {}, in DNS {serving}", self.link(cluster), sites().count())
        };
        match place {
            Place::Cluster(cluster) => describe(cluster),
            Place::Region(_) => {
                joined(self.members.keys().filter(|cluster| self.is_in(cluster, place)).map(describe), "; ")
            }
        }
    }
}
