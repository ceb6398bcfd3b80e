//! Raises the feature level, and refuses whatever needs a higher one than the fleet has.

use std::{collections::BTreeMap, sync::Arc};

use outrigger_model::access::AccessChange;
use outrigger_model::{
    AppId, Contents, Control, DataKind, Declaration, EventKind, FeatureLevel, Fleet, HoldKind, Note,
    RevisionId,
};
use serde::{Deserialize, Serialize};

use crate::{AdminChange, Change, Rejection};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FinishUpgrade {
    /// Of every revision that the fleet holds. The first release recorded none.
    pub contents: BTreeMap<RevisionId, Contents>,
    /// For apps that have no `spec.data`.
    pub data: BTreeMap<AppId, DataKind>,
}

/// What in a change the first release would drop or could not read, as its user knows it.
pub fn above_first_level(change: &Change) -> Option<&'static str> {
    match change {
        Change::Declare { declaration: Declaration::PutApp { spec, .. }, .. } => {
            spec.field_above_first_level()
        }
        Change::Declare { declaration: Declaration::PutMember { member, .. }, .. } => {
            member.field_above_first_level()
        }
        Change::Control { control: Control::Hold(kind), .. } if kind.stands_in_for_an_edit() => {
            Some("this order")
        }
        Change::Control { control: Control::ReleaseName(_), .. } => Some("releasing a name"),
        Change::AdminChange { admin_change: AdminChange::ReplaceKeys(_), .. } => Some("`hub replace-keys`"),
        Change::AdminChange {
            admin_change: AdminChange::Access(AccessChange::RecordAdmin { .. }), ..
        }
        | Change::Record { .. } => Some("the record of acts"),
        Change::Order { order, .. } if order.accepts_data_loss => Some("--accept-data-loss"),
        Change::Control {
            control: Control::Hold(HoldKind::Drain { accepts_data_loss: true, .. }), ..
        } => Some("--accept-data-loss"),
        Change::Control { control: Control::ForgetData(_), .. } => Some("--data"),
        Change::Control { control: Control::RetryRollout(_), .. } => Some("`app retry`"),
        Change::Order { order, .. } if order.is_forced => Some("--force"),
        _ => None,
    }
}

/// A hub must check this before it proposes a change, since the leader may be of the first release.
pub fn check_feature_level(fleet: &Fleet, change: &Change) -> Result<(), Rejection> {
    check_unused(fleet, above_first_level(change))
}

pub fn check_unused(fleet: &Fleet, feature: Option<&str>) -> Result<(), Rejection> {
    match feature {
        Some(feature) if !fleet.keeps_data() => Err(Rejection::UpgradeUnfinished(feature.to_owned())),
        _ => Ok(()),
    }
}

pub fn finish(fleet: &mut Fleet, upgrade: FinishUpgrade, index: u64) -> Result<Vec<Note>, Rejection> {
    let mut notes = Vec::new();
    if fleet.feature_level < FeatureLevel::NEWEST {
        // One that was declared since the command was made would be taken to have no volume.
        if fleet.revisions.keys().any(|revision| !upgrade.contents.contains_key(revision)) {
            return Err(Rejection::Stale);
        }
        for (revision, contents) in upgrade.contents {
            if fleet.revisions.contains_key(&revision) {
                let contents = Contents { predates_upgrade: true, ..contents };
                Arc::make_mut(fleet.footprints.entry(revision).or_default()).contents = Some(contents);
            }
        }
        fleet.feature_level = FeatureLevel::NEWEST;
        fleet.trail.events.iter().for_each(|event| fleet.trail.acts.keep(event));
        let access = Arc::make_mut(&mut fleet.security.access);
        access.removed_admins.iter().for_each(|name| access.revoked.add_admin(name));
        // A decision that is on its way was made by the old rules.
        fleet.apps.values_mut().for_each(|app| Arc::make_mut(app).version = index);
        let message = format!("finished the upgrade: the feature level is {}", fleet.feature_level);
        notes.push(Note::new(EventKind::UpgradeFinished, message));
    }
    for (id, kind) in upgrade.data {
        let Some(app) = fleet.apps.get_mut(&id) else { continue };
        if app.spec.data.is_none() && app.marked_data != Some(kind) {
            let app = Arc::make_mut(app);
            app.marked_data = Some(kind);
            app.version = index;
            let message = format!("marked its data as {kind:?}, until spec.data says otherwise");
            notes.push(Note::new(EventKind::Ordered, message).app(&id));
        }
    }
    Ok(notes)
}
