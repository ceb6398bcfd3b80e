//! The hubs' backup file: a line that names the format, a line of JSON, the sealed state, and the SHA-256 of
//! all that. The checksum finds damage without a key; the seal, which covers the header, finds a forgery.

use anyhow::{Context, Result, bail, ensure};
use aws_lc_rs::digest::{SHA256, SHA256_OUTPUT_LEN, digest};
use outrigger_model::{Epoch, Fleet, Sealed, WallTime};
use outrigger_wire::SealKey;
use serde::{Deserialize, Serialize};

use crate::seal::{Seal, gunzip};

const MAGIC: &[u8] = b"outrigger-backup ";
const FORMAT: u32 = 1;
/// As much as a hub takes in as a snapshot.
pub const MAX_BACKUP_BYTES: usize = 1 << 30;

#[derive(Serialize, Deserialize)]
struct Header {
    fleet: String,
    epoch: Epoch,
    time: WallTime,
}

pub struct Backup<'a> {
    pub epoch: Epoch,
    pub time: WallTime,
    pub checksum: String,
    fleet_name: String,
    header: &'a [u8],
    body: &'a [u8],
}

pub fn pack(seal: &Seal, fleet: &Fleet, time: WallTime) -> Result<Vec<u8>> {
    let header = serde_json::to_vec(&Header { fleet: seal.fleet_name(), epoch: fleet.epoch, time })?;
    let body = seal.seal(&seal.lasting_id(&header), &outrigger_state::encode_fleet(fleet))?;
    let mut bytes = [MAGIC, format!("{FORMAT}\n").as_bytes(), &header, b"\n", &body.0].concat();
    bytes.extend_from_slice(digest(&SHA256, &bytes).as_ref());
    Ok(bytes)
}

fn split_line(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    bytes.iter().position(|byte| *byte == b'\n').map(|end| (&bytes[..end], &bytes[end + 1..]))
}

impl<'a> Backup<'a> {
    /// Checks all that can be checked without the seal key.
    pub fn read(bytes: &'a [u8]) -> Result<Self> {
        const DAMAGED: &str = "it is cut short or damaged; use another copy, or an earlier backup";
        let rest = bytes.strip_prefix(MAGIC).context("it is not a backup from `outrigger hub backup`")?;
        let (format, rest) = split_line(rest).context(DAMAGED)?;
        let format: u32 = str::from_utf8(format).ok().and_then(|text| text.parse().ok()).context(DAMAGED)?;
        ensure!(
            format <= FORMAT,
            "it has format {format}, and this release reads up to {FORMAT}; run a newer release"
        );
        let (rest, checksum) = rest.split_last_chunk::<SHA256_OUTPUT_LEN>().context(DAMAGED)?;
        ensure!(digest(&SHA256, &bytes[..bytes.len() - checksum.len()]).as_ref() == checksum, DAMAGED);
        let (header, body) = split_line(rest).context(DAMAGED)?;
        let Header { fleet, epoch, time } = serde_json::from_slice(header).context(DAMAGED)?;
        Ok(Self { epoch, time, checksum: hex::encode(checksum), fleet_name: fleet, header, body })
    }

    pub fn open(&self, seal_keys: &[SealKey]) -> Result<Fleet> {
        let seal = Seal::new(seal_keys)?;
        ensure!(
            seal.fleet_name() == self.fleet_name,
            "it is another fleet's backup; it opens only with that fleet's recovery bundle"
        );
        let Ok(packed) = seal.open(&seal.lasting_id(self.header), &Sealed(self.body.into())) else {
            bail!(
                "it has been altered, or needs a newer recovery bundle; use another copy, or an earlier backup"
            )
        };
        Ok(outrigger_state::decode_fleet(&gunzip(&packed, MAX_BACKUP_BYTES)?)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: [u8; 32] = [1; 32];

    fn open(bytes: &[u8], key: &[u8; 32]) -> Result<Fleet, String> {
        Backup::read(bytes).and_then(|backup| backup.open(&[*key])).map_err(|error| error.to_string())
    }

    /// Its keys are throwaway. It holds a state of format 3.
    #[test]
    fn format_1_opens() {
        let fleet = open(include_bytes!("../fixtures/format-1.backup"), &[0xab; 32]).unwrap();
        assert_eq!((fleet.epoch.to_string().as_str(), fleet.apps.len()), ("1798314579.9026", 1));
        assert_eq!((fleet.security.access.users.len(), fleet.security.access.removed_admins.len()), (1, 1));
        assert!(fleet.rotation().is_some() && fleet.restored_from.is_some());
    }

    #[test]
    fn a_backup_opens_only_whole_and_with_its_key() {
        let fleet = Fleet { epoch: Epoch { incarnation: 7, index: 42 }, ..Fleet::default() };
        let good = pack(&Seal::new(&[KEY]).unwrap(), &fleet, WallTime(5)).unwrap();
        assert_eq!(open(&good, &KEY), Ok(fleet));
        assert!(open(&good, &[2; 32]).unwrap_err().contains("another fleet's"));
        for at in 0..good.len() {
            assert!(open(&good[..at], &KEY).is_err(), "cut at {at}");
            let mut flipped = good.clone();
            flipped[at] ^= 1;
            assert!(open(&flipped, &KEY).is_err(), "flipped at {at}");
        }

        let mut forged = good[..good.len() - SHA256_OUTPUT_LEN].to_vec();
        let at = forged.windows(3).position(|bytes| bytes == b":42").unwrap();
        forged[at + 1] = b'9';
        forged.extend_from_slice(digest(&SHA256, &forged).as_ref());
        assert!(open(&forged, &KEY).unwrap_err().contains("altered"));
        assert!(open(b"outrigger-backup 2\n", &KEY).unwrap_err().contains("run a newer release"));
    }
}
