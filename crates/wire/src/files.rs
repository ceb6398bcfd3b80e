//! The YAML files that `outrigger init` writes. These are stored formats: add fields with a default,
//! and never rename one.

use std::{fs::File, io::Read, path::Path};

use anyhow::{Context, Result, anyhow, ensure};
use aws_lc_rs::hmac;
use outrigger_model::{HubContact, HubName, Region};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{CertificateAuthority, Credentials, Identity, LONG_LIFETIME, check_address, tls};

const FORMAT: u32 = 1;
const MAX_FILE_BYTES: u64 = 1 << 20;

/// All that one hub is given.
#[derive(Clone, PartialEq, Eq)]
pub struct HubIdentity {
    pub name: HubName,
    pub region: Region,
    /// Whether this hub's source becomes the primary one when the fleet has none.
    pub claims_source: bool,
    pub credentials: Credentials,
    /// Every hub can sign, so that an agent can join whichever region is lost.
    pub ca_key_pem: String,
    /// Encrypts revisions in the log and in snapshots.
    pub seal_key: [u8; 32],
}

/// Where the CLI finds the hubs, and who it is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ClientConfig {
    pub hubs: Vec<HubContact>,
    pub credentials: Credentials,
}

/// The secrets from which every other credential can be made again.
pub struct Recovery {
    pub ca_pem: String,
    pub ca_key_pem: String,
    pub seal_key: [u8; 32],
}

#[derive(Serialize, Deserialize)]
struct Header {
    kind: String,
    format: u32,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct IdentityFile {
    name: HubName,
    region: Region,
    claims_source: bool,
    ca: String,
    certificate: String,
    key: String,
    ca_key: String,
    seal_key: String,
}

#[derive(Serialize, Deserialize)]
struct ConfigFile {
    hubs: Vec<HubEntry>,
    ca: String,
    certificate: String,
    key: String,
}

#[derive(Serialize, Deserialize)]
struct HubEntry {
    name: HubName,
    region: Region,
    address: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct RecoveryFile {
    ca: String,
    ca_key: String,
    seal_key: String,
}

fn read_seal_key(text: &str) -> Result<[u8; 32]> {
    let mut seal_key = [0; 32];
    hex::decode_to_slice(text, &mut seal_key).context("sealKey must be 64 hexadecimal digits")?;
    Ok(seal_key)
}

/// Shows a hub that whoever offers it this CA, or this backup's checksum, has the recovery bundle.
pub fn proof_of_bundle(seal_key: &[u8; 32], offered: &str) -> Vec<u8> {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, seal_key), offered.as_bytes()).as_ref().to_vec()
}

impl HubIdentity {
    const KIND: &str = "HubIdentity";

    pub fn load(path: &Path) -> Result<Self> {
        let loaded = read(path, Self::KIND).and_then(Self::from_file);
        loaded.with_context(|| {
            format!("cannot load the hub identity {} (made by `outrigger init`)", path.display())
        })
    }

    fn from_file(file: IdentityFile) -> Result<Self> {
        let IdentityFile { name, region, claims_source, ca, certificate, key, ca_key, seal_key: seal_hex } =
            file;
        let seal_key = read_seal_key(&seal_hex)?;
        let credentials = Credentials { ca_pem: ca, certificate_pem: certificate, key_pem: key };
        tls::server(&credentials)?;
        CertificateAuthority::load(&credentials.ca_pem, &ca_key)?;
        let holder = credentials.identity();
        ensure!(holder == Some(Identity::Hub(name.clone())), "the certificate is not that of hub {name}");
        Ok(Self { name, region, claims_source, credentials, ca_key_pem: ca_key, seal_key })
    }

    pub fn to_yaml(&self) -> Result<String> {
        let Self { name, region, claims_source, credentials, ca_key_pem: ca_key, seal_key } = self.clone();
        let Credentials { ca_pem: ca, certificate_pem: certificate, key_pem: key } = credentials;
        let seal_key = hex::encode(seal_key);
        render(
            Self::KIND,
            &IdentityFile { name, region, claims_source, ca, certificate, key, ca_key, seal_key },
        )
    }
}

impl ClientConfig {
    const KIND: &str = "ClientConfig";

    pub fn load(path: &Path) -> Result<Self> {
        let loaded = read(path, Self::KIND).and_then(Self::from_file);
        loaded.with_context(|| format!("cannot load the configuration {}", path.display()))
    }

    fn from_file(ConfigFile { hubs, ca, certificate, key }: ConfigFile) -> Result<Self> {
        ensure!(!hubs.is_empty(), "it lists no hub");
        for hub in &hubs {
            check_address(&hub.address).with_context(|| format!("hub {}", hub.name))?;
        }
        let credentials = Credentials { ca_pem: ca, certificate_pem: certificate, key_pem: key };
        tls::client(&credentials.ca_pem, Some(&credentials))?;
        let hubs =
            hubs.into_iter().map(|HubEntry { name, region, address }| HubContact { name, region, address });
        Ok(Self { hubs: hubs.collect(), credentials })
    }

    pub fn to_yaml(&self) -> Result<String> {
        let Self { hubs, credentials } = self.clone();
        let Credentials { ca_pem: ca, certificate_pem: certificate, key_pem: key } = credentials;
        let hubs =
            hubs.into_iter().map(|HubContact { name, region, address }| HubEntry { name, region, address });
        render(Self::KIND, &ConfigFile { hubs: hubs.collect(), ca, certificate, key })
    }
}

impl Recovery {
    const KIND: &str = "Recovery";

    /// With a new CA.
    pub fn generate(seal_key: [u8; 32]) -> Result<Self> {
        let ca = CertificateAuthority::generate()?;
        Ok(Self { ca_pem: ca.certificate_pem().to_owned(), ca_key_pem: ca.key_pem(), seal_key })
    }

    pub fn load(path: &Path) -> Result<Self> {
        let loaded = read(path, Self::KIND).and_then(|RecoveryFile { ca, ca_key, seal_key }| {
            let bundle = Self { ca_pem: ca, ca_key_pem: ca_key, seal_key: read_seal_key(&seal_key)? };
            bundle.authority().map(|_| bundle)
        });
        loaded.with_context(|| format!("cannot load the recovery bundle {}", path.display()))
    }

    pub fn authority(&self) -> Result<CertificateAuthority> {
        CertificateAuthority::load(&self.ca_pem, &self.ca_key_pem)
    }

    pub fn hub_identity(&self, name: HubName, region: Region, claims_source: bool) -> Result<HubIdentity> {
        let credentials = self.authority()?.issue(&Identity::Hub(name.clone()), LONG_LIFETIME)?;
        let (ca_key_pem, seal_key) = (self.ca_key_pem.clone(), self.seal_key);
        Ok(HubIdentity { name, region, claims_source, credentials, ca_key_pem, seal_key })
    }

    pub fn to_yaml(&self) -> Result<String> {
        let (ca, ca_key) = (self.ca_pem.clone(), self.ca_key_pem.clone());
        render(Self::KIND, &RecoveryFile { ca, ca_key, seal_key: hex::encode(self.seal_key) })
    }
}

fn render(kind: &str, body: &impl Serialize) -> Result<String> {
    let header = serde_saphyr::to_string(&Header { kind: kind.to_owned(), format: FORMAT })?;
    Ok(header + &serde_saphyr::to_string(body)?)
}

fn read<T: DeserializeOwned>(path: &Path, kind: &str) -> Result<T> {
    let mut text = String::new();
    File::open(path)?.take(MAX_FILE_BYTES).read_to_string(&mut text)?;
    let header: Header = parse(&text)?;
    ensure!(header.kind == kind, "its kind is {}, and {kind} is needed", header.kind);
    ensure!(
        header.format == FORMAT,
        "it has format {}, and this release reads format {FORMAT}; use the release that wrote it",
        header.format
    );
    parse(&text)
}

fn parse<T: DeserializeOwned>(text: &str) -> Result<T> {
    // The parser's usual message quotes the lines around a mistake, and here those are keys.
    serde_saphyr::from_str(text).map_err(|error| anyhow!("{}", error.without_snippet()))
}
