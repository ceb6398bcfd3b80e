//! Decides which resources a change in the fleet concerns.

use std::sync::Arc;

use outrigger_api::Kind;
use outrigger_model::Fleet;

use super::events;
use crate::{key::Key, rules};

pub fn concerned(old: &Fleet, new: &Fleet, mut keys: Vec<Key>) -> Vec<Key> {
    let claims_changed = rules::claims_changed(old, new);
    keys.retain(|key| {
        let subject = key.subject();
        let refusal = new.refusals.get(&subject);
        old.source != new.source
            || old.refusals.get(&subject) != refusal
            || (claims_changed && refusal.is_some())
            || has_changed(old, new, key)
            || !events::since(new, key, events::latest(old)).is_empty()
    });
    keys
}

fn has_changed(old: &Fleet, new: &Fleet, key: &Key) -> bool {
    match key.kind {
        Kind::ClusterMember => key.name.parse().is_ok_and(|name| {
            old.members.get(&name) != new.members.get(&name) || old.link(&name) != new.link(&name)
        }),
        _ if old.zones != new.zones || old.publisher_problems != new.publisher_problems => true,
        // Its condition names the routes whose policy its publishers cannot express.
        Kind::DNSZone => {
            key.name.parse().is_ok_and(|name| old.zone_conditions(&name) != new.zone_conditions(&name))
        }
        Kind::GlobalApp => key.app(old).map(Arc::as_ptr) != key.app(new).map(Arc::as_ptr),
    }
}

#[cfg(test)]
mod tests {
    use outrigger_model::{Claim, Event, EventKind, Note, SourceId, WallTime};

    use super::*;
    use crate::testing::{app, key};

    #[test]
    fn a_change_wakes_only_what_it_concerns() {
        let keys = ["ClusterMember eu-1", "GlobalApp demo/web", "GlobalApp demo/refused"].map(key);
        let mut old = Fleet::default();
        old.apps.insert("demo/web".parse().unwrap(), app(Claim::Declared));
        old.refusals.insert(keys[2].subject(), "the hostname is taken".into());
        let woken = |change: fn(&mut Fleet)| {
            let mut new = old.clone();
            change(&mut new);
            concerned(&old, &new, keys.to_vec())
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
            fleet.events.push_back(Arc::new(Event {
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
