//! Gets a command into the log from any hub. Every command is safe to repeat, so an attempt whose
//! outcome is unknown is simply made again.

use std::time::Duration;

use outrigger_consensus::{MAX_COMMAND_BYTES, ProposeError};
use outrigger_model::timers::COMMIT_DEADLINE;
use outrigger_state::{Change, Command, Rejection};
use outrigger_wire::peer::{self, peer_service_client::PeerServiceClient};

use crate::{
    hub::{Hub, NotBootstrapped},
    raft::Group,
};

const RETRY_PAUSE: Duration = Duration::from_millis(50);

#[derive(Debug, thiserror::Error)]
pub enum CommitError {
    #[error(transparent)]
    Rejected(Rejection),
    #[error(transparent)]
    NotBootstrapped(#[from] NotBootstrapped),
    #[error("the change is larger than the limit of {} MiB", MAX_COMMAND_BYTES >> 20)]
    TooLarge,
    #[error("no quorum of hubs confirmed the change, which may yet take effect; see `outrigger hub list`")]
    NoQuorum,
}

/// The index from which a command's outcome shows, and that outcome.
pub type Outcome = (u64, Result<(), Rejection>);

pub fn command(actor: impl ToString, request_id: Option<String>, change: Change) -> Command {
    Command { time: outrigger_wire::wall_time(), actor: actor.to_string(), request_id, change }
}

impl Hub {
    /// When this returns, this hub's own view shows the outcome.
    pub async fn commit(&self, command: &Command) -> Result<(), CommitError> {
        let group = self.group()?;
        outrigger_state::check_feature_level(&self.view(), &command.change).map_err(CommitError::Rejected)?;
        let bytes = outrigger_state::encode_command(command);
        if bytes.len() > MAX_COMMAND_BYTES {
            return Err(CommitError::TooLarge);
        }
        let committed = async {
            let (index, outcome) = loop {
                match self.attempt(group, command, &bytes).await {
                    Some(outcome) => break outcome,
                    None => tokio::time::sleep(RETRY_PAUSE).await,
                }
            };
            self.fleet
                .subscribe()
                .wait_for(|fleet| fleet.epoch.index >= index)
                .await
                .or(Err(CommitError::NoQuorum))?;
            outcome.map_err(CommitError::Rejected)
        };
        tokio::time::timeout(COMMIT_DEADLINE, committed).await.unwrap_or(Err(CommitError::NoQuorum))
    }

    async fn attempt(&self, group: &Group, command: &Command, bytes: &[u8]) -> Option<Outcome> {
        let mut status = group.node.status();
        let leader = status.borrow_and_update().leader?;
        if leader == self.raft.node_id {
            return self.propose_here(group, command, bytes.to_vec()).await.ok();
        }
        let mut client = PeerServiceClient::new(self.raft.links.channel(leader)?);
        let reply = tokio::select! {
            reply = client.propose(peer::ProposeRequest { command: bytes.to_vec() }) => reply.ok()?.into_inner(),
            // A frozen leader never answers.
            _ = async { status.wait_for(|status| status.leader != Some(leader)).await.is_ok() } => return None,
        };
        match reply.rejection.is_empty() {
            true => Some((reply.index, Ok(()))),
            false => Some((reply.index, Err(serde_json::from_slice(&reply.rejection).ok()?))),
        }
    }

    pub async fn propose_here(
        &self,
        group: &Group,
        command: &Command,
        bytes: Vec<u8>,
    ) -> Result<Outcome, ProposeError> {
        if !self.raft_status().leading {
            return Err(ProposeError::NotLeader);
        }
        let fleet = self.view();
        match outrigger_state::screen(&fleet, command) {
            Ok(()) => group.node.propose(bytes).await,
            Err(rejection) if self.is_current() => Ok((fleet.epoch.index, Err(rejection))),
            Err(_) => Err(ProposeError::Busy),
        }
    }
}
