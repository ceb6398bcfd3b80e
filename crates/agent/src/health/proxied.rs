//! The front door of a route through an Ingress or a Gateway, and whether anything stands behind it. Pure.

use outrigger_model::session::RevisionFailure;
use outrigger_model::{FrontDoor, Route, Serving};

use super::{
    Facts, Finding, Proxy,
    backends::Endpoints,
    front_door::Entrance,
    proxy_of,
    routes::Survey,
    served::{Acceptance, Served},
    tls_doors::tls_doors,
};
use crate::object::ObjectKey;

impl Facts<'_> {
    pub(super) fn through_proxy(&self, route: &Route, port: u16, survey: &mut Survey) -> Result<(), Finding> {
        let earlier =
            self.memory.accepted.get(&route.hostname).filter(|(backend, _)| *backend == route.backend);
        survey.memory.accepted.extend(earlier.map(|earlier| (route.hostname.clone(), earlier.clone())));
        let (Some(object), Some(found)) =
            (proxy_of(self.app, &route.backend), self.proxies.get(&route.hostname))
        else {
            return Err(Finding::Unknown);
        };
        let proxy = match found {
            Ok(proxy) => proxy,
            Err(_) if self.pass.is_none() && !self.is_applied() => return Err(Finding::Unknown),
            Err(problem) => return Err(Finding::Unavailable(format!("{} {problem}", object.key))),
        };
        let (served, of_backends) = if self.is_strict {
            self.judge_rules(route, proxy, earlier.map(|(_, served)| served), survey)
        } else {
            (&proxy.served, self.all_idle(&proxy.services.iter().collect()))
        };
        let door = self.door_of(route, &object.key, proxy, port, survey).and_then(|door| {
            let door = FrontDoor { serving: self.serving_through(route, &object.key, served, port)?, ..door };
            let hosts: Vec<_> = served.rules.iter().map(|rule| rule.host.as_ref()).collect();
            survey.tls_doors.extend(tls_doors(route, &door, served.tls_ports.clone(), &hosts));
            survey.front_doors.insert(route.hostname.clone(), door);
            Ok(())
        });
        of_backends.map_or(door, Err)
    }

    /// Returns how the route is served just now, and what is amiss behind the proxy.
    fn judge_rules<'s>(
        &self,
        route: &Route,
        proxy: &'s Proxy,
        earlier: Option<&'s Served>,
        survey: &mut Survey,
    ) -> (&'s Served, Option<Finding>) {
        let served = &proxy.served;
        match (&served.acceptance, earlier) {
            // Until its controller has taken up an edit, the proxy serves as before, and probes decide.
            (Acceptance::Pending(_), Some(earlier)) => return (earlier, None),
            (Acceptance::Pending(_), None) if proxy.lacks_inventory && self.is_applied() => {
                return (served, Some(Finding::Unknown));
            }
            (Acceptance::Pending(why), None) => return (served, Some(Finding::Unavailable(why.clone()))),
            (Acceptance::Refused(why), _) => {
                if proxy.refused_revision.as_ref() == Some(self.wanted) {
                    survey.failure =
                        Some(RevisionFailure { revision: self.wanted.clone(), cause: why.clone() });
                }
                return (earlier.unwrap_or(served), Some(Finding::Unavailable(why.clone())));
            }
            (Acceptance::Accepted, _) => {}
        }
        survey.memory.accepted.insert(route.hostname.clone(), (route.backend.clone(), served.clone()));
        let backends = served.backends();
        let finding = self.all_idle(&backends);
        for key in backends {
            let is_missing = self.is_missing(key, survey.memory.is_rolling_out);
            if is_missing && finding.is_none() {
                survey.missing_backends.insert(key.to_string());
            }
            if is_missing || self.endpoints(key) == Endpoints::Ready {
                survey.memory.started_backends.insert(key.clone());
            }
        }
        (served, finding)
    }

    fn serving_through(
        &self,
        route: &Route,
        key: &ObjectKey,
        served: &Served,
        port: u16,
    ) -> Result<Option<Serving>, Finding> {
        if !self.is_strict {
            return Ok(None);
        }
        if served.is_udp {
            return self.over_udp(route, key, port);
        }
        let routing = served.routing(route, |backend| self.endpoints(backend) != Endpoints::None);
        Ok(Some(Serving::Proxy(Box::new(routing))))
    }

    fn door_of(
        &self,
        route: &Route,
        key: &ObjectKey,
        proxy: &Proxy,
        port: u16,
        survey: &mut Survey,
    ) -> Result<FrontDoor, Finding> {
        let hosts = if proxy.hosts.is_empty() { self.addresses } else { &proxy.hosts };
        if hosts.is_empty() {
            return Err(Finding::Unavailable(format!(
                "{key} has no address yet; is its controller running? Or set the ClusterMember's addresses"
            )));
        }
        let door = self.resolve(Entrance { hosts: hosts.to_vec(), port }, &mut survey.hostnames)?;
        Ok(FrontDoor { check_port: route.check_options.port, ..door })
    }
}
