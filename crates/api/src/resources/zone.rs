//! DNSZone.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Status, rules::DOTTED};

/// The domain and its name servers.
#[derive(Debug, Clone, CustomResource, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "outrigger.dev",
    version = "v1alpha1",
    kind = "DNSZone",
    status = "Status",
    category = "outrigger",
    doc = "A domain for which the hubs answer. Every route's hostname must lie in one.",
    printcolumn = r#"{"name": "Domain", "type": "string", "jsonPath": ".spec.domain"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct DNSZoneSpec {
    /// The domain that is delegated to the hubs, in lower case and with no final dot.
    #[schemars(length(max = 253), pattern(DOTTED))]
    pub domain: String,
    /// The zone's NS records; the first is the SOA's primary. With none, the zone names ns.DOMAIN.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 13))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["hostname"]))]
    pub name_servers: Vec<NameServer>,
}

/// One name server of the zone.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct NameServer {
    /// The server's name, as in the parent zone's delegation.
    #[schemars(length(max = 253), pattern(DOTTED))]
    pub hostname: String,
    /// The server's IP addresses, which are served as glue when its name is inside the zone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16), inner(length(max = 45), pattern("^[.:a-fA-F0-9]+$")))]
    pub addresses: Vec<String>,
}
