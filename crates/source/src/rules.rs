//! The decisions that both sources share.

use std::collections::BTreeSet;

use outrigger_api::Kind;
use outrigger_model::{Claim, Fleet, SourceId};

use crate::key::Key;

pub type Declaration = outrigger_model::Declaration<Vec<u8>>;

/// Why the fleet takes no declarations from `source`, if it takes none.
pub fn why_ignored(
    fleet: &Fleet,
    source: &SourceId,
    claims_source: bool,
    primary_name: impl FnOnce() -> String,
) -> Option<String> {
    match &fleet.source {
        Some(primary) if primary == source => None,
        Some(_) => Some(format!("ignored: the primary source is {}; make changes there", primary_name())),
        None if claims_source => None,
        None => Some("ignored: this is not the primary source, and the fleet has none yet".to_owned()),
    }
}

/// Whether the fleet holds the resource, and takes it to be in the source.
pub fn is_declared(fleet: &Fleet, key: &Key) -> bool {
    match key.kind {
        Kind::ClusterMember => key.name.parse().is_ok_and(|name| fleet.members.contains_key(&name)),
        Kind::DNSZone => key.name.parse().is_ok_and(|name| fleet.dns.zones.contains_key(&name)),
        Kind::GlobalApp => key.app(fleet).is_some_and(|app| app.claim == Claim::Declared),
    }
}

/// The resources whose absence from the source the fleet must be told of.
pub fn expected(fleet: &Fleet) -> BTreeSet<Key> {
    let apps =
        fleet.apps.iter().filter(|(_, app)| app.claim == Claim::Declared).map(|(id, _)| Key::of_app(id));
    apps.chain(fleet.refusals.keys().filter_map(Key::of_subject)).collect()
}

/// How a resource left the source.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Departure {
    /// Someone deleted this very resource.
    Deleted,
    /// It went with something else, or nobody saw it go.
    Vanished,
}

pub fn farewell(fleet: &Fleet, key: &Key, departure: Departure) -> Vec<Declaration> {
    let change = match (key.kind, departure) {
        (Kind::ClusterMember, Departure::Deleted) => {
            key.name.parse().ok().map(|name| Declaration::DeleteMember { name })
        }
        (Kind::DNSZone, Departure::Deleted) => {
            key.name.parse().ok().map(|name| Declaration::DeleteZone { name })
        }
        (Kind::GlobalApp, Departure::Deleted) => key
            .app_id()
            .zip(key.app(fleet))
            .map(|(id, app)| Declaration::DeleteApp { id, uid: app.origin.uid.clone() }),
        (_, Departure::Vanished) => {
            key.app_id().filter(|_| is_declared(fleet, key)).map(|id| Declaration::UnclaimApp { id })
        }
    };
    let subject = key.subject();
    let pardon =
        fleet.refusals.contains_key(&subject).then_some(Declaration::Refuse { subject, message: None });
    change.into_iter().chain(pardon).collect()
}

/// Whether a hostname, a domain or an app's name may have come free, so that a refusal is worth retrying.
pub fn claims_changed(old: &Fleet, new: &Fleet) -> bool {
    old.dns.zones != new.dns.zones
        || new.apps_since(old).any(|(_, old, new)| {
            old.is_some_and(|old| new.is_none_or(|new| old.spec.routes != new.spec.routes))
        })
}

/// Whether a Namespace enforces the strictest Pod Security level.
pub fn is_restricted(namespace: &serde_json::Value) -> bool {
    namespace["metadata"]["labels"][outrigger_model::POD_SECURITY_LABEL] == "restricted"
}

/// Cuts a message to what a Kubernetes Event may hold.
pub fn bounded(mut message: String) -> String {
    message.truncate(message.floor_char_boundary(1024));
    message
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{app, key};

    #[test]
    fn only_the_primary_source_or_the_first_claimant_is_heard() {
        let (here, there) = (SourceId("here".into()), SourceId("there".into()));
        let cases = [
            (Some(&here), false, true),
            (Some(&there), true, false),
            (None, true, true),
            (None, false, false),
        ];
        for (primary, claims, is_heard) in cases {
            let fleet = Fleet { source: primary.cloned(), ..Fleet::default() };
            assert_eq!(
                why_ignored(&fleet, &here, claims, String::new).is_none(),
                is_heard,
                "{primary:?} {claims}"
            );
        }
    }

    #[test]
    fn what_vanishes_is_never_deleted() {
        let (web, member) = (key("GlobalApp demo/web"), key("ClusterMember eu-1"));
        let id = web.app_id().unwrap();
        let mut fleet = Fleet::default();
        fleet.apps.insert(id.clone(), app(Claim::Declared));
        assert_eq!(farewell(&fleet, &web, Departure::Vanished), [Declaration::UnclaimApp { id: id.clone() }]);
        assert_eq!(
            farewell(&fleet, &web, Departure::Deleted),
            [Declaration::DeleteApp { id: id.clone(), uid: "uid".into() }]
        );
        assert_eq!(farewell(&fleet, &member, Departure::Vanished), []);
        fleet.apps.insert(id, app(Claim::Deleted));
        assert_eq!(farewell(&fleet, &web, Departure::Vanished), [], "a deletion under way goes on");
    }

    #[test]
    fn a_refusal_goes_with_its_resource_even_under_an_invalid_name() {
        let member = key("ClusterMember eu.1");
        let mut fleet = Fleet::default();
        fleet.refusals.insert(member.subject(), "invalid".into());
        assert_eq!(expected(&fleet), [member.clone()].into());
        let pardon = Declaration::Refuse { subject: member.subject(), message: None };
        assert_eq!(farewell(&fleet, &member, Departure::Deleted), [pardon]);
    }
}
