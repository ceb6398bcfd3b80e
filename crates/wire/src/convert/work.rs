//! An agent's work. The readers give `None` for a kind from a later release: an older agent leaves
//! that one app alone, and carries on with the rest.

use std::time::Duration;

use outrigger_model::{
    Assignment, Backend, Check, HealthCheck, HubContact, Intent, ProbeTarget, ProbeTiming, Route, Work,
};

use super::{InvalidMessage, read_front_door, write_front_door};
use crate::agent::{self, assignment, health_check, route};

type Known<T> = Result<Option<T>, InvalidMessage>;

impl From<&Work> for agent::Work {
    fn from(work: &Work) -> Self {
        let hubs = work.hubs.iter().map(|hub| agent::HubContact {
            name: hub.name.to_string(),
            region: hub.region.to_string(),
            address: hub.address.clone(),
        });
        Self {
            epoch: Some(work.epoch.into()),
            hubs: hubs.collect(),
            addresses: work.addresses.clone(),
            assignments: work.assignments.iter().map(write_assignment).collect(),
            probes: work.probes.iter().map(write_target).collect(),
        }
    }
}

fn write_assignment(Assignment { app, intent }: &Assignment) -> agent::Assignment {
    let intent = match intent {
        Intent::Run { revision, routes, new_routes, trusted, timing } => {
            assignment::Intent::Run(agent::Run {
                revision: revision.to_string(),
                routes: routes.iter().map(write_route).collect(),
                new_routes: new_routes.iter().map(ToString::to_string).collect(),
                trusted: *trusted,
                timing: Some(write_timing(*timing)),
            })
        }
        Intent::Remove => assignment::Intent::Remove(agent::Remove {}),
    };
    agent::Assignment { app: app.to_string(), intent: Some(intent) }
}

fn write_timing(ProbeTiming { interval, timeout, failures }: ProbeTiming) -> agent::ProbeTiming {
    let milliseconds = |duration: Duration| duration.as_millis().try_into().unwrap_or(u32::MAX);
    agent::ProbeTiming { interval_ms: milliseconds(interval), timeout_ms: milliseconds(timeout), failures }
}

fn write_route(route: &Route) -> agent::Route {
    let Backend::Service { name, port } = &route.backend;
    agent::Route {
        hostname: route.hostname.to_string(),
        backend: Some(route::Backend::Service(agent::ServiceBackend {
            name: name.clone(),
            port: (*port).into(),
        })),
        check: Some(write_health_check(&route.check)),
        ttl: route.ttl.try_into().ok(),
    }
}

fn write_health_check(check: &HealthCheck) -> agent::HealthCheck {
    let kind = match check.clone() {
        HealthCheck::Tcp => health_check::Kind::Tcp(agent::TcpCheck {}),
        HealthCheck::Http { path } => health_check::Kind::Http(agent::HttpCheck { path }),
        HealthCheck::Https { path } => health_check::Kind::Https(agent::HttpCheck { path }),
    };
    agent::HealthCheck { kind: Some(kind) }
}

fn write_target(target: &ProbeTarget) -> agent::ProbeTarget {
    let checks = target.checks.iter().map(|check| agent::Check {
        front_door: Some(write_front_door(&check.hostname, &check.front_door)),
        kind: Some(write_health_check(&check.kind)),
    });
    agent::ProbeTarget {
        app: target.app.to_string(),
        cluster: target.cluster.to_string(),
        checks: checks.collect(),
        digest: target.digest,
        eager: target.eager,
        timing: Some(write_timing(target.timing)),
    }
}

impl TryFrom<agent::Work> for Work {
    type Error = InvalidMessage;

    fn try_from(message: agent::Work) -> Result<Self, InvalidMessage> {
        let epoch = message.epoch.ok_or(InvalidMessage::Missing("the epoch"))?.into();
        let mut work = Work { epoch, addresses: message.addresses, ..Work::default() };
        for hub in message.hubs {
            work.hubs.push(HubContact {
                name: hub.name.parse()?,
                region: hub.region.parse()?,
                address: hub.address,
            });
        }
        for assignment in message.assignments {
            work.assignments.extend(read_assignment(assignment)?);
        }
        for target in message.probes {
            work.probes.extend(read_target(target)?);
        }
        Ok(work)
    }
}

fn read_assignment(message: agent::Assignment) -> Known<Assignment> {
    let intent = match message.intent {
        None => return Ok(None),
        Some(assignment::Intent::Remove(_)) => Intent::Remove,
        Some(assignment::Intent::Run(run)) => {
            let Some(routes) = run.routes.into_iter().map(read_route).collect::<Known<_>>()? else {
                return Ok(None);
            };
            let new_routes = run.new_routes.iter().map(|name| name.parse()).collect::<Result<_, _>>()?;
            Intent::Run {
                revision: run.revision.parse()?,
                routes,
                new_routes,
                trusted: run.trusted,
                timing: read_timing(run.timing)?,
            }
        }
    };
    Ok(Some(Assignment { app: message.app.parse()?, intent }))
}

fn read_timing(message: Option<agent::ProbeTiming>) -> Result<ProbeTiming, InvalidMessage> {
    let Some(agent::ProbeTiming { interval_ms, timeout_ms, failures }) = message else {
        return Ok(ProbeTiming::default());
    };
    if [interval_ms, timeout_ms, failures].contains(&0) {
        return Err(InvalidMessage::Invalid("a probe's timing"));
    }
    let [interval, timeout] = [interval_ms, timeout_ms].map(|count| Duration::from_millis(count.into()));
    Ok(ProbeTiming { interval, timeout, failures })
}

fn read_route(message: agent::Route) -> Known<Route> {
    let (Some(route::Backend::Service(service)), Some(check)) =
        (message.backend, read_health_check(message.check))
    else {
        return Ok(None);
    };
    let port = service.port.try_into().map_err(|_| InvalidMessage::Invalid("a route's port"))?;
    let ttl = message.ttl.ok_or(InvalidMessage::Missing("a route's TTL"))?;
    Ok(Some(Route {
        hostname: message.hostname.parse()?,
        backend: Backend::Service { name: service.name, port },
        check,
        ttl: ttl.try_into().map_err(|_| InvalidMessage::Invalid("a route's TTL"))?,
    }))
}

fn read_health_check(message: Option<agent::HealthCheck>) -> Option<HealthCheck> {
    Some(match message?.kind? {
        health_check::Kind::Tcp(_) => HealthCheck::Tcp,
        health_check::Kind::Http(check) => HealthCheck::Http { path: check.path },
        health_check::Kind::Https(check) => HealthCheck::Https { path: check.path },
    })
}

fn read_target(message: agent::ProbeTarget) -> Known<ProbeTarget> {
    let Some(checks) = message.checks.into_iter().map(read_check).collect::<Known<_>>()? else {
        return Ok(None);
    };
    Ok(Some(ProbeTarget {
        app: message.app.parse()?,
        cluster: message.cluster.parse()?,
        checks,
        digest: message.digest,
        eager: message.eager,
        timing: read_timing(message.timing)?,
    }))
}

fn read_check(message: agent::Check) -> Known<Check> {
    let Some(kind) = read_health_check(message.kind) else { return Ok(None) };
    let (hostname, front_door) =
        read_front_door(message.front_door.ok_or(InvalidMessage::Missing("a front door"))?)?;
    Ok(Some(Check { hostname, front_door, kind }))
}
