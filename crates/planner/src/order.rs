//! Follows an operator's move from step to step, until it is done or given up.

use std::time::Duration;

use outrigger_model::{Claim, ClusterName, EventKind, Note, Order, Purpose, Traffic};

use crate::{
    app::{Context, Sites},
    obstacle::obstacle,
    timers::AppTimers,
};

/// The end of an order's present step.
pub struct StepEnd {
    pub note: Option<Note>,
    pub next: Option<Order>,
}

/// How long the order has been in its present step, as far as this leader knows.
pub fn age(context: &Context<'_>, timers: &mut AppTimers) -> Duration {
    let now = context.inputs.now;
    let step = context.app.order.as_ref().map(|order| (order.issued.id, order.purpose));
    let since = timers.order.filter(|(known, _)| Some(*known) == step).map_or(now, |(_, since)| since);
    timers.order = step.map(|step| (step, since));
    now.since(since)
}

/// An order that cannot be carried out ends, rather than moving traffic long after it was forgotten.
pub fn abandoned(context: &Context<'_>, sites: &Sites, order: &Order, age: Duration) -> Option<StepEnd> {
    let app = context.app;
    let reason = if app.claim == Claim::Deleted {
        "the app is being deleted".to_owned()
    } else if age >= app.spec.failover.start_timeout && moves_now(order) {
        "no site was verified within startTimeout".to_owned()
    } else {
        let to = order.to.as_ref()?;
        obstacle(context.inputs.fleet, app, to, sites.all.get(to))?
    };
    let note = Note::new(EventKind::OrderAbandoned, format!("{order} was given up: {reason}"));
    Some(StepEnd { note: Some(note.order(order.issued.id)), next: None })
}

pub fn moves_now(order: &Order) -> bool {
    !matches!(order.purpose, Purpose::DrillStay { .. })
}

pub fn done(context: &Context<'_>, sites: &Sites, order: &Order, age: Duration) -> Option<StepEnd> {
    let is_published =
        |cluster: &ClusterName| sites.all.get(cluster).is_some_and(|site| site.traffic == Traffic::Published);
    let has_arrived =
        order.to.as_ref().is_none_or(is_published) && !order.from.as_ref().is_some_and(is_published);
    let timed = |kind, message: &str| {
        let took_ms = Some(age.as_millis() as u64);
        Some(Note { took_ms, ..Note::new(kind, message).order(order.issued.id) })
    };
    Some(match order.purpose {
        Purpose::DrillStay { stay } if !has_arrived && age >= stay => {
            StepEnd { note: None, next: Some(Order { purpose: Purpose::DrillBack, ..order.clone() }) }
        }
        _ if !has_arrived => return None,
        Purpose::DrillOut { stay } => {
            let is_new =
                |cluster: &&ClusterName| is_published(cluster) && !context.app.plan.is_published(cluster);
            let from = order.to.clone().or_else(|| sites.all.keys().find(is_new).cloned());
            let back =
                Order { from, to: order.from.clone(), purpose: Purpose::DrillStay { stay }, ..order.clone() };
            StepEnd { note: timed(EventKind::DrillMoved, "the drill has moved traffic"), next: Some(back) }
        }
        Purpose::DrillStay { .. } => {
            let note = Note::new(EventKind::OrderAbandoned, "the drill ended early: traffic had to return");
            StepEnd { note: Some(note.order(order.issued.id)), next: None }
        }
        Purpose::DrillBack => {
            StepEnd { note: timed(EventKind::OrderDone, "the drill has returned"), next: None }
        }
        Purpose::Failover | Purpose::Failback => {
            StepEnd { note: timed(EventKind::OrderDone, "the move is complete"), next: None }
        }
    })
}
