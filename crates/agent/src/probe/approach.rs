//! What one check asks of a front door, given how that is served. Pure.

use outrigger_model::session::Check;
use outrigger_model::{
    CheckOptions, HTTP_PORT, HTTPS_PORT, HealthCheck, Listener, ListenerProtocol, Routing, Serving,
};

/// One way in which the app may be reached.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Approach {
    pub host: String,
    pub port: u16,
    pub is_tls: bool,
    pub question: Question,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Question {
    /// Passes when a connection opens.
    Connect,
    /// Passes when a connection opens and stays open. A proxy with no backend accepts it and then closes it.
    StayOpen,
    Get {
        path: String,
        front: Front,
    },
    Grpc {
        service: String,
    },
}

/// What stands before the app, and may answer a request in its place.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Front {
    Nothing,
    /// A load balancer, whose only answer of its own is a redirect to its HTTPS port.
    HttpsRedirect,
    Proxy {
        takes_any_host: bool,
    },
}

/// At least one, with the likeliest first. The check passes if any of them does.
pub fn approaches(check: &Check) -> Vec<Approach> {
    match &check.front_door.serving {
        None | Some(Serving::Udp) => vec![as_written(check, Front::Nothing)],
        Some(Serving::LoadBalancer { has_https_port }) => {
            let front = if *has_https_port { Front::HttpsRedirect } else { Front::Nothing };
            let mut approach = as_written(check, front);
            if check.kind == HealthCheck::Tcp && check.options == CheckOptions::default() {
                approach.question = Question::StayOpen;
            }
            vec![approach]
        }
        Some(Serving::Proxy(routing)) => through_proxy(check, routing),
    }
}

fn as_written(check: &Check, front: Front) -> Approach {
    let question = match &check.kind {
        HealthCheck::Tcp => Question::Connect,
        HealthCheck::Http { path } | HealthCheck::Https { path } => {
            Question::Get { path: path.clone(), front }
        }
        HealthCheck::Grpc { service, .. } => Question::Grpc { service: service.clone() },
    };
    Approach {
        host: check.options.host.as_ref().unwrap_or(&check.hostname).example(),
        port: check.front_door.check_port.unwrap_or(check.front_door.port),
        is_tls: check.kind.uses_tls(),
        question,
    }
}

fn through_proxy(check: &Check, routing: &Routing) -> Vec<Approach> {
    let front = Front::Proxy { takes_any_host: routing.takes_any_host };
    let mut written = as_written(check, front);
    if let (None, Some(host)) = (&check.options.host, &routing.host) {
        written.host = host.example();
    }
    let (default_kind, default_options) = HealthCheck::default_for_proxy(check.front_door.port);
    let is_default = check.kind == default_kind && check.options == default_options;
    if is_default && !routing.listeners.is_empty() {
        let at = |listener: &Listener| Approach {
            host: written.host.clone(),
            port: listener.port,
            is_tls: listener.protocol.uses_tls(),
            question: default_question(listener, &routing.path, front),
        };
        return routing.listeners.iter().map(at).collect();
    }
    let mut all = vec![written.clone()];
    // The route's port may be only the default. A port of the check's own is the user's choice.
    if check.front_door.check_port.is_none() {
        // So is the scheme, but for plain HTTP on port 80, which `app wrap` assumes of a proxy that it cannot see.
        let may_turn_to_tls = written.port == HTTP_PORT && !written.is_tls;
        let others = routing.listeners.iter().filter(|listener| {
            listener.port != written.port
                && (may_turn_to_tls || listener.protocol.uses_tls() == written.is_tls)
        });
        all.extend(others.map(|listener| Approach {
            port: listener.port,
            is_tls: listener.protocol.uses_tls(),
            ..written.clone()
        }));
    }
    all
}

fn default_question(listener: &Listener, path: &str, front: Front) -> Question {
    let get = Question::Get { path: path.to_owned(), front };
    match listener.protocol {
        ListenerProtocol::Http | ListenerProtocol::Https => get,
        // What is passed through on this port is HTTPS, and its status tells more than an open connection.
        ListenerProtocol::Tls if listener.port == HTTPS_PORT => get,
        ListenerProtocol::Tls | ListenerProtocol::Tcp => Question::StayOpen,
    }
}
