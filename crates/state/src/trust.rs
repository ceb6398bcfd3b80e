//! The steps of a CA's rotation.

use std::sync::Arc;

use outrigger_model::{EventKind, Fleet, Note, Trust, TrustChange, TrustStep};

pub fn change(fleet: &mut Fleet, change: TrustChange, index: u64) -> Option<Note> {
    let held = fleet.trust.as_deref().cloned();
    let (trust, kind, message) = match (change, held) {
        (TrustChange::Announce { old, new }, held)
            if held
                .as_ref()
                .is_none_or(|held| held.step == TrustStep::Done && held.new.key_id == old.key_id) =>
        {
            fleet.tokens.clear();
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
            let trust = Trust { new, step: TrustStep::Done, since: index, generation: index };
            (trust, EventKind::CaRetired, "the old CA is no longer trusted")
        }
        _ => return None,
    };
    fleet.trust = Some(Arc::new(trust));
    Some(Note::new(kind, message))
}
