//! Replacing the fleet's CA. Each step waits until every hub has taken the one before, so that any two can still talk.

use serde::{Deserialize, Serialize};

use crate::{Fleet, RevisionId, Sealed};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SealedAuthority {
    pub certificate_pem: String,
    pub key_id: RevisionId,
    pub key: Sealed,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trust {
    /// It signs for everyone but the hubs from the first step on.
    pub new: SealedAuthority,
    pub step: TrustStep,
    /// The log index of that step.
    pub since: u64,
    /// The log index at which the trusted CAs last changed.
    pub generation: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum TrustStep {
    /// Both are trusted, and the hubs show certificates from the old one.
    Announced {
        old: SealedAuthority,
    },
    /// Both are trusted, and the hubs show certificates from the new one.
    Switched {
        old_pem: String,
    },
    Done,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum TrustChange {
    Announce {
        old: SealedAuthority,
        new: SealedAuthority,
    },
    /// These two name the step that they follow, by its index.
    Switch {
        after: u64,
    },
    Retire {
        after: u64,
    },
}

/// Announces a CA as [`TrustChange::Announce`] does, after a theft. Its key is sealed with a new seal key.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyReplacement {
    pub old: SealedAuthority,
    pub new: SealedAuthority,
    /// The new one's id. Every hub has been given it, outside the log.
    pub seal_key: String,
    /// The name and the key of the one user who stays. The thief may have added any of the others.
    pub admin: (String, String),
}

impl Trust {
    pub fn trusted_pem(&self) -> String {
        let old = match &self.step {
            TrustStep::Announced { old } => &old.certificate_pem,
            TrustStep::Switched { old_pem } => old_pem,
            TrustStep::Done => "",
        };
        format!("{}{old}", self.new.certificate_pem)
    }

    pub fn signer_of_hubs(&self) -> &SealedAuthority {
        match &self.step {
            TrustStep::Announced { old } => old,
            _ => &self.new,
        }
    }
}

impl Fleet {
    /// The rotation that is under way.
    pub fn rotation(&self) -> Option<&Trust> {
        self.security.trust.as_deref().filter(|trust| trust.step != TrustStep::Done)
    }

    /// Rises whenever the trusted CAs change.
    pub fn trust_generation(&self) -> u64 {
        self.security.trust.as_ref().map_or(0, |trust| trust.generation)
    }
}
