//! Which events a webhook is told of, and in what words.

use std::sync::Arc;

use jiff::Timestamp;
use outrigger_model::{Event, EventKind};
use serde::Serialize;
use serde_json::{Value, json};

const MAX_SLACK_LINES: usize = 15;
const MAX_SLACK_LETTERS: usize = 400;

#[derive(Debug, Clone, Copy)]
pub enum Form {
    Json,
    Slack,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub enum Topic {
    Failover,
    FailoverBlocked,
}

impl Topic {
    pub fn of(event: &Event) -> Option<Self> {
        match event.note.kind {
            EventKind::TrafficMoved if event.note.failover.is_some() => Some(Self::Failover),
            EventKind::Waiting => Some(Self::FailoverBlocked),
            _ => None,
        }
    }
}

impl Form {
    pub fn body(self, hub: &str, events: &[Arc<Event>]) -> Value {
        match self {
            Self::Json => {
                json!({"version": 1, "hub": hub, "notices": Vec::from_iter(events.iter().map(|it| notice(it)))})
            }
            Self::Slack => {
                let mut lines = Vec::from_iter(events.iter().take(MAX_SLACK_LINES).map(|event| line(event)));
                if events.len() > lines.len() {
                    lines.push(format!("and {} more; see outrigger ui", events.len() - lines.len()));
                }
                json!({"text": lines.join("\n"), "mrkdwn": false})
            }
        }
    }
}

fn notice(event: &Event) -> Value {
    let (note, time) = (&event.note, Timestamp::from_millisecond(event.time.0 as i64).unwrap_or_default());
    json!({
        "type": Topic::of(event),
        "sequence": event.sequence,
        "time": format!("{time:.3}"),
        "failoverId": note.failover.map(|trace| trace.to_string()),
        "app": note.app,
        "cluster": note.cluster,
        "message": note.message,
    })
}

fn line(event: &Event) -> String {
    let what =
        if Topic::of(event) == Some(Topic::Failover) { "failed over" } else { "is waiting to fail over" };
    let (note, app) = (&event.note, event.note.app.as_ref().map_or("", |app| app.as_str()));
    let id = note.failover.map(|trace| format!(" [{trace}]")).unwrap_or_default();
    let message = String::from_iter(note.message.chars().take(MAX_SLACK_LETTERS));
    // Slack reads angle brackets as mentions and links, even in plain text.
    let message = message.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('\n', " ");
    format!("{app} {what}{id}: {message}")
}

#[cfg(test)]
mod tests {
    use outrigger_model::{Note, WallTime};

    use super::*;

    #[test]
    fn slack_is_given_text_and_a_region_is_one_short_message() {
        let note = Note::new(EventKind::Waiting, "<!channel> a&b\nc").app(&"shop/web".parse().unwrap());
        let event = Event { sequence: 1, time: WallTime(0), actor: "planner".into(), request_id: None, note };
        let body = Form::Slack.body("eu", &Vec::from_iter(std::iter::repeat_n(Arc::new(event), 500)));
        let lines = Vec::from_iter(body["text"].as_str().unwrap().lines());
        assert_eq!(lines[0], "shop/web is waiting to fail over: &lt;!channel&gt; a&amp;b c");
        assert_eq!(lines[MAX_SLACK_LINES..], ["and 485 more; see outrigger ui"]);
    }
}
