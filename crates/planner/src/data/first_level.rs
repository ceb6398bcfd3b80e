//! The data record in the fields that the first release has. Until the upgrade is finished, its hubs may lead.

use std::collections::BTreeSet;

use outrigger_model::{DataRecord, DatabaseReplica, Plan};

/// Also what an app starts from when it first gets a record. `None` if it has never served.
pub fn read(plan: &Plan) -> Option<DataRecord> {
    let mut current = BTreeSet::from_iter(plan.published().map(|(cluster, _)| cluster.clone()));
    let mut record = DataRecord::default();
    if let Some(writer) = &plan.lifecycle.writer_lease {
        if let Some(newest) = &writer.newest {
            record.previous = current.into_iter().find(|published| published != newest);
            current = BTreeSet::from([newest.clone()]);
        }
        record.final_backup = writer.last_backup.clone();
    }
    for (cluster, _) in plan.sites.iter().filter(|(_, site)| site.has_replica) {
        record.replicas.insert(cluster.clone(), DatabaseReplica::default());
    }
    if current.is_empty() {
        return None;
    }
    Some(DataRecord { current, ..record })
}

/// With `None`, clears those fields.
pub fn write(record: Option<&DataRecord>, plan: &mut Plan) {
    let Some(writer) = &mut plan.lifecycle.writer_lease else { return };
    writer.newest = record.and_then(|record| record.current.first().cloned());
    writer.last_backup = record.and_then(|record| record.final_backup.clone());
    for (cluster, site) in &mut plan.sites {
        site.has_replica = record.is_some_and(|record| record.replicas.contains_key(cluster));
    }
}
