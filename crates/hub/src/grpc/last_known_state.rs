//! How restored hubs take in each agent's last known state. The whole fleet sends at once, so uploads take turns.

use std::time::Duration;

use futures::{Stream, TryStreamExt};
use outrigger_model::access::Revoked;
use outrigger_model::{Epoch, LastKnownState, MAX_LAST_KNOWN_STATE_BYTES};
use outrigger_state::AdminChange;
use outrigger_wire::{Identity, agent::UploadLastKnownStateRequest, read_last_known_apps};
use tokio::{sync::Semaphore, time::timeout};
use tonic::{Status, Streaming};

use super::{agent_caller::AgentCaller, blocking, internal, invalid};
use crate::{commit::command, hub::Hub, seal::gunzip};

/// For a whole upload, with the wait for its turn. An agent that stalls holds up the others for no longer.
const DEADLINE: Duration = Duration::from_secs(60);
/// gzip makes a short text longer, by less than this.
const GZIP_OVERHEAD_BYTES: usize = 1 << 10;

pub struct Uploads {
    /// A permit for each unpacked byte of the uploads that are being read or committed.
    budget: Semaphore,
}

impl Uploads {
    pub fn new() -> Self {
        Self { budget: Semaphore::new(MAX_LAST_KNOWN_STATE_BYTES) }
    }

    pub async fn take(
        &self,
        hub: &Hub,
        agent_caller: AgentCaller,
        mut messages: Streaming<UploadLastKnownStateRequest>,
    ) -> Result<(), Status> {
        let taken = async {
            let first = messages.message().await?.ok_or_else(|| invalid("the call has no message"))?;
            let size = unpacked_size(&first)?;
            // While this waits, flow control keeps the other chunks at the agent.
            let _turn = self.budget.acquire_many(size).await.map_err(internal)?;
            // It may have reached another hub meanwhile.
            if !hub.view().awaits_last_known_state(&agent_caller.cluster) {
                return Ok(());
            }
            let state = read(first, messages).await?;
            commit_if_awaited(hub, agent_caller, state).await
        };
        let too_slow = Status::deadline_exceeded("the last known state did not arrive in time");
        timeout(DEADLINE, taken).await.unwrap_or(Err(too_slow))
    }
}

pub async fn commit_if_awaited(
    hub: &Hub,
    agent_caller: AgentCaller,
    state: LastKnownState,
) -> Result<(), Status> {
    if hub.view().awaits_last_known_state(&agent_caller.cluster) {
        let change = AdminChange::LastKnownState(agent_caller.cluster.clone(), state).into();
        hub.commit(&command(Identity::Agent(agent_caller.cluster), None, change)).await?;
    }
    Ok(())
}

fn unpacked_size(first: &UploadLastKnownStateRequest) -> Result<u32, Status> {
    match u32::try_from(first.unpacked_bytes) {
        Ok(size) if size as usize <= MAX_LAST_KNOWN_STATE_BYTES => Ok(size),
        _ => Err(invalid(format!("the last known state is over {} MiB", MAX_LAST_KNOWN_STATE_BYTES >> 20))),
    }
}

/// Takes no more memory than the first message asked for.
async fn read(
    first: UploadLastKnownStateRequest,
    mut rest: impl Stream<Item = Result<UploadLastKnownStateRequest, Status>> + Unpin,
) -> Result<LastKnownState, Status> {
    let size = unpacked_size(&first)? as usize;
    let epoch = first.epoch.map(Epoch::from).unwrap_or_default();
    let mut packed = first.chunk;
    while let Some(message) = rest.try_next().await? {
        if packed.len() + message.chunk.len() > size + GZIP_OVERHEAD_BYTES {
            return Err(invalid("the chunks are larger than unpacked_bytes"));
        }
        packed.extend(message.chunk);
    }
    let last_known_apps = blocking(move || Ok(read_last_known_apps(&gunzip(&packed, size)?)?)).await?;
    Ok(LastKnownState { epoch, last_known_apps, revoked: Revoked::from_entries(first.revoked) })
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use flate2::{Compression, read::GzEncoder};

    use super::*;

    #[tokio::test]
    async fn an_upload_is_read_only_if_it_is_whole_and_within_its_stated_size() {
        let mut whole = Vec::new();
        GzEncoder::new(&b"{}"[..], Compression::fast()).read_to_end(&mut whole).unwrap();
        let cut = &whole[..whole.len() - 1];
        let cases = [
            ("whole", 2, &whole[..], None),
            ("cut short", 2, cut, Some("damaged")),
            ("larger when unpacked", 1, &whole[..], Some("unpacked")),
            ("larger as sent", 2, &[0; 2 * GZIP_OVERHEAD_BYTES][..], Some("larger than")),
            ("over the limit", MAX_LAST_KNOWN_STATE_BYTES as u64 + 1, &whole[..], Some("over 30 MiB")),
            ("absurd", u64::MAX, &whole[..], Some("over 30 MiB")),
        ];
        for (name, unpacked_bytes, packed, problem) in cases {
            let first = UploadLastKnownStateRequest { unpacked_bytes, ..Default::default() };
            let message =
                |chunk: &[u8]| UploadLastKnownStateRequest { chunk: chunk.to_vec(), ..Default::default() };
            let rest = Vec::from_iter(packed.chunks(8).map(message).map(Ok));
            match (read(first, futures::stream::iter(rest)).await, problem) {
                (Ok(state), None) => assert_eq!(state, LastKnownState::default(), "{name}"),
                (Err(status), Some(problem)) => {
                    assert!(status.message().contains(problem), "{name}: {status}")
                }
                (outcome, _) => panic!("{name}: {outcome:?}"),
            }
        }
    }
}
