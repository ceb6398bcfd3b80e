//! What a client would make of the certificate at a front door.

use std::collections::BTreeMap;

use crate::WallTime;

/// By the name that clients ask for in their handshake.
pub type Certificates = BTreeMap<String, Certificate>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Certificate {
    /// It is valid for the name that was asked for.
    pub names_host: bool,
    /// Its chain leads to a public authority, or to the `ca` of the route's check. Names and dates play no part.
    pub is_trusted: bool,
    /// The issuer of the last certificate in its chain.
    pub root_issuer: String,
    pub not_before: WallTime,
    /// The earliest in its chain.
    pub not_after: WallTime,
}
