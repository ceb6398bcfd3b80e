//! The messages of a session. One of a kind that this release does not know counts as a heartbeat.

use std::time::Duration;

use outrigger_model::Epoch;
use outrigger_model::session::{AgentMessage, HubContent, HubMessage, HubStatus, Subscription};

use super::InvalidMessage;
use crate::agent::{self, attend_request::Message as FromAgent, attend_response::Message as FromHub};

impl From<&AgentMessage> for FromAgent {
    fn from(message: &AgentMessage) -> Self {
        match message {
            AgentMessage::Report(report) => Self::Report(report.as_ref().into()),
            AgentMessage::Delta(delta) => Self::Delta(delta.as_ref().into()),
            AgentMessage::Heartbeat => Self::Heartbeat(agent::Heartbeat {}),
            AgentMessage::Subscribe(Subscription { obeyed, stand_by }) => {
                Self::Preference(agent::Preference { epoch: Some((*obeyed).into()), stand_by: *stand_by })
            }
        }
    }
}

impl TryFrom<agent::AttendRequest> for AgentMessage {
    type Error = InvalidMessage;

    fn try_from(request: agent::AttendRequest) -> Result<Self, InvalidMessage> {
        Ok(match request.message {
            Some(FromAgent::Report(report)) => Self::Report(Box::new(report.try_into()?)),
            Some(FromAgent::Delta(delta)) => Self::Delta(Box::new(delta.try_into()?)),
            Some(FromAgent::Preference(agent::Preference { epoch, stand_by })) => {
                Self::Subscribe(Subscription { obeyed: epoch.map(Epoch::from).unwrap_or_default(), stand_by })
            }
            Some(FromAgent::Heartbeat(_) | FromAgent::Hello(_)) | None => Self::Heartbeat,
        })
    }
}

impl From<&HubMessage> for agent::AttendResponse {
    fn from(HubMessage { status, heartbeat, content }: &HubMessage) -> Self {
        let message = match content {
            HubContent::Work(work) => FromHub::Work(work.as_ref().into()),
            HubContent::Delta(delta) => FromHub::Delta(delta.as_ref().into()),
            HubContent::Heartbeat => FromHub::Heartbeat(agent::Heartbeat {}),
            HubContent::AskLastKnownState { takes_upload } => {
                FromHub::AskLastKnownState(agent::AskLastKnownState { takes_upload: *takes_upload })
            }
        };
        Self {
            message: Some(message),
            heartbeat_ms: heartbeat.as_millis() as u32,
            epoch: Some(status.epoch.into()),
            is_follower: status.is_follower,
            // An agent of the first release waits for these two before it uses either.
            takes_deltas: true,
            limits_fetches: true,
        }
    }
}

impl TryFrom<agent::AttendResponse> for HubMessage {
    type Error = InvalidMessage;

    fn try_from(response: agent::AttendResponse) -> Result<Self, InvalidMessage> {
        let content = match response.message {
            Some(FromHub::Work(work)) => HubContent::Work(Box::new(work.try_into()?)),
            Some(FromHub::Delta(delta)) => HubContent::Delta(Box::new(delta.try_into()?)),
            Some(FromHub::AskLastKnownState(asked)) => {
                HubContent::AskLastKnownState { takes_upload: asked.takes_upload }
            }
            Some(FromHub::Heartbeat(_)) | None => HubContent::Heartbeat,
        };
        let epoch = response.epoch.map(Epoch::from).unwrap_or_default();
        Ok(Self {
            status: HubStatus { epoch, is_follower: response.is_follower },
            heartbeat: Duration::from_millis(response.heartbeat_ms.into()),
            content,
        })
    }
}
