//! The seal keys that one hub has: those of its identity file, and those that `hub replace-keys` has given it since.
//!
//! The later ones never enter the log, which a former hub could open. They are in a file that only this hub's own
//! identity opens, as a sealed revision whose content is the keys, one after another.

use std::{
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use anyhow::{Context, Result, ensure};
use aws_lc_rs::digest::{SHA256, digest};
use outrigger_model::{Fleet, Sealed};
use outrigger_wire::{HubIdentity, SealKey, seal_key_id};
use tokio::sync::watch;

use crate::{files::write_whole, seal::Seal};

const FILE: &str = "seal-keys";
const MAX_KEYS: usize = 64;

pub struct SealKeys {
    dir: PathBuf,
    of_file: Seal,
    /// Oldest first. It stays locked while the file is written.
    keys: Mutex<Vec<SealKey>>,
    seal: watch::Sender<Seal>,
}

impl SealKeys {
    pub fn open(dir: &Path, identity: &HubIdentity) -> Result<Self> {
        let own_key = digest(&SHA256, identity.credentials.key_pem.as_bytes());
        let of_file = Seal::new(&[own_key.as_ref().try_into()?])?;
        let (path, mut keys) = (dir.join(FILE), identity.seal_keys.clone());
        let sealed = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            read => Some(Sealed(read.with_context(|| format!("cannot read {}", path.display()))?.into())),
        };
        let id = of_file.lasting_id(FILE.as_bytes());
        // A file that does not open was an earlier identity's, and a new identity has the keys itself.
        let stored =
            sealed.and_then(|sealed| of_file.open_plain(&id, &sealed, MAX_KEYS * size_of::<SealKey>()).ok());
        for key in stored.unwrap_or_default().as_chunks().0 {
            if !keys.contains(key) {
                keys.push(*key);
            }
        }
        Ok(Self {
            dir: dir.to_owned(),
            of_file,
            seal: watch::Sender::new(Seal::new(&keys)?),
            keys: Mutex::new(keys),
        })
    }

    pub fn seal_for(&self, fleet: &Fleet) -> Seal {
        self.seal.borrow().using(fleet.security.seal_key.as_deref())
    }

    pub fn has(&self, id: &str) -> bool {
        self.seal.borrow().using(Some(id)).has_key_in_use()
    }

    /// Blocks on the disk.
    pub fn store(&self, key: SealKey, fleet: &Fleet) -> Result<()> {
        let mut keys = self.keys.lock().unwrap_or_else(PoisonError::into_inner);
        if keys.len() == MAX_KEYS {
            // Those after the one in use are from tries that were given up.
            let is_in_use =
                |held: &SealKey| fleet.security.seal_key.as_ref().is_none_or(|id| *id == seal_key_id(held));
            let used = keys.iter().position(is_in_use).map_or(MAX_KEYS, |at| at + 1);
            keys.truncate(used);
        }
        ensure!(keys.len() < MAX_KEYS, "this hub has {MAX_KEYS} seal keys already");
        let all = [keys.as_slice(), &[key]].concat();
        let sealed = self.of_file.seal(&self.of_file.lasting_id(FILE.as_bytes()), all.as_flattened())?;
        write_whole(&self.dir, ".seal-keys.draft", FILE, &sealed.0).context("cannot store the seal key")?;
        self.seal.send_replace(Seal::new(&all)?);
        *keys = all;
        Ok(())
    }
}
