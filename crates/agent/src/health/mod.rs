//! What to report of one site, from what is installed and what the watches show. Pure.
//!
//! "Not known" is never passed off as "no endpoints", which would move traffic: the site is left out of
//! the report instead.

mod front_door;

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
};

use outrigger_model::{
    AppId, Availability, Backend, Check, FrontDoor, Hostname, ProbeResult, RevisionId, Route, SiteReport,
};

use crate::{
    apply::Installed,
    member::{ApiError, View},
    object::ObjectKey,
};

/// What hostnames resolve to. One that has not been tried is absent; one that failed is empty.
pub type Resolved = BTreeMap<String, BTreeSet<IpAddr>>;

pub struct Facts<'a> {
    pub app: &'a AppId,
    pub wanted: &'a RevisionId,
    pub routes: &'a [Route],
    pub new_routes: &'a BTreeSet<Hostname>,
    /// The ClusterMember's.
    pub addresses: &'a [String],
    pub view: &'a View,
    pub resolved: &'a Resolved,
    pub installed: Option<&'a Installed>,
    /// How the last pass over the wanted revision ended, if one has.
    pub pass: Option<&'a Result<(), ApiError>>,
    /// The latest result of the agent's probe of its own front doors, and the checks that it is about.
    pub probe: Option<&'a (Vec<Check>, ProbeResult)>,
    /// What was last reported.
    pub previous: Option<Availability>,
}

#[derive(Debug, Default)]
pub struct Assessment {
    /// None while the agent does not know.
    pub report: Option<SiteReport>,
    /// What the agent should probe: nothing until every route could answer.
    pub checks: Vec<Check>,
    pub hostnames: BTreeSet<String>,
}

/// From the least grave to the gravest.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Finding {
    Unavailable(String),
    Unknown,
    NoEndpoints(String),
}

pub fn assess(facts: &Facts<'_>) -> Assessment {
    let mut assessment = Assessment::default();
    // With no inventory to read, only the reason for that is worth a report.
    if !facts.view.is_complete() || (facts.installed.is_none() && facts.apply_error().is_none()) {
        return assessment;
    }
    let mut front_doors = BTreeMap::new();
    let (new, routes): (Vec<_>, Vec<_>) =
        facts.routes.iter().partition(|route| facts.new_routes.contains(&route.hostname));
    for route in new {
        if facts.route(route, &mut front_doors, &mut assessment.hostnames).is_some() {
            front_doors.remove(&route.hostname);
        }
    }
    let of_routes = routes
        .iter()
        .filter_map(|route| facts.route(route, &mut front_doors, &mut assessment.hostnames))
        .max();
    let finding = if routes.is_empty() {
        facts.workloads()
    } else if of_routes.is_some() {
        of_routes
    } else {
        assessment.checks = checks(&routes, &front_doors);
        facts.own_probe(&assessment.checks)
    };
    let rollout = facts.rollout();
    let (availability, detail) = match finding {
        Some(Finding::Unknown) => return assessment,
        Some(Finding::NoEndpoints(detail)) => (Availability::NoEndpoints, detail),
        Some(Finding::Unavailable(detail)) => (Availability::Unavailable, detail),
        None if !facts.is_applied() => (Availability::Available, facts.not_applied()),
        None => (Availability::Available, rollout.clone().err().unwrap_or_default()),
    };
    let (converged, apply_error) = (rollout.ok(), facts.apply_error());
    assessment.report = Some(SiteReport { availability, detail, converged, apply_error, front_doors });
    assessment
}

fn checks(routes: &[&Route], front_doors: &BTreeMap<Hostname, FrontDoor>) -> Vec<Check> {
    let check = |route: &&Route| {
        let front_door = front_doors.get(&route.hostname)?.clone();
        Some(Check { hostname: route.hostname.clone(), front_door, kind: route.check.clone() })
    };
    routes.iter().filter_map(check).collect()
}

/// Nodes and load balancer addresses come and go all day. The last result stands until the new ones
/// have theirs, or a site would never count as healthy for long. Other regions verify each change.
pub fn differ_only_in_addresses(before: &[Check], after: &[Check]) -> bool {
    fn rest(check: &Check) -> impl PartialEq {
        (&check.hostname, check.front_door.port, &check.kind)
    }
    before.iter().map(rest).eq(after.iter().map(rest))
}

impl Facts<'_> {
    fn is_applied(&self) -> bool {
        self.installed.is_some_and(|installed| installed.inventory.has_applied(self.wanted))
    }

    fn apply_error(&self) -> Option<String> {
        match self.pass {
            Some(Err(ApiError::Rejected(cause))) => Some(cause.clone()),
            _ => None,
        }
    }

    fn not_applied(&self) -> String {
        let revision = self.wanted.short();
        match self.pass {
            Some(Err(ApiError::Rejected(_))) => format!("revision {revision} cannot be applied"),
            Some(Err(ApiError::Unavailable(_))) => {
                format!("retrying revision {revision}; the agent's log says why")
            }
            _ => format!("applying revision {revision}"),
        }
    }

    /// For something that is missing and that the wanted revision may yet bring.
    fn awaiting_apply(&self) -> Finding {
        self.pass.map_or(Finding::Unknown, |_| Finding::Unavailable(self.not_applied()))
    }

    fn route(
        &self,
        route: &Route,
        front_doors: &mut BTreeMap<Hostname, FrontDoor>,
        hostnames: &mut BTreeSet<String>,
    ) -> Option<Finding> {
        let Backend::Service { name, port } = &route.backend;
        let key = ObjectKey::service(self.app.namespace(), name);
        let service = self.view.service(&key);
        let found =
            service.and_then(|service| Some((service, service.ports.iter().find(|p| p.port == *port)?)));
        let Some((service, port)) = found else {
            return Some(match service {
                _ if !self.is_applied() => self.awaiting_apply(),
                None => {
                    Finding::NoEndpoints(format!("{key} is missing; it must be one of the app's objects"))
                }
                Some(_) => Finding::Unavailable(format!("{key} has no TCP port {port}")),
            });
        };
        let endpoints = self.view.ready_slices(&key, port);
        let of_door = match front_door::entrance(service, port, &endpoints, self.addresses, self.view) {
            Ok(entrance) => match self.resolve(entrance, hostnames) {
                Ok(front_door) => {
                    front_doors.insert(route.hostname.clone(), front_door);
                    None
                }
                Err(finding) => Some(finding),
            },
            Err(problem) => Some(Finding::Unavailable(format!("{key} {problem}"))),
        };
        if endpoints.is_empty() {
            return Some(Finding::NoEndpoints(format!("{key} has no ready endpoint")));
        }
        of_door
    }

    fn resolve(
        &self,
        entrance: front_door::Entrance,
        hostnames: &mut BTreeSet<String>,
    ) -> Result<FrontDoor, Finding> {
        let mut addresses = BTreeSet::new();
        let mut untried = false;
        for host in &entrance.hosts {
            if let Ok(address) = host.parse::<IpAddr>() {
                addresses.insert(address);
                continue;
            }
            hostnames.insert(host.clone());
            untried |= !self.resolved.contains_key(host);
            addresses.extend(self.resolved.get(host).into_iter().flatten());
        }
        if untried {
            Err(Finding::Unknown)
        } else if addresses.is_empty() {
            Err(Finding::Unavailable(format!("{} does not resolve", entrance.hosts.join(", "))))
        } else {
            Ok(FrontDoor { addresses, port: entrance.port })
        }
    }

    fn own_probe(&self, checks: &[Check]) -> Option<Finding> {
        match self
            .probe
            .filter(|(probed, _)| differ_only_in_addresses(probed, checks))
            .map(|(_, result)| result)
        {
            Some(ProbeResult::Pass | ProbeResult::Faltering) => None,
            Some(ProbeResult::Fail { cause }) => {
                Some(Finding::Unavailable(format!("its front door fails: {cause}")))
            }
            // A site that may well be serving is not called unavailable for want of a first probe.
            None if matches!(self.previous, None | Some(Availability::Available)) => Some(Finding::Unknown),
            None => Some(Finding::Unavailable("its front door has not answered yet".into())),
        }
    }

    /// For an app with no route. A failed update is judged by the workloads of the revision before it.
    fn workloads(&self) -> Option<Finding> {
        let Some(applied) = self.installed.and_then(|installed| installed.inventory.applied.as_ref()) else {
            return Some(self.awaiting_apply());
        };
        let is_idle =
            |key: &&ObjectKey| !self.view.workload(key).is_some_and(|workload| workload.has_ready_pod);
        let detail = format!("{} has no ready pod", applied.workloads.iter().find(is_idle)?);
        // One idle workload among others may only be new. That is left to `tolerate`.
        let is_dead = applied.workloads.iter().all(|key| is_idle(&key));
        Some(if is_dead { Finding::NoEndpoints(detail) } else { Finding::Unavailable(detail) })
    }

    /// The revision that is fully rolled out, or why none is.
    fn rollout(&self) -> Result<RevisionId, String> {
        let installed = self.installed.filter(|installed| !installed.inventory.updating);
        let applied =
            installed.and_then(|installed| Some((installed.inventory.applied.as_ref()?, installed)));
        let Some((applied, installed)) = applied else { return Err(self.not_applied()) };
        for key in &applied.workloads {
            let generation = installed.generations.get(key).copied().unwrap_or_default();
            if !self.view.workload(key).is_some_and(|seen| seen.rolled_out && seen.generation >= generation) {
                return Err(format!("{key} is rolling out"));
            }
        }
        Ok(applied.revision.clone())
    }
}

#[cfg(test)]
mod tests;
