//! The stored form of commands and snapshots: one byte for the format's version, then JSON.
//! A snapshot's JSON is in an LZ4 frame from format 4 on.

use std::io::{BufWriter, Read};

use lz4_flex::frame::{BlockSize, FrameDecoder, FrameEncoder, FrameInfo};
use outrigger_model::{Decision, Fleet};
use serde::{Serialize, de::DeserializeOwned};

use crate::{AdminChange, Change, Command, upgrade::above_first_level};

/// Each format only adds fields and variants to the one before, so all are read alike.
/// This one is written only once the feature level has risen. The first release stops when it meets it.
pub const FORMAT: u8 = 5;
pub const ADMIN_CHANGE_FORMAT: u8 = 3;
/// Of most commands, and of the first release's snapshots of small fleets.
const PLAIN_FORMAT: u8 = 2;
/// A snapshot of format 3, compressed. A hub holds several copies while it writes one.
const PACKED_FORMAT: u8 = 4;

const MAX_UNPACKED_BYTES: u64 = 4 << 30;
/// Well over the size of any change of hubs.
const MAX_HUB_CHANGE_BYTES: usize = 16 << 10;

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
    let is_new = |decision: &Decision| decision.plan.data.is_some() || decision.plan.cron.is_some();
    let format =
        match &command.change {
            Change::FinishUpgrade(_) => FORMAT,
            Change::Decide { decisions, .. } if decisions.iter().any(is_new) => FORMAT,
            change if above_first_level(change).is_some() => FORMAT,
            Change::AdminChange {
                admin_change: AdminChange::LastKnownState(_, last_known_state), ..
            } if !last_known_state.revoked.is_empty() => FORMAT,
            Change::AdminChange { .. } => ADMIN_CHANGE_FORMAT,
            _ => PLAIN_FORMAT,
        };
    encode(format, command)
}

/// Quick enough to ask of every command.
pub fn is_about_hubs(command: &[u8]) -> bool {
    let is_it = |command: Command| {
        matches!(command.change, Change::AdminChange { admin_change: AdminChange::Hubs(_), .. })
    };
    command.first() == Some(&ADMIN_CHANGE_FORMAT)
        && command.len() <= MAX_HUB_CHANGE_BYTES
        && decode_command(command).is_ok_and(is_it)
}

pub fn decode_command(bytes: &[u8]) -> Result<Command, FormatError> {
    decode(bytes)
}

pub fn encode_fleet(fleet: &Fleet) -> Vec<u8> {
    let format = if fleet.keeps_data() { FORMAT } else { PACKED_FORMAT };
    let blocks = FrameInfo::new().block_size(BlockSize::Max256KB);
    let mut frame = FrameEncoder::with_frame_info(blocks, vec![format]);
    serde_json::to_writer(BufWriter::new(&mut frame), fleet)
        .expect("every map in the model is keyed by text");
    let mut packed = frame.finish().expect("writing to memory cannot fail");
    packed.shrink_to_fit();
    packed
}

pub fn decode_fleet(bytes: &[u8]) -> Result<Fleet, FormatError> {
    let mut fleet: Fleet = match bytes.split_first() {
        Some((PACKED_FORMAT..=FORMAT, frame)) => {
            let mut json = Vec::new();
            (FrameDecoder::new(frame).take(MAX_UNPACKED_BYTES).read_to_end(&mut json))
                .map_err(serde_json::Error::io)
                .and_then(|_| serde_json::from_slice(&json))
                .map_err(FormatError::Damaged)?
        }
        _ => decode(bytes)?,
    };
    fleet.index_apps();
    Ok(fleet)
}

fn encode(format: u8, value: &impl Serialize) -> Vec<u8> {
    let mut bytes = vec![format];
    serde_json::to_writer(&mut bytes, value).expect("every map in the model is keyed by text");
    // It stays in the raft log's memory until the next snapshot.
    bytes.shrink_to_fit();
    bytes
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, FormatError> {
    match bytes.split_first() {
        Some((PLAIN_FORMAT..=ADMIN_CHANGE_FORMAT | &FORMAT, json)) => {
            serde_json::from_slice(json).map_err(FormatError::Damaged)
        }
        Some((&newer, _)) if newer > FORMAT => Err(FormatError::Newer(newer)),
        _ => Err(FormatError::Unversioned),
    }
}
