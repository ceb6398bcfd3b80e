//! What a source tells the hubs. `Objects` is how an app's manifests travel at each stage.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{AppId, AppSpec, ClusterName, Member, Zone, ZoneName};

/// The most that an app's objects may weigh as JSON.
pub const MAX_REVISION_BYTES: usize = 8 << 20;
/// Each takes a line in an inventory, which must fit a ConfigMap.
pub const MAX_OBJECTS: usize = 2000;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[allow(clippy::large_enum_variant, reason = "few exist at once, and most are apps")]
pub enum Declaration<Objects> {
    PutMember {
        name: ClusterName,
        member: Member,
    },
    /// Detaches the cluster. Its workloads stay.
    DeleteMember {
        name: ClusterName,
    },
    PutZone {
        name: ZoneName,
        zone: Zone,
    },
    DeleteZone {
        name: ZoneName,
    },
    PutApp {
        id: AppId,
        origin: Origin,
        spec: AppSpec,
        objects: Objects,
    },
    /// Starts the removal. The app leaves the fleet when its last site is gone. `uid` is the
    /// origin's, so that a late deletion spares a new app of the same name.
    DeleteApp {
        id: AppId,
        uid: String,
    },
    /// The app left the source without being deleted. It keeps running until it is put again.
    UnclaimApp {
        id: AppId,
    },
    /// An AppBackup, by its name and UID. A repeat changes nothing.
    RequestBackup {
        id: AppId,
        name: String,
        uid: String,
    },
    /// Records why the source's copy of something was not accepted, or with `None` forgets that.
    /// Putting or deleting the same subject forgets it too.
    Refuse {
        subject: Subject,
        message: Option<String>,
    },
}

impl<Objects> Declaration<Objects> {
    pub fn map_objects<Other>(self, convert: impl FnOnce(Objects) -> Other) -> Declaration<Other> {
        use Declaration::*;
        match self {
            PutApp { id, origin, spec, objects } => PutApp { id, origin, spec, objects: convert(objects) },
            PutMember { name, member } => PutMember { name, member },
            DeleteMember { name } => DeleteMember { name },
            PutZone { name, zone } => PutZone { name, zone },
            DeleteZone { name } => DeleteZone { name },
            DeleteApp { id, uid } => DeleteApp { id, uid },
            UnclaimApp { id } => UnclaimApp { id },
            RequestBackup { id, name, uid } => RequestBackup { id, name, uid },
            Refuse { subject, message } => Refuse { subject, message },
        }
    }
}

/// Which copy of a resource a spec was read from.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    pub uid: String,
    pub generation: i64,
}

/// Something that a source holds: `GlobalApp demo/web`, or `File apps/web.yaml`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Subject(pub String);

impl Subject {
    pub fn new(kind: &str, name: impl fmt::Display) -> Self {
        Self(format!("{kind} {name}"))
    }

    pub fn app(id: &AppId) -> Self {
        Self::new("GlobalApp", id)
    }

    /// The app that it names, if it is one.
    pub(crate) fn app_id(&self) -> Option<AppId> {
        self.0.strip_prefix("GlobalApp ")?.parse().ok()
    }

    pub fn member(name: &ClusterName) -> Self {
        Self::new("ClusterMember", name)
    }

    pub fn zone(name: &ZoneName) -> Self {
        Self::new("DNSZone", name)
    }
}
