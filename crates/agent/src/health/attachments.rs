//! Where an app's HTTPRoutes and their like attach to a Gateway, and the requests that they route. Pure.

use std::collections::{BTreeMap, BTreeSet};

use outrigger_manifests::{items, text};
use outrigger_model::host_matches;
use serde_json::Value;

use super::served::Rule;
use crate::object::ObjectKey;
use crate::object_status::gateway::Parent;

/// What has been read to judge one Gateway. An object that is `None` does not exist.
pub struct GatewayObjects {
    pub key: ObjectKey,
    pub gateway: Value,
    /// The app's own.
    pub routes: BTreeMap<ObjectKey, Option<Value>>,
    /// The routes' other parents, as far as they could be read.
    pub parents: BTreeMap<ObjectKey, Option<Value>>,
}

/// One route at one listener.
#[derive(Clone)]
pub struct Attachment<'a> {
    pub key: &'a ObjectKey,
    pub route: &'a Value,
    pub parent: Parent,
    /// `Null` if the parent has none that fits, which its controller will say.
    pub listener: &'a Value,
}

impl GatewayObjects {
    /// The Gateway and the ListenerSets that add to it.
    fn owners(&self) -> impl Iterator<Item = (&ObjectKey, &Value)> {
        let sets = self.parents.iter().filter_map(|(key, set)| {
            let set = set.as_ref()?;
            let reference = &set["spec"]["parentRef"];
            (Parent::new(reference, &key.namespace).key == self.key).then_some((key, set))
        });
        [(&self.key, &self.gateway)].into_iter().chain(sets)
    }

    pub fn listeners(&self) -> impl Iterator<Item = &Value> {
        self.owners().flat_map(|(_, owner)| items(&owner["spec"]["listeners"]))
    }

    pub fn attachments(&self) -> Vec<Attachment<'_>> {
        let mut attachments = Vec::new();
        for (key, route) in &self.routes {
            let Some(route) = route else { continue };
            for parent in Parent::all_of(route) {
                let Some((_, owner)) = self.owners().find(|(owner, _)| **owner == parent.key) else {
                    continue;
                };
                let listeners = items(&owner["spec"]["listeners"]).iter();
                let mut listeners: Vec<_> =
                    listeners.filter(|listener| fits(listener, &parent, &key.kind)).collect();
                if listeners.is_empty() {
                    listeners.push(&Value::Null);
                }
                let at = |listener| Attachment { key, route, parent: parent.clone(), listener };
                attachments.extend(listeners.into_iter().map(at));
            }
        }
        attachments
    }
}

fn fits(listener: &Value, parent: &Parent, kind: &str) -> bool {
    let takes_kind = match text(&listener["protocol"]) {
        "HTTP" | "HTTPS" => matches!(kind, "HTTPRoute" | "GRPCRoute"),
        "TLS" => matches!(kind, "TLSRoute" | "TCPRoute"),
        "TCP" => kind == "TCPRoute",
        "UDP" => kind == "UDPRoute",
        _ => true,
    };
    takes_kind
        && parent.section.as_ref().is_none_or(|section| listener["name"] == **section)
        && parent.port.is_none_or(|port| listener["port"] == port)
}

impl Attachment<'_> {
    pub fn port(&self) -> Option<u16> {
        port_of(self.listener)
    }

    pub fn is_http(&self) -> bool {
        matches!(self.key.kind.as_str(), "HTTPRoute" | "GRPCRoute")
    }

    pub fn is_udp(&self) -> bool {
        self.key.kind == "UDPRoute"
    }

    /// Those that lead to a backend. One that only redirects leads to none.
    pub fn rules(&self) -> Vec<Rule> {
        let mut rules = Vec::new();
        for rule in items(&self.route["spec"]["rules"]) {
            let backends = backends(rule, &self.key.namespace);
            if backends.is_empty() {
                continue;
            }
            let matches = match items(&rule["matches"]) {
                [] => std::slice::from_ref(&Value::Null),
                some => some,
            };
            for host in self.hosts() {
                rules.extend(matches.iter().map(|matcher| rule_of(host, matcher, backends.clone())));
            }
        }
        rules
    }

    /// The hosts that both the listener and the route take. `None` stands for any.
    fn hosts(&self) -> Vec<Option<&str>> {
        let of_listener = self.listener["hostname"].as_str();
        let of_route = items(&self.route["spec"]["hostnames"]);
        if of_route.is_empty() {
            return vec![of_listener];
        }
        let narrower = of_route.iter().map(text).filter_map(|own| match of_listener {
            None => Some(own),
            Some(listener) if host_matches(listener, own) => Some(own),
            Some(listener) if host_matches(own, listener) => Some(listener),
            Some(_) => None,
        });
        narrower.map(Some).collect()
    }
}

pub fn port_of(listener: &Value) -> Option<u16> {
    listener["port"].as_u64()?.try_into().ok()
}

fn backends(rule: &Value, home: &str) -> BTreeSet<ObjectKey> {
    let key = |backend: &Value| {
        let kind = backend["kind"].as_str().unwrap_or("Service");
        let namespace = backend["namespace"].as_str().unwrap_or(home);
        ObjectKey::new(text(&backend["group"]), kind, namespace, text(&backend["name"]))
    };
    items(&rule["backendRefs"]).iter().filter(|backend| backend["weight"] != 0).map(key).collect()
}

fn rule_of(host: Option<&str>, matcher: &Value, backends: BTreeSet<ObjectKey>) -> Rule {
    let method = &matcher["method"];
    // A GRPCRoute matches on a service. Its server refuses a GET, which shows that it is there.
    let path = match method["service"].as_str() {
        Some(service) => format!("/{service}/{}", method["method"].as_str().unwrap_or("OutriggerProbe")),
        None => matcher["path"]["value"].as_str().unwrap_or("/").to_owned(),
    };
    let is_literal = matcher["path"]["type"] != "RegularExpression" && method["type"] != "RegularExpression";
    let mut rule = Rule::new(host, &path, is_literal, backends);
    rule.is_uncertain |= !items(&matcher["headers"]).is_empty()
        || !items(&matcher["queryParams"]).is_empty()
        || method.as_str().is_some_and(|method| method != "GET");
    rule
}
