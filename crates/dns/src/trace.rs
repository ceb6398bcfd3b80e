//! A name server's step in a failover.

use std::{collections::BTreeMap, sync::Arc};

use outrigger_model::traffic::{Record, TrafficTable};
use outrigger_model::{WallTime, listed};
use outrigger_telemetry::step::{Kind, Step};

/// Records a step for each name whose addresses a failover has just changed.
pub fn trace_failovers(before: &TrafficTable, changed: &[Arc<Record>], ended: WallTime) {
    let traced = changed.iter().filter_map(|record| Some((&record.hostname, (record.failover?, record))));
    let traced = BTreeMap::from_iter(traced);
    if traced.is_empty() {
        return;
    }
    for old in &before.records {
        if let Some(&(failover, record)) = traced.get(&old.hostname)
            && old.addresses() != record.addresses()
        {
            let message = format!("DNS answers with {}", listed(record.addresses()));
            Step { failover, kind: Kind::Dns, subject: record.hostname.to_string(), message, ended }.record();
        }
    }
}
