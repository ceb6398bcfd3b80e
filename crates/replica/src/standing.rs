//! What a replica knows of its fleet beyond the records: the hubs, the users, and its own latest certificate.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use outrigger_model::Epoch;
use outrigger_model::access::Access;
use outrigger_model::session::HubContact;
use outrigger_wire::{
    ClientConfig, Credentials, Keyring, Renewed, Validity, dns::FollowResponse, read_contacts,
    renew_when_due, wall_time,
};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

const SAVE_RETRY: Duration = Duration::from_secs(5);

/// A stored format. It holds no key.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Known {
    /// The identity file's certificate. With another file, what is stored no longer counts.
    first_pem: String,
    certificate_pem: String,
    ca_pem: String,
    trust_generation: Option<u64>,
    /// Of the last change to the two below.
    epoch: Epoch,
    pub hubs: Vec<HubContact>,
    pub access: Access,
}

pub struct Standing {
    pub keyring: Keyring,
    pub known: watch::Sender<Known>,
    /// Of what is on the disk.
    pub saved_trust: watch::Sender<u64>,
    told: watch::Sender<(Vec<String>, u64)>,
    path: PathBuf,
}

fn addresses(hubs: &[HubContact]) -> Vec<String> {
    hubs.iter().map(|hub| hub.address.clone()).collect()
}

impl Standing {
    pub fn open(data_dir: &Path, ClientConfig { hubs, credentials }: ClientConfig) -> Result<Self> {
        let (path, Credentials { ca_pem, certificate_pem: first_pem, key_pem }) =
            (data_dir.join("fleet.json"), credentials);
        let stored = outrigger_dns::load::<Known>(&path)?.filter(|stored| stored.first_pem == first_pem);
        let (epoch, access) = Default::default();
        let certificate_pem = first_pem.clone();
        let mut known = stored.unwrap_or(Known {
            first_pem,
            certificate_pem,
            ca_pem,
            trust_generation: None,
            epoch,
            hubs,
            access,
        });
        if Validity::of(&known.certificate_pem)?.has_expired(wall_time()) {
            (known.certificate_pem, known.trust_generation) = (known.first_pem.clone(), None);
        }
        let (ca_pem, certificate_pem) = (known.ca_pem.clone(), known.certificate_pem.clone());
        Ok(Self {
            keyring: Keyring::new(Credentials { ca_pem, certificate_pem, key_pem })?,
            saved_trust: watch::Sender::new(known.trust_generation.unwrap_or(0)),
            told: watch::Sender::new((addresses(&known.hubs), 0)),
            known: watch::Sender::new(known),
            path,
        })
    }

    pub fn take(&self, reply: &FollowResponse) -> Result<()> {
        let epoch = reply.epoch.map(Epoch::from).unwrap_or_default();
        let (hubs, access) = (read_contacts(reply.hubs.clone())?, serde_json::from_slice(&reply.access)?);
        self.known.send_if_modified(|known| {
            if epoch < known.epoch {
                return false;
            }
            self.told.send_replace((addresses(&hubs), reply.trust_generation));
            let is_new = (&known.hubs, &known.access) != (&hubs, &access);
            (known.epoch, known.hubs, known.access) = (epoch, hubs, access);
            is_new
        });
        Ok(())
    }

    pub async fn keep_renewing(self: Arc<Self>) {
        loop {
            let held = self.known.borrow().trust_generation;
            let Renewed { credentials, trust_generation, .. } =
                renew_when_due(&self.keyring, held, self.told.subscribe()).await;
            match self.keyring.replace(credentials.clone()) {
                Err(error) => tracing::warn!("cannot use the renewed certificate: {error:#}"),
                Ok(()) => self.known.send_modify(|known| {
                    tracing::info!(trust_generation, "renewed the certificate");
                    (known.ca_pem, known.certificate_pem) = (credentials.ca_pem, credentials.certificate_pem);
                    known.trust_generation = Some(trust_generation);
                }),
            }
        }
    }

    pub async fn keep_saving(self: Arc<Self>) {
        let mut changes = self.known.subscribe();
        changes.mark_changed();
        while changes.changed().await.is_ok() {
            let (path, known) = (self.path.clone(), changes.borrow_and_update().clone());
            let generation = known.trust_generation.unwrap_or(0);
            let saved = tokio::task::spawn_blocking(move || outrigger_dns::save(&path, &known)).await;
            if let Err(error) = saved.map_err(anyhow::Error::from).flatten() {
                tracing::warn!("{error:#}; retrying");
                changes.mark_changed();
                tokio::time::sleep(SAVE_RETRY).await;
                continue;
            }
            self.saved_trust.send_replace(generation);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_1_opens() {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/format-1/fleet.json");
        let known: Known = outrigger_dns::load(&path).unwrap().unwrap();
        assert_eq!(
            (known.trust_generation, addresses(&known.hubs)),
            (Some(9029), vec!["127.0.0.31:17400".to_owned()])
        );
        assert_eq!(known.access.users["team"].rights.to_string(), "operator in demo");
    }
}
