//! The DNS names of a GlobalApp, and how each is checked.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rules::{DOTTED, LABEL, duration_from, exactly_one_of};

/// One DNS name, and the Service behind it.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Route {
    /// The name that clients resolve, inside a DNSZone's domain, in lower case and with no final dot.
    #[schemars(length(max = 253), pattern(DOTTED))]
    pub hostname: String,
    /// The Service that takes the traffic in each cluster.
    pub service: ServiceBackend,
    /// How other regions probe each site's front door. Default: a TCP connect.
    pub health_check: Option<HealthCheck>,
    /// How long resolvers may keep an answer, which adds to the time that a failover takes. Default: 5s.
    #[schemars(length(max = 32), extend("x-kubernetes-validations" = duration_from("1s")))]
    pub ttl: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ServiceBackend {
    /// The name of a Service in the app's namespace.
    #[schemars(length(max = 63), pattern(LABEL))]
    pub name: String,
    /// One of the Service's ports: its `port`, not its `targetPort` or `nodePort`.
    #[schemars(range(min = 1, max = 65535))]
    pub port: i32,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = exactly_one_of(&["tcp", "http", "https"])))]
pub struct HealthCheck {
    /// Passes when a connection opens. Write it as `tcp: {}`.
    pub tcp: Option<TcpCheck>,
    /// A GET with the route's hostname as Host. Passes on a status from 200 to 399.
    pub http: Option<HttpCheck>,
    /// The same over TLS, with the hostname as SNI. Like the kubelet, it accepts any certificate.
    pub https: Option<HttpCheck>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct TcpCheck {}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct HttpCheck {
    /// The path to request, with any query, percent-encoded. Default: /.
    #[schemars(length(max = 1024), pattern("^/[-a-zA-Z0-9._~!$&'()*+,;=:@%/?]*$"))]
    pub path: Option<String>,
}
