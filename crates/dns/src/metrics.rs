//! What a name server says of itself, in a hub or a replica.

use std::sync::LazyLock;

use outrigger_telemetry::metrics::{Gauges, IntCounterVec, counter};

use crate::Authority;

pub(crate) static QUERIES: LazyLock<IntCounterVec> = LazyLock::new(|| {
    counter("outrigger_dns_queries_total", "DNS queries received.", "transport", &["udp", "tcp"])
});

impl Authority {
    pub fn measure(&self, gauges: &Gauges) {
        LazyLock::force(&QUERIES);
        let answers = self.answers.load();
        let records = answers.as_ref().map_or(0, |answers| answers.table().records.len());
        gauges.one("outrigger_dns_serving", "0 while every answer is SERVFAIL.", u8::from(answers.is_some()));
        gauges.one("outrigger_dns_records", "The names of routes that it answers for.", records as f64);
    }
}
