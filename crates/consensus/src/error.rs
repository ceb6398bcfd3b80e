//! What a node refuses, and what stops it.

use crate::{DiskError, MAX_COMMAND_BYTES};

/// Why a node could not start, or cannot go on.
#[derive(Debug, thiserror::Error)]
pub enum NodeError {
    #[error("this hub belongs to no raft group yet; run `outrigger hub bootstrap`")]
    NotBootstrapped,
    #[error("the raft settings are invalid: {0}")]
    Config(String),
    #[error(transparent)]
    Disk(#[from] DiskError),
    #[error("cannot apply raft entry {index}: {cause}; if a newer release wrote it, upgrade this hub")]
    Apply { index: u64, cause: String },
    #[error("cannot restore raft snapshot {index}: {cause}; if a newer release wrote it, upgrade this hub")]
    Restore { index: u64, cause: String },
    #[error(
        "this hub has lost raft entries that it acknowledged, up to index {acknowledged} or later: its \
         data folder was rolled back or is an old copy; put the newest folder back, or replace this hub \
         with `outrigger hub remove` and `outrigger hub add`, since its vote could undo committed changes"
    )]
    RolledBack { acknowledged: u64 },
    #[error(
        "raft entry {index} leads to an impossible group: {cause}; restore the hubs from a backup, and report it"
    )]
    Members { index: u64, cause: String },
    #[error("cannot start the raft thread; check the limits on threads and memory")]
    Thread(#[source] std::io::Error),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProposeError {
    /// The command was not taken.
    #[error("this hub is not the raft leader")]
    NotLeader,
    /// The command was not taken: too many are waiting, the lead is being handed over, or the members are changing.
    #[error("the raft leader is busy; try again")]
    Busy,
    /// The command was not taken, and never will be.
    #[error("the change is larger than the limit of {} MiB", MAX_COMMAND_BYTES >> 20)]
    TooLarge,
    /// The command is in a log and may yet commit.
    #[error("this hub stopped leading before the change was confirmed; it may yet take effect")]
    Unknown,
    /// The command was not taken.
    #[error("raft has stopped on this hub")]
    Stopped,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReceiveError {
    #[error("the raft message is malformed: {0}")]
    Malformed(String),
    #[error("raft node {sender} sent a message in the name of node {claimed}")]
    WrongSender { sender: u64, claimed: u64 },
    #[error(
        "a raft message for node {addressee} reached node {receiver}; check the hubs' addresses, and \
         whether this hub lost its data folder"
    )]
    WrongReceiver { receiver: u64, addressee: u64 },
    #[error("raft messages of kind {0} are not accepted from other hubs")]
    Kind(i32),
}
