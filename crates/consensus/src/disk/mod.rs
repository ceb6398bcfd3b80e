//! A node's data folder: opening it safely, and founding a group in it.
//!
//! Every page is checked against its checksum at open, and nothing is read afterwards.

mod error;
mod memory;
mod overlay;
mod tables;

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::time::Instant;

use bytes::Bytes;
use prost::Message;
use redb::{Database, StorageBackend};

pub use self::error::DiskError;
pub use self::memory::MemoryDisk;
use self::overlay::Overlay;
use self::tables::{Contents, Group, Identity};
use crate::log::{Change, Cut, Log};
use crate::record::{HardState, Snapshot};

const FILE: &str = "raft.redb";
const UNFINISHED_FILE: &str = "raft.redb.new";
/// redb's default is 1 GiB, which would only hold a second copy of the log.
const CACHE_BYTES: usize = 4 << 20;
/// In milliseconds. Raft sends no heartbeat during a write.
const SLOW_WRITE: u128 = 500;
/// Node ids stay exact as JSON numbers.
const NODE_ID_LIMIT: u64 = 1 << 53;

pub struct Disk {
    writer: Writer,
    contents: Contents,
}

/// The open file, once its contents have been handed over.
pub(crate) struct Writer {
    path: PathBuf,
    store: Store,
    /// Declared last, so that it is released only after the database has closed.
    _folder_lock: Option<File>,
}

enum Store {
    File(Database),
    Memory(MemoryDisk),
}

impl Disk {
    /// Opens `dir`, or sets it up for `owner` with a new node id. A file that is refused is not changed.
    pub fn open(dir: &Path, owner: &str) -> Result<Self, DiskError> {
        let folder = lock_folder(dir)?;
        let path = dir.join(FILE);
        match File::open(&path) {
            Ok(file) => inspect(&path, file, owner)?,
            Err(error) if error.kind() == ErrorKind::NotFound => create(dir, &folder, owner)?,
            Err(error) => return Err(DiskError::io(&path, error)),
        }
        let database = builder().open(&path).map_err(|error| DiskError::opening(&path, error))?;
        let contents = read(&path, &database, owner)?;
        Ok(Self {
            writer: Writer { path, store: Store::File(database), _folder_lock: Some(folder) },
            contents,
        })
    }

    /// Opens a simulated disk. An empty one is set up with `node_id`.
    pub fn with_backend(backend: impl StorageBackend, owner: &str, node_id: u64) -> Result<Self, DiskError> {
        let path = PathBuf::from(FILE);
        let is_new = backend.len().map_err(|error| DiskError::io(&path, error))? == 0;
        let database =
            builder().create_with_backend(backend).map_err(|error| DiskError::opening(&path, error))?;
        if is_new {
            let identity = Identity { node_id, owner: owner.to_owned() };
            tables::create(&database, &identity).map_err(|error| write_error(&path, error))?;
        }
        let contents = read(&path, &database, owner)?;
        Ok(Self { writer: Writer { path, store: Store::File(database), _folder_lock: None }, contents })
    }

    pub fn in_memory(memory: &MemoryDisk, node_id: u64) -> Self {
        let contents =
            Contents { identity: Identity { node_id, owner: String::new() }, group: memory.group().clone() };
        Self {
            writer: Writer { path: FILE.into(), store: Store::Memory(memory.clone()), _folder_lock: None },
            contents,
        }
    }

    pub fn node_id(&self) -> u64 {
        self.contents.identity.node_id
    }

    /// What the group was founded with, however long ago.
    pub fn founding(&self) -> Option<Vec<u8>> {
        self.contents.group.as_ref().map(|group| group.founding.to_vec())
    }

    /// Founds a group, once. Every voter must be given the same arguments.
    pub fn bootstrap(&mut self, voters: &[u64], state: &[u8]) -> Result<(), DiskError> {
        self.found(voters, 1, state, state)
    }

    /// The same, with a log that begins at `index`, and a record of the founding that is apart from the state.
    pub fn found(
        &mut self,
        voters: &[u64],
        index: u64,
        state: &[u8],
        founding: &[u8],
    ) -> Result<(), DiskError> {
        let state = Bytes::copy_from_slice(state);
        let snapshot = Snapshot { index, term: 1, voters: voters.to_vec(), learners: Vec::new(), state };
        if !snapshot.members().is_sound() || !voters.contains(&self.node_id()) {
            return Err(DiskError::InvalidVoters { node_id: self.node_id(), voters: voters.to_vec() });
        }
        self.begin(snapshot, founding)
    }

    /// Joins a group that has added this node as a learner, from another member's [`Seed`](crate::Seed).
    pub fn join(&mut self, seed: &[u8], founding: &[u8]) -> Result<(), DiskError> {
        let node_id = self.node_id();
        let snapshot = Snapshot::decode(seed).ok().filter(|snapshot| {
            snapshot.position().is_sound()
                && snapshot.members().is_sound()
                && snapshot.learners.contains(&node_id)
        });
        self.begin(snapshot.ok_or(DiskError::NotInvited { node_id })?, founding)
    }

    fn begin(&mut self, snapshot: Snapshot, founding: &[u8]) -> Result<(), DiskError> {
        if self.contents.group.is_some() {
            return Err(DiskError::AlreadyBootstrapped { path: self.writer.path.clone() });
        }
        let founding = Bytes::copy_from_slice(founding);
        let change = Change {
            hard_state: HardState { term: snapshot.term, vote: raft::INVALID_ID, commit: snapshot.index },
            cut: Some(Cut::Replace(snapshot)),
            entries: Vec::new(),
        };
        self.writer.write(&change, Some(&founding))?;
        let mut log = Log::default();
        log.absorb(change);
        self.contents.group = Some(Group { founding, log });
        Ok(())
    }

    /// Gives `None` before the bootstrap.
    pub(crate) fn into_parts(self) -> Option<(Writer, Log)> {
        Some((self.writer, self.contents.group?.log))
    }
}

impl Writer {
    pub(crate) fn write(&self, change: &Change, founding: Option<&Bytes>) -> Result<(), DiskError> {
        match &self.store {
            Store::File(database) => {
                let began = Instant::now();
                tables::write(database, change, founding).map_err(|error| write_error(&self.path, error))?;
                if let took @ SLOW_WRITE.. = began.elapsed().as_millis() {
                    let is_snapshot = change.cut.is_some();
                    tracing::warn!(is_snapshot, "a write to {} took {took} ms", self.path.display());
                }
            }
            Store::Memory(memory) => memory.write(change, founding),
        }
        Ok(())
    }
}

impl std::fmt::Debug for Disk {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Disk").field("path", &self.writer.path).field("node_id", &self.node_id()).finish()
    }
}

fn builder() -> redb::Builder {
    let mut builder = Database::builder();
    builder.set_cache_size(CACHE_BYTES).set_check_integrity_on_open(true);
    builder
}

fn write_error(path: &Path, error: redb::Error) -> DiskError {
    match error {
        redb::Error::Io(error) => DiskError::io(path, error),
        other => DiskError::io(path, other),
    }
}

/// redb's own lock would not cover the time while the file is created or inspected.
fn lock_folder(dir: &Path) -> Result<File, DiskError> {
    let path = dir.join(FILE);
    let folder = fs::create_dir_all(dir)
        .and_then(|()| File::open(dir))
        .map_err(|error| DiskError::io(&path, error))?;
    match folder.try_lock() {
        Ok(()) => Ok(folder),
        Err(TryLockError::WouldBlock) => Err(DiskError::InUse { path }),
        Err(TryLockError::Error(error)) => Err(DiskError::io(&path, error)),
    }
}

/// The file gets its name only when it is whole, so one that has the name and is not whole is damaged.
fn create(dir: &Path, folder: &File, owner: &str) -> Result<(), DiskError> {
    let (unfinished, path) = (dir.join(UNFINISHED_FILE), dir.join(FILE));
    let identity = Identity { node_id: rand::random_range(1..NODE_ID_LIMIT), owner: owner.to_owned() };
    let steps = || -> Result<(), redb::Error> {
        // Empties whatever an interrupted first start left.
        File::create(&unfinished)?;
        let database = builder().create(&unfinished)?;
        tables::create(&database, &identity)?;
        database.close()?;
        fs::rename(&unfinished, &path)?;
        folder.sync_all()?;
        // The folder may be new too. A parent that we cannot read is not one that we just added it to.
        if let Ok(parent) = File::open(dir.join("..")) {
            drop(parent.sync_all());
        }
        Ok(())
    };
    steps().map_err(|error| write_error(&path, error))
}

/// Goes through a whole open without writing to the file.
fn inspect(path: &Path, file: File, owner: &str) -> Result<(), DiskError> {
    let overlay = Overlay::new(file).map_err(|error| DiskError::io(path, error))?;
    if overlay.len().is_ok_and(|len| len == 0) {
        return Err(DiskError::damaged(path, "it is empty"));
    }
    let open = || {
        let database =
            builder().create_with_backend(overlay).map_err(|error| DiskError::opening(path, error))?;
        read(path, &database, owner).map(drop)
    };
    // Parts of redb's header have no checksum, and it may assert on what it finds there.
    catch_unwind(AssertUnwindSafe(open))
        .unwrap_or_else(|_| Err(DiskError::damaged(path, "it cannot be parsed")))
}

fn read(path: &Path, database: &Database, claimant: &str) -> Result<Contents, DiskError> {
    let contents = tables::read(database).map_err(|fault| DiskError::opening(path, fault))?;
    if contents.identity.owner != claimant {
        let owner = contents.identity.owner;
        return Err(DiskError::OtherOwner { path: path.to_owned(), owner, claimant: claimant.to_owned() });
    }
    Ok(contents)
}
