//! Posting JSON to an address that an operator gave.

use std::time::Duration;

use anyhow::{Context, Result};
use backon::{ExponentialBuilder, Retryable};
use bytes::Bytes;
use http::{
    StatusCode,
    header::{CONTENT_TYPE, RETRY_AFTER},
};
use http_body_util::{BodyExt, Limited};
use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use reqwest::{Certificate, Client, redirect::Policy};
use serde_json::Value;
use url::{Position, Url};

const PATIENCE: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// What is queued behind a body waits as long as that does.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(120);
const MAX_ANSWER_BYTES: usize = 64 << 10;

pub struct Poster {
    url: Url,
    client: Client,
}

#[derive(Debug, thiserror::Error)]
pub enum PostError {
    #[error(transparent)]
    Unanswered(reqwest::Error),
    #[error("it answered {status}")]
    Refused { status: StatusCode, retry_after: Option<Duration> },
}

pub fn parse_url(text: &str) -> Result<Url> {
    let url = text.trim().parse().ok().filter(|url: &Url| matches!(url.scheme(), "http" | "https"));
    url.context("use an http:// or https:// URL")
}

impl Poster {
    pub fn new(url: Url) -> Result<Self> {
        // `HTTPS_PROXY` is for API servers here, and the path of this URL is often a secret.
        let client = || Client::builder().no_proxy().timeout(PATIENCE).redirect(Policy::none());
        // The image has no certificates of its own.
        let mozillas =
            webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter().flat_map(|root| Certificate::from_der(root));
        Ok(Self { url, client: client().build().or_else(|_| client().tls_certs_only(mozillas).build())? })
    }

    /// All of the URL that may be logged. Its path is often the secret.
    pub fn host(&self) -> &str {
        &self.url[Position::BeforeHost..Position::AfterPort]
    }

    /// Tries again, with growing pauses, unless `may_pass` says that this body will never do. Returns the answer.
    pub async fn deliver(
        &self,
        body: &Value,
        retries: usize,
        may_pass: fn(StatusCode) -> bool,
    ) -> Result<Bytes> {
        let pauses = ExponentialBuilder::new().with_min_delay(FIRST_PAUSE).with_max_delay(LONGEST_PAUSE);
        let retried =
            (|| self.post(body)).retry(pauses.with_max_times(retries)).adjust(|error, pause| match error {
                PostError::Unanswered(_) => pause,
                PostError::Refused { status, .. } if !may_pass(*status) => None,
                PostError::Refused { retry_after, .. } => Some(pause?.max(retry_after.unwrap_or_default())),
            });
        Ok(retried.await?)
    }

    async fn post(&self, body: &Value) -> Result<Bytes, PostError> {
        let request = self
            .client
            .post(self.url.clone())
            .header(CONTENT_TYPE, "application/json")
            .body(body.to_string());
        let answer = request.send().await.map_err(|error| PostError::Unanswered(error.without_url()))?;
        if !answer.status().is_success() {
            let header = answer.headers().get(RETRY_AFTER).and_then(|header| header.to_str().ok());
            let retry_after = header.and_then(|header| retry_after(header, Timestamp::now()));
            return Err(PostError::Refused { status: answer.status(), retry_after });
        }
        // The status stands even if the body cannot be read, or what was taken would be sent again.
        let body = Limited::new(reqwest::Body::from(answer), MAX_ANSWER_BYTES).collect().await;
        Ok(body.map(|body| body.to_bytes()).unwrap_or_default())
    }
}

/// The header holds a number of seconds, or a date.
fn retry_after(header: &str, now: Timestamp) -> Option<Duration> {
    let wait = match header.parse() {
        Ok(seconds) => Duration::from_secs(seconds),
        Err(_) => DateTimeParser::new().parse_timestamp(header).ok()?.duration_since(now).try_into().ok()?,
    };
    Some(wait.min(LONGEST_RETRY_AFTER))
}

pub fn may_pass(failure: StatusCode) -> bool {
    failure.is_server_error()
        || matches!(failure, StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT)
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Mutex};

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
        poster.deliver(&Value::Null, 4, may_pass).await.unwrap();
        assert_eq!(
            poster.deliver(&Value::Null, 4, may_pass).await.unwrap_err().to_string(),
            "it answered 404 Not Found"
        );
        assert_eq!(*script.lock().unwrap(), [200]);
        assert!(!poster.host().contains("secret"));
    }

    #[test]
    fn retry_after_is_seconds_or_a_date_and_has_a_bound() {
        let now = "2030-01-01T00:00:00Z".parse().unwrap();
        let cases = [
            ("7", Some(7)),
            ("86400", Some(120)),
            ("Tue, 01 Jan 2030 00:00:30 GMT", Some(30)),
            ("Mon, 31 Dec 2029 23:00:00 GMT", None),
            ("soon", None),
        ];
        for (header, seconds) in cases {
            assert_eq!(retry_after(header, now), seconds.map(Duration::from_secs), "{header}");
        }
    }

    #[test]
    fn only_a_web_address_is_taken_and_its_login_is_not_logged() {
        for text in ["", "example.com", "file:///etc/passwd"] {
            assert!(parse_url(text).is_err(), "{text}");
        }
        assert_eq!(
            Poster::new(parse_url("https://a:b@example.com:8/c\n").unwrap()).unwrap().host(),
            "example.com:8"
        );
    }
}
