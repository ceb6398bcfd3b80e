//! When a certificate is due, and getting a new one from whichever hub answers.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use futures::future::select_ok;
use outrigger_model::WallTime;
use outrigger_model::session::HubContact;
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};
use x509_parser::parse_x509_certificate;

use crate::{
    Credentials, Keyring,
    agent::{RenewRequest, renewal_service_client::RenewalServiceClient},
    authority::BACKDATING,
    describe, read_contacts, signing_request, tls, wall_time,
};

const PATIENCE: Duration = Duration::from_secs(5);
/// The wall clock can jump, and a machine can sleep, so no wait is longer than this.
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// Also between renewals, each of which is due at once if this clock is far ahead.
const SHORTEST_WAIT: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Validity {
    pub issued: WallTime,
    pub expires: WallTime,
}

impl Validity {
    pub fn of(certificate_pem: &str) -> Result<Self> {
        let der = tls::certificate(certificate_pem).context("cannot read the certificate")?;
        let (_, certificate) = parse_x509_certificate(&der).context("cannot read the certificate")?;
        let millis = |seconds: i64| u64::try_from(seconds).unwrap_or(0).saturating_mul(1000);
        let validity = certificate.validity();
        Ok(Self {
            issued: WallTime(millis(validity.not_before.timestamp()) + BACKDATING.as_millis() as u64),
            expires: WallTime(millis(validity.not_after.timestamp())),
        })
    }

    pub fn has_expired(self, now: WallTime) -> bool {
        now > self.expires
    }

    /// How long to wait before asking again; zero once it is due. That is after a third of its life,
    /// so that the hubs can be away for the other two.
    pub fn wait(self, now: WallTime) -> Duration {
        let due = self.issued.0 + self.expires.0.saturating_sub(self.issued.0) / 3;
        Duration::from_millis(due.saturating_sub(now.0)).min(LONGEST_WAIT)
    }
}

pub struct Renewed {
    pub credentials: Credentials,
    pub trust_generation: u64,
    pub hubs: Vec<HubContact>,
}

/// The first answer from a hub that has reached that generation of trust.
pub async fn renew(keyring: &Keyring, addresses: &[String], trust_generation: u64) -> Result<Renewed> {
    ensure!(!addresses.is_empty(), "no hub is known");
    let key_pem = &keyring.credentials().key_pem;
    let request = &RenewRequest { csr_pem: signing_request(key_pem)? };
    let calls = addresses.iter().map(|address| {
        Box::pin(async move {
            let mut client = RenewalServiceClient::new(keyring.channel(address)?);
            let reply = timeout(PATIENCE, client.renew(request.clone())).await;
            let reply = reply.map_err(|_| anyhow!("the hub at {address} does not answer"))?;
            let reply =
                reply.map_err(|status| anyhow!("the hub at {address}: {}", describe(&status)))?.into_inner();
            ensure!(reply.trust_generation >= trust_generation, "the hub at {address} is behind");
            let credentials = Credentials {
                ca_pem: reply.ca_pem,
                certificate_pem: reply.certificate_pem,
                key_pem: key_pem.clone(),
            };
            // Nothing unusable may replace what is stored.
            tls::server(&credentials)?;
            Ok(Renewed {
                credentials,
                trust_generation: reply.trust_generation,
                hubs: read_contacts(reply.hubs)?,
            })
        })
    });
    select_ok(calls).await.map(|(renewed, _)| renewed)
}

/// Waits until the certificate is due, and asks until a hub renews it. `told` is the hubs' addresses and their
/// generation of trust; `held` is that of the certificate, or `None` for a first one, which is due at once.
pub async fn renew_when_due(
    keyring: &Keyring,
    held: Option<u64>,
    mut told: watch::Receiver<(Vec<String>, u64)>,
) -> Renewed {
    let validity = Validity::of(&keyring.credentials().certificate_pem).ok();
    let (mut pause, mut last_cause) = (SHORTEST_WAIT, String::new());
    loop {
        sleep(pause).await;
        let (addresses, wanted) = told.borrow_and_update().clone();
        let is_current = held.is_some_and(|held| held >= wanted);
        let wait =
            validity.filter(|_| is_current).map_or(Duration::ZERO, |validity| validity.wait(wall_time()));
        if !wait.is_zero() {
            pause =
                if matches!(timeout(wait, told.changed()).await, Ok(Err(_))) { wait } else { Duration::ZERO };
            continue;
        }
        let cause = match renew(keyring, &addresses, wanted).await {
            Ok(renewed) => return renewed,
            Err(_) if validity.is_some_and(|validity| validity.has_expired(wall_time())) => {
                "it has expired; see \"Certificates\" in docs/operations.md".to_owned()
            }
            Err(error) => format!("{error:#}"),
        };
        if cause != last_cause {
            tracing::warn!(cause, "could not renew the certificate; retrying");
            last_cause = cause;
        }
        pause = (pause * 2).clamp(SHORTEST_WAIT, PATIENCE);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{CertificateAuthority, Identity};

    #[test]
    fn a_certificate_is_due_after_a_third_of_its_life() {
        let ca = CertificateAuthority::generate().unwrap();
        let issued = ca.issue(&Identity::User("ada".into()), Duration::from_secs(900)).unwrap();
        let validity = Validity::of(&issued.certificate_pem).unwrap();
        let after = |seconds: u64| WallTime(validity.issued.0 + seconds * 1000);
        assert_eq!([0, 299, 300, 901].map(|age| validity.wait(after(age)).as_secs()), [60, 1, 0, 0]);
        assert_eq!([900, 901].map(|age| validity.has_expired(after(age))), [false, true]);
    }
}
