//! Time as a value that is handed in, and the default of every timer.

use std::{fmt, ops::Add, time::Duration};

use serde::{Deserialize, Serialize};

/// A reading of one process's monotonic clock. Never stored or sent.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment(pub Duration);

impl Moment {
    pub fn since(self, earlier: Moment) -> Duration {
        self.0.saturating_sub(earlier.0)
    }
}

impl Add<Duration> for Moment {
    type Output = Moment;

    fn add(self, duration: Duration) -> Moment {
        Moment(self.0.saturating_add(duration))
    }
}

/// Milliseconds since 1970, for what must outlast an election: schedules, expiry, and the age of a copy of data.
/// No verdict on a site's health depends on it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct WallTime(pub u64);

impl WallTime {
    pub fn since(self, earlier: WallTime) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }
}

/// RFC 3339, in UTC.
impl fmt::Display for WallTime {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time =
            i64::try_from(self.0).ok().and_then(|millis| jiff::Timestamp::from_millisecond(millis).ok());
        write!(formatter, "{:.0}", time.unwrap_or(jiff::Timestamp::MAX))
    }
}

pub mod timers {
    use std::time::Duration;

    /// Between a hub and an agent. Heartbeats are most of an idle hub's work.
    pub const HEARTBEAT: Duration = Duration::from_millis(900);
    /// How often a hub tells each other hub which agents it hears.
    pub const RELAY_INTERVAL: Duration = Duration::from_millis(500);
    /// An agent unheard for this long is silent, and its votes are stale. Above the time that three
    /// probes take, it would delay a failover that rests on one vote.
    pub const SILENCE: Duration = Duration::from_secs(3);
    /// How late a hub's heartbeat may be. Short enough for the agent to be back before that hub counts it as silent.
    pub const HUB_LATENESS: Duration = Duration::from_millis(1500);
    /// How long an agent waits for a hub to open a stream. Above the channel's own limit, whose error says more.
    pub const STREAM_OPEN: Duration = Duration::from_secs(3);
    /// When a hub frees a stream. Its agent counts as silent well before.
    pub const STREAM_IDLE: Duration = Duration::from_secs(10);
    /// Outlasts an election, and one more if that is tied.
    pub const COMMIT_DEADLINE: Duration = Duration::from_secs(5);
    pub const PROBE_INTERVAL: Duration = Duration::from_secs(1);
    pub const PROBE_TIMEOUT: Duration = Duration::from_secs(1);
    pub const PROBE_FAILURES: u32 = 3;
    /// How often a starting site is probed until it first passes. This is added to a cold start.
    pub const EAGER_PROBE_INTERVAL: Duration = Duration::from_millis(100);
    /// Long enough for every probe to be decided afresh. A restarted or thawed hub abstains this long.
    pub const DETECTION_WINDOW: Duration = Duration::from_secs(4);
    /// How long a new app waits for a preferred cluster that may have been declared along with it.
    pub const FIRST_PLACEMENT: Duration = Duration::from_secs(5);
    /// How long a starting site keeps its turn while its agent is unheard, unless traffic waits for it.
    /// Starting many pods can stall a small cluster's API server.
    pub const START_GRACE: Duration = Duration::from_secs(20);
    pub const NO_ENDPOINTS: Duration = Duration::from_secs(3);
    /// The unbroken health that clears Down and resets `tolerate`.
    pub const RECOVERY: Duration = Duration::from_secs(30);
    /// How long a DNS server may know of a newer epoch, and lack it, before it answers SERVFAIL.
    pub const DNS_LAG: Duration = Duration::from_secs(5);
    pub const TTL: Duration = Duration::from_secs(5);
    pub const DRAIN: Duration = Duration::from_secs(10);
    pub const TOLERATE: Duration = Duration::from_secs(60);
    pub const FAILBACK_AFTER: Duration = Duration::from_secs(300);
    pub const START_TIMEOUT: Duration = Duration::from_secs(300);
    /// Above `DETECTION_WINDOW`, so that a revision whose pods are ready and do not answer is found out.
    pub const SOAK: Duration = Duration::from_secs(10);
    pub const SHIFT_INTERVAL: Duration = Duration::from_secs(60);
    pub const ROLLOUT_TIMEOUT: Duration = Duration::from_secs(300);
    /// How long a site on trial must be failing, with its agent heard, before its revision is blamed.
    /// Above `SILENCE`, or the loss of its region would count.
    pub const BLAME: Duration = Duration::from_secs(10);
    /// How long sites stay sized for the load that was last seen, so that their autoscalers see it too.
    pub const LOAD_HOLD: Duration = Duration::from_secs(300);
    pub const LEASE: Duration = Duration::from_secs(30);
    pub const HOOK_TIMEOUT: Duration = Duration::from_secs(300);
    /// Beyond a hook's timeout, how long its agent has to end its pod and say so.
    pub const HOOK_GRACE: Duration = Duration::from_secs(60);
    /// The pause before a hook that holds something up is run again.
    pub const HOOK_RETRY: Duration = Duration::from_secs(10);
    /// The longest pause after a scheduled backup or a test restore that failed.
    pub const BACKUP_RETRY: Duration = Duration::from_secs(300);
    /// The same for an app with no good backup, which may have nothing to fail over with until it has one.
    pub const FIRST_BACKUP_RETRY: Duration = Duration::from_secs(60);
    /// For an app whose backups have no schedule.
    pub const MAX_BACKUP_AGE: Duration = Duration::from_secs(24 * 3600);
    pub const MAX_LAG: Duration = Duration::from_secs(30);
    /// Each run of the `lag` hook starts a pod.
    pub const SHORTEST_LAG_INTERVAL: Duration = Duration::from_secs(5);
    pub const LONGEST_LAG_INTERVAL: Duration = Duration::from_secs(60);
    /// Below `LAG_GRACE`, so that a run which hangs in one site does not let another site's answer expire.
    pub const LAG_HOOK_TIMEOUT: Duration = Duration::from_secs(20);
    /// Covers a run of the `lag` hook, and the detection of the writer's loss.
    pub const LAG_GRACE: Duration = Duration::from_secs(30);
}
