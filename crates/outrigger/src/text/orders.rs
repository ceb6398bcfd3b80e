//! Orders, and the answer to giving one.

use std::fmt::Display;

use super::{printable, table};
use crate::views::{Order, Receipt};

pub fn orders(orders: &[Order]) -> String {
    if orders.is_empty() {
        return "No order stands.".into();
    }
    let rows = orders.iter().map(|order| {
        [
            order.id.to_string(),
            order.kind.clone(),
            order.subject.clone(),
            order.description.clone(),
            order.actor.clone(),
            order.time.clone().unwrap_or_default(),
            order.reason.clone().unwrap_or_default(),
        ]
    });
    table(["ORDER", "KIND", "SUBJECT", "WHAT", "BY", "SINCE", "REASON"], rows)
}

pub fn order(Order { id, description, actor, time, reason, .. }: &Order) -> String {
    let mut line = format!("{description} (order {id} by {actor}");
    line.extend(time.iter().map(|time| format!(" at {time}")));
    line.extend(reason.iter().map(|reason| format!(": {reason}")));
    printable(&line) + ")"
}

/// `unchanged` says what was so already.
pub fn receipt(receipt: &Receipt, unchanged: impl Display) -> String {
    if !receipt.changed {
        let order = receipt.order_id.map(|id| format!(" (order {id})")).unwrap_or_default();
        return format!("Nothing changed: {unchanged}{order}.");
    }
    let lines = receipt.events.iter().map(|event| match event.order_id {
        Some(id) => format!("Order {id}: {}.", printable(&event.message)),
        None => format!("{}: {}.", event.app.as_ref().unwrap_or(&event.kind), printable(&event.message)),
    });
    lines.collect::<Vec<_>>().join("\n")
}
