//! The YAML files that `outrigger init` writes. These are stored formats: add fields with a default,
//! and never rename one.

use std::{fs::File, io::Read, path::Path};

use anyhow::{Context, Result, anyhow, ensure};
use aws_lc_rs::hmac;
use outrigger_model::session::HubContact;
use outrigger_model::{HubName, Region};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{CertificateAuthority, Credentials, FILE_LIFETIME, Identity, check_address, tls};

const FORMAT: u32 = 1;
/// Written only with former seal keys, which the first release would ignore.
const FORMAT_WITH_FORMER_KEYS: u32 = 2;
const MAX_FILE_BYTES: u64 = 1 << 20;

pub type SealKey = [u8; 32];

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
    /// They encrypt revisions in the log and in snapshots. The last is the one to use, and the others open what is older.
    pub seal_keys: Vec<SealKey>,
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
    /// As in a [`HubIdentity`].
    pub seal_keys: Vec<SealKey>,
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
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    former_seal_keys: Vec<String>,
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
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    former_seal_keys: Vec<String>,
}

fn read_seal_keys(former: &[String], newest: &String) -> Result<Vec<SealKey>> {
    let keys = former.iter().chain([newest]).map(|text| {
        let mut key = SealKey::default();
        hex::decode_to_slice(text, &mut key).context("sealKey must be 64 hexadecimal digits")?;
        Ok(key)
    });
    keys.collect()
}

/// The former ones and the newest, and the format of a file that has them.
fn write_seal_keys(keys: &[SealKey]) -> (Vec<String>, String, u32) {
    let mut former = Vec::from_iter(keys.iter().map(hex::encode));
    let newest = former.pop().unwrap_or_default();
    let format = if former.is_empty() { FORMAT } else { FORMAT_WITH_FORMER_KEYS };
    (former, newest, format)
}

/// Names a seal key, and tells nothing of it.
pub fn seal_key_id(key: &SealKey) -> String {
    hex::encode(&proof_of_bundle(key, "id")[..16])
}

/// Shows a hub that whoever offers it this CA, or this backup's checksum, has the recovery bundle.
pub fn proof_of_bundle(seal_key: &SealKey, offered: &str) -> Vec<u8> {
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
        let IdentityFile {
            name,
            region,
            claims_source,
            ca,
            certificate,
            key,
            ca_key,
            seal_key,
            former_seal_keys,
        } = file;
        let seal_keys = read_seal_keys(&former_seal_keys, &seal_key)?;
        let credentials = Credentials { ca_pem: ca, certificate_pem: certificate, key_pem: key };
        tls::server(&credentials)?;
        CertificateAuthority::load(&credentials.ca_pem, &ca_key)?;
        let holder = credentials.identity();
        ensure!(holder == Some(Identity::Hub(name.clone())), "the certificate is not that of hub {name}");
        Ok(Self { name, region, claims_source, credentials, ca_key_pem: ca_key, seal_keys })
    }

    pub fn to_yaml(&self) -> Result<String> {
        let Self { name, region, claims_source, credentials, ca_key_pem: ca_key, seal_keys } = self.clone();
        let Credentials { ca_pem: ca, certificate_pem: certificate, key_pem: key } = credentials;
        let (former_seal_keys, seal_key, format) = write_seal_keys(&seal_keys);
        render(
            Self::KIND,
            format,
            &IdentityFile {
                name,
                region,
                claims_source,
                ca,
                certificate,
                key,
                ca_key,
                seal_key,
                former_seal_keys,
            },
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
        render(Self::KIND, FORMAT, &ConfigFile { hubs: hubs.collect(), ca, certificate, key })
    }
}

impl Recovery {
    const KIND: &str = "Recovery";

    /// With a new CA.
    pub fn generate(seal_keys: Vec<SealKey>) -> Result<Self> {
        let ca = CertificateAuthority::generate()?;
        Ok(Self { ca_pem: ca.certificate_pem().to_owned(), ca_key_pem: ca.key_pem(), seal_keys })
    }

    pub fn load(path: &Path) -> Result<Self> {
        let loaded =
            read(path, Self::KIND).and_then(|RecoveryFile { ca, ca_key, seal_key, former_seal_keys }| {
                let bundle = Self {
                    ca_pem: ca,
                    ca_key_pem: ca_key,
                    seal_keys: read_seal_keys(&former_seal_keys, &seal_key)?,
                };
                bundle.authority().map(|_| bundle)
            });
        loaded.with_context(|| format!("cannot load the recovery bundle {}", path.display()))
    }

    /// Shows a hub that whoever offers it this has the bundle.
    pub fn proof(&self, offered: &str) -> Vec<u8> {
        self.seal_keys.last().map(|key| proof_of_bundle(key, offered)).unwrap_or_default()
    }

    pub fn authority(&self) -> Result<CertificateAuthority> {
        CertificateAuthority::load(&self.ca_pem, &self.ca_key_pem)
    }

    pub fn hub_identity(&self, name: HubName, region: Region, claims_source: bool) -> Result<HubIdentity> {
        let credentials = self.authority()?.issue(&Identity::Hub(name.clone()), FILE_LIFETIME)?;
        let (ca_key_pem, seal_keys) = (self.ca_key_pem.clone(), self.seal_keys.clone());
        Ok(HubIdentity { name, region, claims_source, credentials, ca_key_pem, seal_keys })
    }

    pub fn to_yaml(&self) -> Result<String> {
        let (ca, ca_key) = (self.ca_pem.clone(), self.ca_key_pem.clone());
        let (former_seal_keys, seal_key, format) = write_seal_keys(&self.seal_keys);
        render(Self::KIND, format, &RecoveryFile { ca, ca_key, seal_key, former_seal_keys })
    }
}

fn render(kind: &str, format: u32, body: &impl Serialize) -> Result<String> {
    let header = serde_saphyr::to_string(&Header { kind: kind.to_owned(), format })?;
    Ok(header + &serde_saphyr::to_string(body)?)
}

fn read<T: DeserializeOwned>(path: &Path, kind: &str) -> Result<T> {
    let mut text = String::new();
    File::open(path)?.take(MAX_FILE_BYTES).read_to_string(&mut text)?;
    let header: Header = parse(&text)?;
    ensure!(header.kind == kind, "its kind is {}, and {kind} is needed", header.kind);
    ensure!(
        (FORMAT..=FORMAT_WITH_FORMER_KEYS).contains(&header.format),
        "it has format {}, and this release reads up to {FORMAT_WITH_FORMER_KEYS}; use the release that wrote it",
        header.format
    );
    parse(&text)
}

fn parse<T: DeserializeOwned>(text: &str) -> Result<T> {
    // The parser's usual message quotes the lines around a mistake, and here those are keys.
    serde_saphyr::from_str(text).map_err(|error| anyhow!("{}", error.without_snippet()))
}
