//! Dynamic updates (RFC 2136) signed with TSIG. Each is atomic, and its prerequisites make the server itself
//! refuse a deposed leader, or a write to a name that is not ours.

mod messages;
mod plan;

use std::{
    collections::BTreeSet,
    net::SocketAddr,
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use anyhow::{Context, Result, bail, ensure};
use hickory_proto::{
    op::{Message, ResponseCode},
    rr::{RecordType, TSigVerifier, TSigner, rdata::tsig::TsigAlgorithm},
};
use outrigger_dns::client::{self, Conversation};
use outrigger_model::Hostname;
use outrigger_model::traffic::TrafficTable;

use self::plan::{Change, View};
use crate::{Output, Pending, PendingNames, Rejected, Writers};

/// How far the server's clock may be from ours.
const FUDGE_SECONDS: u16 = 300;
const MAX_ZONE_RECORDS: usize = 2_000_000;
/// Each takes an update of its own, which a failover may have to wait behind.
const FORBIDDEN_RETRIES_PER_READ: usize = 16;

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
    /// The names that the server would not let us change, the longest refused first.
    forbidden: Vec<String>,
}

/// The server does not let the key do that. It goes with a [`Rejected`].
#[derive(Debug, thiserror::Error)]
#[error("it refused the {0}")]
struct Forbidden(&'static str);

impl Output for Rfc2136 {
    const WRITERS: Writers = Writers::Leader;
    const REREAD_AFTER: Duration = Duration::from_secs(30);

    fn reread(&mut self) {
        self.view = None;
        self.forbidden.drain(..self.forbidden.len().min(FORBIDDEN_RETRIES_PER_READ));
    }

    async fn apply(&mut self, table: &Arc<TrafficTable>) -> Result<PendingNames> {
        let outcome = self.publish(table).await;
        outcome.with_context(|| format!("cannot update {}", self.server))
    }
}

impl Rfc2136 {
    /// `fleet` tells this control plane's records from any other's.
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
            forbidden: Vec::new(),
        })
    }

    async fn publish(&mut self, table: &TrafficTable) -> Result<PendingNames> {
        // Taken, so that it is read again if this fails or is cut short.
        let (mut view, is_read) = match self.view.take() {
            Some(view) => (view, false),
            None => (self.transfer(client::locate(&self.server).await?).await?, true),
        };
        plan::check_fence(&view, &self.fleet, &self.domain, table.epoch)?;
        let (mut changes, not_ours) = plan::changes(&view, table, &self.domain, &self.fleet);
        let mut pending = PendingNames::from_iter(not_ours.into_iter().map(|name| (name, Pending::NotOurs)));
        let changed = BTreeSet::from_iter(changes.iter().map(|change| &change.name));
        self.forbidden.retain(|name| changed.contains(name));
        let forbidden = BTreeSet::from_iter(&self.forbidden);
        changes.retain(|change| !forbidden.contains(&change.name));
        let fence = plan::fence(&self.fleet, table.epoch);
        let mut batches = messages::batches(changes);
        // A new leader raises the fence even with nothing to change, or the last could still write.
        if batches.is_empty() && is_read && view.fence.as_ref() != Some(&fence) {
            batches.push(Vec::new());
        }
        for batch in batches {
            match self.update(&mut view, &fence, &batch).await {
                Err(error) if error.is::<Forbidden>() => {
                    self.update_one_by_one(&mut view, &fence, &batch).await?
                }
                outcome => outcome?,
            }
        }
        self.view = Some(view);
        pending.extend(self.forbidden.iter().map(|name| (name.clone(), Pending::Forbidden)));
        Ok(pending)
    }

    /// A server's policy may forbid single names, and those must not hold back the others.
    async fn update_one_by_one(&mut self, view: &mut View, fence: &str, changes: &[Change]) -> Result<()> {
        // If not even the fence can be written, no name can.
        self.update(view, fence, &[]).await?;
        for change in changes {
            match self.update(view, fence, std::slice::from_ref(change)).await {
                Err(error) if error.is::<Forbidden>() => self.forbidden.push(change.name.clone()),
                outcome => outcome?,
            }
        }
        Ok(())
    }

    async fn update(&self, view: &mut View, fence: &str, changes: &[Change]) -> Result<()> {
        let update = messages::update(&self.zone, &self.domain, view.fence.as_deref(), fence, changes)?;
        let (mut conversation, mut verifier) = self.send(client::locate(&self.server).await?, update).await?;
        receive(&mut conversation, &mut verifier, "update").await?;
        view.fence = Some(fence.to_owned());
        view.names.extend(changes.iter().map(|change| (change.name.clone(), change.after.clone())));
        Ok(())
    }

    async fn transfer(&self, server: SocketAddr) -> Result<View> {
        let (mut conversation, mut verifier) =
            self.send(server, client::question(self.zone.as_str(), RecordType::AXFR)?).await?;
        let (mut view, mut soas, mut count) = (View::default(), 0, 0);
        // The SOA comes first, and again at the end.
        while soas < 2 {
            let records = receive(&mut conversation, &mut verifier, "transfer").await?.answers;
            count += records.len().max(1);
            ensure!(
                count <= MAX_ZONE_RECORDS,
                Rejected(format!("the zone has over {MAX_ZONE_RECORDS} records"))
            );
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
    what: &'static str,
) -> Result<Message> {
    let bytes = conversation.next().await?;
    let reply = Message::from_vec(&bytes).context("its reply cannot be read")?;
    match reply.metadata.response_code {
        ResponseCode::NoError => {}
        ResponseCode::NXRRSet | ResponseCode::YXRRSet => {
            bail!(Rejected("someone else has written to the zone meanwhile".into()))
        }
        ResponseCode::NotAuth | ResponseCode::Refused => {
            let remedy = "check the zone, the key's name and secret, both clocks, and that the key may update and transfer";
            return Err(Rejected(remedy.into())).context(Forbidden(what));
        }
        // As while the zone loads. Trying that again costs next to nothing.
        ResponseCode::ServFail if what == "transfer" => bail!("it answered the transfer with ServFail"),
        code => bail!(Rejected(format!("it answered the {what} with {code:?}"))),
    }
    verifier
        .verify(&bytes)
        .map_err(|_| Rejected(format!("its reply to the {what} is not signed with the key")))?;
    Ok(reply)
}
