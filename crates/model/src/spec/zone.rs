//! A domain: its name servers, who may have names in it, where its clients are, and where it is copied to.

use std::net::IpAddr;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use crate::{AppId, Hostname, Region, RevisionId, Sealed, ZoneName, host_matches, is_default};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Zone {
    pub domain: Hostname,
    /// The first is the SOA's primary. With none, the zone names `ns.DOMAIN`.
    pub name_servers: Vec<NameServer>,
    /// With none, any app may have any name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub grants: Vec<Grant>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub areas: Vec<Area>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub publishers: Vec<Publisher>,
}

impl Zone {
    pub fn new(domain: Hostname) -> Self {
        let (name_servers, grants, areas, publishers) = Default::default();
        Self { domain, name_servers, grants, areas, publishers }
    }

    pub fn allows(&self, app: &AppId, hostname: &Hostname) -> bool {
        let covers = |grant: &Grant| {
            grant.namespaces.iter().any(|namespace| namespace == app.namespace())
                && grant.names.iter().any(|name| host_matches(name.as_str(), hostname.as_str()))
        };
        !self.is_name_server(hostname) && (self.grants.is_empty() || self.grants.iter().any(covers))
    }

    /// Each [`Publisher::id`], given the zone's own name.
    pub fn publisher_ids(&self, name: &ZoneName) -> impl Iterator<Item = String> {
        self.publishers.iter().map(move |publisher| publisher.id(name))
    }

    pub fn is_name_server(&self, hostname: &Hostname) -> bool {
        match self.name_servers.is_empty() {
            true => hostname.as_str().strip_prefix("ns.") == Some(self.domain.as_str()),
            false => self.name_servers.iter().any(|server| server.hostname == *hostname),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct NameServer {
    pub hostname: Hostname,
    /// Glue, for a name inside the zone.
    pub addresses: Vec<IpAddr>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    pub namespaces: Vec<String>,
    /// A wildcard grants every name below it, at any depth.
    pub names: Vec<Hostname>,
}

/// Some clients, and the regions that are nearest to them, in order. A network outranks a country, and that
/// a continent.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Area {
    pub networks: Vec<IpNet>,
    pub countries: Vec<String>,
    pub continents: Vec<String>,
    pub regions: Vec<Region>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Publisher {
    pub name: String,
    pub target: PublisherTarget,
}

impl Publisher {
    pub fn id(&self, zone: &ZoneName) -> String {
        format!("{zone}/{}", self.name)
    }
}

/// Each server is a `host:port`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum PublisherTarget {
    Rfc2136 {
        server: String,
        /// The zone as that server has it: the domain, or a name above it.
        zone: Hostname,
        key_name: String,
        algorithm: String,
        secret: Secret,
    },
    Endpoints {
        namespace: String,
        confirm_at: Vec<String>,
    },
}

/// A TSIG key's secret, on its way from the source to the log.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Secret {
    /// Read from the source, or not yet. It cannot be serialized.
    #[serde(skip)]
    Plain(Sealed),
    Sealed {
        id: RevisionId,
        bytes: Sealed,
    },
}

pub fn denial(route: usize, hostname: &Hostname, zone: &ZoneName) -> String {
    format!(
        "spec.routes[{route}].hostname: DNSZone {zone} does not grant {hostname} to this namespace; see its spec.grants, which never cover a name server"
    )
}
