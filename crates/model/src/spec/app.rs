//! A GlobalApp, checked and with defaults filled in.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{BackupPolicy, DataKind, Hook, HookSpec, Placement, RolloutPolicy, Route, SingleWriter, timers};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct AppSpec {
    pub placement: Placement,
    pub routes: Vec<Route>,
    pub failover: Failover,
    #[serde(default)]
    pub rollout: RolloutPolicy,
    /// The higher gets room first.
    #[serde(default)]
    pub priority: i32,
    #[serde(rename = "conduct", default)]
    pub apply_policy: ApplyPolicy,
    /// Deleting the app leaves its objects in the members.
    #[serde(default)]
    pub orphans: bool,
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub single_writer: Option<SingleWriter>,
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub hooks: BTreeMap<Hook, HookSpec>,
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub backups: BackupPolicy,
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub data: Option<DataKind>,
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub max_lag: Option<Duration>,
}

/// The label of a Namespace that names the Pod Security level which Kubernetes enforces there.
pub const POD_SECURITY_LABEL: &str = "pod-security.kubernetes.io/enforce";

/// How agents behave when they write an app's objects.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ApplyPolicy {
    /// In the app's namespace. Agents write as this account, and not as themselves.
    pub service_account: Option<String>,
    /// They take over objects that exist and are no other app's.
    pub adopts: bool,
    /// They write nothing.
    pub is_suspended: bool,
    /// The app's namespace in the source enforces the Pod Security level `restricted`.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub is_restricted: bool,
    /// How long they keep an object that has left the app.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub prune_delay: Duration,
}

impl AppSpec {
    /// A suspended app may not be written to, so it is left running too.
    pub fn outlives_deletion(&self) -> bool {
        self.orphans || self.apply_policy.is_suspended
    }

    /// None with no route.
    pub fn longest_ttl(&self) -> Option<Duration> {
        self.routes.iter().map(|route| route.ttl).max()
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failover {
    pub mode: FailoverMode,
    pub tolerate: Duration,
    pub start_timeout: Duration,
    pub drain: Duration,
    #[serde(default)]
    pub failback: Failback,
    #[serde(default = "default_failback_after")]
    pub failback_after: Duration,
    #[serde(default)]
    pub probe: ProbeTiming,
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub shift: ShiftPolicy,
}

/// How a failback or a drain moves traffic. With no steps, all at once.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ShiftPolicy {
    /// Rising percentages, each below 100.
    pub steps: Vec<u32>,
    /// How long the new sites must stay verified at each.
    pub interval: Duration,
}

fn default_failback_after() -> Duration {
    timers::FAILBACK_AFTER
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Failback {
    #[default]
    Manual,
    /// Traffic returns to a home cluster that has been healthy for `failback_after` without a break.
    Automatic,
}

/// How an app's front doors are probed. `timeout` is at most `interval`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProbeTiming {
    pub interval: Duration,
    pub timeout: Duration,
    /// How many in a row must fail.
    pub failures: u32,
}

impl Default for ProbeTiming {
    fn default() -> Self {
        Self {
            interval: timers::PROBE_INTERVAL,
            timeout: timers::PROBE_TIMEOUT,
            failures: timers::PROBE_FAILURES,
        }
    }
}

impl Default for Failover {
    fn default() -> Self {
        Self {
            mode: FailoverMode::Automatic,
            tolerate: timers::TOLERATE,
            start_timeout: timers::START_TIMEOUT,
            drain: timers::DRAIN,
            failback: Failback::default(),
            failback_after: timers::FAILBACK_AFTER,
            probe: ProbeTiming::default(),
            shift: ShiftPolicy::default(),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum FailoverMode {
    Automatic,
    /// Traffic leaves a failed site only on an operator's order.
    Manual,
}
