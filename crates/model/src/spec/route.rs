//! An app's DNS names: what serves each, and how that is checked.

use std::{collections::BTreeSet, net::IpAddr, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{Hostname, Region, Weight, is_default};

pub const HTTP_PORT: u16 = 80;
pub const HTTPS_PORT: u16 = 443;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Route {
    pub hostname: Hostname,
    pub backend: Backend,
    pub check: HealthCheck,
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub check_options: CheckOptions,
    pub ttl: Duration,
    /// Agents are not told of it.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub traffic: TrafficPolicy,
}

/// Which of the sites that take traffic are in an answer.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum TrafficPolicy {
    #[default]
    All,
    /// One site. The first weight that matches a cluster counts, and with none it weighs 1.
    Weighted(Vec<Weight>),
    /// Those of one region: the first that has any, in the order of the client's area and then of this list.
    Nearest(Vec<Region>),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Backend {
    /// A Service in the app's namespace, and one of its `port`s.
    Service { name: String, port: u16 },
    /// An Ingress in the app's namespace, and the port on which its controller takes clients.
    Ingress { name: String, port: u16 },
    /// A Gateway, which may be another's, and the port of one of its listeners.
    Gateway { namespace: String, name: String, port: u16 },
}

impl Backend {
    pub fn default_check(&self) -> (HealthCheck, CheckOptions) {
        match self {
            Self::Service { .. } => (HealthCheck::Tcp, CheckOptions::default()),
            Self::Ingress { port, .. } | Self::Gateway { port, .. } => HealthCheck::default_for_proxy(*port),
        }
    }
}

/// The Host and the SNI are the route's hostname, unless [`Routing::host`] or the options name another. Like the
/// kubelet's, TLS accepts any certificate.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum HealthCheck {
    Tcp,
    /// Passes on a status from 200 to 399.
    Http {
        path: String,
    },
    Https {
        path: String,
    },
    /// Passes when `grpc.health.v1.Health/Check` says SERVING.
    Grpc {
        service: String,
        tls: bool,
    },
}

impl HealthCheck {
    pub fn uses_tls(&self) -> bool {
        matches!(self, Self::Https { .. } | Self::Grpc { tls: true, .. })
    }

    /// For an Ingress or a Gateway on `port`. A shared proxy accepts connections whatever becomes of the app, and
    /// answers 5xx when it cannot reach it.
    pub fn default_for_proxy(port: u16) -> (Self, CheckOptions) {
        let path = "/".to_owned();
        let check = if port == HTTPS_PORT { Self::Https { path } } else { Self::Http { path } };
        (check, CheckOptions { statuses: vec![(200, 499)], ..CheckOptions::default() })
    }
}

/// Departures from what a [`HealthCheck`] does by default.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct CheckOptions {
    pub host: Option<Hostname>,
    pub port: Option<u16>,
    pub headers: Vec<(String, String)>,
    /// Each range includes both its ends.
    pub statuses: Vec<(u16, u16)>,
    /// PEM. The certificate must lead to one of these, and name the host.
    pub ca: Option<String>,
}

impl CheckOptions {
    pub fn accepts(&self, status: u16) -> bool {
        let ranges = if self.statuses.is_empty() { &[(200, 399)][..] } else { &self.statuses };
        ranges.iter().any(|(first, last)| (*first..=*last).contains(&status))
    }
}

/// Where clients reach one route of one site.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FrontDoor {
    pub addresses: BTreeSet<IpAddr>,
    pub port: u16,
    /// Where it is probed, if its check names a port of its own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub check_port: Option<u16>,
    /// What the site's own agent has found out. With `None`, the route's check is made just as it is written.
    #[serde(default, skip_serializing_if = "is_default")]
    pub serving: Option<Serving>,
}

impl FrontDoor {
    pub fn new(addresses: impl IntoIterator<Item = IpAddr>, port: u16) -> Self {
        Self { addresses: addresses.into_iter().collect(), port, check_port: None, serving: None }
    }

    /// No request is known that every UDP server answers, so such a front door is judged by its endpoints.
    pub fn is_probed(&self) -> bool {
        self.serving != Some(Serving::Udp)
    }
}

/// How a front door is served, where that changes how it is probed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Serving {
    Udp,
    /// A Service's load balancer, which may accept a connection or redirect to HTTPS with no pod behind it.
    LoadBalancer {
        has_https_port: bool,
    },
    /// An Ingress or a Gateway.
    Proxy(Box<Routing>),
}

/// A request that an Ingress or a Gateway passes on to the app.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Routing {
    /// The likeliest first. There are several where the objects leave the port or the protocol to the controller.
    pub listeners: Vec<Listener>,
    /// `None` if it serves the route's hostname.
    pub host: Option<Hostname>,
    pub path: String,
    /// The app also gets the requests for hosts that nobody has named.
    pub takes_any_host: bool,
}

impl Routing {
    pub const MAX_LISTENERS: usize = 3;
    const MAX_PATH_BYTES: usize = 1024;

    pub fn is_valid_path(path: &str) -> bool {
        path.len() <= Self::MAX_PATH_BYTES && is_url_path(path)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Listener {
    pub protocol: ListenerProtocol,
    pub port: u16,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ListenerProtocol {
    Http,
    Https,
    Tls,
    Tcp,
}

impl ListenerProtocol {
    /// As the Gateway API spells it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Http => "HTTP",
            Self::Https => "HTTPS",
            Self::Tls => "TLS",
            Self::Tcp => "TCP",
        }
    }

    pub fn parse(text: &str) -> Option<Self> {
        [Self::Http, Self::Https, Self::Tls, Self::Tcp].into_iter().find(|known| known.as_str() == text)
    }

    pub fn uses_tls(self) -> bool {
        matches!(self, Self::Https | Self::Tls)
    }
}

/// Whether a host of an Ingress or an HTTPRoute, which may start with `*.`, covers a name.
pub fn host_matches(host: &str, hostname: &str) -> bool {
    host.strip_prefix('*').map_or(host == hostname, |suffix| hostname.ends_with(suffix))
}

/// Whether it can go into a request line as it is. It may have a query.
pub fn is_url_path(path: &str) -> bool {
    let is_safe = |byte: u8| byte.is_ascii_alphanumeric() || b"-._~!$&'()*+,;=:@%/?".contains(&byte);
    path.starts_with('/') && path.bytes().all(is_safe)
}
