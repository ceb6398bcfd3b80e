//! What users declare, checked and with defaults filled in.

use std::{collections::BTreeMap, net::IpAddr, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{ClusterName, Hostname, Region, timers};

pub const CLUSTER_LABEL: &str = "outrigger.dev/cluster";
pub const REGION_LABEL: &str = "outrigger.dev/region";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    pub region: Region,
    pub labels: BTreeMap<String, String>,
    /// IPs or hostnames: the front door for routes that report none.
    pub addresses: Vec<String>,
    /// Apps in these namespaces may write cluster-scoped objects and other namespaces.
    pub trusted_namespaces: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Zone {
    pub domain: Hostname,
    /// The first is the SOA's primary. With none, the zone names `ns.DOMAIN`.
    pub name_servers: Vec<NameServer>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct NameServer {
    pub hostname: Hostname,
    /// Glue, for a name inside the zone.
    pub addresses: Vec<IpAddr>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct AppSpec {
    pub placement: Placement,
    pub routes: Vec<Route>,
    pub failover: Failover,
}

impl AppSpec {
    /// None with no route.
    pub fn longest_ttl(&self) -> Option<Duration> {
        self.routes.iter().map(|route| route.ttl).max()
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Placement {
    /// All must hold.
    pub selector: Vec<Requirement>,
    pub prefer: Vec<ClusterName>,
    pub active: ActiveCount,
    pub standby: u32,
}

impl Default for Placement {
    fn default() -> Self {
        Self { selector: Vec::new(), prefer: Vec::new(), active: ActiveCount::Exactly(1), standby: 1 }
    }
}

impl Placement {
    pub fn selects(&self, name: &ClusterName, member: &Member) -> bool {
        self.selector.iter().all(|requirement| {
            let value = match requirement.key.as_str() {
                CLUSTER_LABEL => Some(name.as_str()),
                REGION_LABEL => Some(member.region.as_str()),
                key => member.labels.get(key).map(String::as_str),
            };
            let is_listed = |values: &[String]| values.iter().any(|listed| Some(listed.as_str()) == value);
            match &requirement.test {
                LabelTest::In(values) => is_listed(values),
                LabelTest::NotIn(values) => !is_listed(values),
                LabelTest::Exists => value.is_some(),
                LabelTest::DoesNotExist => value.is_none(),
            }
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ActiveCount {
    Exactly(u32),
    All,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Requirement {
    pub key: String,
    pub test: LabelTest,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum LabelTest {
    In(Vec<String>),
    NotIn(Vec<String>),
    Exists,
    DoesNotExist,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Route {
    pub hostname: Hostname,
    pub backend: Backend,
    pub check: HealthCheck,
    pub ttl: Duration,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Backend {
    /// A Service in the app's namespace, and one of its `port`s.
    Service { name: String, port: u16 },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum HealthCheck {
    Tcp,
    /// Passes on a status from 200 to 399. The route's hostname is the Host.
    Http {
        path: String,
    },
    /// The same over TLS, with the hostname as SNI. Like the kubelet, it accepts any certificate.
    Https {
        path: String,
    },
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
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum FailoverMode {
    Automatic,
    /// Traffic leaves a failed site only on an operator's order.
    Manual,
}
