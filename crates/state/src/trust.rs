//! The steps of a CA's rotation.

use std::sync::Arc;

use outrigger_model::access::{AccessChange, KeyReplacement, Trust, TrustChange, TrustStep};
use outrigger_model::{Control, EventKind, Fleet, HubChange, HubStep, Note, listed};

use crate::{AdminChange, Change, Rejection, access::remove_user};

pub fn change(fleet: &mut Fleet, change: TrustChange, index: u64) -> Option<Note> {
    let held = fleet.security.trust.as_deref().cloned();
    let (trust, kind, message) = match (change, held) {
        (TrustChange::Announce { old, new }, held)
            if held
                .as_ref()
                .is_none_or(|held| held.step == TrustStep::Done && held.new.key_id == old.key_id) =>
        {
            fleet.security.tokens.clear();
            let trust = Trust { new, step: TrustStep::Announced { old }, since: index, generation: index };
            (trust, EventKind::CaAnnounced, "a new CA is trusted beside the old one")
        }
        (
            TrustChange::Switch { after },
            Some(Trust { new, step: TrustStep::Announced { old }, since, generation }),
        ) if since == after => {
            let step = TrustStep::Switched { old_pem: old.certificate_pem };
            (Trust { new, step, since: index, generation }, EventKind::CaSwitched, "the hubs use the new CA")
        }
        (TrustChange::Retire { after }, Some(Trust { new, step: TrustStep::Switched { .. }, since, .. }))
            if since == after =>
        {
            Arc::make_mut(&mut fleet.security.access).is_closed = false;
            let trust = Trust { new, step: TrustStep::Done, since: index, generation: index };
            (trust, EventKind::CaRetired, "the old CA is no longer trusted")
        }
        _ => return None,
    };
    fleet.security.trust = Some(Arc::new(trust));
    Some(Note::new(kind, message))
}

pub fn replace_keys(fleet: &mut Fleet, replacement: KeyReplacement, index: u64) -> Option<Note> {
    let KeyReplacement { old, new, seal_key, admin: (admin, admin_key) } = replacement;
    change(fleet, TrustChange::Announce { old, new }, index)?;
    fleet.security.seal_key = Some(seal_key);
    // Their secrets were derived from the old seal key.
    fleet.security.tokens.clear();
    let everyone = fleet.security.access.users.keys().chain(fleet.security.access.admin_keys.keys());
    let others = Vec::from_iter(everyone.filter(|name| **name != admin).cloned());
    for name in &others {
        remove_user(fleet, name);
    }
    let access = Arc::make_mut(&mut fleet.security.access);
    if !access.users.contains_key(&admin) {
        access.admin_keys.insert(admin, admin_key);
    }
    access.is_closed = true;
    let mut message = "the fleet has a new seal key, and a new CA is trusted beside the old one".to_owned();
    if !others.is_empty() {
        message += &format!("; removed user {}", listed(&others));
    }
    Some(Note::new(EventKind::KeysReplaced, message))
}

/// Until the old CA is dropped, a thief can still pose as a hub, and could get an identity that outlasts it.
pub fn check_nobody_enters(fleet: &Fleet, change: &Change) -> Result<(), Rejection> {
    let lets_one_in = match change {
        Change::IssueToken { .. } | Change::Join { .. } => true,
        Change::Control { control, .. } => matches!(control, Control::SetReplica(_, Some(_))),
        Change::AdminChange { admin_change, .. } => matches!(
            admin_change,
            AdminChange::Access(AccessChange::AddUser(..))
                | AdminChange::Hubs(HubChange { step: HubStep::Add { .. }, .. })
        ),
        _ => false,
    };
    if fleet.security.access.is_closed && lets_one_in { Err(Rejection::KeysBeingReplaced) } else { Ok(()) }
}
