//! What a name server says of itself, in a hub or a replica.

use std::{
    collections::BTreeMap,
    sync::LazyLock,
    time::{SystemTime, UNIX_EPOCH},
};

use outrigger_model::{Publication, WallTime, listed};
use outrigger_telemetry::{
    metrics::{Gauges, IntCounterVec, counter},
    step::{Kind, Step},
};

use crate::Authority;

pub(crate) static QUERIES: LazyLock<IntCounterVec> = LazyLock::new(|| {
    counter("outrigger_dns_queries_total", "DNS queries received.", "transport", &["udp", "tcp"])
});

impl Authority {
    pub fn measure(&self, gauges: &Gauges) {
        LazyLock::force(&QUERIES);
        let answers = self.answers.load();
        let records = answers.as_ref().map_or(0, |answers| answers.publication().records.len());
        gauges.one("outrigger_dns_serving", "0 while every answer is SERVFAIL.", u8::from(answers.is_some()));
        gauges.one("outrigger_dns_records", "The names of routes that it answers for.", records as f64);
    }
}

/// Records a step for each name whose addresses a failover has just changed.
pub(crate) fn trace_failovers(before: &Publication, after: &Publication) {
    let (mut old, mut changed) = (before.records.iter().peekable(), BTreeMap::new());
    for record in &after.records {
        let is_same = old.next_if(|old| old.hostname == record.hostname).is_some_and(|old| old == record);
        changed.extend(record.failover.filter(|_| !is_same).map(|trace| (&record.hostname, (trace, record))));
    }
    if changed.is_empty() {
        return;
    }
    let ended = WallTime(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64);
    for old in &before.records {
        if let Some(&(failover, record)) = changed.get(&old.hostname)
            && old.addresses() != record.addresses()
        {
            let message = format!("DNS answers with {}", listed(record.addresses()));
            Step { failover, kind: Kind::Dns, subject: record.hostname.to_string(), message, ended }.record();
        }
    }
}
