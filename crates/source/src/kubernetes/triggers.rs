//! Decides which resources a change in the fleet concerns.

use std::collections::BTreeSet;

use outrigger_api::Kind;
use outrigger_model::{Fleet, differences};

use super::events;
use crate::{key::Key, rules};

/// Of one kind. `all` lists those that the source has.
pub fn concerned(old: &Fleet, new: &Fleet, kind: Kind, all: impl FnOnce() -> Vec<Key>) -> Vec<Key> {
    let has_new_setting =
        old.dns.zones != new.dns.zones || old.dns.publisher_problems != new.dns.publisher_problems;
    // `FailoverReady` depends on whether the hubs would keep a quorum.
    let has_new_quorum = old.hubs != new.hubs || old.absent_hubs != new.absent_hubs;
    if old.source != new.source
        || (has_new_setting && kind != Kind::ClusterMember)
        || (has_new_quorum && kind == Kind::GlobalApp)
    {
        return all();
    }
    let mut subjects = Vec::from_iter(differences(&old.refusals, &new.refusals).map(|(subject, ..)| subject));
    if !new.refusals.is_empty() && rules::claims_changed(old, new) {
        subjects.extend(new.refusals.keys());
    }
    let mut keys = BTreeSet::from_iter(subjects.into_iter().filter_map(Key::of_subject));
    keys.extend(events::after(new, old.last_event()).filter_map(events::subject_of));
    let named = |name: &dyn ToString| Key { kind, namespace: None, name: name.to_string() };
    match kind {
        Kind::ClusterMember => {
            keys.extend(differences(&old.members, &new.members).map(|(name, ..)| named(name)));
            keys.extend(differences(&old.agents, &new.agents).map(|(name, ..)| named(name)));
        }
        // Its condition names the routes whose policy its publishers cannot express.
        Kind::DNSZone => {
            let has_changed = |name: &&_| old.zone_conditions(name) != new.zone_conditions(name);
            keys.extend(new.dns.zones.keys().filter(has_changed).map(|name| named(name)));
        }
        Kind::GlobalApp => keys.extend(new.apps_since(old).map(|(id, ..)| Key::of_app(id))),
    }
    keys.into_iter().filter(|key| key.kind == kind).collect()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use outrigger_model::{Claim, Event, EventKind, Note, SourceId, WallTime};

    use super::*;
    use crate::testing::{app, key};

    #[test]
    fn a_change_wakes_only_what_it_concerns() {
        let keys = ["ClusterMember eu-1", "GlobalApp demo/web", "GlobalApp other/refused"].map(key);
        let mut old = Fleet::default();
        old.apps.insert("demo/web".parse().unwrap(), app(Claim::Declared));
        old.refusals.insert(keys[2].subject(), "the hostname is taken".into());
        let woken = |change: fn(&mut Fleet)| {
            let mut new = old.clone();
            change(&mut new);
            let all = |kind| Vec::from_iter(keys.iter().filter(|key| key.kind == kind).cloned());
            [Kind::ClusterMember, Kind::GlobalApp]
                .map(|kind| concerned(&old, &new, kind, || all(kind)))
                .concat()
        };
        assert_eq!(woken(|fleet| fleet.epoch.index += 1), []);
        assert_eq!(
            woken(|fleet| fleet.apps.values_mut().for_each(|app| Arc::make_mut(app).version += 1)),
            keys[1..2]
        );
        assert_eq!(woken(|fleet| fleet.apps.clear()), keys[1..]);
        assert_eq!(woken(|fleet| fleet.source = Some(SourceId("other".into()))), keys);
        let issue_token = |fleet: &mut Fleet| {
            let note = Note::new(EventKind::TokenIssued, "").cluster(&"eu-1".parse().unwrap());
            fleet.trail.events.push_back(Arc::new(Event {
                request_id: None,
                sequence: 1,
                time: WallTime(0),
                actor: String::new(),
                note,
            }));
        };
        assert_eq!(woken(issue_token), keys[..1]);
    }
}
