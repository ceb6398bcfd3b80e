//! Kubernetes Events, for `kubectl describe`.

use k8s_openapi::{
    api::{core::v1::ObjectReference, events::v1::Event},
    apimachinery::pkg::apis::meta::v1::MicroTime,
    jiff::Timestamp,
};
use kube::{
    ResourceExt,
    api::{DynamicObject, ObjectMeta},
};
use outrigger_api::{API_VERSION, GlobalAppStatus, Kind};
use outrigger_model::status::STALLED;
use outrigger_model::{self as model, EventKind, Fleet};

use crate::{declarer::Outcome, key::Key, rules::bounded};

pub struct Notice {
    /// The same in every hub that watches this API, so that only one of them creates the Event.
    id: String,
    kind: EventKind,
    message: String,
}

pub fn after(fleet: &Fleet, sequence: u64) -> impl Iterator<Item = &model::Event> {
    fleet
        .trail
        .events
        .range(fleet.trail.events.partition_point(|event| event.sequence <= sequence)..)
        .map(AsRef::as_ref)
}

/// The resource that an event is shown on. Refusals are told by `refusal`, for every kind alike.
pub fn subject_of(model::Event { note, .. }: &model::Event) -> Option<Key> {
    let named = |kind, name: &str| Some(Key { kind, namespace: None, name: name.to_owned() });
    match (&note.app, &note.cluster, &note.zone) {
        _ if note.kind == EventKind::Refused => None,
        (Some(app), ..) => Some(Key::of_app(app)),
        (_, Some(cluster), _) => named(Kind::ClusterMember, cluster.as_str()),
        (.., zone) => named(Kind::DNSZone, zone.as_ref()?.as_str()),
    }
}

/// The fleet's events about a resource after `sequence`.
pub fn since<'a>(fleet: &'a Fleet, key: &Key, sequence: u64) -> Vec<&'a model::Event> {
    let app = key.app_id();
    let is_about = |event: &&model::Event| event.note.app == app && subject_of(event).as_ref() == Some(key);
    after(fleet, sequence).filter(is_about).collect()
}

/// A refusal that the previous status did not already give.
pub fn refusal(object: &DynamicObject, outcome: &Outcome, previous: &GlobalAppStatus) -> Option<Notice> {
    let (Outcome::Invalid(message) | Outcome::Refused(message) | Outcome::InUse(message)) = outcome else {
        return None;
    };
    let is_known =
        previous.common.conditions.iter().any(|old| old.kind == STALLED && old.message == *message);
    let id = format!("r{}", object.resource_version()?);
    (!is_known).then(|| Notice { id, kind: EventKind::Refused, message: message.clone() })
}

impl From<&model::Event> for Notice {
    fn from(event: &model::Event) -> Self {
        Self {
            id: format!("{:x}-{}", event.time.0, event.sequence),
            kind: event.note.kind,
            message: event.note.message.clone(),
        }
    }
}

impl Notice {
    pub fn regarding(self, key: &Key, object: &DynamicObject) -> Event {
        let stem = key.name[..key.name.floor_char_boundary(200)].trim_end_matches(['.', '-']);
        Event {
            metadata: ObjectMeta {
                name: Some(format!("{stem}.{}", self.id)),
                namespace: Some(key.namespace.as_deref().unwrap_or("default").to_owned()),
                ..ObjectMeta::default()
            },
            regarding: Some(ObjectReference {
                api_version: Some(API_VERSION.to_owned()),
                kind: Some(key.kind.name().to_owned()),
                namespace: key.namespace.clone(),
                name: Some(key.name.clone()),
                uid: object.uid(),
                ..ObjectReference::default()
            }),
            type_: Some(if self.kind.is_warning() { "Warning" } else { "Normal" }.to_owned()),
            reason: Some(self.kind.to_string()),
            action: Some("Reconcile".to_owned()),
            note: Some(bounded(self.message)),
            event_time: Some(MicroTime(Timestamp::now())),
            reporting_controller: Some("outrigger.dev/hub".to_owned()),
            reporting_instance: Some("outrigger-hub".to_owned()),
            ..Event::default()
        }
    }
}
