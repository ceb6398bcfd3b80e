//! Names that have lost their route or their grant. That may be a slip, so they are served for a while longer.

use std::{collections::BTreeSet, net::IpAddr, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{
    App, AppId, Claim, ClusterName, FewMap, Fleet, FrontDoor, Route, WallTime, listed, status::Condition,
};

pub const FORMER_ROUTE_GRACE: Duration = Duration::from_secs(24 * 3600);
/// The condition, which only an app that still serves such a name has.
pub const FORMER_NAMES: &str = "FormerNames";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FormerRoute {
    pub route: Route,
    pub since: WallTime,
    /// They are probed apart from their sites, whose health does not depend on them.
    pub front_doors: FewMap<ClusterName, FrontDoor>,
    /// Empty while no front door works.
    pub addresses: BTreeSet<IpAddr>,
}

impl App {
    /// Of any name that leads to the app. `None` if there is none.
    pub fn longest_ttl(&self) -> Option<Duration> {
        let former = self.plan.edits.former_routes.iter().map(|former| former.route.ttl);
        former.chain(self.spec.longest_ttl()).max()
    }

    /// Those that have an answer.
    pub fn served_former_routes(&self) -> impl Iterator<Item = &FormerRoute> {
        let all = self.plan.edits.former_routes.iter();
        all.filter(|former| !former.addresses.is_empty() && self.claim != Claim::Deleted)
    }

    pub(crate) fn former_names_condition(&self) -> Option<Condition> {
        let first = self.served_former_routes().next()?;
        let message = format!(
            "{} lost its route or its grant, and is served until {} at most; put that back, or run `outrigger dns release {}`",
            listed(self.served_former_routes().map(|former| &former.route.hostname)),
            WallTime(first.since.0.saturating_add(FORMER_ROUTE_GRACE.as_millis() as u64)),
            first.route.hostname
        );
        Some(Condition { kind: FORMER_NAMES, status: true, reason: "StillServed", message })
    }
}

impl Fleet {
    /// Whether a route has taken the name over, or it has become a name server's.
    pub fn is_superseded(&self, former: &FormerRoute) -> bool {
        let hostname = &former.route.hostname;
        let serves = |id: &AppId| {
            let has_answer = self.apps.get(id).is_some_and(|app| app.plan.records.contains_key(hostname));
            has_answer && self.denier_of(id, hostname).is_none()
        };
        self.dns.hostnames.get(hostname).is_some_and(serves)
            || self.zone_of(hostname).is_some_and(|zone| zone.is_name_server(hostname))
    }
}
