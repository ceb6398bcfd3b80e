//! The join token: all that an agent needs to find the hubs, trust them, and prove that it was invited.

use std::{fmt, str::FromStr};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use outrigger_model::ClusterName;
use serde::{Deserialize, Serialize};

/// The digit is the format's version.
const PREFIX: &str = "outrigger1.";

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct JoinToken {
    pub cluster: ClusterName,
    pub secret: String,
    #[serde(rename = "ca")]
    pub ca_pem: String,
    /// Each as `HOST:PORT`.
    pub hubs: Vec<String>,
}

/// Never quotes the token, which is a secret.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum InvalidToken {
    #[error(
        "this is not a join token, which starts with `{PREFIX}`; get one with `outrigger cluster token NAME`"
    )]
    NotAToken,
    #[error(
        "the join token is cut short or damaged; copy it again, or get one with `outrigger cluster token NAME`"
    )]
    Damaged,
}

impl fmt::Display for JoinToken {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let json = serde_json::to_vec(self).map_err(|_| fmt::Error)?;
        write!(formatter, "{PREFIX}{}", URL_SAFE_NO_PAD.encode(json))
    }
}

impl fmt::Debug for JoinToken {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("JoinToken");
        fields.field("cluster", &self.cluster).field("hubs", &self.hubs).finish_non_exhaustive()
    }
}

impl FromStr for JoinToken {
    type Err = InvalidToken;

    fn from_str(text: &str) -> Result<Self, InvalidToken> {
        let encoded = text.trim().strip_prefix(PREFIX).ok_or(InvalidToken::NotAToken)?;
        let json = URL_SAFE_NO_PAD.decode(encoded).map_err(|_| InvalidToken::Damaged)?;
        serde_json::from_slice(&json)
            .ok()
            .filter(|token: &Self| !token.hubs.is_empty())
            .ok_or(InvalidToken::Damaged)
    }
}
