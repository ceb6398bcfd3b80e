//! An edit of a route's backend or check, on its way from site to site.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{App, ClusterName, RevisionId, Route, Site, listed};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RouteEdit {
    /// The edited routes as they last worked. A site goes by these until it takes the edit.
    pub earlier: Vec<Route>,
    /// The revision that was declared with the edit, or after it. A site then takes the two together.
    pub revision: Option<RevisionId>,
    /// The revisions that had that place before, and that a site still runs.
    pub replaced: BTreeSet<RevisionId>,
    /// With no such revision, the one site that tries the edit.
    pub trial: Option<ClusterName>,
    /// Why the last trial failed.
    pub failure: Option<String>,
    /// The site of that trial, while agents may still be speaking of the edit.
    pub recovering: Option<ClusterName>,
}

impl RouteEdit {
    pub fn is_taken_by(&self, cluster: &ClusterName, site: &Site) -> bool {
        self.comes_with(&site.revision) || self.trial.as_ref() == Some(cluster)
    }

    pub fn comes_with(&self, revision: &RevisionId) -> bool {
        self.revision.as_ref() == Some(revision) || self.replaced.contains(revision)
    }

    pub fn hostnames(&self) -> String {
        listed(self.earlier.iter().map(|route| &route.hostname))
    }
}

impl Route {
    /// Whether the two have the same backend and the same check.
    pub fn is_checked_like(&self, other: &Route) -> bool {
        (&self.backend, &self.check, &self.check_options)
            == (&other.backend, &other.check, &other.check_options)
    }
}

impl App {
    /// The routes that a site goes by. `None` stands for a site that is yet to start.
    pub fn routes_of(&self, site: Option<&Site>) -> impl Iterator<Item = &Route> + use<'_> {
        let edit =
            self.plan.edits.route_edit.as_ref().filter(|_| site.is_none_or(|site| site.has_earlier_routes));
        let earlier = edit.map_or(&[][..], |edit| &edit.earlier);
        let routes = self.spec.routes.iter();
        routes.map(move |route| earlier.iter().find(|old| old.hostname == route.hostname).unwrap_or(route))
    }
}
