//! Posting JSON to an address that an operator gave.

use std::{fmt, str::FromStr, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use http::{Request, StatusCode, Uri, header::CONTENT_TYPE};
use http_body_util::Full;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::TokioExecutor,
};
use rustls::{ClientConfig, RootCertStore, crypto::aws_lc_rs};
use rustls_platform_verifier::BuilderVerifierExt;
use serde_json::Value;
use tokio::time::{sleep, timeout};

const PATIENCE: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// Prints without its path, which is often the secret.
#[derive(Clone)]
pub struct Url(Uri);

impl FromStr for Url {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let is_web = |uri: &Uri| matches!(uri.scheme_str(), Some("http" | "https"));
        let uri = text.trim().parse().ok().filter(is_web).context("use an http:// or https:// URL")?;
        let has_login = uri.authority().is_some_and(|authority| authority.as_str().contains('@'));
        ensure!(!has_login, "a user and password would not be sent; put a token in the path or the query");
        Ok(Self(uri))
    }
}

impl fmt::Display for Url {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.0.authority().map_or("", |authority| authority.as_str()))
    }
}

pub struct Poster {
    pub url: Url,
    client: Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
}

impl Poster {
    pub fn new(url: Url) -> Result<Self> {
        let tls = ClientConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
            .with_safe_default_protocol_versions()?;
        let tls = tls.clone().with_platform_verifier().unwrap_or_else(|_| {
            // The image has no certificates of its own.
            let mut mozillas = RootCertStore::empty();
            mozillas.add_parsable_certificates(webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter().cloned());
            tls.with_root_certificates(mozillas)
        });
        let connector = HttpsConnectorBuilder::new().with_tls_config(tls.with_no_client_auth());
        let connector = connector.https_or_http().enable_http1().build();
        Ok(Self { url, client: Client::builder(TokioExecutor::new()).build(connector) })
    }

    /// Tries again, with growing pauses, unless the receiver says that this body will never do.
    pub async fn deliver(&self, body: &Value, attempts: u32) -> Result<()> {
        let (body, mut pause, mut left) = (Bytes::from(body.to_string()), FIRST_PAUSE, attempts);
        loop {
            let outcome = self.post(body.clone()).await;
            left = left.saturating_sub(1);
            if left == 0 || outcome.as_ref().is_ok_and(|status| !may_pass(*status)) {
                let status = outcome?;
                ensure!(status.is_success(), "it answered {status}");
                return Ok(());
            }
            sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    async fn post(&self, body: Bytes) -> Result<StatusCode> {
        let request = Request::post(&self.url.0).header(CONTENT_TYPE, "application/json");
        let answer = timeout(PATIENCE, self.client.request(request.body(Full::new(body))?)).await;
        Ok(answer.context("it did not answer")??.status())
    }
}

fn may_pass(failure: StatusCode) -> bool {
    failure.is_server_error()
        || matches!(failure, StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT)
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use tokio::net::TcpListener;

    use super::*;
    use crate::server::{PLAIN, response, serve};

    #[tokio::test]
    async fn only_a_failure_that_may_pass_is_tried_again() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/secret", listener.local_addr().unwrap());
        let script = Arc::new(Mutex::new(vec![200, 404, 200, 429, 503]));
        let left = script.clone();
        tokio::spawn(serve(listener, move |_| {
            let status = StatusCode::from_u16(left.lock().unwrap().pop().unwrap()).unwrap();
            std::future::ready(response(status, PLAIN, ""))
        }));
        let poster = Poster::new(url.parse().unwrap()).unwrap();
        poster.deliver(&Value::Null, 5).await.unwrap();
        assert_eq!(
            poster.deliver(&Value::Null, 5).await.unwrap_err().to_string(),
            "it answered 404 Not Found"
        );
        assert_eq!(*script.lock().unwrap(), [200]);
        assert!(!poster.url.to_string().contains("secret"));
    }

    #[test]
    fn only_a_web_address_without_a_login_is_taken() {
        for text in ["", "example.com", "file:///etc/passwd", "https://a:b@example.com/"] {
            assert!(text.parse::<Url>().is_err(), "{text}");
        }
    }
}
