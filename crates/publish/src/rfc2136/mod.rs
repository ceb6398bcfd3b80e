//! Dynamic updates (RFC 2136) signed with TSIG. Each is atomic, and its prerequisites make the server itself
//! refuse a deposed leader, or a write to a name that is not ours.

mod messages;
mod plan;

use std::{
    net::SocketAddr,
    time::{SystemTime, UNIX_EPOCH},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use hickory_proto::{
    op::{Message, ResponseCode},
    rr::{RecordType, TSigVerifier, TSigner, rdata::tsig::TsigAlgorithm},
};
use outrigger_dns::client::{self, Conversation};
use outrigger_model::{Hostname, Publication};

use self::plan::View;

/// How far the server's clock may be from ours.
const FUDGE_SECONDS: u16 = 300;
const MAX_ZONE_RECORDS: usize = 2_000_000;

pub struct Key<'a> {
    pub name: &'a str,
    pub algorithm: &'a str,
    pub secret: Vec<u8>,
}

pub struct Rfc2136 {
    server: String,
    zone: Hostname,
    domain: Hostname,
    fleet: String,
    signer: TSigner,
    /// The outside zone as it was read, with our changes since.
    view: Option<View>,
}

impl Rfc2136 {
    /// `fleet` tells this control plane's records from any other's. The zone is read once, so to repair drift,
    /// make a new one.
    pub fn new(server: &str, zone: &Hostname, domain: &Hostname, fleet: &str, key: Key<'_>) -> Result<Self> {
        let algorithm = TsigAlgorithm::from_name(hickory_proto::rr::Name::from_ascii(key.algorithm)?);
        let signer = TSigner::new(key.secret, algorithm, client::name(key.name)?, FUDGE_SECONDS)?;
        Ok(Self {
            server: server.to_owned(),
            zone: zone.clone(),
            domain: domain.clone(),
            fleet: fleet.to_owned(),
            signer,
            view: None,
        })
    }

    /// Returns the names that were left alone, since they are someone else's.
    pub async fn publish(&mut self, publication: &Publication) -> Result<Vec<String>> {
        let server = self.server.clone();
        self.try_publish(publication).await.with_context(|| format!("cannot update {server}"))
    }

    async fn try_publish(&mut self, publication: &Publication) -> Result<Vec<String>> {
        // Taken, so that it is read again if this fails or is cut short.
        let (mut view, is_read) = match self.view.take() {
            Some(view) => (view, false),
            None => (self.transfer(client::locate(&self.server).await?).await?, true),
        };
        plan::check_fence(&view, &self.fleet, &self.domain, publication.epoch)?;
        let (changes, refused) = plan::changes(&view, publication, &self.domain, &self.fleet);
        let fence = plan::fence(&self.fleet, publication.epoch);
        let mut batches = messages::batches(changes);
        // A new leader raises the fence even with nothing to change, or the last could still write.
        if batches.is_empty() && is_read && view.fence.as_ref() != Some(&fence) {
            batches.push(Vec::new());
        }
        for batch in batches {
            let update = messages::update(&self.zone, &self.domain, view.fence.as_deref(), &fence, &batch)?;
            let (mut conversation, mut verifier) =
                self.send(client::locate(&self.server).await?, update).await?;
            receive(&mut conversation, &mut verifier, "update").await?;
            view.fence = Some(fence.clone());
            view.names.extend(batch.into_iter().map(|change| (change.name, change.after)));
        }
        self.view = Some(view);
        Ok(refused)
    }

    async fn transfer(&self, server: SocketAddr) -> Result<View> {
        let (mut conversation, mut verifier) =
            self.send(server, client::question(self.zone.as_str(), RecordType::AXFR)?).await?;
        let (mut view, mut soas, mut count) = (View::default(), 0, 0);
        // The SOA comes first, and again at the end.
        while soas < 2 {
            let records = receive(&mut conversation, &mut verifier, "transfer").await?.answers;
            count += records.len().max(1);
            ensure!(count <= MAX_ZONE_RECORDS, "the zone has over {MAX_ZONE_RECORDS} records");
            soas += records.iter().filter(|record| record.record_type() == RecordType::SOA).count();
            records.iter().for_each(|record| messages::take_in(&mut view, &self.domain, record));
        }
        Ok(view)
    }

    async fn send(&self, server: SocketAddr, mut request: Message) -> Result<(Conversation, TSigVerifier)> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs();
        let verifier = request.finalize(&self.signer, now)?.context("the request could not be signed")?;
        Ok((Conversation::begin(server, &request).await?, verifier))
    }
}

async fn receive(
    conversation: &mut Conversation,
    verifier: &mut TSigVerifier,
    what: &str,
) -> Result<Message> {
    let bytes = conversation.next().await?;
    let reply = Message::from_vec(&bytes).context("its reply cannot be read")?;
    match reply.metadata.response_code {
        ResponseCode::NoError => {}
        ResponseCode::NXRRSet | ResponseCode::YXRRSet => {
            bail!("someone else has written to the zone meanwhile")
        }
        ResponseCode::NotAuth | ResponseCode::Refused => {
            bail!(
                "it refused the {what}; check the zone, the key's name and secret, both clocks, and that the key may update and transfer"
            )
        }
        code => bail!("it answered the {what} with {code:?}"),
    }
    verifier.verify(&bytes).map_err(|_| anyhow!("its reply to the {what} is not signed with the key"))?;
    Ok(reply)
}
