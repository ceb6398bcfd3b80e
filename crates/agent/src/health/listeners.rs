//! How a Gateway serves one route: at which of its listeners, and whether it has accepted the app's routes. Pure.

use outrigger_manifests::text;
use outrigger_model::{HTTP_PORT, HTTPS_PORT, Listener, ListenerProtocol, Route, host_matches};
use serde_json::Value;

use super::{
    attachments::{Attachment, GatewayObjects, port_of},
    served::{Acceptance, Served, customary_listener, for_clients},
};
use crate::object_status::gateway::{Answer, Parent};

/// `port` is the route's.
pub fn served(objects: &GatewayObjects, route: &Route, port: u16) -> Served {
    let attachments = of_one_protocol(objects.attachments(), port);
    let mut rules = Vec::new();
    for attachment in &attachments {
        rules.extend(attachment.rules().into_iter().map(|rule| (rule, attachment)));
    }
    let takes_any_host = rules.iter().any(|(rule, _)| rule.host.is_none());
    let mut rules = for_clients(rules, route, host_matches);
    let mut tls_ports = tls_ports(objects, rules.iter().map(|(_, attachment)| attachment.listener), port);
    // Where the route's own port has no backend, it redirects to one that has.
    if rules.iter().any(|(_, attachment)| attachment.port() == Some(port)) {
        rules.retain(|(_, attachment)| attachment.port() == Some(port));
    }
    let mut used: Vec<&Attachment<'_>> = rules.iter().map(|(_, attachment)| *attachment).collect();
    if used.is_empty() {
        used.extend(&attachments);
    }
    let on_port: Vec<&Value> =
        objects.listeners().filter(|listener| port_of(listener) == Some(port)).collect();
    let is_udp = match used.first() {
        Some(attachment) => attachment.is_udp(),
        None => !on_port.is_empty() && on_port.iter().all(|listener| listener["protocol"] == "UDP"),
    };
    let listeners = listeners(&on_port, &used, port);
    if tls_ports.is_empty() {
        tls_ports
            .extend(listeners.iter().filter(|listener| listener.protocol.uses_tls()).map(|tls| tls.port));
    }
    let acceptance = if used.is_empty() { why_unattached(objects) } else { acceptance(&used) };
    let rules = rules.into_iter().map(|(rule, _)| rule).collect();
    Served { rules, takes_any_host, listeners, is_udp, tls_ports, acceptance }
}

/// Routes of TCP, TLS or UDP count only for their own port. Those of HTTP may be reached by a redirect.
fn of_one_protocol(mut attachments: Vec<Attachment<'_>>, port: u16) -> Vec<Attachment<'_>> {
    let rank = |attachment: &Attachment<'_>| {
        (attachment.port() != Some(port), attachment.is_udp(), !attachment.is_http())
    };
    let Some(best) = attachments.iter().min_by_key(|attachment| rank(attachment)).cloned() else {
        return attachments;
    };
    if best.is_http() {
        attachments.retain(Attachment::is_http);
    } else {
        attachments.retain(|attachment| rank(attachment) == rank(&best));
    }
    attachments
}

fn listener(declared: &Value) -> Option<Listener> {
    Some(Listener {
        protocol: ListenerProtocol::parse(text(&declared["protocol"]))?,
        port: port_of(declared)?,
    })
}

/// `on_port` are the Gateway's listeners on the route's port, and `used` is where the app's routes attach.
fn listeners(on_port: &[&Value], used: &[&Attachment<'_>], port: u16) -> Vec<Listener> {
    let attached: Vec<Listener> =
        used.iter().filter_map(|attachment| listener(attachment.listener)).collect();
    if let Some(own) = attached.iter().find(|attached| attached.port == port) {
        return vec![*own];
    }
    let mut candidates = Vec::new();
    if let Some(declared) = on_port.iter().find_map(|declared| listener(declared)) {
        candidates.push(declared);
        // Port 80 is only the default, and an app that is served over HTTPS alone need not be served there.
        candidates
            .extend(attached.iter().filter(|attached| port == HTTP_PORT && attached.port == HTTPS_PORT));
    } else if port == HTTP_PORT || port == HTTPS_PORT {
        // Either the port is only the default, or a Service maps it to a listener, as Traefik's maps 80 to 8000.
        candidates.push(customary_listener(port));
        candidates
            .extend(attached.iter().filter(|attached| port == HTTP_PORT || attached.protocol.uses_tls()));
    } else {
        candidates.extend(attached.iter().map(|attached| Listener { port, ..*attached }));
    }
    if candidates.is_empty() {
        candidates.push(customary_listener(port));
    }
    without_repeats(candidates)
}

/// A listener's port is not the client's where a Service maps one to the other, so 443 is the last resort.
fn tls_ports<'a>(objects: &GatewayObjects, attached: impl Iterator<Item = &'a Value>, port: u16) -> Vec<u16> {
    let tls = attached.filter_map(listener).filter(|listener| listener.protocol.uses_tls());
    let mut ports: Vec<u16> = tls.map(|listener| listener.port).collect();
    if ports.is_empty() {
        return ports;
    }
    ports.sort_by_key(|own| (*own != port, *own != HTTPS_PORT));
    if !objects.listeners().any(|listener| port_of(listener) == Some(port)) {
        if port != HTTP_PORT {
            ports.insert(0, port);
        }
        ports.push(HTTPS_PORT);
    }
    without_repeats(ports)
}

fn without_repeats<T: PartialEq>(all: Vec<T>) -> Vec<T> {
    let mut distinct = Vec::new();
    for one in all {
        if !distinct.contains(&one) {
            distinct.push(one);
        }
    }
    distinct
}

/// One accepted route is enough to serve. One that is refused beside it holds up the rollout by itself.
fn acceptance(used: &[&Attachment<'_>]) -> Acceptance {
    let mut refusal = None;
    let mut has_accepted = false;
    for Attachment { key, route, parent, .. } in used {
        let answer = parent.answer(route);
        let sentence = || format!("{key} {}", parent.complaint(&answer).unwrap_or_default());
        match answer {
            Answer::Accepted | Answer::Unresolved(_) => has_accepted = true,
            Answer::Refused(_) => refusal = refusal.or(Some(sentence())),
            Answer::Silent => return Acceptance::Pending(sentence()),
        }
    }
    match refusal {
        Some(sentence) if !has_accepted => Acceptance::Refused(sentence),
        _ => Acceptance::Accepted,
    }
}

/// None of the app's routes names the Gateway. If all of them have found their parents, the route that clients use
/// is somebody else's, and probes decide.
fn why_unattached(objects: &GatewayObjects) -> Acceptance {
    let mut found = Acceptance::Accepted;
    for (key, route) in &objects.routes {
        let Some(route) = route else {
            found = Acceptance::Pending(format!("{key} does not exist yet"));
            continue;
        };
        for parent in Parent::all_of(route).iter().filter(|parent| parent.must_answer()) {
            if objects.parents.get(&parent.key) == Some(&None) {
                let (missing, wanted) = (&parent.key, &objects.key);
                return Acceptance::Refused(format!(
                    "{key} is not accepted by {missing}, which does not exist; its parentRefs must name {wanted}"
                ));
            }
            if parent.answer(route) == Answer::Silent {
                let complaint = parent.complaint(&Answer::Silent).unwrap_or_default();
                found = Acceptance::Pending(format!("{key} {complaint}"));
            }
        }
    }
    found
}
