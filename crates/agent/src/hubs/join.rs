//! Getting credentials: from the member if the agent has joined before, else from a hub for a token.

use std::time::Duration;

use anyhow::{Context, bail};
use futures::{StreamExt, stream::FuturesUnordered};
use outrigger_model::{Epoch, WallTime};
use outrigger_wire::{
    JoinToken, Validity,
    agent::{JoinRequest, JoinResponse, join_service_client::JoinServiceClient},
    describe, wall_time,
};
use tonic::{Code, Status};

use crate::{
    backoff::Backoff,
    last_cause::LastCause,
    member::{ApiError, Member},
    record::Record,
    stored::{self, Identity, Membership, Obeyed},
};

const JOIN_TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_RETRY: Duration = Duration::from_secs(2);
/// The head start that each hub has on the next, so that one answer is usually all it takes.
const STAGGER: Duration = Duration::from_millis(300);

pub struct Enrolment {
    pub key_pem: String,
    pub membership: Membership,
    pub cluster_uid: String,
    /// The highest that was obeyed.
    pub epoch: Epoch,
}

pub async fn enrol(member: &dyn Member, token: Option<&str>) -> anyhow::Result<Enrolment> {
    let cluster_uid = patiently(|| member.uid()).await.context("could not identify the cluster")?;
    let identity: Option<Identity> = patiently(|| stored::load(member, &Record::Identity)).await?;
    let token = token.filter(|text| !text.trim().is_empty()).map(str::parse::<JoinToken>);
    let (key_pem, membership) =
        identity.map_or((None, None), |found| (Some(found.key_pem), found.membership));

    let (key_pem, membership) = match (key_pem, membership, token) {
        (key_pem, Some(membership), Some(Ok(token)))
            if let Some(cause) = why_join_again(&membership, &token, wall_time()) =>
        {
            tracing::warn!("{cause}; joining with the token");
            join(member, key_pem, token, &cluster_uid).await?
        }
        (Some(key_pem), Some(membership), token) => {
            if token.is_some() {
                tracing::info!(
                    "already joined, so the token is unused; to join again, delete the stored credentials"
                );
            }
            (key_pem, membership)
        }
        (key_pem, _, Some(token)) => {
            let token =
                token.context("the join token is unreadable; make one with `outrigger cluster token`")?;
            join(member, key_pem, token, &cluster_uid).await?
        }
        (_, _, None) => bail!(
            "this agent has not joined and has no token; make one with `outrigger cluster token NAME`, \
             and pass it with --token-file or OUTRIGGER_TOKEN"
        ),
    };
    let obeyed: Option<Obeyed> = patiently(|| stored::load(member, &Record::Epoch)).await?;
    Ok(Enrolment {
        key_pem,
        membership,
        cluster_uid,
        epoch: obeyed.map(|obeyed| obeyed.epoch).unwrap_or_default(),
    })
}

fn why_join_again(membership: &Membership, token: &JoinToken, now: WallTime) -> Option<&'static str> {
    let mut known = membership.token_ca_pem.iter().chain([&membership.ca_pem]);
    if known.all(|ca_pem| ca_pem.trim() != token.ca_pem.trim()) {
        return Some("the token has another CA than the stored credentials");
    }
    let has_expired =
        Validity::of(&membership.certificate_pem).is_ok_and(|validity| validity.has_expired(now));
    has_expired.then_some("the stored certificate has expired")
}

async fn join(
    member: &dyn Member,
    stored_key: Option<String>,
    token: JoinToken,
    cluster_uid: &str,
) -> anyhow::Result<(String, Membership)> {
    let key_pem = match stored_key {
        Some(key_pem) => key_pem,
        None => {
            // Stored first: the hub binds the token to this key, and will accept no other for it.
            let identity = Identity { key_pem: outrigger_wire::generate_key()?, membership: None };
            patiently(|| stored::store(member, &Record::Identity, &identity)).await?;
            identity.key_pem
        }
    };
    let membership = trade(token, &key_pem, cluster_uid).await?;
    // Another fleet's epochs mean nothing in this one.
    patiently(|| stored::erase(member, &Record::Epoch)).await?;
    let identity = Identity { key_pem: key_pem.clone(), membership: Some(membership.clone()) };
    patiently(|| stored::store(member, &Record::Identity, &identity)).await?;
    tracing::info!(cluster = %membership.cluster, "joined the fleet");
    Ok((key_pem, membership))
}

pub async fn trade(token: JoinToken, key_pem: &str, cluster_uid: &str) -> anyhow::Result<Membership> {
    let request = JoinRequest {
        cluster: token.cluster.to_string(),
        secret: token.secret.clone(),
        csr_pem: outrigger_wire::signing_request(key_pem)?,
        cluster_uid: cluster_uid.to_owned(),
    };
    let JoinResponse { certificate_pem, ca_pem } = ask_hubs(&token, &request).await?;
    Ok(Membership {
        cluster: token.cluster,
        ca_pem: if ca_pem.is_empty() { token.ca_pem.clone() } else { ca_pem },
        certificate_pem,
        hubs: token.hubs,
        trust_generation: None,
        token_ca_pem: Some(token.ca_pem),
    })
}

async fn ask_hubs(token: &JoinToken, request: &JoinRequest) -> anyhow::Result<JoinResponse> {
    let mut answers = FuturesUnordered::new();
    for (place, address) in (0..).zip(&token.hubs) {
        let client = JoinServiceClient::new(outrigger_wire::anonymous_channel(address, &token.ca_pem)?);
        answers.push(async move {
            tokio::time::sleep(STAGGER * place).await;
            (address, ask_hub(client, address, request).await)
        });
    }
    let (address, answer) = answers.next().await.context("the join token names no hub")?;
    answer.map_err(|status| {
        anyhow::anyhow!(
            "the hub at {address} refused to let {0} join: {1}. `outrigger cluster token {0}` makes a new token",
            token.cluster,
            describe(&status)
        )
    })
}

/// Retries until the hub gives a certificate or a final refusal.
async fn ask_hub(
    mut client: JoinServiceClient<tonic::transport::Channel>,
    address: &str,
    request: &JoinRequest,
) -> Result<JoinResponse, Status> {
    let mut backoff = Backoff::up_to(LONGEST_RETRY);
    let mut last_cause = LastCause::default();
    loop {
        let cause = match tokio::time::timeout(JOIN_TIMEOUT, client.join(request.clone())).await {
            Ok(Ok(response)) => return Ok(response.into_inner()),
            Ok(Err(status)) => match status.code() {
                Code::Unauthenticated | Code::AlreadyExists | Code::InvalidArgument => return Err(status),
                _ => describe(&status),
            },
            Err(_) => "no answer".to_owned(),
        };
        if last_cause.is_new(&cause) {
            tracing::warn!(hub = address, cause, "could not join yet; retrying");
        }
        backoff.wait().await;
    }
}

/// Waits out an outage of the member, but not a refusal.
async fn patiently<T, F>(request: impl Fn() -> F) -> Result<T, ApiError>
where
    F: Future<Output = Result<T, ApiError>>,
{
    let mut backoff = Backoff::up_to(LONGEST_RETRY);
    loop {
        match request().await {
            Err(ApiError::Unavailable(cause)) => tracing::warn!(cause, "waiting for the API server"),
            result => return result,
        }
        backoff.wait().await;
    }
}
