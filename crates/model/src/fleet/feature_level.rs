//! What the fleet may use. Hubs and agents of an earlier release stop at, or silently drop, what they do not know.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{AppSpec, Fleet, Member, RevisionId};

/// It is replicated, rises only on `hub finish-upgrade`, and never falls.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct FeatureLevel(u32);

impl FeatureLevel {
    /// The first release, which has no notion of a level.
    pub const FIRST: Self = Self(1);
    /// Apps stay with their data, and a CronJob runs in one site.
    pub const KEEPS_DATA: Self = Self(2);
    pub const NEWEST: Self = Self::KEEPS_DATA;

    /// The first release sends none, which protobuf reads as 0.
    pub fn from_wire(number: u32) -> Self {
        Self(number).max(Self::FIRST)
    }

    pub fn number(self) -> u32 {
        self.0
    }
}

impl Default for FeatureLevel {
    fn default() -> Self {
        Self::FIRST
    }
}

impl fmt::Display for FeatureLevel {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl Fleet {
    /// See [`crate::session::SiteCopy::is_strict`].
    pub fn is_strict(&self, revision: &RevisionId) -> bool {
        let contents = self.footprints.get(revision).and_then(|footprint| footprint.contents.as_ref());
        // Restored hubs may lack a revision, which then is newer than their backup, and so than the upgrade.
        self.keeps_data() && contents.is_none_or(|contents| !contents.predates_upgrade)
    }
}

impl AppSpec {
    /// A field that is set, and that needs [`FeatureLevel::KEEPS_DATA`].
    pub fn field_above_first_level(&self) -> Option<&'static str> {
        let fields = [
            ("spec.data", self.data.is_some()),
            ("spec.maxLag", self.max_lag.is_some()),
            ("spec.hooks.lag", self.hooks.contains_key(&crate::Hook::Lag)),
            ("spec.backups.maxAge", self.backups.max_age.is_some()),
        ];
        fields.into_iter().find_map(|(field, is_set)| is_set.then_some(field))
    }
}

impl Member {
    /// The same for a ClusterMember.
    pub fn field_above_first_level(&self) -> Option<&'static str> {
        if !self.allowed_namespaces.is_empty() {
            return Some("spec.allowedNamespaces");
        }
        (!self.probe_ranges.is_empty()).then_some("spec.probeRanges")
    }
}
