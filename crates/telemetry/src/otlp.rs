//! Exports the steps of failovers as OpenTelemetry spans, in OTLP's JSON over HTTP.

use std::{
    hash::{BuildHasher, RandomState},
    sync::{LazyLock, OnceLock},
};

use anyhow::Result;
use outrigger_model::WallTime;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::{
    metrics::{IntCounterVec, counter},
    post::Poster,
    step::{Kind, Step},
};

const MAX_QUEUED: usize = 16_384;
const MAX_BATCH: usize = 512;
const ATTEMPTS: u32 = 5;

static QUEUE: OnceLock<mpsc::Sender<Step>> = OnceLock::new();
static SPANS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    counter("outrigger_spans_total", "Spans for the collector.", "result", &["sent", "dropped"])
});

/// For the rest of the process. `endpoint` is the collector's base URL.
pub fn start(endpoint: &str, service: &'static str) -> Result<()> {
    let poster = Poster::new(format!("{}/v1/traces", endpoint.trim_end_matches('/')).parse()?)?;
    let (sender, mut queue) = mpsc::channel(MAX_QUEUED);
    QUEUE.get_or_init(|| sender);
    tokio::spawn(async move {
        let mut steps = Vec::new();
        while queue.recv_many(&mut steps, MAX_BATCH).await > 0 {
            let outcome = poster.deliver(&request(service, &steps), ATTEMPTS).await;
            if let Err(error) = &outcome {
                tracing::warn!(collector = %poster.url, "dropped {} spans: {error:#}", steps.len());
            }
            let result = if outcome.is_ok() { "sent" } else { "dropped" };
            SPANS.with_label_values(&[result]).inc_by(steps.drain(..).len() as u64);
        }
    });
    Ok(())
}

pub(crate) fn offer(step: Step) {
    if QUEUE.get().is_some_and(|queue| queue.try_send(step).is_err()) {
        SPANS.with_label_values(&["dropped"]).inc();
    }
}

fn request(service: &str, steps: &[Step]) -> Value {
    let scope = json!({"scope": {"name": "outrigger"}, "spans": Vec::from_iter(steps.iter().map(span))});
    let resource = json!({"attributes": [attribute("service.name", service)]});
    json!({"resourceSpans": [{"resource": resource, "scopeSpans": [scope]}]})
}

fn span(Step { failover, kind, subject, message, ended }: &Step) -> Value {
    let nanos = |time: WallTime| (u128::from(time.0) * 1_000_000).to_string();
    let (id, parent) = match kind {
        Kind::Verdict => (failover.id, String::new()),
        _ => (RandomState::new().hash_one(failover.id).max(1), failover.to_string()),
    };
    json!({
        "traceId": format!("{:032x}", failover.id),
        "spanId": format!("{id:016x}"),
        "parentSpanId": parent,
        "name": format!("failover {}", kind.name()),
        "kind": 1,
        "startTimeUnixNano": nanos(failover.began),
        "endTimeUnixNano": nanos(failover.began.max(*ended)),
        "attributes": [attribute("outrigger.subject", subject), attribute("outrigger.message", message)],
    })
}

fn attribute(key: &str, value: &str) -> Value {
    json!({"key": key, "value": {"stringValue": value}})
}
