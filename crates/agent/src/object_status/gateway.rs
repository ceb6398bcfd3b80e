//! Whether the parents of a Gateway API route have accepted it. Pure.
//!
//! A route's status has an entry for each parent and controller, which only that controller may remove. So an entry
//! can outlive its parent reference, its generation and its controller, and a parent that does not exist gets none.

use outrigger_manifests::{items, text};
use serde_json::Value;

use crate::object::ObjectKey;

pub const GATEWAY_API: &str = "gateway.networking.k8s.io";
const MAX_REASON_BYTES: usize = 64;

pub fn is_route(key: &ObjectKey) -> bool {
    let kinds = ["HTTPRoute", "GRPCRoute", "TLSRoute", "TCPRoute", "UDPRoute"];
    key.group == GATEWAY_API && kinds.contains(&key.kind.as_str())
}

/// One of a route's `parentRefs`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Parent {
    pub key: ObjectKey,
    pub section: Option<String>,
    pub port: Option<u64>,
}

/// What a parent has said of a route.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Answer {
    Accepted,
    /// It is accepted, but one of its backends cannot be used. Like the next, it has the controller's reason.
    Unresolved(String),
    Refused(String),
    Silent,
}

impl Parent {
    /// `home` is the namespace of the object that holds the reference.
    pub fn new(reference: &Value, home: &str) -> Self {
        let or = |field: &str, default| reference[field].as_str().unwrap_or(default);
        Self {
            key: ObjectKey::new(
                or("group", GATEWAY_API),
                or("kind", "Gateway"),
                or("namespace", home),
                or("name", ""),
            ),
            section: reference["sectionName"].as_str().map(str::to_owned),
            port: reference["port"].as_u64(),
        }
    }

    pub fn all_of(route: &Value) -> Vec<Self> {
        let home = text(&route["metadata"]["namespace"]);
        items(&route["spec"]["parentRefs"]).iter().map(|reference| Self::new(reference, home)).collect()
    }

    /// A mesh's parent is a Service, and not every mesh writes a status.
    pub fn must_answer(&self) -> bool {
        self.key.group == GATEWAY_API
    }

    /// Its answer to the route as that is now.
    pub fn answer(&self, route: &Value) -> Answer {
        self.answer_since(route, route["metadata"]["generation"].as_i64().unwrap_or_default())
    }

    /// Where several controllers have answered, the best counts: the others may be long gone.
    fn answer_since(&self, route: &Value, generation: i64) -> Answer {
        let home = text(&route["metadata"]["namespace"]);
        let entries = items(&route["status"]["parents"]).iter();
        let own = entries.filter(|entry| self.is_meant_by(&Self::new(&entry["parentRef"], home)));
        own.map(|entry| answer_in(entry, generation)).min().unwrap_or(Answer::Silent)
    }

    /// Some controllers leave the section or the port out of their entry, and some fill it in.
    fn is_meant_by(&self, entry: &Self) -> bool {
        fn agree<T: PartialEq>(one: &Option<T>, other: &Option<T>) -> bool {
            one.is_none() || other.is_none() || one == other
        }
        self.key == entry.key && agree(&self.section, &entry.section) && agree(&self.port, &entry.port)
    }

    /// The rest of a sentence about the route, unless all is well.
    pub fn complaint(&self, answer: &Answer) -> Option<String> {
        let parent = match &self.section {
            Some(section) => format!("listener {section} of {}", self.key),
            None => self.key.to_string(),
        };
        match answer {
            Answer::Accepted => None,
            Answer::Unresolved(reason) => Some(format!("has a backend that {parent} cannot use ({reason})")),
            Answer::Refused(reason) => Some(format!("is not accepted by {parent} ({reason})")),
            Answer::Silent => Some(format!(
                "is not accepted by {parent} yet; does that exist, and is its controller running?"
            )),
        }
    }
}

fn answer_in(entry: &Value, generation: i64) -> Answer {
    let current = |kind: &str| {
        let condition = items(&entry["conditions"]).iter().find(|condition| condition["type"] == kind)?;
        let is_stale = condition["observedGeneration"].as_i64().is_some_and(|seen| seen < generation);
        (!is_stale).then_some(condition)
    };
    let reason = |condition: &Value| {
        let reason = text(&condition["reason"]);
        reason[..reason.floor_char_boundary(MAX_REASON_BYTES)].to_owned()
    };
    let Some(accepted) = current("Accepted") else { return Answer::Silent };
    match text(&accepted["status"]) {
        "True" => match current("ResolvedRefs") {
            Some(resolved) if resolved["status"] == "False" => Answer::Unresolved(reason(resolved)),
            _ => Answer::Accepted,
        },
        "False" if accepted["reason"] != "Pending" => Answer::Refused(reason(accepted)),
        _ => Answer::Silent,
    }
}

/// What keeps a route from counting as rolled out, as the rest of a sentence about it. Unless `is_strict`, a parent
/// need not have answered, and an answer to an earlier generation stands.
pub fn ailment(route: &Value, is_strict: bool) -> Option<String> {
    Parent::all_of(route).iter().find_map(|parent| {
        let answer = if is_strict { parent.answer(route) } else { parent.answer_since(route, 0) };
        let may_be_silent = !is_strict || !parent.must_answer();
        if answer == Answer::Silent && may_be_silent { None } else { parent.complaint(&answer) }
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn entry(parent: Value, generation: i64, accepted: &str, resolved: &str) -> Value {
        let condition = |kind, status| json!({"type": kind, "status": status, "reason": "Why", "observedGeneration": generation});
        json!({"parentRef": parent, "conditions": [condition("Accepted", accepted), condition("ResolvedRefs", resolved)]})
    }

    #[test]
    #[rustfmt::skip]
    fn only_a_present_parents_answer_to_the_present_generation_counts() {
        let edge = || json!({"name": "edge", "sectionName": "web"});
        let spelt_out = json!({"group": GATEWAY_API, "kind": "Gateway", "namespace": "shop", "name": "edge"});
        let good = || entry(edge(), 2, "True", "True");
        let silent = "is not accepted by listener web of Gateway shop/edge yet";
        let refused = "is not accepted by listener web of Gateway shop/edge (Why)";
        let unresolved = "has a backend that listener web of Gateway shop/edge cannot use (Why)";
        // Each with what is amiss by today's rules, and by those for a revision from before an upgrade.
        let cases = [
            ("accepted", vec![good()], "", ""),
            ("the defaults are spelt out", vec![entry(spelt_out, 2, "True", "True")], "", ""),
            ("no entry", vec![], silent, ""),
            ("an older generation", vec![entry(edge(), 1, "True", "True")], silent, ""),
            ("only the former parent", vec![entry(json!({"name": "old"}), 2, "True", "True")], silent, ""),
            ("only another listener", vec![entry(json!({"name": "edge", "sectionName": "admin"}), 2, "True", "True")], silent, ""),
            ("refused", vec![entry(edge(), 2, "False", "True")], refused, refused),
            ("a bad backend", vec![entry(edge(), 2, "True", "False")], unresolved, unresolved),
            ("a removed controller", vec![entry(edge(), 2, "False", "False"), good()], "", ""),
            ("a former parent's refusal", vec![entry(json!({"name": "old"}), 1, "False", "True"), good()], "", ""),
        ];
        for (name, parents, strict, lenient) in cases {
            let mesh = json!({"group": "", "kind": "Service", "name": "web"});
            let route = json!({
                "metadata": {"namespace": "shop", "generation": 2},
                "spec": {"parentRefs": [mesh, edge()]},
                "status": {"parents": parents},
            });
            for (is_strict, expected) in [(true, strict), (false, lenient)] {
                let found = ailment(&route, is_strict).unwrap_or_default();
                assert_eq!(found.split(';').next(), Some(expected), "{name}, strict: {is_strict}");
            }
        }
    }
}
