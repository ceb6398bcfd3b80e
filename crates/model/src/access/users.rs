//! Who may use the admin API, and for what.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use serde::{Deserialize, Serialize};

use crate::{AppId, ClusterName, Fleet, HoldKind, access::Revoked};

/// Of those that were added, and of the admins that `outrigger init` made.
pub const MAX_USERS: usize = 1000;

/// Each may do all that those before it may.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum UserRole {
    Viewer,
    Operator,
    Admin,
}

impl UserRole {
    pub const ALL: [Self; 3] = [Self::Viewer, Self::Operator, Self::Admin];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Viewer => "viewer",
            Self::Operator => "operator",
            Self::Admin => "admin",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rights {
    pub role: UserRole,
    /// With none, the whole fleet.
    pub namespaces: BTreeSet<String>,
}

impl Rights {
    pub const ALL: Self = Self { role: UserRole::Admin, namespaces: BTreeSet::new() };

    pub fn covers_fleet(&self) -> bool {
        self.namespaces.is_empty()
    }

    /// Whether they may act in that role on what all apps share.
    pub fn reach(&self, role: UserRole) -> bool {
        self.role >= role && self.covers_fleet()
    }

    pub fn covers(&self, app: &AppId) -> bool {
        self.covers_fleet() || self.namespaces.contains(app.namespace())
    }
}

impl fmt::Display for Rights {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.covers_fleet() {
            true => formatter.write_str(self.role.as_str()),
            false => write!(formatter, "{} in {}", self.role.as_str(), crate::listed(&self.namespaces)),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct User {
    pub rights: Rights,
    pub key_fingerprint: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Access {
    pub users: BTreeMap<String, User>,
    /// Of the admins that `outrigger init` made, who need no entry above.
    pub removed_admins: BTreeSet<String>,
    /// The key with which each of the others first called.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub admin_keys: BTreeMap<String, String>,
    /// The fleet's keys are being replaced, so having the CA's key makes nobody an admin.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub is_closed: bool,
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub revoked: Revoked,
}

impl Access {
    /// Whether an admin of this name, whose key is not on record, may call.
    pub fn admits_new_admin(&self, name: &str) -> bool {
        let is_taken = self.removed_admins.contains(name)
            || self.admin_keys.contains_key(name)
            || self.users.contains_key(name);
        !is_taken && !self.is_closed && self.admin_keys.len() < MAX_USERS
    }
}

/// `admin` for a new fleet, and `admin-` and a number from a recovery bundle.
pub fn is_made_by_init(user: &str) -> bool {
    let is_number =
        |text: &str| (1..=20).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit());
    user == "admin" || user.strip_prefix("admin-").is_some_and(is_number)
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum AccessChange {
    /// One that had the name before is shut out.
    AddUser(String, User),
    RemoveUser(String),
    /// Drops the agent's key and the cluster's tokens. Its sites stay.
    RevokeCluster(ClusterName),
    /// An admin whose certificate was made with the CA's key has called for the first time.
    RecordAdmin {
        name: String,
        key_fingerprint: String,
    },
}

impl Fleet {
    /// What someone with these rights is shown: nothing of the apps in other namespaces.
    pub fn narrowed_to(&self, rights: &Rights) -> Self {
        let mut fleet = self.clone();
        fleet.apps.retain(|id, _| rights.covers(id));
        fleet.retained.retain(|id, _| rights.covers(id));
        fleet.trail.events.clear();
        fleet.trail.acts = Default::default();
        fleet.holds.retain(|hold| match &hold.kind {
            HoldKind::Drain { sacrificed, .. } => sacrificed.iter().all(|app| rights.covers(app)),
            kind => kind.app().is_none_or(|app| rights.covers(app)),
        });
        fleet.refusals.retain(|subject, _| subject.app_id().is_some_and(|app| rights.covers(&app)));
        fleet
    }
}
