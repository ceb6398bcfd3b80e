//! Names one resource, even one whose name the model would refuse.

use std::{fmt, sync::Arc};

use outrigger_api::Kind;
use outrigger_model::{App, AppId, Fleet, Subject};

/// Members sort before zones, and zones before apps.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub kind: Kind,
    pub namespace: Option<String>,
    pub name: String,
}

impl Key {
    pub fn of_app(id: &AppId) -> Self {
        Self { kind: Kind::GlobalApp, namespace: Some(id.namespace().to_owned()), name: id.name().to_owned() }
    }

    pub fn of_subject(subject: &Subject) -> Option<Self> {
        let (kind, path) = subject.0.split_once(' ')?;
        let (namespace, name) =
            path.split_once('/').map_or((None, path), |(first, rest)| (Some(first), rest));
        Some(Self {
            kind: Kind::named(kind)?,
            namespace: namespace.map(str::to_owned),
            name: name.to_owned(),
        })
    }

    pub fn subject(&self) -> Subject {
        match &self.namespace {
            Some(namespace) => Subject::new(self.kind.name(), format!("{namespace}/{}", self.name)),
            None => Subject::new(self.kind.name(), &self.name),
        }
    }

    pub fn app_id(&self) -> Option<AppId> {
        AppId::new(self.namespace.as_deref()?, &self.name).ok()
    }

    pub fn app<'a>(&self, fleet: &'a Fleet) -> Option<&'a Arc<App>> {
        fleet.apps.get(&self.app_id()?)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.subject().0)
    }
}
