//! What a client would make of a chain of certificates. Pure: dates are reported, and judged by the hubs.

use std::time::Duration;

use outrigger_model::WallTime;
use outrigger_model::session::Certificate;
use rustls::{
    RootCertStore,
    client::{verify_server_cert_signed_by_trust_anchor, verify_server_name},
    crypto::aws_lc_rs::default_provider,
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};
use x509_parser::{
    certificate::X509Certificate, extensions::ParsedExtension, parse_x509_certificate, time::ASN1Time,
};

/// No client follows a longer chain, and each certificate costs a verification.
const MAX_CHAIN: usize = 8;
/// The issuer is outside input, and goes into every report.
const MAX_ISSUER_BYTES: usize = 128;
const KEY_ID_BYTES: usize = 8;

/// `chain` starts with the server's own certificate, and `ca` is PEM. `None` if that first one cannot be read.
pub fn describe(chain: &[CertificateDer<'_>], host: &str, ca: Option<&str>) -> Option<Certificate> {
    let chain = &chain[..chain.len().min(MAX_CHAIN)];
    let (leaf, intermediates) = chain.split_first()?;
    let parsed: Vec<X509Certificate<'_>> =
        chain.iter().map_while(|der| Some(parse_x509_certificate(der).ok()?.1)).collect();
    let starts: Vec<WallTime> = parsed.iter().map(|one| wall_time(one.validity().not_before)).collect();
    let mut root_issuer = parsed.last()?.issuer().to_string();
    root_issuer.retain(|character| !character.is_control());
    root_issuer.truncate(root_issuer.floor_char_boundary(MAX_ISSUER_BYTES));
    // Clusters that make their authorities from one manifest give them the same name.
    if let Some(key) = root_key_id(&parsed) {
        root_issuer += &format!(" (key {})", hex::encode(&key[..key.len().min(KEY_ID_BYTES)]));
    }
    Some(Certificate {
        names_host: names_host(leaf, host),
        is_trusted: is_trusted(leaf, intermediates, &starts, ca),
        root_issuer,
        not_before: *starts.first()?,
        not_after: parsed.iter().map(|one| wall_time(one.validity().not_after)).min()?,
    })
}

/// `None` for a lone self-signed certificate, which leads to no authority.
fn root_key_id<'a>(chain: &[X509Certificate<'a>]) -> Option<&'a [u8]> {
    let last = chain.last()?;
    let is_root = last.subject() == last.issuer();
    last.extensions().iter().find_map(|extension| match extension.parsed_extension() {
        ParsedExtension::AuthorityKeyIdentifier(id) if !is_root => Some(id.key_identifier.as_ref()?.0),
        ParsedExtension::SubjectKeyIdentifier(id) if is_root && chain.len() > 1 => Some(id.0),
        _ => None,
    })
}

fn wall_time(time: ASN1Time) -> WallTime {
    WallTime(u64::try_from(time.timestamp()).unwrap_or(0).saturating_mul(1000))
}

pub fn names_host(leaf: &CertificateDer<'_>, host: &str) -> bool {
    let Ok(leaf) = ParsedCertificate::try_from(leaf) else { return false };
    ServerName::try_from(host).is_ok_and(|name| verify_server_name(&leaf, &name).is_ok())
}

/// `starts` are the times from which the chain's certificates are valid.
fn is_trusted(
    leaf: &CertificateDer<'_>,
    intermediates: &[CertificateDer<'_>],
    starts: &[WallTime],
    ca: Option<&str>,
) -> bool {
    let given: Vec<_> = CertificateDer::pem_slice_iter(ca.unwrap_or_default().as_bytes()).flatten().collect();
    if given.iter().any(|authority| authority[..] == leaf[..]) {
        return true;
    }
    let Ok(leaf) = ParsedCertificate::try_from(leaf) else { return false };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(given);
    roots.add_parsable_certificates(webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter().cloned());
    let algorithms = default_provider().signature_verification_algorithms.all;
    // Dates must play no part. If a path was ever valid, it was so when the newest of its certificates started.
    starts.iter().any(|start| {
        let time = UnixTime::since_unix_epoch(Duration::from_millis(start.0));
        verify_server_cert_signed_by_trust_anchor(&leaf, &roots, intermediates, time, algorithms).is_ok()
    })
}

#[cfg(test)]
mod tests {
    use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair, date_time_ymd};

    use super::*;

    fn params(name: &str, from_year: i32, to_year: i32) -> CertificateParams {
        let mut params = CertificateParams::new([name.to_owned()]).unwrap();
        params.distinguished_name.push(DnType::CommonName, name);
        params.not_before = date_time_ymd(from_year, 1, 1);
        params.not_after = date_time_ymd(to_year, 1, 1);
        params
    }

    fn authority(name: &str, from_year: i32, to_year: i32) -> CertificateParams {
        let mut params = params(name, from_year, to_year);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params
    }

    #[test]
    fn name_chain_and_dates_are_told_apart() {
        let key = || KeyPair::generate().unwrap();
        let (root_key, middle_key) = (key(), key());
        let root = authority("root", 2000, 2040);
        let ca = root.self_signed(&root_key).unwrap().pem();
        // It starts after the leaf and ends before it, and both have expired.
        let middle = authority("middle", 2011, 2012);
        let signed_middle = middle.signed_by(&middle_key, &Issuer::new(root, root_key)).unwrap();
        let leaf = params("*.pay.test", 2010, 2013).signed_by(&key(), &Issuer::new(middle, middle_key));
        let chain = [leaf.unwrap().der().clone(), signed_middle.der().clone()];

        let whole = describe(&chain, "www.pay.test", Some(&ca)).unwrap();
        assert!(whole.names_host && whole.is_trusted);
        assert_eq!(whole.root_issuer, "CN=root");
        assert_eq!(whole.not_before.to_string(), "2010-01-01T00:00:00Z");
        assert_eq!(whole.not_after.to_string(), "2012-01-01T00:00:00Z");

        let misnamed = describe(&chain, "a.b.pay.test", Some(&ca)).unwrap();
        assert!(!misnamed.names_host && misnamed.is_trusted);
        assert!(!describe(&chain, "www.pay.test", None).unwrap().is_trusted);
        let cut_short = describe(&chain[..1], "www.pay.test", Some(&ca)).unwrap();
        assert!(!cut_short.is_trusted);
        assert_eq!(cut_short.root_issuer, "CN=middle");
    }

    #[test]
    fn what_is_no_certificate_is_not_described() {
        assert_eq!(describe(&[], "pay.test", None), None);
        assert_eq!(describe(&[CertificateDer::from(vec![48, 3, 1])], "pay.test", None), None);
    }

    #[test]
    fn two_authorities_of_one_name_are_told_apart_with_or_without_the_root_in_the_chain() {
        let issuers = || {
            let (root, root_key) = (authority("root", 2000, 2040), KeyPair::generate().unwrap());
            let signed_root = root.self_signed(&root_key).unwrap();
            let mut leaf = params("pay.test", 2010, 2013);
            leaf.use_authority_key_identifier_extension = true;
            let leaf = leaf.signed_by(&KeyPair::generate().unwrap(), &Issuer::new(root, root_key)).unwrap();
            let chain = [leaf.der().clone(), signed_root.der().clone()];
            [1, 2].map(|length| describe(&chain[..length], "pay.test", None).unwrap().root_issuer)
        };
        let (one, other) = (issuers(), issuers());
        assert_eq!(one[0], one[1]);
        assert_ne!(one[0], other[0]);
    }
}
