//! Requests to the shop, by a client that trusts only the shop's own certificate.

use std::{collections::BTreeSet, net::IpAddr, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use rustls::{
    ClientConfig, RootCertStore,
    crypto::aws_lc_rs,
    pki_types::{CertificateDer, ServerName},
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::timeout,
};
use tokio_rustls::TlsConnector;

pub const HOSTNAME: &str = "shop.global.test";
/// How long a customer waits for an answer.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Https(TlsConnector);

impl Https {
    pub fn trusting(certificate: &CertificateDer<'static>) -> Result<Self> {
        let mut roots = RootCertStore::empty();
        roots.add(certificate.clone())?;
        let mut config = ClientConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        // A resumed session shows no certificate.
        config.resumption = rustls::client::Resumption::disabled();
        Ok(Self(Arc::new(config).into()))
    }

    pub async fn place_order(&self, site: IpAddr, id: i64) -> Result<()> {
        let body = self.request(site, &format!("POST /cgi-bin/orders?{id}")).await?;
        ensure!(body == "stored", "it answered {body:?}");
        Ok(())
    }

    pub async fn list_orders(&self, site: IpAddr) -> Result<BTreeSet<i64>> {
        order_ids(&self.request(site, "GET /cgi-bin/orders").await?)
    }

    async fn request(&self, site: IpAddr, method_and_path: &str) -> Result<String> {
        let exchange = async {
            let connection = TcpStream::connect((site, 443)).await?;
            let mut stream = self.0.connect(ServerName::try_from(HOSTNAME)?, connection).await?;
            // With HTTP/1.0 the answer comes in one piece, and ends with the connection.
            let request =
                format!("{method_and_path} HTTP/1.0\r\nHost: {HOSTNAME}\r\nContent-Length: 0\r\n\r\n");
            stream.write_all(request.as_bytes()).await?;
            let mut response = String::new();
            stream.read_to_string(&mut response).await?;
            anyhow::Ok(response)
        };
        let response = timeout(PATIENCE, exchange).await.context("no answer")??;
        let (head, body) = response.split_once("\r\n\r\n").context("the response was cut short")?;
        let status = head.split(' ').nth(1).unwrap_or_default();
        ensure!(status == "200", "it answered {status}: {}", body.trim());
        Ok(body.trim().to_owned())
    }
}

/// From what `redis-cli --json smembers` prints. A list that was cut short is an error.
pub fn order_ids(listing: &str) -> Result<BTreeSet<i64>> {
    let ids: Vec<&str> = serde_json::from_str(listing).context("the orders are not a JSON list")?;
    ids.into_iter().map(|id| Ok(id.parse()?)).collect()
}
