//! Fetching a revision's objects from whichever hub has them.

use std::{
    io::Read,
    sync::{Arc, Weak},
    time::Duration,
};

use anyhow::{Context, anyhow, bail, ensure};
use async_trait::async_trait;
use futures::{FutureExt, StreamExt, stream::FuturesUnordered};
use outrigger_manifests::Bundle;
use outrigger_model::{MAX_REVISION_BYTES, RevisionId};
use outrigger_wire::{
    agent::{FetchRevisionRequest, FetchRevisionResponse, agent_service_client::AgentServiceClient},
    describe,
};
use tokio::time::{sleep, timeout};
use tonic::{Streaming, transport::Channel};

use super::Hubs;
use crate::revisions::Revisions;

/// Before the next hub is asked too. Much less would triple the load of hubs that are only busy.
const HEAD_START: Duration = Duration::from_secs(2);
const KEEP_OPEN: Duration = Duration::from_secs(5);
const OPEN_TIMEOUT: Duration = Duration::from_secs(5);
const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(60);
/// Gzip adds a little to what it cannot compress.
const MAX_PACKED_BYTES: usize = MAX_REVISION_BYTES + (64 << 10);

impl Hubs {
    /// Fetches that come close together share a connection. It is then closed, since each costs the hub memory.
    async fn open(
        &self,
        address: &str,
        request: FetchRevisionRequest,
    ) -> anyhow::Result<Streaming<FetchRevisionResponse>> {
        let channel = {
            let mut open = self.bulk.lock().await;
            open.retain(|_, channel| channel.strong_count() > 0);
            let channel = match open.get(address).and_then(Weak::upgrade) {
                Some(channel) => channel,
                None => Arc::new(self.keyring.channel(address)?),
            };
            open.insert(address.to_owned(), Arc::downgrade(&channel));
            channel
        };
        let mut client = AgentServiceClient::new(Channel::clone(&channel));
        tokio::spawn(sleep(KEEP_OPEN).map(|()| drop(channel)));
        let answer = timeout(OPEN_TIMEOUT, client.fetch_revision(request)).await.context("no answer")?;
        Ok(answer.map_err(|status| anyhow!(describe(&status)))?.into_inner())
    }
}

#[async_trait]
impl Revisions for Hubs {
    async fn fetch(&self, revision: &RevisionId, without_secrets: bool) -> anyhow::Result<Bundle> {
        let request = &FetchRevisionRequest { revision: revision.to_string(), without_secrets, max_bytes: 0 };
        let hubs = Vec::from_iter(self.pool.borrow().in_fetch_order().cloned());
        let mut unasked = hubs.into_iter().peekable();
        let (mut answers, mut causes) = (FuturesUnordered::new(), Vec::new());
        loop {
            answers.extend(
                unasked
                    .next()
                    .map(async |address| (address.clone(), self.open(&address, request.clone()).await)),
            );
            let answer = tokio::select! {
                answer = answers.next() => answer,
                () = sleep(HEAD_START), if unasked.peek().is_some() => continue,
            };
            let Some((address, answer)) = answer else { break };
            match async { download(answer?).await }.await {
                Ok(objects) => return Ok(objects),
                Err(error) => causes.push(format!("{address}: {error:#}")),
            }
        }
        bail!("no hub sent revision {} ({})", revision.short(), causes.join("; "))
    }
}

async fn download(mut chunks: Streaming<FetchRevisionResponse>) -> anyhow::Result<Bundle> {
    let mut packed = Vec::new();
    let receive = async {
        while let Some(response) = chunks.message().await.map_err(|status| anyhow!(describe(&status)))? {
            ensure!(packed.len() + response.chunk.len() <= MAX_PACKED_BYTES, "the revision is too large");
            packed.extend_from_slice(&response.chunk);
        }
        Ok(())
    };
    timeout(DOWNLOAD_TIMEOUT, receive).await.context("the download stalled")??;

    // Off the threads that send heartbeats.
    tokio::task::spawn_blocking(move || unpack(&packed)).await?
}

fn unpack(packed: &[u8]) -> anyhow::Result<Bundle> {
    let mut json = Vec::new();
    let mut unpacked = flate2::read::GzDecoder::new(packed).take(MAX_REVISION_BYTES as u64 + 1);
    unpacked.read_to_end(&mut json).context("the revision is damaged")?;
    ensure!(json.len() <= MAX_REVISION_BYTES, "the revision is too large");
    Bundle::from_json(&json).map_err(anyhow::Error::msg)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use flate2::{Compression, write::GzEncoder};

    use super::*;

    fn packed_array(bytes: usize) -> Vec<u8> {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(format!("[1{}]", " ".repeat(bytes - 3)).as_bytes()).unwrap();
        encoder.finish().unwrap()
    }

    #[test]
    fn a_revision_must_be_whole_and_within_the_limit() {
        assert_eq!(unpack(&packed_array(MAX_REVISION_BYTES)).unwrap().objects, [1]);
        assert!(unpack(&packed_array(MAX_REVISION_BYTES + 1)).unwrap_err().to_string().contains("too large"));
        let whole = packed_array(100);
        assert!(unpack(&whole[..whole.len() - 4]).is_err());
    }
}
