//! Who has been shut out. Agents keep a copy, so that hubs which are restored from an older backup let nobody back in.

use serde::{Deserialize, Serialize};

const MAX_REVOKED: usize = 1000;
/// Of a fingerprint's hexadecimal digits. Two keys that share them could only shut out the wrong one.
const KEPT_DIGITS: usize = 16;
const ADMIN: &str = "admin ";
const MAX_ENTRY_BYTES: usize = ADMIN.len() + 64;

/// The latest, oldest first: each the start of a key's fingerprint, or `admin NAME`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Revoked(Vec<String>);

fn shortened(fingerprint: &str) -> &str {
    fingerprint.get(..KEPT_DIGITS).unwrap_or(fingerprint)
}

impl Revoked {
    /// For a list from outside, which may be of any size.
    pub fn from_entries(mut entries: Vec<String>) -> Self {
        entries.retain(|entry| entry.len() <= MAX_ENTRY_BYTES);
        entries.truncate(MAX_REVOKED);
        Self(entries)
    }

    pub fn entries(&self) -> &[String] {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add_key(&mut self, fingerprint: &str) {
        self.add(shortened(fingerprint));
    }

    pub fn remove_key(&mut self, fingerprint: &str) {
        self.0.retain(|entry| entry != shortened(fingerprint));
    }

    pub fn has_key(&self, fingerprint: &str) -> bool {
        self.0.iter().any(|entry| entry == shortened(fingerprint))
    }

    /// One that `outrigger init` made, whose key the hubs may never have seen.
    pub fn add_admin(&mut self, name: &str) {
        self.add(&format!("{ADMIN}{name}"));
    }

    pub fn admins(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|entry| entry.strip_prefix(ADMIN))
    }

    pub fn merge(&mut self, other: &Self) {
        other.0.iter().for_each(|entry| self.add(entry));
    }

    fn add(&mut self, entry: &str) {
        if !self.0.iter().any(|held| held == entry) {
            self.0.push(entry.to_owned());
        }
        if self.0.len() > MAX_REVOKED {
            self.0.remove(0);
        }
    }
}
