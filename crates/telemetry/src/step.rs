//! One step of a failover, told in the same words as a log line, a sample and a span.

use std::{
    hash::{BuildHasher, RandomState},
    sync::LazyLock,
};

use outrigger_model::{FailoverTrace, WallTime};
use serde_json::{Value, json};

use crate::{
    metrics::{HistogramVec, histogram},
    otlp::{self, attribute},
};

static SECONDS: LazyLock<HistogramVec> = LazyLock::new(|| {
    let help = "From the moment when a failover's evidence was complete until the end of this step.";
    histogram("outrigger_failover_step_seconds", help, "step", &Kind::ALL.map(Kind::name))
});

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// The leader found the site failed. The others are its children.
    Verdict,
    /// The leader decided where traffic goes.
    Traffic,
    /// A name server began to answer so.
    Dns,
    /// An agent had its site available.
    Site,
}

impl Kind {
    const ALL: [Self; 4] = [Self::Verdict, Self::Traffic, Self::Dns, Self::Site];

    pub fn name(self) -> &'static str {
        match self {
            Self::Verdict => "verdict",
            Self::Traffic => "traffic",
            Self::Dns => "dns",
            Self::Site => "site",
        }
    }
}

pub struct Step {
    pub failover: FailoverTrace,
    pub kind: Kind,
    /// An app, or for DNS a hostname.
    pub subject: String,
    pub message: String,
    pub ended: WallTime,
}

/// Has its metrics start at zero, so that the first failover shows as a rise.
pub fn register_metrics() {
    otlp::register();
    LazyLock::force(&SECONDS);
}

impl Step {
    fn span(&self) -> Value {
        let Self { failover, kind, subject, message, ended } = self;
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

    /// Never waits.
    pub fn record(self) {
        let Self { failover, kind, subject, message, ended } = &self;
        let (step, seconds) = (kind.name(), ended.0.saturating_sub(failover.began.0) as f64 / 1e3);
        tracing::info!(%failover, step, subject, seconds, "{}", one_line(message));
        SECONDS.with_label_values(&[step]).observe(seconds);
        otlp::offer(|| self.span());
    }
}

/// For the log. A message can hold text from a manifest, which must not pass for a line of its own.
pub fn one_line(message: &str) -> String {
    message.replace(char::is_control, " ")
}
