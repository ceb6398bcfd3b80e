//! Orders, what they leave in the audit trail, and the answer to giving one.

use outrigger_wire::admin;
use serde::Serialize;

use super::{all, present, rfc3339, seconds};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Order {
    pub id: u64,
    pub kind: String,
    pub subject: String,
    pub description: String,
    pub from: Option<String>,
    pub to: Option<String>,
    pub actor: String,
    pub time: Option<String>,
    pub reason: Option<String>,
    pub request_id: Option<String>,
}

impl From<admin::Order> for Order {
    fn from(order: admin::Order) -> Self {
        Self {
            id: order.id,
            kind: order.kind,
            subject: order.subject,
            description: order.description,
            from: present(order.from),
            to: present(order.to),
            actor: order.actor,
            time: order.time.and_then(rfc3339),
            reason: present(order.reason),
            request_id: present(order.request_id),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Event {
    pub sequence: u64,
    pub time: Option<String>,
    pub kind: String,
    pub warning: bool,
    pub actor: String,
    pub app: Option<String>,
    pub cluster: Option<String>,
    pub message: String,
    pub evidence_time: Option<String>,
    pub order_id: Option<u64>,
    pub evidence: Option<String>,
    pub took_seconds: Option<f64>,
    pub failover_id: Option<String>,
    pub failover_time: Option<String>,
}

impl From<admin::Event> for Event {
    fn from(event: admin::Event) -> Self {
        Self {
            sequence: event.sequence,
            time: event.time.and_then(rfc3339),
            kind: event.kind,
            warning: event.warning,
            actor: event.actor,
            app: present(event.app),
            cluster: present(event.cluster),
            message: event.message,
            evidence_time: event.evidence_time.and_then(rfc3339),
            order_id: order_id(event.order_id),
            evidence: present(event.evidence),
            took_seconds: event.took.map(seconds),
            failover_id: present(event.failover_id),
            failover_time: event.failover_time.and_then(rfc3339),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Receipt {
    pub changed: bool,
    pub order_id: Option<u64>,
    pub events: Vec<Event>,
}

impl From<Option<admin::Receipt>> for Receipt {
    fn from(receipt: Option<admin::Receipt>) -> Self {
        let receipt = receipt.unwrap_or_default();
        Self { changed: receipt.changed, order_id: order_id(receipt.order_id), events: all(receipt.events) }
    }
}

/// One object, with the keys of both.
#[derive(Serialize)]
pub struct WithReceipt<'a, T> {
    #[serde(flatten)]
    receipt: &'a Receipt,
    #[serde(flatten)]
    result: T,
}

impl Receipt {
    pub fn with<T>(&self, result: T) -> WithReceipt<'_, T> {
        WithReceipt { receipt: self, result }
    }
}

fn order_id(id: u64) -> Option<u64> {
    (id > 0).then_some(id)
}
