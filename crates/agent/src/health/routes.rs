//! Each route's front door, and whether anything stands behind it. Pure.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
};

use outrigger_model::{Backend, FrontDoor, Hostname, Route};

use super::{
    Facts, Finding,
    front_door::{Entrance, entrance},
    proxy_of,
};
use crate::object::ObjectKey;

/// A route's front door with the port of its check, and the finding if it has no endpoint.
type Reach = (Result<(Entrance, Option<u16>), Finding>, Option<Finding>);

impl Facts<'_> {
    pub(super) fn route(
        &self,
        route: &Route,
        front_doors: &mut BTreeMap<Hostname, FrontDoor>,
        hostnames: &mut BTreeSet<String>,
    ) -> Option<Finding> {
        let (entrance, of_endpoints) = match &route.backend {
            Backend::Service { name, port } => self.through_service(name, *port, route.check_options.port),
            Backend::Ingress { port, .. } | Backend::Gateway { port, .. } => self.through_proxy(route, *port),
        };
        let door = entrance.and_then(|(entrance, check_port)| {
            Ok(FrontDoor { check_port, ..self.resolve(entrance, hostnames)? })
        });
        of_endpoints.or(door.map(|door| front_doors.insert(route.hostname.clone(), door)).err())
    }

    fn through_service(&self, name: &str, number: u16, check_port: Option<u16>) -> Reach {
        let key = ObjectKey::service(self.app.namespace(), name);
        let service = self.view.service(&key);
        let find = |number| Some((service?, service?.ports.iter().find(|port| port.port == number)?));
        let Some((service, port)) = find(number) else {
            let finding = match service {
                _ if !self.is_applied() => self.awaiting_apply(),
                None => {
                    Finding::NoEndpoints(format!("{key} is missing; it must be one of the app's objects"))
                }
                Some(_) => Finding::Unavailable(format!("{key} has no TCP port {number}")),
            };
            return (Err(finding), None);
        };
        let endpoints = self.view.ready_slices(&key, port);
        let enter = |port| entrance(service, port, &endpoints, self.addresses, self.view);
        // Behind node ports, the checked port has one of its own.
        let outer =
            |number| find(number).and_then(|(_, port)| enter(port).ok()).map_or(number, |found| found.port);
        let door = enter(port).map_err(|problem| Finding::Unavailable(format!("{key} {problem}")));
        let idle = endpoints.is_empty().then(|| Finding::NoEndpoints(format!("{key} has no ready endpoint")));
        (door.map(|door| (door, check_port.map(outer))), idle)
    }

    fn through_proxy(&self, route: &Route, port: u16) -> Reach {
        let (Some(object), Some(found)) =
            (proxy_of(self.app, &route.backend), self.proxies.get(&route.hostname))
        else {
            return (Err(Finding::Unknown), None);
        };
        let unavailable = |problem: &str| Finding::Unavailable(format!("{} {problem}", object.key));
        let proxy = match found {
            Ok(proxy) => proxy,
            Err(_) if self.pass.is_none() && !self.is_applied() => return (Err(Finding::Unknown), None),
            Err(problem) => return (Err(unavailable(problem)), None),
        };
        let door = match if proxy.hosts.is_empty() { self.addresses } else { &proxy.hosts } {
            [] => Err(unavailable(
                "has no address yet; is its controller running? Or set the ClusterMember's addresses",
            )),
            hosts => Ok((Entrance { hosts: hosts.to_vec(), port }, route.check_options.port)),
        };
        // A Service that is not the app's is not watched, and may well have endpoints.
        let is_idle =
            |key| self.view.service(key).is_some_and(|service| !self.view.has_ready_endpoint(key, service));
        let idle = proxy.services.first().filter(|_| proxy.services.iter().all(is_idle));
        (door, idle.map(|key| Finding::NoEndpoints(format!("{key} has no ready endpoint"))))
    }

    fn resolve(&self, entrance: Entrance, hostnames: &mut BTreeSet<String>) -> Result<FrontDoor, Finding> {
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
