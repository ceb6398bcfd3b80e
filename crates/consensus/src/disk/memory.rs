//! A stand-in for the redb file, for simulations that leave the disk alone. Its writes never fail or tear,
//! and cost next to nothing.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;

use super::tables::Group;
use crate::log::{Change, Log};

/// Clones share their contents, so one can outlive a node and start the next.
#[derive(Clone, Default)]
pub struct MemoryDisk(Arc<Mutex<Option<Group>>>);

impl MemoryDisk {
    pub(super) fn group(&self) -> MutexGuard<'_, Option<Group>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn write(&self, change: &Change, founding: Option<&Bytes>) {
        let founded = || Group { founding: founding.cloned().unwrap_or_default(), log: Log::default() };
        self.group().get_or_insert_with(founded).log.absorb(change.clone());
    }
}
