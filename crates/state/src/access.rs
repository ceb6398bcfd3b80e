//! Adds and removes users, and shuts out agents.

use std::sync::Arc;

use outrigger_model::{AccessChange, EventKind, Fleet, Note, is_made_by_init};

pub fn change(fleet: &mut Fleet, change: AccessChange) -> Option<Note> {
    match change {
        AccessChange::AddUser(name, user) => {
            let note = Note::new(EventKind::UserAdded, format!("added user {name} as {}", user.rights));
            (Arc::make_mut(&mut fleet.access).users.insert(name, user.clone()) != Some(user)).then_some(note)
        }
        AccessChange::RemoveUser(name) => {
            let (access, message) = (Arc::make_mut(&mut fleet.access), format!("removed user {name}"));
            let was_there = access.users.remove(&name).is_some()
                || (is_made_by_init(&name) && access.removed_admins.insert(name));
            was_there.then(|| Note::new(EventKind::UserRemoved, message))
        }
        AccessChange::RevokeCluster(cluster) => {
            let tokens = fleet.tokens.len();
            fleet.tokens.retain(|_, token| token.cluster != cluster);
            let message = format!("revoked the agent's key and the tokens of {cluster}");
            (fleet.agents.remove(&cluster).is_some() || fleet.tokens.len() < tokens)
                .then(|| Note::new(EventKind::Revoked, message).cluster(&cluster))
        }
    }
}
