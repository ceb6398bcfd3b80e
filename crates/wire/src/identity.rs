//! Who is on the other end of a connection. The URI name in a certificate is the only identity.

use std::fmt;

use aws_lc_rs::digest::{SHA256, digest};
use outrigger_model::access::{Access, Rights};
use outrigger_model::{ClusterName, HubName, ReplicaName};
use x509_parser::{extensions::GeneralName, parse_x509_certificate};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Identity {
    Hub(HubName),
    Agent(ClusterName),
    Replica(ReplicaName),
    /// An admin whose certificate was made with the CA's key, and whom the hubs put on record at the first call.
    Admin(String),
    /// A person or a tool, with the rights that the hubs have on record.
    User(String),
}

impl Identity {
    pub fn uri(&self) -> String {
        match self {
            Self::Hub(name) => format!("outrigger://hub/{name}"),
            Self::Agent(name) => format!("outrigger://agent/{name}"),
            Self::Replica(name) => format!("outrigger://dns/{name}"),
            Self::Admin(name) => format!("outrigger://user/admin/{name}"),
            Self::User(name) => format!("outrigger://user/{name}"),
        }
    }

    /// `None` also for a kind that this release does not know, which so gets no rights.
    pub fn from_uri(uri: &str) -> Option<Self> {
        match uri.strip_prefix("outrigger://")?.split('/').collect::<Vec<_>>()[..] {
            ["hub", name] => name.parse().ok().map(Self::Hub),
            ["agent", name] => name.parse().ok().map(Self::Agent),
            ["dns", name] => name.parse().ok().map(Self::Replica),
            ["user", "admin", name] if is_user_name(name) => Some(Self::Admin(name.to_owned())),
            ["user", name] if is_user_name(name) => Some(Self::User(name.to_owned())),
            _ => None,
        }
    }
}

fn is_user_name(name: &str) -> bool {
    (1..=64).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.@".contains(&byte))
}

/// As in the audit trail: `hub eu`, `agent eu-1`, `user admin`.
impl fmt::Display for Identity {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hub(name) => write!(formatter, "hub {name}"),
            Self::Agent(name) => write!(formatter, "agent {name}"),
            Self::Replica(name) => write!(formatter, "DNS replica {name}"),
            Self::Admin(name) | Self::User(name) => write!(formatter, "user {name}"),
        }
    }
}

/// What the handshake proved. Every request has one in its extensions; without a certificate it is empty.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Caller {
    pub identity: Option<Identity>,
    /// The SHA-256 of the public key, in hexadecimal.
    pub key_fingerprint: Option<String>,
}

impl Caller {
    /// `None` for anyone but a user who has not been removed.
    pub fn rights(&self, access: &Access) -> Option<Rights> {
        match self.identity.as_ref()? {
            Identity::Admin(name) => {
                let is_on_record = access.admin_keys.get(name).is_some_and(|key| self.has_key(key));
                (is_on_record || access.admits_new_admin(name)).then_some(Rights::ALL)
            }
            Identity::User(name) => {
                let user = access.users.get(name).filter(|user| self.has_key(&user.key_fingerprint))?;
                Some(user.rights.clone())
            }
            _ => None,
        }
    }

    pub fn has_key(&self, fingerprint: &str) -> bool {
        self.key_fingerprint.as_deref() == Some(fingerprint)
    }

    /// Reads a certificate that has already been verified.
    pub(crate) fn from_certificate(der: &[u8]) -> Self {
        let Ok((_, certificate)) = parse_x509_certificate(der) else { return Self::default() };
        let names = certificate.subject_alternative_name().ok().flatten();
        let identity =
            names.iter().flat_map(|names| &names.value.general_names).find_map(|name| match name {
                GeneralName::URI(uri) => Identity::from_uri(uri),
                _ => None,
            });
        let key_fingerprint = Some(fingerprint(&certificate.public_key().subject_public_key.data));
        Self { identity, key_fingerprint }
    }
}

pub(crate) fn fingerprint(public_key: &[u8]) -> String {
    hex::encode(digest(&SHA256, public_key))
}

/// One party's certificate and key, and the CAs that it trusts.
#[derive(Clone, PartialEq, Eq)]
pub struct Credentials {
    pub ca_pem: String,
    pub certificate_pem: String,
    pub key_pem: String,
}

impl Credentials {
    pub fn identity(&self) -> Option<Identity> {
        Caller::from_certificate(&crate::tls::certificate(&self.certificate_pem).ok()?).identity
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Credentials").finish_non_exhaustive()
    }
}
