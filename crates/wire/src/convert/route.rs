//! Routes and their checks.

use outrigger_model::session::Check;
use outrigger_model::{
    Backend, CheckOptions, HealthCheck, Listener, ListenerProtocol, Route, Routing, Serving,
};

use super::{InvalidMessage, Known, read_front_door, read_port, write_front_door};
use crate::agent::{self, front_door, health_check, route};

pub fn write_route(route: &Route) -> agent::Route {
    let backend = match route.backend.clone() {
        Backend::Service { name, port } => {
            route::Backend::Service(agent::ServiceBackend { name, port: port.into() })
        }
        Backend::Ingress { name, port } => {
            route::Backend::Ingress(agent::IngressBackend { name, port: port.into() })
        }
        Backend::Gateway { namespace, name, port } => {
            route::Backend::Gateway(agent::GatewayBackend { namespace, name, port: port.into() })
        }
    };
    agent::Route {
        hostname: route.hostname.to_string(),
        backend: Some(backend),
        check: Some(write_health_check(&route.check, &route.check_options)),
        ttl: route.ttl.try_into().ok(),
    }
}

pub fn write_check(check: &Check) -> agent::Check {
    agent::Check {
        front_door: Some(write_front_door(&check.hostname, &check.front_door)),
        kind: Some(write_health_check(&check.kind, &check.options)),
    }
}

fn write_health_check(check: &HealthCheck, options: &CheckOptions) -> agent::HealthCheck {
    let kind = match check.clone() {
        HealthCheck::Tcp => health_check::Kind::Tcp(agent::TcpCheck {}),
        HealthCheck::Http { path } => health_check::Kind::Http(agent::HttpCheck { path }),
        HealthCheck::Https { path } => health_check::Kind::Https(agent::HttpCheck { path }),
        HealthCheck::Grpc { service, tls } => health_check::Kind::Grpc(agent::GrpcCheck { service, tls }),
    };
    let CheckOptions { host, port, headers, statuses, ca } = options.clone();
    let range = |(first, last): (u16, u16)| agent::StatusRange { first: first.into(), last: last.into() };
    agent::HealthCheck {
        kind: Some(kind),
        host: host.map(|host| host.to_string()),
        port: port.map(Into::into),
        headers: headers.into_iter().map(|(name, value)| agent::Header { name, value }).collect(),
        statuses: statuses.into_iter().map(range).collect(),
        ca_pem: ca,
    }
}

pub fn read_route(message: agent::Route) -> Known<Route> {
    let (Some(backend), Some((check, check_options))) = (message.backend, read_health_check(message.check)?)
    else {
        return Ok(None);
    };
    let backend = match backend {
        route::Backend::Service(service) => {
            Backend::Service { port: read_port(service.port)?, name: service.name }
        }
        route::Backend::Ingress(ingress) => {
            Backend::Ingress { port: read_port(ingress.port)?, name: ingress.name }
        }
        route::Backend::Gateway(agent::GatewayBackend { namespace, name, port }) => {
            Backend::Gateway { namespace, name, port: read_port(port)? }
        }
    };
    let ttl = message.ttl.ok_or(InvalidMessage::Missing("a route's TTL"))?;
    let ttl = ttl.try_into().map_err(|_| InvalidMessage::Invalid("a route's TTL"))?;
    Ok(Some(Route {
        hostname: message.hostname.parse()?,
        backend,
        check,
        check_options,
        ttl,
        traffic: Default::default(),
    }))
}

pub fn read_check(message: agent::Check) -> Known<Check> {
    let Some((kind, options)) = read_health_check(message.kind)? else { return Ok(None) };
    let (hostname, front_door) =
        read_front_door(message.front_door.ok_or(InvalidMessage::Missing("a front door"))?)?;
    Ok(Some(Check { hostname, front_door, kind, options }))
}

fn read_health_check(message: Option<agent::HealthCheck>) -> Known<(HealthCheck, CheckOptions)> {
    let Some(agent::HealthCheck { kind: Some(kind), host, port, headers, statuses, ca_pem }) = message else {
        return Ok(None);
    };
    let kind = match kind {
        health_check::Kind::Tcp(_) => HealthCheck::Tcp,
        health_check::Kind::Http(check) => HealthCheck::Http { path: check.path },
        health_check::Kind::Https(check) => HealthCheck::Https { path: check.path },
        health_check::Kind::Grpc(agent::GrpcCheck { service, tls }) => HealthCheck::Grpc { service, tls },
    };
    let status = |code: u32| code.try_into().unwrap_or(u16::MAX);
    let options = CheckOptions {
        host: host.map(|host| host.parse()).transpose()?,
        port: port.map(read_port).transpose()?,
        headers: headers.into_iter().map(|header| (header.name, header.value)).collect(),
        statuses: statuses.into_iter().map(|range| (status(range.first), status(range.last))).collect(),
        ca: ca_pem,
    };
    Ok(Some((kind, options)))
}

pub fn write_serving(serving: &Serving) -> front_door::Serving {
    let write_listener = |listener: &Listener| agent::Listener {
        protocol: listener.protocol.as_str().to_owned(),
        port: listener.port.into(),
    };
    match serving {
        Serving::Udp => front_door::Serving::Udp(agent::UdpServing {}),
        Serving::LoadBalancer { has_https_port } => {
            front_door::Serving::LoadBalancer(agent::LoadBalancerServing { has_https_port: *has_https_port })
        }
        Serving::Proxy(routing) => front_door::Serving::Proxy(agent::Routing {
            listeners: routing.listeners.iter().map(write_listener).collect(),
            host: routing.host.as_ref().map(ToString::to_string),
            path: routing.path.clone(),
            takes_any_host: routing.takes_any_host,
        }),
    }
}

pub fn read_serving(message: front_door::Serving) -> Result<Serving, InvalidMessage> {
    Ok(match message {
        front_door::Serving::Udp(_) => Serving::Udp,
        front_door::Serving::LoadBalancer(balancer) => {
            Serving::LoadBalancer { has_https_port: balancer.has_https_port }
        }
        front_door::Serving::Proxy(routing) => Serving::Proxy(Box::new(read_routing(routing)?)),
    })
}

fn read_routing(message: agent::Routing) -> Result<Routing, InvalidMessage> {
    if !Routing::is_valid_path(&message.path) {
        return Err(InvalidMessage::Invalid("a front door's path"));
    }
    let mut listeners = Vec::new();
    for listener in message.listeners.iter().take(Routing::MAX_LISTENERS) {
        // One of a later release's protocols is left out.
        if let Some(protocol) = ListenerProtocol::parse(&listener.protocol) {
            listeners.push(Listener { protocol, port: read_port(listener.port)? });
        }
    }
    Ok(Routing {
        listeners,
        host: message.host.map(|host| host.parse()).transpose()?,
        path: message.path,
        takes_any_host: message.takes_any_host,
    })
}
