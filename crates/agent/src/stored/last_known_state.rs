//! Stores the last known state, which in a large cluster is more than one ConfigMap holds.
//!
//! A state that fits one record is stored there, as the first release does. A larger one is cut into parts, and that
//! record becomes their index. Parts go to whichever of two slots the index does not name, and the index is written
//! last, so a write that stops halfway leaves the earlier state whole.

#[cfg(test)]
mod tests;

use aws_lc_rs::digest::{SHA256, digest};
use outrigger_model::LastKnownState;
use serde::{Deserialize, Serialize};

use super::format::{DAMAGED, decode, decode_index, encode, encode_index};
use crate::record::{MAX_RECORD_BYTES, Record};
use crate::{
    member::{ApiError, Member},
    record::Slot,
};

/// With room to spare for an object's metadata under etcd's limit on a request.
const PART_BYTES: usize = 768 << 10;
/// Enough for the largest state that `encode` takes, even if it does not compress at all.
const MAX_PARTS: usize = 64;

#[derive(Serialize, Deserialize)]
struct Index {
    slot: Slot,
    parts: usize,
    /// Of the parts together, which are the text of a record.
    sha256: String,
}

pub struct LastKnownStateStore<'a> {
    member: &'a dyn Member,
    /// False once it is known that there are none, which spares a small cluster the search for them.
    may_have_parts: bool,
}

impl<'a> LastKnownStateStore<'a> {
    pub fn new(member: &'a dyn Member) -> Self {
        Self { member, may_have_parts: true }
    }

    pub async fn load(&self) -> Result<Option<LastKnownState>, ApiError> {
        let Some(mut text) = self.read(&Record::LastKnownState).await? else { return Ok(None) };
        if let Some(index) = decode_index(&text) {
            text = self.read_parts(&index).await?;
        }
        let decoded = aside(move || decode(&text)).await;
        decoded.map(Some).map_err(|error| self.failed("read", &Record::LastKnownState, error))
    }

    pub async fn store(&mut self, state: &LastKnownState) -> Result<(), ApiError> {
        let state = state.clone();
        let encoded = aside(move || encode(&state).map_err(|error| error.to_string())).await;
        let text = encoded.map_err(|error| self.failed("write", &Record::LastKnownState, error))?;
        if text.len() > MAX_RECORD_BYTES {
            self.may_have_parts = true;
            return self.write_parts(&text).await;
        }
        self.write(&Record::LastKnownState, text).await?;
        if self.may_have_parts {
            self.erase_parts(Slot::A).await?;
            self.erase_parts(Slot::B).await?;
            self.may_have_parts = false;
        }
        Ok(())
    }

    async fn read_parts(&self, index: &Index) -> Result<String, ApiError> {
        let mut text = String::new();
        for number in 0..index.parts.min(MAX_PARTS) {
            let record = Record::LastKnownStatePart(index.slot, number);
            let Some(part) = self.read(&record).await? else {
                return Err(self.failed("read", &record, ApiError::Rejected("it is missing".to_owned())));
            };
            text.push_str(&part);
        }
        if checksum(&text) != index.sha256 {
            return Err(self.failed("read", &Record::LastKnownState, ApiError::Rejected(DAMAGED.to_owned())));
        }
        Ok(text)
    }

    async fn write_parts(&self, text: &str) -> Result<(), ApiError> {
        // The index is read each time, since a write of it that seemed to fail may have landed.
        let current = self.read(&Record::LastKnownState).await?;
        let slot = match current.as_deref().and_then(decode_index) {
            Some(Index { slot: Slot::A, .. }) => Slot::B,
            _ => Slot::A,
        };
        let mut index = Index { slot, parts: 0, sha256: checksum(text) };
        let mut rest = text;
        while !rest.is_empty() {
            let (part, after) = rest.split_at(rest.floor_char_boundary(PART_BYTES));
            self.write(&Record::LastKnownStatePart(slot, index.parts), part.to_owned()).await?;
            index.parts += 1;
            rest = after;
        }
        let index = encode_index(&index).map_err(|error| ApiError::Rejected(error.to_string()))?;
        self.write(&Record::LastKnownState, index).await
    }

    /// The agent may not list ConfigMaps. Parts are written upwards and erased downwards, so they never have a gap.
    async fn erase_parts(&self, slot: Slot) -> Result<(), ApiError> {
        let mut count = 0;
        while count < MAX_PARTS && self.read(&Record::LastKnownStatePart(slot, count)).await?.is_some() {
            count += 1;
        }
        for number in (0..count).rev() {
            super::erase(self.member, &Record::LastKnownStatePart(slot, number)).await?;
        }
        Ok(())
    }

    async fn read(&self, record: &Record) -> Result<Option<String>, ApiError> {
        self.member.read_record(record).await.map_err(|error| self.failed("read", record, error))
    }

    async fn write(&self, record: &Record, text: String) -> Result<(), ApiError> {
        self.member.write_record(record, text).await.map_err(|error| self.failed("write", record, error))
    }

    fn failed(&self, verb: &str, record: &Record, error: ApiError) -> ApiError {
        error.about(format_args!("could not {verb} {}", self.member.describe_record(record)))
    }
}

fn checksum(text: &str) -> String {
    hex::encode(digest(&SHA256, text.as_bytes()))
}

/// Encoding or decoding a large state on the runtime's threads would hold up heartbeats and probes.
async fn aside<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, String> + Send + 'static,
) -> Result<T, ApiError> {
    match tokio::task::spawn_blocking(work).await {
        Ok(outcome) => outcome.map_err(ApiError::Rejected),
        Err(error) => Err(ApiError::Unavailable(error.to_string())),
    }
}
