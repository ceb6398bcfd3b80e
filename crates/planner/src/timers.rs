//! The waits in progress. They live in the leader's memory, on its monotonic clock, so a new leader
//! starts each again: an election can lengthen a wait and never shorten it.

use std::{collections::BTreeMap, time::Duration};

use outrigger_model::{
    ClusterName, FencingToken, FewMap, Hook, HookEpoch, Moment, Purpose, RevisionId, Traffic, WallTime,
};

use crate::requeue::Clock;

#[derive(Debug, Default)]
pub struct AppTimers {
    pub sites: FewMap<ClusterName, SiteTimers>,
    pub unplaced: Since,
    /// The edit that lowered the TTL, and since when every hub has had it.
    pub former_ttl: (u64, Since),
    /// The order's id and step, and when that was first seen.
    pub order: Option<((u64, Purpose), Moment)>,
    /// How long the order has waited for hooks and fencing, and the last round in which it did.
    pub order_held: (Duration, Option<Moment>),
    /// A hook of a planned move of the writer is failing.
    pub move_failing: Since,
    /// When a planned move was last given up for that.
    pub move_given_up: Option<Moment>,
    pub cron: CronTimers,
    /// No traffic is moving.
    pub calm: Since,
    /// A migration has passed, and the app is not reconnected yet.
    pub rolling_out: Since,
    /// The fencing token whose revocation is committed, and when that was first seen.
    pub revoked: Option<(FencingToken, Moment)>,
    /// Each run's epoch and whether it is running, and when that was first seen.
    pub hooks: BTreeMap<Hook, ((HookEpoch, bool), Moment)>,
    /// The sites that traffic is shifting to are verified, at its present step.
    pub shift: Since,
    pub trial: Option<((ClusterName, RevisionId), TrialTimers)>,
    pub route_edit: RouteEditTimers,
}

#[derive(Debug, Default)]
pub struct RouteEditTimers {
    pub passing: Since,
    pub failed: Since,
}

#[derive(Debug, Default)]
pub struct CronTimers {
    /// The owner is lost, by both clocks.
    pub lost: Since,
    pub lost_at: Option<WallTime>,
    /// The owner is no longer a site, and its agent is silent.
    pub disconnected: Since,
    /// The owner has suspended its CronJobs, and a Job that must not overlap with the next still runs.
    pub overlapping: Since,
    pub late: Since,
    /// The app is new, and has had no owner yet.
    pub new: Since,
}

impl CronTimers {
    pub fn start_handover_afresh(&mut self) {
        *self = Self { late: self.late, new: self.new, ..Self::default() };
    }
}

#[derive(Debug, Default)]
pub struct TrialTimers {
    pub heard: Since,
    pub resizing: Since,
    pub lost: Since,
    pub well: Since,
    pub failing: Since,
}

#[derive(Debug, Default)]
pub struct SiteTimers {
    pub starting: Since,
    pub disconnected: Since,
    pub healthy: Since,
    /// Healthy, with no vote against it.
    pub flawless: Since,
    pub no_endpoints: Since,
    pub not_serving: Since,
    pub draining: Since,
    /// As of the last round, no client has an answer that leads to it.
    pub has_drained: bool,
    /// Its update waits for its clients to leave.
    pub update_held: Option<((RevisionId, Traffic), Since)>,
    pub lacks_backends: Since,
    pub removed: Since,
    /// It is retiring, and a CronJob's Job runs there.
    pub running_jobs: Since,
    /// Down, for another reason than the plan gives.
    pub restated: Since,
    /// Time spent Unknown or Degraded since the last full recovery.
    pub troubled: Duration,
    pub last_troubled_at: Option<Moment>,
}

/// When a condition began to hold without a break.
#[derive(Debug, Default, Clone, Copy)]
pub struct Since(Option<Moment>);

impl Since {
    pub fn track(&mut self, holds: bool, now: Moment) -> Option<Moment> {
        self.0 = holds.then(|| self.0.unwrap_or(now));
        self.0
    }

    pub fn has_lasted(self, duration: Duration, clock: &Clock) -> bool {
        self.0.is_some_and(|since| clock.has_lasted(clock.now.since(since), duration))
    }

    pub fn has_held(&mut self, holds: bool, duration: Duration, clock: &Clock) -> bool {
        self.track(holds, clock.now);
        self.has_lasted(duration, clock)
    }
}

impl AppTimers {
    pub fn site(&mut self, cluster: &ClusterName) -> &mut SiteTimers {
        self.sites.get_or_insert_with(cluster.clone(), SiteTimers::default)
    }
}
