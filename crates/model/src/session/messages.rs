//! The messages of a session, which is the stream between one agent and one hub.

use std::time::Duration;

use crate::{
    Epoch,
    session::{Delta, Report, Work},
};

/// Every message also says that the agent's last report still holds.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum AgentMessage {
    Report(Box<Report>),
    /// The changes since the last report of this session.
    Delta(Box<Delta<Report>>),
    Heartbeat,
    Subscribe(Subscription),
}

/// Which work an agent wants from one hub.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Subscription {
    /// The highest epoch that the agent has obeyed. It wants no work from before that.
    pub obeyed: Epoch,
    /// The agent takes its work from another hub.
    pub stand_by: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HubMessage {
    pub status: HubStatus,
    /// How often each side is to send something.
    pub heartbeat: Duration,
    pub content: HubContent,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct HubStatus {
    /// The epoch of the work that the hub has for its agents.
    pub epoch: Epoch,
    /// The hub does not lead, so changes to the report can wait for the next heartbeat.
    pub is_follower: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum HubContent {
    Work(Box<Work>),
    /// The changes since the last work of this session.
    Delta(Box<Delta<Work>>),
    Heartbeat,
    /// The hub was restored from a backup. One of the first release takes no upload, only a single message.
    AskLastKnownState {
        takes_upload: bool,
    },
}

impl HubContent {
    /// The whole work, or the part of it that has changed.
    pub fn work_mut(&mut self) -> Option<&mut Work> {
        match self {
            Self::Work(work) => Some(work),
            Self::Delta(delta) => Some(&mut delta.changed),
            Self::Heartbeat | Self::AskLastKnownState { .. } => None,
        }
    }
}
