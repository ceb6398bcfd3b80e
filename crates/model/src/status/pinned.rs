//! The pins that keep one app's names from following it, and how each view says so.

use std::{collections::BTreeMap, fmt};

use crate::{
    AppId, AppSpec, Decision, EventKind, Fleet, Hostname, joined, listed,
    status::{Condition, READY},
    traffic::{Pin, Pins},
};

/// The condition, which only an app with a pinned name has.
pub const PINNED: &str = "Pinned";

/// The planner knows which sites are active, and says that traffic goes there. Under a pin only the first is true.
const REWORDINGS: [(&str, &str); 8] = [
    ("traffic moved from ", "the active site changed from "),
    ("traffic goes to ", "it is active in "),
    ("traffic left ", "it is no longer active in "),
    ("% of traffic has left ", "% of the way from "),
    ("it takes traffic", "it is active"),
    ("the drill has moved traffic", "the drill has changed the active site"),
    ("serving from ", "active in "),
    ("no site takes traffic", "no site is active"),
];

#[derive(Debug, Default)]
pub struct PinnedNames<'a>(pub BTreeMap<&'a Hostname, &'a Pin>);

impl Fleet {
    /// The pins of an app's names, and of those that only its wildcards would answer for.
    pub fn pinned_names<'a>(&self, spec: &AppSpec, pins: &'a Pins) -> PinnedNames<'a> {
        let mut found = BTreeMap::new();
        for route in &spec.routes {
            found.extend(pins.0.get_key_value(&route.hostname).filter(|(_, pin)| pin.is_in_force()));
            if let Some(suffix) = route.hostname.as_str().strip_prefix('*') {
                let covered = pins.in_force().filter(|(name, _)| name.as_str().ends_with(suffix));
                found.extend(covered.filter(|(name, _)| !self.dns.hostnames.contains_key(*name)));
            }
        }
        PinnedNames(found)
    }

    /// The apps whose pins differ between the two.
    pub fn repinned_apps(&self, old: &Pins, new: &Pins) -> impl Iterator<Item = &AppId> {
        let apps = self.apps.iter();
        apps.filter(|(_, app)| self.pinned_names(&app.spec, old).0 != self.pinned_names(&app.spec, new).0)
            .map(|(id, _)| id)
    }

    /// Keeps the audit trail from saying that clients have moved, when a pin holds them where they were.
    pub fn show_pins_in(&self, decision: &mut Decision, pins: &Pins) {
        let Some(app) = self.apps.get(&decision.app) else { return };
        let pinned = self.pinned_names(&app.spec, pins);
        if pinned.is_empty() {
            return;
        }
        for note in &mut decision.notes {
            use EventKind::{DrillMoved, OrderDone, Published, TrafficMoved, TrafficShifted};
            if matches!(note.kind, TrafficMoved | TrafficShifted | Published | DrillMoved | OrderDone) {
                note.message = pinned.qualify(&note.message);
            }
            if note.kind == TrafficMoved {
                decision.plan.last_move = Some(note.message.clone());
            }
        }
    }
}

impl PinnedNames<'_> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A sentence about the app's traffic, with no claim about where clients go.
    pub fn reword(&self, sentence: &str) -> String {
        let mut sentence = sentence.to_owned();
        if !self.is_empty() {
            for (claim, fact) in REWORDINGS {
                sentence = sentence.replacen(claim, fact, 1);
            }
        }
        sentence
    }

    /// The same, followed by where they do go.
    pub fn qualify(&self, sentence: &str) -> String {
        if self.is_empty() { sentence.to_owned() } else { format!("{}; but {self}", self.reword(sentence)) }
    }

    /// What the pins mean for the app, and what ends them. `None` if there are none.
    pub fn advice(&self) -> Option<String> {
        let (first, _) = self.0.first_key_value()?;
        let name = if self.0.len() == 1 { first.as_str() } else { "NAME" };
        Some(format!("{self}, so its clients follow no move until `outrigger dns unpin {name}`"))
    }

    pub(crate) fn show_in(&self, conditions: &mut Vec<Condition>) {
        let Some(message) = self.advice() else { return };
        for ready in conditions.iter_mut().filter(|condition| condition.kind == READY) {
            ready.message = self.qualify(&ready.message);
        }
        conditions.push(Condition { kind: PINNED, status: true, reason: PINNED, message });
    }
}

impl fmt::Display for PinnedNames<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let each = self.0.iter().map(|(name, pin)| format!("{name} is pinned to {}", listed(&pin.addresses)));
        formatter.write_str(&joined(each, " and "))
    }
}
