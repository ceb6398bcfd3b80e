//! When the certificates run out: the CA's, the caller's, and the one that each hub shows.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result};
use futures::future::join_all;
use jiff::Timestamp;
use outrigger_model::HubName;
use outrigger_wire::{ClientConfig, Credentials, SERVER_NAME};
use rustls::{
    RootCertStore,
    crypto::aws_lc_rs,
    pki_types::{CertificateDer, pem::PemObject},
};
use tokio::{net::TcpStream, time::timeout};
use tokio_rustls::TlsConnector;

use super::finding::{
    Finding,
    Outcome::{self, Failed, Passed, Skipped, Warning},
};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);
const DAY: i64 = 24 * 3600;

type Shown = (HubName, Result<CertificateDer<'static>>);

fn read(pem: &str) -> impl Iterator<Item = CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem.as_bytes()).map_while(Result::ok)
}

pub async fn fetch(config: &ClientConfig) -> Vec<Shown> {
    join_all(config.hubs.iter().map(async |hub| {
        let shown = timeout(HANDSHAKE_TIMEOUT, shown_at(&hub.address, &config.credentials.ca_pem)).await;
        (hub.name.clone(), shown.context("no handshake").flatten())
    }))
    .await
}

/// It shows none of its own, so that this works when that one has run out.
async fn shown_at(address: &str, ca_pem: &str) -> Result<CertificateDer<'static>> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(read(ca_pem));
    let config = rustls::ClientConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    let socket = TcpStream::connect(address).await?;
    let stream = TlsConnector::from(Arc::new(config)).connect(SERVER_NAME.try_into()?, socket).await?;
    stream.get_ref().1.peer_certificates().and_then(<[_]>::first).cloned().context("it shows none")
}

pub fn judge(own: &Credentials, shown: &[Shown], now: Timestamp) -> Vec<Finding> {
    let of = |subject: &str, certificate: &[u8], advice| {
        let (result, message) = match x509_parser::parse_x509_certificate(certificate) {
            Ok((_, parsed)) => {
                let validity = parsed.validity();
                lifetime(
                    validity.not_before.timestamp(),
                    validity.not_after.timestamp(),
                    now.as_second(),
                    advice,
                )
            }
            Err(error) => (Failed, format!("it cannot be read: {error}; {advice}")),
        };
        Finding::new("certificate", subject, result, message)
    };
    let mut findings =
        Vec::from_iter(read(&own.ca_pem).map(|ca| of("the CA", &ca, "run `outrigger ca rotate`")));
    findings.extend(
        read(&own.certificate_pem)
            .next()
            .map(|own| of("yours", &own, "run `outrigger user renew`, or have an admin add you again")),
    );
    for (hub, certificate) in shown {
        let subject = format!("hub {hub}");
        findings.push(match certificate {
            Ok(certificate) => of(&subject, certificate, "see that hub's log and its clock"),
            // Whatever stops this handshake also fails the check of that hub.
            Err(error) => Finding::new("certificate", subject, Skipped, format_args!("{error:#}")),
        });
    }
    findings
}

/// All times are seconds since 1970.
fn lifetime(start: i64, end: i64, now: i64, advice: &str) -> (Outcome, String) {
    let date = |time| Timestamp::from_second(time).unwrap_or(Timestamp::MAX);
    // A short-lived one is always near its end, so only its last tenth counts. Its first day is backdating.
    let margin = ((end - start - DAY) / 10).clamp(0, 30 * DAY);
    if now < start {
        (Failed, format!("it is not valid before {}; check this machine's clock", date(start)))
    } else if now > end {
        (Failed, format!("it ran out at {}; {advice}", date(end)))
    } else if end - now < margin {
        (Warning, format!("it runs out at {}; {advice}", date(end)))
    } else {
        (Passed, format!("valid until {}", date(end)))
    }
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;
    use outrigger_wire::{CertificateAuthority, Identity, LONG_LIFETIME};

    use super::*;

    #[test]
    fn the_warning_comes_in_the_last_tenth_and_no_earlier_than_thirty_days() {
        let cases = [
            ("a clock that is behind", 3650 * DAY, -DAY - 1, Failed),
            ("thirty days left", 3650 * DAY, 3620 * DAY, Passed),
            ("a second less", 3650 * DAY, 3620 * DAY + 1, Warning),
            ("an hour's, with a tenth left", 3600, 3240, Passed),
            ("an hour's, with less", 3600, 3241, Warning),
            ("over", 3600, 3601, Failed),
        ];
        for (name, end, now, expected) in cases {
            assert_eq!(lifetime(-DAY, end, now, "").0, expected, "{name}");
        }
    }

    #[test]
    fn the_dates_are_those_of_the_certificates() {
        let own = CertificateAuthority::generate()
            .unwrap()
            .issue(&Identity::Hub("eu".parse().unwrap()), LONG_LIFETIME)
            .unwrap();
        for (years, expected) in [(0, Passed), (100, Failed)] {
            let found = judge(&own, &[], Timestamp::now() + SignedDuration::from_secs(years * 365 * DAY));
            assert_eq!(
                Vec::from_iter(found.iter().map(|finding| finding.result)),
                [expected; 2],
                "{found:?}"
            );
        }
    }
}
