//! What the steps of one app's planning hand on to each other.

use std::collections::BTreeSet;

use outrigger_model::{ClusterName, FewMap, Health, Moment, Shift, Site};

use crate::context::Context;

/// The sites of the plan being made.
#[derive(Default)]
pub struct Sites {
    pub all: FewMap<ClusterName, Site>,
    pub judgements: FewMap<ClusterName, Judgement>,
    /// Those that left DNS long enough ago for no client to be using them.
    pub drained: BTreeSet<ClusterName>,
    pub shift: Option<Shift>,
    pub handover: Option<Handover>,
}

impl Sites {
    pub fn judgement(&self, cluster: &ClusterName) -> Judgement {
        self.judgements.get(cluster).copied().unwrap_or_default()
    }

    pub fn is_verified(&self, cluster: &ClusterName) -> bool {
        self.judgement(cluster).verified
    }

    /// Verified, with its revision rolled out.
    pub fn is_well(&self, cluster: &ClusterName) -> bool {
        self.is_verified(cluster) && self.judgement(cluster).is_rolled_out
    }
}

#[derive(Debug, Default, Clone, Copy)]
pub struct Judgement {
    /// Shown to be serving just now. Traffic moves to no other site.
    pub verified: bool,
    /// The same, but it may not have recovered from a failure yet.
    pub is_serving: bool,
    /// Nothing shows that clients have stopped reaching it, so they may be writing to it.
    pub takes_clients: bool,
    /// Verified, and without a flaw for `failbackAfter`.
    pub proven: bool,
    /// Its agent says just now that its revision is rolled out.
    pub is_rolled_out: bool,
    /// And that in the shape that it was given.
    pub is_shaped: bool,
    /// It may be about to be found Down.
    pub is_in_doubt: bool,
    /// A region votes against it, or its agent says that it has no endpoints.
    pub has_evidence_against: bool,
    /// It is starting, and its agent is heard or has not been silent for long.
    pub keeps_its_turn: bool,
    /// It has not been shown serving for `tolerate`.
    pub is_past_tolerate: bool,
    /// It serves, but for `tolerate` one of its backends has had no endpoint.
    pub has_lacked_backends_too_long: bool,
    pub evidence_complete_at: Option<Moment>,
    pub removed: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Handover {
    pub from: ClusterName,
    pub to: ClusterName,
    /// Continues a sentence that starts with `from`.
    pub cause: String,
}

/// The clusters that placement has chosen.
#[derive(Debug, Default)]
pub struct Wanted {
    pub active: BTreeSet<ClusterName>,
    pub standby: BTreeSet<ClusterName>,
    /// How many sites should take traffic. More than `active` holds when clusters are lacking.
    pub active_count: usize,
    /// An active site would be left, if it did not have the data.
    pub stays_with_data: bool,
}

/// An operator has forced the drain of the app's last site, and there is still nowhere else for it.
pub fn is_given_up(context: &Context<'_>, sites: &Sites, wanted: &Wanted, cluster: &ClusterName) -> bool {
    let has_failed = |name| sites.all.get(name).is_some_and(|site| site.has_failed());
    context.inputs.fleet.is_sacrificed(context.id, cluster)
        && !wanted.active.contains(cluster)
        && wanted.active.iter().all(has_failed)
}

/// Whether a writer that has never served has failed, or its agent has been silent for too long.
pub fn has_failed_to_start(sites: &Sites, cluster: &ClusterName) -> bool {
    sites.all.get(cluster).is_none_or(|site| {
        site.has_failed() || (site.health == Health::Starting && !sites.judgement(cluster).keeps_its_turn)
    })
}
