//! The log in memory: an exact copy of what the disk holds.
//!
//! Raft panics if a read fails, so it reads only from here, and a disk error can only come from a write.

use raft::{GetEntriesContext, RaftState, StorageError, eraftpb};

use crate::Config;
use crate::record::{self, Entry, HardState, Position, Snapshot};

#[derive(Clone, Default)]
pub struct Log {
    pub hard_state: HardState,
    pub snapshot: Snapshot,
    /// The place just before the first entry: at the snapshot, or before it when a tail was kept.
    pub base: Position,
    pub entries: Vec<Entry>,
}

/// One atomic write.
#[derive(Clone, Default)]
pub struct Change {
    pub hard_state: HardState,
    pub cut: Option<Cut>,
    /// These replace every entry from the first of them on.
    pub entries: Vec<Entry>,
}

/// A new snapshot, and the entries that go.
#[derive(Clone)]
pub enum Cut {
    /// Our own snapshot. Entries up to and including `base` go.
    Compact { snapshot: Snapshot, base: Position },
    /// The leader's snapshot. Every entry goes.
    Replace(Snapshot),
}

impl Log {
    pub fn last(&self) -> Position {
        self.entries.last().map_or(self.base, Entry::position)
    }

    pub fn term_at(&self, index: u64) -> Option<u64> {
        if index == self.base.index {
            return Some(self.base.term);
        }
        let offset = index.checked_sub(self.base.index + 1)?;
        self.entries.get(usize::try_from(offset).ok()?).map(|entry| entry.term)
    }

    /// The term that an entry which is not compacted will have once `change` is written.
    pub fn term_after(&self, change: &Change, index: u64) -> Option<u64> {
        if change.entries.first().is_some_and(|first| first.index <= index) {
            return change.entries.iter().find(|entry| entry.index == index).map(|entry| entry.term);
        }
        match &change.cut {
            Some(Cut::Replace(snapshot)) => (snapshot.index == index).then_some(snapshot.term),
            Some(Cut::Compact { .. }) | None => self.term_at(index),
        }
    }

    /// Whether the parts fit together as they do in any log that we wrote.
    pub fn is_consistent(&self) -> bool {
        record::follow(self.base, &self.entries)
            && self.term_at(self.snapshot.index) == Some(self.snapshot.term)
            && (self.snapshot.index..=self.last().index).contains(&self.hard_state.commit)
            && self.last().term <= self.hard_state.term
    }

    pub fn absorb(&mut self, change: Change) {
        self.hard_state = change.hard_state;
        match change.cut {
            Some(Cut::Compact { snapshot, base }) => {
                self.entries.retain(|entry| entry.index > base.index);
                (self.base, self.snapshot) = (base, snapshot);
            }
            Some(Cut::Replace(snapshot)) => {
                self.entries.clear();
                (self.base, self.snapshot) = (snapshot.position(), snapshot);
            }
            None => {}
        }
        if let Some(first) = change.entries.first() {
            self.entries.truncate(self.count_before(first.index));
            self.entries.extend(change.entries);
        }
    }

    /// The base to cut the log to after a snapshot at `applied`.
    pub fn base_after_snapshot(&self, applied: u64, config: &Config) -> Position {
        let mut tail_bytes = 0;
        let newest_first = self.entries[..self.count_before(applied + 1)].iter().rev();
        for (kept, entry) in (0..).zip(newest_first) {
            tail_bytes += entry.command.len() as u64;
            if kept >= config.snapshot_every / 4 || tail_bytes > config.snapshot_bytes / 4 {
                return entry.position();
            }
        }
        self.base
    }

    fn count_before(&self, index: u64) -> usize {
        self.entries.partition_point(|entry| entry.index < index)
    }
}

impl raft::Storage for Log {
    fn initial_state(&self) -> raft::Result<RaftState> {
        Ok(RaftState::new(self.hard_state.into(), self.snapshot.membership()))
    }

    fn entries(
        &self,
        low: u64,
        high: u64,
        max_size: impl Into<Option<u64>>,
        _: GetEntriesContext,
    ) -> raft::Result<Vec<eraftpb::Entry>> {
        if low <= self.base.index {
            return Err(StorageError::Compacted.into());
        }
        if low > high || high > self.last().index + 1 {
            return Err(StorageError::Unavailable.into());
        }
        let max_size = max_size.into().unwrap_or(u64::MAX);
        let mut size = 0;
        let fitting =
            self.entries[self.count_before(low)..self.count_before(high)].iter().take_while(|entry| {
                size += prost::Message::encoded_len(*entry) as u64;
                entry.index == low || size <= max_size
            });
        Ok(fitting.map(eraftpb::Entry::from).collect())
    }

    fn term(&self, index: u64) -> raft::Result<u64> {
        let missing =
            if index < self.base.index { StorageError::Compacted } else { StorageError::Unavailable };
        self.term_at(index).ok_or(missing.into())
    }

    fn first_index(&self) -> raft::Result<u64> {
        Ok(self.base.index + 1)
    }

    fn last_index(&self) -> raft::Result<u64> {
        Ok(self.last().index)
    }

    fn snapshot(&self, _request_index: u64, _to: u64) -> raft::Result<eraftpb::Snapshot> {
        Ok((&self.snapshot).into())
    }
}
