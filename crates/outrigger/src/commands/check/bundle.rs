//! The support bundle. Only the fields that are listed here go in, and they are names, states, times and
//! counts. Free text stays out: it quotes hooks' logs, webhooks and people, any of which may tell a secret.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

use anyhow::{Context, Result};
use flate2::{Compression, write::GzEncoder};
use jiff::Timestamp;
use outrigger_wire::admin::ListEventsRequest;
use serde_json::{Value, json};

use super::{
    cluster::Inspection,
    hubs::{self, Visit},
};
use crate::{fleet::Fleet, views};

const REPORT: &str = "ok checks.check checks.subject checks.result checks.message";
const STATUS: &str = "hub current epoch source hubs zones pinnedNames refusals.subject
    clusters.name clusters.region clusters.agent clusters.lastReportAgeSeconds clusters.sites clusters.state
    orders.id orders.kind orders.subject orders.from orders.to orders.actor orders.time
    apps.namespace apps.name apps.revision apps.targetRevision apps.claim apps.activeClusters apps.homeClusters
    apps.routes apps.writer apps.conditions.type apps.conditions.status apps.conditions.reason
    apps.sites.cluster apps.sites.role apps.sites.health apps.sites.phase apps.sites.revision
    apps.sites.lastReportAgeSeconds apps.sites.frontDoors apps.sites.replicas";
const EVENT: &str = "sequence time kind warning actor app cluster orderId evidenceTime tookSeconds";
const WORKLOAD: &str = "metadata.name spec.replicas status.readyReplicas spec.template.spec.containers.name
    spec.template.spec.containers.image spec.template.spec.containers.resources";
const POD: &str = "metadata.name spec.nodeName status.phase status.startTime status.conditions.type
    status.conditions.status status.conditions.reason status.containerStatuses.name
    status.containerStatuses.ready status.containerStatuses.restartCount status.containerStatuses.imageID
    status.containerStatuses.state.waiting.reason status.containerStatuses.lastState.terminated.reason
    status.containerStatuses.lastState.terminated.exitCode status.containerStatuses.lastState.terminated.finishedAt";

type Files = Vec<(&'static str, Value)>;

pub async fn gather(fleet: &Fleet, report: &Value, visits: &[Visit], clusters: &[Inspection]) -> Files {
    let statuses = visits.iter().map(|visit| {
        let status = visit.status.as_ref().ok().cloned().map(views::Status::from);
        (&visit.name, only(STATUS, &json!(status)))
    });
    // A bundle is needed most when the hubs are gone, so null stands for what they could not give.
    let mut events: Option<Vec<views::Event>> = None;
    if hubs::best(visits).is_some() {
        let listed = fleet.ask(|mut hub| async move { hub.list_events(ListEventsRequest::default()).await });
        events = listed.await.ok().map(|listed| views::all(listed.events));
    }
    let clusters = clusters.iter().map(|seen| {
        let (workloads, pods) = (only(WORKLOAD, &json!(seen.workloads)), only(POD, &json!(seen.pods)));
        (&seen.context, json!({"version": seen.version["gitVersion"], "workloads": workloads, "pods": pods}))
    });
    vec![
        (
            "about.json",
            json!({"version": env!("CARGO_PKG_VERSION"), "time": format!("{:.0}", Timestamp::now())}),
        ),
        ("checks.json", only(REPORT, report)),
        ("hubs.json", Value::from_iter(statuses)),
        ("events.json", only(EVENT, &json!(events))),
        ("clusters.json", Value::from_iter(clusters)),
    ]
}

fn only(paths: &str, value: &Value) -> Value {
    pick(&Vec::from_iter(paths.split_whitespace()), value)
}

/// A path goes through lists, and keeps all that is below its end.
fn pick(paths: &[&str], value: &Value) -> Value {
    match value {
        Value::Array(all) => all.iter().map(|one| pick(paths, one)).collect(),
        Value::Object(fields) => Value::from_iter(fields.iter().filter_map(|(key, field)| {
            if paths.contains(&key.as_str()) {
                return Some((key, field.clone()));
            }
            let below =
                Vec::from_iter(paths.iter().filter_map(|path| path.strip_prefix(key)?.strip_prefix('.')));
            (!below.is_empty()).then(|| (key, pick(&below, field)))
        })),
        _ => Value::Null,
    }
}

/// Replaces no file, and leaves no part of one.
pub fn write(path: &Path, files: &Files) -> Result<()> {
    let context = || {
        format!(
            "cannot write the bundle {}; give --bundle a new file in a folder that exists",
            path.display()
        )
    };
    let file = File::options().write(true).create_new(true).mode(0o600).open(path).with_context(context)?;
    pack(file, files).inspect_err(|_| drop(fs::remove_file(path))).with_context(context)
}

fn pack(file: File, files: &Files) -> io::Result<()> {
    let mut archive = tar::Builder::new(GzEncoder::new(file, Compression::default()));
    for (name, content) in files {
        let text = format!("{content:#}\n");
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        header.set_mode(0o644);
        header.set_mtime(Timestamp::now().as_second().unsigned_abs());
        archive.append_data(&mut header, format!("outrigger-support/{name}"), text.as_bytes())?;
    }
    archive.into_inner()?.finish()?.flush()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pods_variables_annotations_and_last_words_stay_out() {
        let ended = json!({"terminated": {"exitCode": 1, "message": "hunter2"}});
        let pod = json!({
            "metadata": {"name": "hub-0", "annotations": {"name": "hunter2"}},
            "spec": {"containers": [{"env": [{"name": "OUTRIGGER_TOKEN", "value": "hunter2"}]}]},
            "status": {"conditions": "hunter2", "containerStatuses": [{"lastState": ended}]},
        });
        let status = json!({"conditions": null, "containerStatuses": [{"lastState": {"terminated": {"exitCode": 1}}}]});
        assert_eq!(only(POD, &pod), json!({"metadata": {"name": "hub-0"}, "spec": {}, "status": status}));
    }
}
