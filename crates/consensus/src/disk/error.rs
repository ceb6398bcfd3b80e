//! What can be wrong with a data folder.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::tables::{FORMAT, Fault};

#[derive(Debug, thiserror::Error)]
pub enum DiskError {
    #[error("cannot use {path}; check that its folder is writable by this user and has free space")]
    Io { path: PathBuf, source: Box<dyn std::error::Error + Send + Sync> },
    #[error("{path} is in use by another hub; stop that one, or give this one its own data folder")]
    InUse { path: PathBuf },
    #[error(
        "{path} is damaged ({cause}) and was left as it is; keep it, check the volume, and replace this hub \
         with `outrigger hub remove` and `outrigger hub add`"
    )]
    Damaged { path: PathBuf, cause: String },
    #[error("{path} has stored format {found}, and this release reads up to {FORMAT}; run a newer release")]
    NewerFormat { path: PathBuf, found: u64 },
    #[error("{path} belongs to {owner}, not to {claimant}; give each hub its own data folder")]
    OtherOwner { path: PathBuf, owner: String, claimant: String },
    #[error("{path} already belongs to a raft group, and cannot found a second one")]
    AlreadyBootstrapped { path: PathBuf },
    #[error(
        "cannot found a raft group of {voters:?}: the ids must be distinct, not zero, and include this \
         hub's, {node_id}; if this hub lost its data folder, put that back"
    )]
    InvalidVoters { node_id: u64, voters: Vec<u64> },
    #[error(
        "that snapshot does not have this hub, node {node_id}, as a learner; remove the hub, and add it again"
    )]
    NotInvited { node_id: u64 },
}

impl DiskError {
    pub(super) fn io(path: &Path, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self::Io { path: path.to_owned(), source: Box::new(source) }
    }

    pub(super) fn damaged(path: &Path, cause: impl ToString) -> Self {
        Self::Damaged { path: path.to_owned(), cause: cause.to_string() }
    }

    /// Tells a file with bad contents from a volume that cannot be used.
    pub(super) fn opening(path: &Path, fault: impl Into<Fault>) -> Self {
        match fault.into() {
            Fault::NewerFormat(found) => Self::NewerFormat { path: path.to_owned(), found },
            Fault::Contents(cause) => Self::damaged(path, cause),
            Fault::Database(redb::Error::DatabaseAlreadyOpen) => Self::InUse { path: path.to_owned() },
            Fault::Database(redb::Error::Io(error)) => match error.kind() {
                ErrorKind::InvalidData | ErrorKind::UnexpectedEof => Self::damaged(path, error),
                _ => Self::io(path, error),
            },
            Fault::Database(error) => Self::damaged(path, error),
        }
    }
}
