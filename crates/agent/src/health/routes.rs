//! Each route's front door, and whether anything stands behind it. Pure.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
};

use outrigger_model::session::RevisionFailure;
use outrigger_model::{Backend, FrontDoor, HTTPS_PORT, Hostname, Route, Serving};

use super::{
    Facts, Finding,
    backends::Endpoints,
    front_door::{Entrance, entrance},
    served::{Served, has_default_check},
    tls_doors::tls_doors,
};
use crate::{
    member::{Service, ServicePort},
    object::ObjectKey,
    probe::TlsDoors,
};

/// What one assessment of a site's routes leaves for the next. A restarted agent does without it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct RouteMemory {
    /// How each route was served when its controller had last accepted it.
    pub(super) accepted: BTreeMap<Hostname, (Backend, Served)>,
    /// The backends that have had a ready endpoint, or should have had one.
    pub(super) started_backends: BTreeSet<ObjectKey>,
    /// The agent has seen a revision being applied, which has not rolled out yet.
    pub(super) is_rolling_out: bool,
}

/// What is found out about a site's routes, beside what is amiss.
#[derive(Default)]
pub(super) struct Survey {
    pub front_doors: BTreeMap<Hostname, FrontDoor>,
    /// Those that front doors are given by, to be resolved.
    pub hostnames: BTreeSet<String>,
    pub tls_doors: TlsDoors,
    /// The backends that have no ready endpoint while others do.
    pub missing_backends: BTreeSet<String>,
    pub failure: Option<RevisionFailure>,
    pub memory: RouteMemory,
}

impl Facts<'_> {
    pub(super) fn route(&self, route: &Route, survey: &mut Survey) -> Option<Finding> {
        let outcome = match &route.backend {
            Backend::Service { name, port } => self.through_service(route, name, *port, survey),
            Backend::Ingress { port, .. } | Backend::Gateway { port, .. } => {
                self.through_proxy(route, *port, survey)
            }
        };
        outcome.err()
    }

    fn through_service(
        &self,
        route: &Route,
        name: &str,
        number: u16,
        survey: &mut Survey,
    ) -> Result<(), Finding> {
        let key = ObjectKey::service(self.app.namespace(), name);
        let Some(service) = self.view.service(&key) else {
            let missing = format!("{key} is missing; it must be one of the app's objects");
            return Err(if self.is_applied() {
                Finding::NoEndpoints(missing)
            } else {
                self.awaiting_apply()
            });
        };
        // An ExternalName Service need not list its ports.
        let unlisted = ServicePort { port: number, ..ServicePort::default() };
        let Some(port) = service.port(number).or(service.external_name.as_ref().and(Some(&unlisted))) else {
            let missing = format!("{key} has no TCP or UDP port {number}");
            return Err(if self.is_applied() {
                Finding::Unavailable(missing)
            } else {
                self.awaiting_apply()
            });
        };
        let serving = self.serving_of(route, &key, service, port)?;
        let endpoints = self.view.ready_slices(&key, port);
        let enter = |port| entrance(service, port, &endpoints, self.addresses, self.view);
        // Behind node ports, each port has one of its own.
        let outer = |number| {
            let port = service.port(number).filter(|port| !port.is_udp)?;
            Some(enter(port).ok()?.port)
        };
        let entered = enter(port).map_err(|problem| Finding::Unavailable(format!("{key} {problem}")));
        let door = entered.and_then(|entrance| self.resolve(entrance, &mut survey.hostnames));
        let door =
            door.and_then(|door| self.check_ranges(&key, service, door, &mut survey.hostnames)).map(|door| {
                let check_port = route.check_options.port.map(|number| outer(number).unwrap_or(number));
                let door = FrontDoor { check_port, serving, ..door };
                survey.tls_doors.extend(tls_doors(
                    route,
                    &door,
                    outer(HTTPS_PORT).into_iter().collect(),
                    &[],
                ));
                survey.front_doors.insert(route.hostname.clone(), door);
            });
        match self.endpoints_of(service, !endpoints.is_empty()) {
            Endpoints::Ready | Endpoints::NotWatched => door,
            Endpoints::Unknown => Err(Finding::Unknown),
            Endpoints::None => Err(Finding::NoEndpoints(format!("{key} has no ready endpoint"))),
        }
    }

    /// The app chooses these addresses, and every agent would send requests to them from inside its own network.
    fn check_ranges(
        &self,
        key: &ObjectKey,
        service: &Service,
        door: FrontDoor,
        hostnames: &mut BTreeSet<String>,
    ) -> Result<FrontDoor, Finding> {
        let is_chosen = service.external_name.is_some()
            || (service.ingress.is_empty() && !service.external_ips.is_empty());
        let Some(ranges) = self.probe_ranges.filter(|_| is_chosen) else { return Ok(door) };
        let own = match self.resolve(Entrance { hosts: self.addresses.to_vec(), port: 0 }, hostnames) {
            Err(Finding::Unknown) => return Err(Finding::Unknown),
            own => own.map(|own| own.addresses).unwrap_or_default(),
        };
        let is_allowed = |address: &&IpAddr| {
            own.contains(address) || ranges.iter().any(|range| range.contains(&address.to_canonical()))
        };
        match door.addresses.iter().find(|address| !is_allowed(address)) {
            Some(address) => Err(Finding::Unavailable(format!(
                "{key} leads to {address}; to allow that, add its network to the ClusterMember's probeRanges"
            ))),
            None => Ok(door),
        }
    }

    fn serving_of(
        &self,
        route: &Route,
        key: &ObjectKey,
        service: &Service,
        port: &ServicePort,
    ) -> Result<Option<Serving>, Finding> {
        if port.is_udp {
            return self.over_udp(route, key, port.port);
        }
        if !self.is_strict || !service.is_load_balancer {
            return Ok(None);
        }
        let has_https_port = service.port(HTTPS_PORT).is_some_and(|https| !https.is_udp);
        Ok(Some(Serving::LoadBalancer { has_https_port }))
    }

    /// Only a check with a port of its own can be made of a front door that takes nothing but UDP.
    pub(super) fn over_udp(
        &self,
        route: &Route,
        key: &ObjectKey,
        port: u16,
    ) -> Result<Option<Serving>, Finding> {
        let refuse =
            |advice| Err(Finding::Unavailable(format!("{key} has only UDP on port {port}; {advice}")));
        if route.check_options.port.is_some() {
            Ok(None)
        } else if !has_default_check(route) {
            refuse("remove the route's healthCheck, or set healthCheck.port to a TCP port")
        } else if !self.is_strict {
            // An agent of the first release would probe it over TCP.
            refuse("run `outrigger hub finish-upgrade`, and then change the app's manifests")
        } else {
            Ok(Some(Serving::Udp))
        }
    }

    pub(super) fn resolve(
        &self,
        entrance: Entrance,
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
            Ok(FrontDoor::new(addresses, entrance.port))
        }
    }
}
