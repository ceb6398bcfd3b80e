//! The stored form of commands and snapshots: one byte for the format's version, then JSON.

use outrigger_model::Fleet;
use serde::{Serialize, de::DeserializeOwned};

use crate::Command;

/// Format 2 only adds fields and variants to format 1, so both are read alike.
const FORMAT: u8 = 2;

#[derive(Debug, thiserror::Error)]
pub enum FormatError {
    #[error("it is in format {0}, and this release reads up to format {FORMAT}; run a newer release")]
    Newer(u8),
    #[error("it has no format version")]
    Unversioned,
    #[error("it is damaged: {0}")]
    Damaged(serde_json::Error),
}

pub fn encode_command(command: &Command) -> Vec<u8> {
    encode(command)
}

pub fn decode_command(bytes: &[u8]) -> Result<Command, FormatError> {
    decode(bytes)
}

pub fn encode_fleet(fleet: &Fleet) -> Vec<u8> {
    encode(fleet)
}

pub fn decode_fleet(bytes: &[u8]) -> Result<Fleet, FormatError> {
    decode(bytes)
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = vec![FORMAT];
    serde_json::to_writer(&mut bytes, value).expect("every map in the model is keyed by text");
    bytes
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, FormatError> {
    match bytes.split_first() {
        Some((1..=FORMAT, json)) => serde_json::from_slice(json).map_err(FormatError::Damaged),
        Some((&newer, _)) if newer > FORMAT => Err(FormatError::Newer(newer)),
        _ => Err(FormatError::Unversioned),
    }
}
