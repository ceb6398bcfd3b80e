//! The CLI's way to the hubs: which configuration, and whose answer to believe.

use std::{env, path::PathBuf, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use futures::{StreamExt, stream::FuturesUnordered};
use outrigger_model::FeatureLevel;
use outrigger_model::session::HubContact;
use outrigger_wire::{
    AdminClient, ClientConfig, HubClient,
    admin::{GetStatusRequest, GetStatusResponse},
    describe, renew,
};
use tokio::time::{Instant, timeout, timeout_at};
use tonic::{Response, Status};

use crate::{Globals, files::replace_secret, output::note, text::printable};

/// How long the other hubs get to offer something newer, once a current one has answered. A frozen hub
/// adds this to every read.
const GRACE: Duration = Duration::from_millis(250);
/// How long to hope for a current hub's answer.
const SEARCH: Duration = Duration::from_millis(1500);
const POLL: Duration = Duration::from_millis(250);
const CALL_TIMEOUT: Duration = Duration::from_secs(5);
/// A shorter wait is not worth a line.
pub const QUIET: Duration = Duration::from_secs(3);

pub struct Fleet {
    pub path: PathBuf,
    pub config: ClientConfig,
    pub client: AdminClient,
}

/// The best-informed hub, and what it said.
pub struct Reading {
    pub hub: HubClient,
    pub status: GetStatusResponse,
}

impl Fleet {
    pub fn open(globals: &Globals) -> Result<Self> {
        let path =
            globals.config.clone().or_else(|| Some(env::home_dir()?.join(".config/outrigger/config.yaml")));
        let advice = "point --config or OUTRIGGER_CONFIG at the config.yaml that `outrigger init` wrote";
        let path = path.with_context(|| format!("there is no home folder to look in; {advice}"))?;
        ensure!(
            path.try_exists().unwrap_or(true),
            "there is no configuration at {}; {advice}",
            path.display()
        );
        let config = ClientConfig::load(&path)?;
        Ok(Self { client: AdminClient::new(&config)?, config, path })
    }

    pub fn with_hubs(&self, hubs: Vec<HubContact>) -> Result<Self> {
        let config = ClientConfig { hubs, ..self.config.clone() };
        Ok(Self { client: AdminClient::new(&config)?, config, path: self.path.clone() })
    }

    pub fn save(&self) -> Result<()> {
        replace_secret(&self.path, self.config.to_yaml()?)
    }

    /// Gets a new certificate and the CAs to trust from a hub that is up to date, and stores them.
    pub async fn renew(&mut self) -> Result<Vec<HubContact>> {
        let trust_generation = self.read().await?.status.trust_generation;
        let addresses = Vec::from_iter(self.config.hubs.iter().map(|hub| hub.address.clone()));
        let renewed = renew(&self.client.keyring, &addresses, trust_generation).await?;
        self.config.credentials = renewed.credentials;
        self.client.keyring.replace(self.config.credentials.clone())?;
        self.save().map(|()| renewed.hubs)
    }

    /// Reads the status until `pending` names nothing that it waits for.
    pub async fn wait(
        &self,
        limit: Duration,
        pending: impl Fn(&GetStatusResponse) -> Option<String>,
    ) -> Result<()> {
        let (started, mut reported) = (Instant::now(), String::new());
        loop {
            let cause = match self.read_quietly().await {
                Ok(Reading { status, .. }) if status.current => pending(&status),
                Ok(_) => Some("no hub hears from a leader".to_owned()),
                Err(error) => Some(error.to_string()),
            };
            let Some(cause) = cause.as_deref().map(printable) else { return Ok(()) };
            ensure!(started.elapsed() < limit, "it is not done after {limit:?}: {cause}");
            if started.elapsed() >= QUIET && cause != reported {
                note(format_args!("waiting: {cause}"));
                reported = cause;
            }
            tokio::time::sleep(POLL).await;
        }
    }

    pub async fn call<T, Reply>(&self, call: impl FnMut(HubClient) -> Reply) -> Result<T>
    where
        Reply: Future<Output = Result<Response<T>, Status>>,
    {
        self.client.call(call).await.map_err(failure)
    }

    /// Asks the best-informed hub, or failing that any other.
    pub async fn ask<T, Reply>(&self, mut call: impl FnMut(HubClient) -> Reply) -> Result<T>
    where
        Reply: Future<Output = Result<Response<T>, Status>>,
    {
        match answer(call(self.read_quietly().await?.hub)).await {
            Ok(answered) => Ok(answered),
            Err(_) => self.call(call).await,
        }
    }

    /// A hub of the first release would ignore the flag, and carry out the rest of the order.
    pub async fn check_upgrade_is_finished(&self, flag: &str) -> Result<()> {
        let level = FeatureLevel::from_wire(self.read_quietly().await?.status.feature_level);
        anyhow::ensure!(
            level >= FeatureLevel::KEEPS_DATA,
            "{flag} needs the fleet's upgrade to be finished; upgrade every hub and agent, and run `outrigger hub finish-upgrade`"
        );
        Ok(())
    }

    /// Warns when the best answer may be out of date.
    pub async fn read(&self) -> Result<Reading> {
        let reading = self.read_quietly().await?;
        warn_unless_current(&reading.status.hub, reading.status.current);
        Ok(reading)
    }

    /// For reading over and over: while the hub that answered `last` stays current, no other is asked.
    pub async fn read_again(&self, last: Option<HubClient>) -> Result<Reading> {
        if let Some(hub) = last
            && let Ok(Ok(reading)) = timeout(SEARCH, read_from(hub)).await
            && reading.get_ref().status.current
        {
            return Ok(reading.into_inner());
        }
        self.read_quietly().await
    }

    pub async fn read_quietly(&self) -> Result<Reading> {
        let mut answers: FuturesUnordered<_> = self.client.hubs().map(|(_, hub)| read_from(hub)).collect();
        let mut deadline = Instant::now() + SEARCH;
        let mut readings = Vec::new();
        while let Ok(Some(answer)) = timeout_at(deadline, answers.next()).await {
            let Ok(reading) = answer else { continue };
            if reading.get_ref().status.current {
                deadline = deadline.min(Instant::now() + GRACE);
            }
            readings.push(reading.into_inner());
        }
        match readings.into_iter().max_by_key(|reading| freshness(&reading.status)) {
            Some(best) => Ok(best),
            // This is more patient, and its error gives each hub's cause.
            None => self.call(read_from).await,
        }
    }
}

pub fn warn_unless_current(hub: &str, is_current: bool) {
    if !is_current {
        note(format_args!(
            "warning: hub {hub} is not current: it hears from no leader, and no hub gave a better answer. This \
             may be out of date, and nothing fails over until a majority of hubs are in touch."
        ));
    }
}

pub fn failure(status: Status) -> anyhow::Error {
    anyhow!(printable(&describe(&status)))
}

async fn read_from(mut hub: HubClient) -> Result<Response<Reading>, Status> {
    Ok(hub.get_status(GetStatusRequest {}).await?.map(|status| Reading { hub, status }))
}

pub fn freshness(status: &GetStatusResponse) -> impl Ord + use<> {
    let epoch: Vec<u64> = status.epoch.split('.').filter_map(|part| part.parse().ok()).collect();
    let leads = status.hubs.iter().any(|hub| hub.leader && hub.name == status.hub);
    (status.current, epoch, leads)
}

/// The reply to a call on one particular hub.
pub async fn answer<T>(reply: impl Future<Output = Result<Response<T>, Status>>) -> Result<T> {
    let reply =
        timeout(CALL_TIMEOUT, reply).await.map_err(|_| anyhow!("no answer within {CALL_TIMEOUT:?}"))?;
    reply.map(Response::into_inner).map_err(failure)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_current_answer_beats_any_other_and_then_the_later_epoch_wins() {
        let rank = |current, epoch: &str| {
            freshness(&GetStatusResponse { current, epoch: epoch.into(), ..Default::default() })
        };
        assert!(rank(true, "7.9") > rank(false, "7.10"));
        assert!(rank(true, "7.10") > rank(true, "7.9"));
    }
}
