//! Adds and removes users, and shuts out agents.

use std::sync::Arc;

use outrigger_model::access::{AccessChange, Revoked, is_made_by_init};
use outrigger_model::{EventKind, Fleet, Note};

pub fn change(fleet: &mut Fleet, change: AccessChange) -> Option<Note> {
    match change {
        AccessChange::AddUser(name, user) => {
            let note = Note::new(EventKind::UserAdded, format!("added user {name} as {}", user.rights));
            let before = Arc::make_mut(&mut fleet.security.access).users.insert(name, user.clone());
            let old_key = before.as_ref().map(|before| before.key_fingerprint.as_str());
            replace_key(fleet, old_key, Some(&user.key_fingerprint));
            (before != Some(user)).then_some(note)
        }
        AccessChange::RemoveUser(name) => remove_user(fleet, &name)
            .then(|| Note::new(EventKind::UserRemoved, format!("removed user {name}"))),
        AccessChange::RevokeCluster(cluster) => {
            let tokens = fleet.security.tokens.len();
            fleet.security.tokens.retain(|_, token| token.cluster != cluster);
            let agent = fleet.agents.remove(&cluster);
            replace_key(fleet, agent.as_ref().map(|agent| agent.key_fingerprint.as_str()), None);
            let message = format!("revoked the agent's key and the tokens of {cluster}");
            (agent.is_some() || fleet.security.tokens.len() < tokens)
                .then(|| Note::new(EventKind::Revoked, message).cluster(&cluster))
        }
        AccessChange::RecordAdmin { name, key_fingerprint } => {
            if !fleet.security.access.admits_new_admin(&name) {
                return None;
            }
            let message =
                format!("user {name}, an admin who was made with the CA's key, called for the first time");
            Arc::make_mut(&mut fleet.security.access).admin_keys.insert(name, key_fingerprint);
            Some(Note::new(EventKind::AdminSeen, message))
        }
    }
}

/// Returns whether there was such a user.
pub fn remove_user(fleet: &mut Fleet, name: &str) -> bool {
    let keeps_revocations = fleet.keeps_data();
    let access = Arc::make_mut(&mut fleet.security.access);
    if let Some(user) = access.users.remove(name) {
        replace_key(fleet, Some(&user.key_fingerprint), None);
        return true;
    }
    let is_admin = access.admin_keys.remove(name).is_some() || is_made_by_init(name);
    if is_admin && keeps_revocations {
        access.revoked.add_admin(name);
    }
    is_admin && access.removed_admins.insert(name.to_owned())
}

/// Notes that the key of a user, an agent or a DNS replica has left the record, or entered it.
pub fn replace_key(fleet: &mut Fleet, old: Option<&str>, new: Option<&str>) {
    // Hubs of the first release keep no such list, and all hubs must come to the same state.
    if !fleet.keeps_data() || old == new {
        return;
    }
    let revoked = &mut Arc::make_mut(&mut fleet.security.access).revoked;
    old.into_iter().for_each(|key| revoked.add_key(key));
    new.into_iter().for_each(|key| revoked.remove_key(key));
}

/// For restored hubs: drops whoever an agent knows to have been shut out since the backup. Returns their names.
pub fn shut_out_again(fleet: &mut Fleet, revoked: &Revoked) -> Vec<String> {
    let access = Arc::make_mut(&mut fleet.security.access);
    access.revoked.merge(revoked);
    let users = access.users.extract_if(.., |_, user| revoked.has_key(&user.key_fingerprint));
    let mut names = Vec::from_iter(users.map(|(name, _)| format!("user {name}")));
    for name in revoked.admins() {
        access.admin_keys.remove(name);
        if access.removed_admins.insert(name.to_owned()) {
            names.push(format!("user {name}"));
        }
    }
    let replicas = fleet.dns.replicas.extract_if(.., |_, replica| revoked.has_key(&replica.key_fingerprint));
    names.extend(replicas.map(|(name, _)| format!("DNS replica {name}")));
    for (cluster, _) in fleet.agents.extract_if(.., |_, agent| revoked.has_key(&agent.key_fingerprint)) {
        if let Some(recovery) = &mut fleet.recovery {
            Arc::make_mut(recovery).last_known_states.remove(&cluster);
        }
        names.push(format!("agent {cluster}"));
    }
    names
}
