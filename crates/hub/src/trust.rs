//! Which CA this hub signs with, and its own certificate.

use anyhow::{Context, Result};
use outrigger_model::Fleet;
use outrigger_model::access::SealedAuthority;
use outrigger_wire::{CertificateAuthority, Credentials, Identity};

use crate::{hub::Hub, seal::Seal};

const MAX_KEY_BYTES: usize = 16 << 10;

impl Hub {
    pub fn trusted_pem(&self, fleet: &Fleet) -> String {
        fleet
            .security
            .trust
            .as_ref()
            .map_or_else(|| self.identity.credentials.ca_pem.clone(), |trust| trust.trusted_pem())
    }

    /// What signs for everyone but the hubs.
    pub fn authority(&self, fleet: &Fleet) -> Result<CertificateAuthority> {
        self.open_authority(fleet.security.trust.as_ref().map(|trust| &trust.new))
    }

    /// With `None`, that of the identity file.
    fn open_authority(&self, sealed: Option<&SealedAuthority>) -> Result<CertificateAuthority> {
        let Some(SealedAuthority { certificate_pem, key_id, key }) = sealed else {
            return CertificateAuthority::load(&self.identity.credentials.ca_pem, &self.identity.ca_key_pem);
        };
        let key_pem = String::from_utf8(self.seal().open_plain(key_id, key, MAX_KEY_BYTES)?)?;
        CertificateAuthority::load(certificate_pem, &key_pem)
    }

    /// A hub holds the CA's key, so it needs nobody for this.
    pub fn renew_own_certificate(&self) -> Result<()> {
        let fleet = self.view();
        let signer = self.open_authority(fleet.security.trust.as_ref().map(|trust| trust.signer_of_hubs()));
        let signer = signer.context("cannot open the fleet's CA")?;
        let issued =
            signer.issue(&Identity::Hub(self.identity.name.clone()), self.settings.certificate_lifetime)?;
        self.keyring.replace(Credentials { ca_pem: self.trusted_pem(&fleet), ..issued })
    }
}

pub fn seal_authority(seal: &Seal, authority: &CertificateAuthority) -> Result<SealedAuthority> {
    let key_pem = authority.key_pem();
    let key_id = seal.lasting_id(key_pem.as_bytes());
    let key = seal.seal(&key_id, key_pem.as_bytes())?;
    Ok(SealedAuthority { certificate_pem: authority.certificate_pem().to_owned(), key_id, key })
}
