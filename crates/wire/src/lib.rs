//! How Outrigger's parts talk: the generated gRPC code, identities, mutual TLS, and the files and
//! tokens that carry credentials.

mod admin_client;
mod authority;
mod client;
mod codec;
mod convert;
mod event_stream;
mod files;
mod identity;
mod keyring;
mod pins;
mod renewal;
mod server;
mod severable;
mod table;
mod tls;
mod token;

use std::time::{SystemTime, UNIX_EPOCH};

use outrigger_model::WallTime;

pub use admin_client::{AdminClient, HubClient};
pub use authority::{
    CertificateAuthority, FILE_LIFETIME, LONG_LIFETIME, Signed, generate_key, signing_request,
};
pub use client::{anonymous_channel, channel, check_address, describe, replica_channel};
pub use convert::{
    InvalidMessage, read_contacts, read_last_known_apps, write_contacts, write_last_known_apps,
};
pub use event_stream::{EventStream, Streamed};
pub use files::{ClientConfig, HubIdentity, Recovery, SealKey, proof_of_bundle, seal_key_id};
pub use identity::{Caller, Credentials, Identity};
pub use keyring::Keyring;
pub use pins::{offered_pins, read_pins, write_pins};
pub use renewal::{Renewed, Validity, renew, renew_when_due};
pub use server::{Connection, accept};
pub use table::{MAX_TABLE_BYTES, pack, unpack};
pub use token::{InvalidToken, JoinToken};

/// Nested as the proto packages are, because generated code finds other packages by relative path.
mod generated {
    pub mod admin {
        pub mod v1 {
            tonic::include_proto!("outrigger.admin.v1");
        }
    }
    pub mod agent {
        pub mod v1 {
            tonic::include_proto!("outrigger.agent.v1");
        }
    }
    pub mod dns {
        pub mod v1 {
            tonic::include_proto!("outrigger.dns.v1");
        }
    }
    pub mod peer {
        pub mod v1 {
            tonic::include_proto!("outrigger.peer.v1");
        }
    }
}

pub use generated::{admin::v1 as admin, agent::v1 as agent, dns::v1 as dns, peer::v1 as peer};

/// For gRPC reflection.
pub const FILE_DESCRIPTOR_SET: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// The TLS name of every hub, so that a hub's address can change without a new certificate.
pub const SERVER_NAME: &str = "hub.outrigger.internal";

/// That of every DNS replica, none of which can so pass for a hub.
const REPLICA_SERVER_NAME: &str = "dns.outrigger.internal";

/// Names one write, so that the hubs can tell its retries from a new one.
pub fn request_id() -> String {
    hex::encode(rand::random::<[u8; 16]>())
}

pub fn wall_time() -> WallTime {
    let elapsed = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    WallTime(u64::try_from(elapsed.as_millis()).unwrap_or(u64::MAX))
}
