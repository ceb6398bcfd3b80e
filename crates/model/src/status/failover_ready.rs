//! Whether an app would outlive a region. `FailoverReady` and `whatif` both ask [`Fleet::blocker_of_loss`].

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{
    App, AppId, FailoverMode, Fleet, Health, Plan, Region,
    status::{Condition, FAILOVER_READY},
    traffic::{Pin, Pins},
};

/// Why clients would not be served as before, with nobody's help, if a region were lost.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blocker {
    pub kind: BlockerKind,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum BlockerKind {
    Blocked,
    /// Nothing is known to be wrong, but something could not be checked.
    Unknown,
    Suspended,
    Pinned,
    ManualMode,
    ManualFencing,
}

impl BlockerKind {
    /// The app's owner has chosen to have a person act, so it is nothing to alert about.
    pub const BY_CHOICE: [Self; 2] = [Self::ManualMode, Self::ManualFencing];

    /// The reason of the condition.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Blocked => "Blocked",
            Self::Unknown => "Unknown",
            Self::Suspended => "Suspended",
            Self::Pinned => "Pinned",
            Self::ManualMode => "ManualMode",
            Self::ManualFencing => "ManualFencing",
        }
    }

    pub fn because(self, message: impl Into<String>) -> Blocker {
        Blocker { kind: self, message: message.into() }
    }
}

/// Whether a false `FailoverReady` with this reason is only what the app has asked for.
pub fn is_manual_by_choice(reason: &str) -> bool {
    BlockerKind::BY_CHOICE.iter().any(|kind| kind.reason() == reason)
}

impl Blocker {
    pub fn blocked(message: impl Into<String>) -> Self {
        BlockerKind::Blocked.because(message)
    }
}

impl Plan {
    fn blocker_of_loss(&self, lost: &Region) -> Option<Blocker> {
        let of_first_level = || self.readiness.failover_blocker.clone().map(Blocker::blocked);
        self.readiness.blockers.get(lost).cloned().or_else(of_first_level)
    }

    pub fn has_failover_blocker(&self) -> bool {
        !self.readiness.blockers.is_empty() || self.readiness.failover_blocker.is_some()
    }
}

impl App {
    /// No site that clients are sent to is up, whatever may be lost next.
    pub fn is_down(&self) -> bool {
        self.plan
            .published()
            .all(|(_, site)| site.is_stopped() || matches!(site.health, Health::Down | Health::Starting))
    }
}

impl Fleet {
    pub(crate) fn failover_ready(&self, id: &AppId, app: &App, pins: &Pins) -> Condition {
        let Some(blocker) = self.failover_blocker(id, app, pins) else {
            let loss = app.plan.data.as_ref().and_then(|data| data.failover_loss.clone());
            let message = loss.unwrap_or_default();
            return Condition { kind: FAILOVER_READY, status: true, reason: "TargetAvailable", message };
        };
        Condition {
            kind: FAILOVER_READY,
            status: false,
            reason: blocker.kind.reason(),
            message: blocker.message,
        }
    }

    fn failover_blocker(&self, id: &AppId, app: &App, pins: &Pins) -> Option<Blocker> {
        if app.plan.sites.is_empty() {
            return Some(Blocker::blocked("the app has no site yet"));
        }
        if app.plan.published().next().is_none() {
            return Some(Blocker::blocked("no site is serving yet"));
        }
        let with_sites = app.plan.sites.values().map(|site| &site.region);
        let with_hubs = self.hubs.values().map(|hub| &hub.region);
        let regions = BTreeSet::from_iter(with_sites.chain(with_hubs));
        let blockers = regions.into_iter().filter_map(|lost| self.blocker_of_loss(id, app, lost, pins));
        // A choice must not hide a fault, which is an alert.
        blockers.min_by_key(|blocker| BlockerKind::BY_CHOICE.contains(&blocker.kind))
    }

    /// The planner has judged the targets. This adds what it does not see, or does not store.
    pub fn blocker_of_loss(&self, id: &AppId, app: &App, lost: &Region, pins: &Pins) -> Option<Blocker> {
        let serves_there = app.plan.published().any(|(_, site)| site.region == *lost);
        if !serves_there {
            // A writer with a lease stops when the hubs cannot renew it, wherever it runs.
            let has_lease = app.spec.single_writer.is_some_and(|writer| writer.lease.is_some());
            let of_quorum = if has_lease { self.quorum_blocker(lost) } else { None };
            return of_quorum
                .or_else(|| self.pin_blocker(app, pins, Some(lost)))
                .or_else(|| silence_blocker(app, lost));
        }
        app.plan
            .blocker_of_loss(lost)
            .or_else(|| self.quorum_blocker(lost))
            .or_else(|| self.name_blocker(id, app))
            .or_else(|| self.pin_blocker(app, pins, None))
            .or_else(|| manual_blocker(id, app))
            .or_else(|| app.is_down().then(|| Blocker::blocked("it is down already")))
    }

    fn quorum_blocker(&self, lost: &Region) -> Option<Blocker> {
        if self.quorum_survives(lost) {
            return None;
        }
        let remedy = match self.absent_hubs.first() {
            Some(hub) => format!("bring hub {hub} back"),
            None => "run hubs in three regions".to_owned(),
        };
        Some(Blocker::blocked(format!("losing {lost} would leave the hubs without a quorum; {remedy}")))
    }

    fn name_blocker(&self, id: &AppId, app: &App) -> Option<Blocker> {
        let (_, message) = self.unserved_name(id, app)?;
        Some(Blocker::blocked(message))
    }

    /// With `into`, only a pin that leads to the app's site in that region.
    fn pin_blocker(&self, app: &App, pins: &Pins, into: Option<&Region>) -> Option<Blocker> {
        let leads_into = |pin: &Pin, region: &Region| {
            let sites = app.plan.sites.values().filter(|site| site.region == *region);
            let mut doors = sites.flat_map(|site| site.front_doors.values());
            doors.any(|door| !door.addresses.is_disjoint(&pin.addresses))
        };
        let mut pinned = self.pinned_names(&app.spec, pins).0.into_iter();
        let (name, _) = pinned.find(|(_, pin)| into.is_none_or(|region| leads_into(pin, region)))?;
        let message =
            format!("{name} is pinned, and would not follow a failover; run `outrigger dns unpin {name}`");
        Some(BlockerKind::Pinned.because(message))
    }
}

/// A site of which nothing is known is given up after `tolerate`, so the app may be about to need its standby.
fn silence_blocker(app: &App, lost: &Region) -> Option<Blocker> {
    let (cluster, _) = app.plan.published().next()?;
    let are_all_unknown = app.plan.published().all(|(_, site)| site.health == Health::Unknown);
    let has_site_there = app.plan.sites.values().any(|site| site.region == *lost);
    if !are_all_unknown || !has_site_there {
        return None;
    }
    Some(BlockerKind::Unknown.because(format!(
        "nothing shows that {cluster} still serves, so the app may depend on its standby in {lost}; check that cluster's agent"
    )))
}

fn manual_blocker(id: &AppId, app: &App) -> Option<Blocker> {
    if app.spec.failover.mode == FailoverMode::Manual {
        return Some(BlockerKind::ManualMode.because(format!(
            "a target is ready, but spec.failover.mode is Manual, so a person must run `outrigger app failover {id} --from CLUSTER`"
        )));
    }
    if app.spec.single_writer.is_some_and(|writer| writer.lease.is_none()) {
        return Some(BlockerKind::ManualFencing.because(format!(
            "a target is ready, but fencing is Manual, so a person must run `outrigger app fence {id} CLUSTER`"
        )));
    }
    None
}
