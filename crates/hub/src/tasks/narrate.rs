//! Tells each event as it is applied: in the log, in a counter, and as a step of its failover.

use std::sync::{Arc, LazyLock};

use outrigger_model::{Event, EventKind};
use outrigger_telemetry::{
    metrics::{IntCounterVec, counter},
    step::{Kind, Step, one_line},
};
use tokio::sync::broadcast::error::RecvError;

use super::notice::Topic;
use crate::hub::Hub;

static VERDICTS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    let help = "Changes of a site's health. Every hub counts the same ones.";
    counter("outrigger_verdicts_total", help, "verdict", &["healthy", "impaired", "down"])
});
static FAILOVERS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    let help =
        "Failovers that moved traffic, and those that could not at once. Every hub counts the same ones.";
    counter("outrigger_failovers_total", help, "outcome", &["moved", "blocked"])
});

pub async fn narrate(hub: Arc<Hub>) {
    let mut trail = hub.trail.events.subscribe();
    LazyLock::force(&VERDICTS);
    LazyLock::force(&FAILOVERS);
    loop {
        let event = match trail.recv().await {
            Ok(event) => event,
            Err(RecvError::Closed) => return,
            Err(RecvError::Lagged(count)) => {
                tracing::warn!("{count} events came too fast to be logged");
                continue;
            }
        };
        let Event { note, actor, time, .. } = &*event;
        let (app, failover) =
            (note.app.as_ref().map(|app| app.as_str()), note.failover.map(tracing::field::display));
        tracing::info!(kind = %note.kind, app, actor, failover, "{}", one_line(&note.message));
        if hub.is_history(&event) {
            continue;
        }
        count(&event);
        let kind = match note.kind {
            _ if note.begins_failover => Kind::Verdict,
            EventKind::TrafficMoved | EventKind::Published => Kind::Traffic,
            _ => continue,
        };
        if let Some(failover) = note.failover.filter(|_| hub.is_leading()) {
            let subject = app.unwrap_or_default().to_owned();
            Step { failover, kind, subject, message: note.message.clone(), ended: *time }.record();
        }
    }
}

fn count(event: &Event) {
    let (counter, label) = match (event.note.kind, Topic::of(event)) {
        (EventKind::SiteHealthy, _) => (&VERDICTS, "healthy"),
        (EventKind::SiteImpaired, _) => (&VERDICTS, "impaired"),
        (EventKind::SiteDown, _) => (&VERDICTS, "down"),
        (_, Some(Topic::Failover)) => (&FAILOVERS, "moved"),
        (_, Some(Topic::FailoverBlocked)) => (&FAILOVERS, "blocked"),
        _ => return,
    };
    counter.with_label_values(&[label]).inc();
}
