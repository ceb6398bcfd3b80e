//! A table, as it travels to DNS replicas and to the CLI.

use std::io::Read;

use anyhow::{Context, Result};
use aws_lc_rs::digest::{SHA256, digest};
use flate2::{Compression, read::GzDecoder, read::GzEncoder};
use outrigger_model::Epoch;
use outrigger_model::traffic::TrafficTable;

/// Unpacked. It holds about a million names.
pub const MAX_TABLE_BYTES: usize = 256 << 20;

/// Its bytes, and a digest of all but its epoch.
pub fn pack(table: &TrafficTable) -> Result<(Vec<u8>, Vec<u8>)> {
    let json = serde_json::to_vec(&(&table.zones, &table.records))?;
    let mut bytes = Vec::new();
    GzEncoder::new(&json[..], Compression::fast()).read_to_end(&mut bytes)?;
    Ok((bytes, digest(&SHA256, &json).as_ref().to_vec()))
}

pub fn unpack(bytes: &[u8], epoch: Epoch) -> Result<TrafficTable> {
    let mut json = Vec::new();
    GzDecoder::new(bytes).take(MAX_TABLE_BYTES as u64).read_to_end(&mut json)?;
    let (zones, records) =
        serde_json::from_slice(&json).context("cannot read the hub's records; is it a newer release?")?;
    Ok(TrafficTable { epoch, zones, records })
}
