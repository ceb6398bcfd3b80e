//! The orders that stand in for an edit when the source is out of reach: suspending, resuming and scaling.

use crate::{App, AppId, AppSpec, Fleet, Hold, HoldKind};

impl Fleet {
    /// The order that overrules the app's `spec.suspend`, and what it puts in its place.
    pub fn suspension_order(&self, id: &AppId) -> Option<(&Hold, bool)> {
        self.holds.iter().find_map(|hold| match &hold.kind {
            HoldKind::Suspension { app, is_suspended } if app == id => Some((&**hold, *is_suspended)),
            _ => None,
        })
    }

    /// The count that an order puts in place of a workload's declared one. `title` is `KIND NAME`.
    pub fn ordered_replicas(&self, id: &AppId, title: &str) -> Option<u32> {
        self.holds.iter().find_map(|hold| match &hold.kind {
            HoldKind::Scale { app, workload, replicas } if app == id && workload == title => Some(*replicas),
            _ => None,
        })
    }
}

impl HoldKind {
    /// Restored hubs that lost such an order would undo what someone did during an incident.
    pub fn stands_in_for_an_edit(&self) -> bool {
        matches!(self, Self::Suspension { .. } | Self::Scale { .. })
    }
}

impl App {
    /// As the source has it, without what orders have changed or held back.
    pub fn declared_spec(&self) -> AppSpec {
        let mut spec = self.spec.clone();
        if let Some(placement) = &self.held_placement {
            spec.placement = placement.clone();
        }
        if let Some(is_suspended) = self.declared_suspension {
            spec.apply_policy.is_suspended = is_suspended;
        }
        spec
    }

    /// With `None`, the source's own word counts again.
    pub fn overrule_suspension(&mut self, ordered: Option<bool>) {
        let declared = self.declared_suspension.unwrap_or(self.spec.apply_policy.is_suspended);
        self.spec.apply_policy.is_suspended = ordered.unwrap_or(declared);
        self.declared_suspension = ordered.map(|_| declared);
    }
}
