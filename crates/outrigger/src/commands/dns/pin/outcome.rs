//! What became of a pin, or of its lifting, on each server.

use std::collections::BTreeSet;

use anyhow::Result;
use outrigger_model::traffic::{Pin, Pins};
use outrigger_model::{Hostname, listed};

use super::Held;

pub enum Outcome {
    /// It answers as it was asked to.
    Taken { had_a_pin: bool, unsaved: Option<String> },
    /// It answers as before, for this cause.
    Unchanged(String),
    /// It was sent the change, and then failed to answer.
    Unknown(String),
}

impl Outcome {
    pub(super) fn of(name: &Hostname, offered: &Pin, before: &Pins, after: Result<Held>) -> Self {
        let after = match after {
            Ok(after) => after,
            Err(error) => return Self::Unknown(format!("{error:#}")),
        };
        // A server that is short of room drops lifted pins first.
        let addresses = after.pins.0.get(name).map(|pin| pin.addresses.clone()).unwrap_or_default();
        if addresses != offered.addresses {
            return Self::Unchanged("it has a later pin of that name, or too many pins".to_owned());
        }
        Self::Taken { had_a_pin: is_pinned(before, name), unsaved: after.unsaved }
    }

    pub fn describe(&self, offered: &Pin) -> String {
        let done = match self {
            Self::Unchanged(cause) => return format!("NOT CHANGED: {cause}"),
            Self::Unknown(cause) => return format!("UNKNOWN: {cause}"),
            Self::Taken { .. } if offered.is_in_force() => {
                format!("pinned to {}", listed(&offered.addresses))
            }
            Self::Taken { had_a_pin: true, .. } => "unpinned".to_owned(),
            Self::Taken { had_a_pin: false, .. } => "had no such pin".to_owned(),
        };
        match self.unsaved() {
            Some(cause) => format!("{done}, but NOT SAVED: {cause}"),
            None => done,
        }
    }

    pub fn error(&self) -> Option<&str> {
        match self {
            Self::Taken { .. } => None,
            Self::Unchanged(cause) | Self::Unknown(cause) => Some(cause),
        }
    }

    pub fn unsaved(&self) -> Option<&str> {
        match self {
            Self::Taken { unsaved, .. } => unsaved.as_deref(),
            Self::Unchanged(_) | Self::Unknown(_) => None,
        }
    }

    pub fn warning(&self) -> Option<&'static str> {
        match self {
            Self::Taken { unsaved: None, .. } => None,
            Self::Taken { .. } => Some(
                "a server that has not saved the change answers with it, and forgets it if it restarts; mend its disk, and repeat this command",
            ),
            Self::Unchanged(_) | Self::Unknown(_) => Some(
                "a server that was not changed will be once it reaches a hub that was; until then it answers as before",
            ),
        }
    }
}

fn is_pinned(pins: &Pins, name: &Hostname) -> bool {
    pins.0.get(name).is_some_and(Pin::is_in_force)
}

/// What to say if none of the servers that answered has the name pinned.
pub fn nothing_to_unpin(name: &Hostname, servers: &[&Pins]) -> Option<String> {
    if servers.iter().any(|pins| is_pinned(pins, name)) {
        return None;
    }
    let others = BTreeSet::from_iter(servers.iter().flat_map(|pins| pins.in_force()).map(|(name, _)| name));
    Some(match others.is_empty() {
        true => format!("{name} was not pinned, and no other name is"),
        false => format!("{name} was not pinned; the pinned names are {}", listed(others)),
    })
}
