//! rustls settings for both ends: TLS 1.3, HTTP/2, and trust in the fleet's CA alone.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rustls::{
    ClientConfig, RootCertStore, ServerConfig,
    crypto::{CryptoProvider, aws_lc_rs},
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::WebPkiClientVerifier,
    version::TLS13,
};

use crate::Credentials;

const HTTP2: &[u8] = b"h2";
const MISMATCH: &str = "cannot use the certificate with its key";

/// A client certificate is optional, since an agent joins without one. One that is shown must verify.
pub fn server(credentials: &Credentials) -> Result<ServerConfig> {
    let verifier = WebPkiClientVerifier::builder_with_provider(roots(&credentials.ca_pem)?, provider())
        .allow_unauthenticated()
        .build()?;
    let (chain, key) = chain_and_key(credentials)?;
    let mut config = ServerConfig::builder_with_provider(provider())
        .with_protocol_versions(&[&TLS13])?
        .with_client_cert_verifier(verifier)
        .with_single_cert(chain, key)
        .context(MISMATCH)?;
    config.alpn_protocols = vec![HTTP2.to_vec()];
    // Without resumption, every connection has its certificate checked afresh.
    config.send_tls13_tickets = 0;
    Ok(config)
}

pub fn client(ca_pem: &str, credentials: Option<&Credentials>) -> Result<ClientConfig> {
    let builder = ClientConfig::builder_with_provider(provider())
        .with_protocol_versions(&[&TLS13])?
        .with_root_certificates(roots(ca_pem)?);
    let mut config = match credentials.map(chain_and_key).transpose()? {
        Some((chain, key)) => builder.with_client_auth_cert(chain, key).context(MISMATCH)?,
        None => builder.with_no_client_auth(),
    };
    config.alpn_protocols = vec![HTTP2.to_vec()];
    Ok(config)
}

pub fn certificate(pem: &str) -> Result<CertificateDer<'static>> {
    Ok(CertificateDer::from_pem_slice(pem.as_bytes())?)
}

pub fn certificates(ca_pem: &str) -> Result<Vec<CertificateDer<'static>>> {
    let all: Result<_, _> = CertificateDer::pem_slice_iter(ca_pem.as_bytes()).collect();
    all.context("cannot read the CA's certificate")
}

fn chain_and_key(
    credentials: &Credentials,
) -> Result<(Vec<CertificateDer<'static>>, PrivateKeyDer<'static>)> {
    let leaf = certificate(&credentials.certificate_pem).context("cannot read the certificate")?;
    let key = PrivateKeyDer::from_pem_slice(credentials.key_pem.as_bytes()).context("cannot read the key")?;
    Ok((vec![leaf], key))
}

fn roots(ca_pem: &str) -> Result<Arc<RootCertStore>> {
    let mut roots = RootCertStore::empty();
    for certificate in certificates(ca_pem)? {
        roots.add(certificate).context("cannot use the CA's certificate")?;
    }
    ensure!(!roots.is_empty(), "the CA's certificate is missing");
    Ok(Arc::new(roots))
}

fn provider() -> Arc<CryptoProvider> {
    Arc::new(aws_lc_rs::default_provider())
}
