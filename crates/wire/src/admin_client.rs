//! A client of the admin API that finds a working hub, and rides out an election.

use std::{collections::BTreeMap, error::Error, time::Duration};

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, stream::FuturesUnordered};
use outrigger_model::HubName;
use tokio::time::{Instant, sleep, timeout};
use tonic::{Code, Response, Status, transport::Channel};

use crate::{
    ClientConfig, Keyring,
    admin::{DescribeHubRequest, admin_service_client::AdminServiceClient},
    describe,
};

/// How long hubs that answer UNAVAILABLE are asked again. Several elections fit in it.
const PATIENCE: Duration = Duration::from_secs(10);
/// The same while no hub answers at all, which waiting seldom cures.
const SHORT_PATIENCE: Duration = Duration::from_secs(1);
/// One greeting that times out outlasts that, and on a lossy link proves little.
const MIN_GREETINGS: u32 = 3;
const RETRY_PAUSE: Duration = Duration::from_millis(200);
const GREETING_TIMEOUT: Duration = Duration::from_secs(3);
/// Longer than a hub waits for a commit, so that its own explanation arrives first.
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(15);
/// The status of a large fleet is over gRPC's default of 4 MiB.
const MAX_RESPONSE_BYTES: usize = 64 << 20;

pub type HubClient = AdminServiceClient<Channel>;

#[derive(Clone)]
pub struct AdminClient {
    hubs: Vec<(HubName, HubClient)>,
    pub keyring: Keyring,
}

impl AdminClient {
    /// Connects to nothing yet. Call it inside a tokio runtime.
    pub fn new(config: &ClientConfig) -> Result<Self> {
        ensure!(!config.hubs.is_empty(), "the configuration lists no hub");
        let keyring = Keyring::new(config.credentials.clone())?;
        let hubs = config.hubs.iter().map(|hub| {
            let channel = keyring.channel(&hub.address).with_context(|| format!("hub {}", hub.name))?;
            Ok((hub.name.clone(), HubClient::new(channel).max_decoding_message_size(MAX_RESPONSE_BYTES)))
        });
        Ok(Self { hubs: hubs.collect::<Result<_>>()?, keyring })
    }

    pub fn hub(&self, name: &HubName) -> Result<HubClient> {
        let found = self.hubs().find(|(listed, _)| *listed == name);
        found.map(|(_, client)| client).with_context(|| format!("the configuration lists no hub {name}"))
    }

    /// In the order of the configuration.
    pub fn hubs(&self) -> impl Iterator<Item = (&HubName, HubClient)> {
        self.hubs.iter().map(|(name, client)| (name, client.clone()))
    }

    /// Greets all hubs at once and makes the call on the first to answer, so that a dead or frozen one
    /// costs nothing. The call may be made more than once: give a write its request id beforehand.
    pub async fn call<T, Reply>(&self, mut call: impl FnMut(HubClient) -> Reply) -> Result<T, Status>
    where
        Reply: Future<Output = Result<Response<T>, Status>>,
    {
        let started = Instant::now();
        let (mut rounds, mut was_greeted) = (0, false);
        let mut failures = BTreeMap::new();
        loop {
            let mut greetings = FuturesUnordered::new();
            for (name, client) in &self.hubs {
                greetings.push(greet(name.clone(), client.clone()));
            }
            let mut too_old = Vec::new();
            while let Some((name, greeted)) = greetings.next().await {
                let outcome = match greeted {
                    Ok(client) => {
                        was_greeted = true;
                        within(ATTEMPT_TIMEOUT, call(client)).await
                    }
                    Err(status) => Err(status),
                };
                match outcome {
                    Err(status) if may_pass(&status) => drop(failures.insert(name, describe(&status))),
                    // Amid an upgrade, another hub may have the call.
                    Err(status) if status.code() == Code::Unimplemented => too_old.push(name.to_string()),
                    settled => return settled,
                }
            }
            if !too_old.is_empty() {
                let hubs = too_old.join(", ");
                return Err(Status::unimplemented(format!(
                    "no hub that answers ({hubs}) has this call; upgrade them first"
                )));
            }
            rounds += 1;
            let is_hopeless = match was_greeted {
                true => started.elapsed() >= PATIENCE,
                false => started.elapsed() >= SHORT_PATIENCE && rounds >= MIN_GREETINGS,
            };
            if is_hopeless {
                let causes: Vec<_> =
                    failures.iter().map(|(name, cause)| format!("{name}: {cause}")).collect();
                let causes = causes.join("; ");
                let is_of_trust = ["UnknownIssuer", "UnknownCA", "CertificateExpired"]
                    .iter()
                    .any(|alert| causes.contains(alert));
                let advice = if is_of_trust {
                    "; if your certificate has expired or the CA was rotated, an admin can run `outrigger user add`"
                } else {
                    ""
                };
                return Err(Status::unavailable(format!("no hub could answer ({causes}){advice}")));
            }
            sleep(RETRY_PAUSE).await;
        }
    }
}

async fn greet(name: HubName, mut client: HubClient) -> (HubName, Result<HubClient, Status>) {
    let described = within(GREETING_TIMEOUT, client.describe_hub(DescribeHubRequest {})).await;
    let greeted = described.and_then(|hub| match hub.founding {
        Some(_) => Ok(client),
        None => Err(Status::unavailable("it waits for `outrigger hub bootstrap`")),
    });
    (name, greeted)
}

async fn within<T>(
    limit: Duration,
    reply: impl Future<Output = Result<Response<T>, Status>>,
) -> Result<T, Status> {
    let late = |_| Status::deadline_exceeded(format!("no answer within {limit:?}"));
    Ok(timeout(limit, reply).await.map_err(late)??.into_inner())
}

/// Whether another hub, or a later try, could do better. Only a transport error has a source.
pub(crate) fn may_pass(status: &Status) -> bool {
    matches!(status.code(), Code::Unavailable | Code::DeadlineExceeded | Code::Cancelled)
        || status.source().is_some()
}
