//! Keeps what the agent needs to reach the hubs current and stored: their addresses, and its certificate.

use std::{sync::Arc, time::Duration};

use outrigger_wire::{Renewed, renew_when_due};
use tokio::sync::watch;

use super::Hubs;
use crate::{
    backoff::Backoff,
    member::Member,
    record::Record,
    stored::{self, Identity, Membership},
};

const LONGEST_RETRY: Duration = Duration::from_secs(30);

impl Hubs {
    pub async fn keep_credentials(self: Arc<Self>, member: Arc<dyn Member>) {
        let Membership { hubs, trust_generation, ca_pem, token_ca_pem, .. } =
            self.enrolment.membership.clone();
        let token_ca_pem = token_ca_pem.or(Some(ca_pem));
        let latest = watch::Sender::new(Membership { token_ca_pem, ..self.enrolment.membership.clone() });
        let told = watch::Sender::new((hubs, 0));
        self.reporter.set_trust_generation(trust_generation.unwrap_or(0));
        // An API server that is away must not hold up a renewal, so storing goes on beside it.
        tokio::join!(
            self.store_all(&*member, latest.subscribe()),
            self.follow_hubs(&latest, &told),
            self.renew(&latest, &told)
        );
    }

    async fn follow_hubs(
        &self,
        latest: &watch::Sender<Membership>,
        told: &watch::Sender<(Vec<String>, u64)>,
    ) {
        let mut work = self.inbox.subscribe();
        work.mark_changed();
        while work.changed().await.is_ok() {
            let Some(work) = work.borrow_and_update().clone().filter(|work| !work.hubs.is_empty()) else {
                continue;
            };
            let hubs = Vec::from_iter(work.hubs.iter().map(|hub| hub.address.clone()));
            told.send_replace((hubs.clone(), work.trust_generation));
            latest.send_if_modified(|membership| {
                std::mem::replace(&mut membership.hubs, hubs) != membership.hubs
            });
        }
    }

    async fn renew(&self, latest: &watch::Sender<Membership>, told: &watch::Sender<(Vec<String>, u64)>) {
        loop {
            let held = latest.borrow().trust_generation;
            let Renewed { credentials, trust_generation, .. } =
                renew_when_due(&self.keyring, held, told.subscribe()).await;
            if let Err(error) = self.keyring.replace(credentials.clone()) {
                tracing::warn!("cannot use the renewed certificate: {error:#}");
                continue;
            }
            tracing::info!(trust_generation, "renewed the certificate");
            latest.send_modify(|membership| {
                (membership.ca_pem, membership.certificate_pem) =
                    (credentials.ca_pem, credentials.certificate_pem);
                membership.trust_generation = Some(trust_generation);
            });
        }
    }

    async fn store_all(&self, member: &dyn Member, mut latest: watch::Receiver<Membership>) {
        let mut backoff = Backoff::up_to(LONGEST_RETRY);
        while latest.changed().await.is_ok() {
            let membership = latest.borrow_and_update().clone();
            let generation = membership.trust_generation.unwrap_or(0);
            let identity = Identity { key_pem: self.enrolment.key_pem.clone(), membership: Some(membership) };
            match stored::store(member, &Record::Identity, &identity).await {
                // Only now could a restart do without the old CA.
                Ok(()) => self.reporter.set_trust_generation(generation),
                Err(error) => {
                    tracing::warn!(%error, "the certificate and the list of hubs are not stored yet");
                    latest.mark_changed();
                    backoff.wait().await;
                    continue;
                }
            }
            backoff.reset();
        }
    }
}
