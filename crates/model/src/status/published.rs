//! The condition `Published`: whether the outside DNS servers say what the hubs do.

use crate::{
    App, Fleet, Route, TrafficPolicy, Zone, ZoneName, joined, listed,
    status::{Condition, PUBLISHED},
};

const AS_ALL: &str = "the publishers cannot express that, and give every address that the policy allows";

fn is_inexpressible(app: &App, route: &Route) -> bool {
    route.traffic != TrafficPolicy::All || !app.spec.failover.shift.steps.is_empty()
}

impl Fleet {
    pub(crate) fn published_zone(&self, name: &ZoneName) -> Option<Condition> {
        let zone = self.dns.zones.get(name).filter(|zone| !zone.publishers.is_empty())?;
        let routes = self.apps.values().flat_map(|app| app.spec.routes.iter().map(move |route| (app, route)));
        let routes = routes.filter(|(app, route)| {
            is_inexpressible(app, route) && self.zone_of(&route.hostname) == Some(zone)
        });
        Some(self.published([(name, zone)], routes.map(|(_, route)| route)))
    }

    pub(crate) fn published_app(&self, app: &App) -> Option<Condition> {
        let zone_of = |route: &Route| {
            self.named_zone_of(&route.hostname).filter(|(_, zone)| !zone.publishers.is_empty())
        };
        let zones = std::collections::BTreeMap::from_iter(app.spec.routes.iter().filter_map(zone_of));
        let routes =
            app.spec.routes.iter().filter(|route| zone_of(route).is_some() && is_inexpressible(app, route));
        (!zones.is_empty()).then(|| self.published(zones, routes))
    }

    fn published<'a>(
        &self,
        zones: impl IntoIterator<Item = (&'a ZoneName, &'a Zone)>,
        inexpressible: impl Iterator<Item = &'a Route>,
    ) -> Condition {
        let ids = zones.into_iter().flat_map(|(name, zone)| zone.publisher_ids(name));
        let mut problems = Vec::from_iter(
            ids.filter_map(|id| Some(format!("{id}: {}", self.dns.publisher_problems.get(&id)?))),
        );
        let names = listed(inexpressible.map(|route| &route.hostname));
        let reason = match (problems.is_empty(), names.is_empty()) {
            (false, _) => "PublisherFailing",
            (true, false) => "PolicyNotExpressed",
            (true, true) => "AsExpected",
        };
        problems.extend(
            (!names.is_empty())
                .then(|| format!("{names}: traffic is weighted, nearest or shifted in steps; {AS_ALL}")),
        );
        Condition { kind: PUBLISHED, status: problems.is_empty(), reason, message: joined(problems, "; ") }
    }
}
