//! Exports OpenTelemetry spans, in OTLP's JSON over HTTP.

use std::sync::{LazyLock, OnceLock};

use anyhow::Result;
use http::StatusCode;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::{
    metrics::{IntCounterVec, counter},
    post::{Poster, parse_url},
};

const MAX_QUEUED: usize = 16_384;
const MAX_BATCH: usize = 512;
const RETRIES: usize = 4;

static QUEUE: OnceLock<mpsc::Sender<Value>> = OnceLock::new();
static SPANS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    counter("outrigger_spans_total", "Spans for the collector.", "result", &["sent", "dropped"])
});

/// Has the counter start at zero, so that the first span that is dropped shows as a rise.
pub(crate) fn register() {
    LazyLock::force(&SPANS);
}

/// For the rest of the process. `endpoint` is the collector's base URL.
pub fn start(endpoint: &str, service: &'static str) -> Result<()> {
    let mut url = parse_url(endpoint)?;
    url.set_path(&format!("{}/v1/traces", url.path().trim_end_matches('/')));
    let poster = Poster::new(url)?;
    let (sender, mut queue) = mpsc::channel(MAX_QUEUED);
    QUEUE.get_or_init(|| sender);
    tokio::spawn(async move {
        let mut spans = Vec::new();
        while queue.recv_many(&mut spans, MAX_BATCH).await > 0 {
            let count = spans.len() as u64;
            let (dropped, cause) = match poster.deliver(&request(service, &spans), RETRIES, may_pass).await {
                Ok(answer) => rejection(&answer),
                Err(error) => (count, format!("{error:#}")),
            };
            let dropped = dropped.min(count);
            if dropped > 0 {
                tracing::warn!(
                    collector = poster.host(),
                    "dropped {dropped} spans: {}",
                    cause.escape_debug()
                );
            }
            SPANS.with_label_values(&["sent"]).inc_by(count - dropped);
            SPANS.with_label_values(&["dropped"]).inc_by(dropped);
            spans.clear();
        }
    });
    Ok(())
}

/// OTLP forbids a retry after any other status.
fn may_pass(failure: StatusCode) -> bool {
    matches!(failure.as_u16(), 429 | 502 | 503 | 504)
}

/// How many spans a successful answer says were rejected, and why. Those are not sent again.
fn rejection(answer: &[u8]) -> (u64, String) {
    let answer: Value = serde_json::from_slice(answer).unwrap_or_default();
    let partial = &answer["partialSuccess"];
    // Protobuf's JSON writes a 64-bit integer as a string, and allows a number.
    let count = &partial["rejectedSpans"];
    let count = count.as_u64().or_else(|| count.as_str()?.parse().ok());
    (count.unwrap_or(0), partial["errorMessage"].as_str().unwrap_or("it rejected them").to_owned())
}

pub(crate) fn offer(span: impl FnOnce() -> Value) {
    if QUEUE.get().is_some_and(|queue| queue.try_send(span()).is_err()) {
        SPANS.with_label_values(&["dropped"]).inc();
    }
}

fn request(service: &str, spans: &[Value]) -> Value {
    let scope = json!({"scope": {"name": "outrigger"}, "spans": spans});
    let resource = json!({"attributes": [attribute("service.name", service)]});
    json!({"resourceSpans": [{"resource": resource, "scopeSpans": [scope]}]})
}

pub(crate) fn attribute(key: &str, value: &str) -> Value {
    json!({"key": key, "value": {"stringValue": value}})
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, Instant};

    use http::header::RETRY_AFTER;
    use tokio::{net::TcpListener, time::timeout};

    use super::*;
    use crate::server::{response, serve};

    #[tokio::test]
    async fn spans_are_sent_and_counted_as_the_specification_says() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        start(&format!("http://{}/base/?token=a/", listener.local_addr().unwrap()), "hub").unwrap();
        let (heard, mut requests) = mpsc::unbounded_channel();
        let rejected = r#"{"partialSuccess": {"rejectedSpans": "1", "errorMessage": "too old"}}"#;
        let script = [(500, ""), (200, rejected), (503, ""), (200, "{}")];
        let script = std::sync::Arc::new(std::sync::Mutex::new(script.into_iter()));
        tokio::spawn(serve(listener, move |request| {
            heard.send((request.uri().to_string(), Instant::now())).unwrap();
            let (code, body) = script.lock().unwrap().next().unwrap();
            let mut answer = response(StatusCode::from_u16(code).unwrap(), "application/json", body);
            answer.headers_mut().insert(RETRY_AFTER, 2.into());
            std::future::ready(answer)
        }));
        let counts = || ["sent", "dropped"].map(|result| SPANS.with_label_values(&[result]).get());
        let mut outcomes = Vec::new();
        for total in 1..=3 {
            offer(|| json!({}));
            let counted = async {
                while counts().iter().sum::<u64>() < total {
                    tokio::time::sleep(Duration::from_millis(10)).await;
                }
            };
            timeout(Duration::from_secs(10), counted).await.unwrap_or_else(|_| panic!("{outcomes:?}"));
            outcomes.push(counts());
        }
        assert_eq!(outcomes, [[0, 1], [0, 2], [1, 2]], "a 500, a rejected span, and a 503 that passes");
        let mut all = Vec::new();
        requests.recv_many(&mut all, 4).await;
        assert_eq!(all[0].0, "/base/v1/traces?token=a/");
        assert!(all[3].1 - all[2].1 >= Duration::from_secs(2), "it did not wait for Retry-After");
    }
}
