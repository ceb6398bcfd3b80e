//! Follows an operator's move from step to step, until it is done or given up.

use std::time::Duration;

use outrigger_model::{
    Claim, ClusterName, EventKind, Health, Hook, Link, Note, Order, Purpose, Role, Site, Step, Traffic,
};

use crate::{
    context::Context,
    data::Data,
    lifecycle,
    obstacle::{MAX_FAILED_STARTS, obstacle},
    sites::Sites,
    target,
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
    if std::mem::replace(&mut timers.order, step.map(|step| (step, since))) != timers.order {
        timers.order_held = Default::default();
    }
    let (held, last_held_at) = &mut timers.order_held;
    if let Some(last) = last_held_at.take() {
        *held += now.since(last);
    }
    if step.is_some() && is_held_up(context) {
        *last_held_at = Some(now);
    }
    now.since(since)
}

/// Hooks have timeouts of their own, and a writer that is revoked can only go on. Neither counts towards `startTimeout`.
fn is_held_up(context: &Context<'_>) -> bool {
    let plan = &context.app.plan;
    let step = plan.lifecycle.writer_lease.as_ref().map(|writer| &writer.step);
    let is_part_of_the_move = |hook: &Hook| match hook {
        Hook::Backup => matches!(step, Some(Step::BackUp { .. })),
        Hook::Lag => step == Some(&Step::Verify),
        Hook::TestRestore => false,
        _ => true,
    };
    let has_successor = plan.sites.values().any(|site| site.role == Role::Active);
    // A fence that the writer's own agent has failed to carry out will not end by waiting.
    let is_stuck = plan.unfenced().is_some_and(|cluster| {
        context.is_reporting(cluster) && plan.sites.get(cluster).is_some_and(|site| site.overdue)
    });
    (step == Some(&Step::Fence) && has_successor && !is_stuck)
        || plan.lifecycle.hooks.iter().any(|(hook, run)| run.is_running && is_part_of_the_move(hook))
}

/// An order that cannot be carried out ends, rather than moving traffic long after it was forgotten.
pub fn abandoned(
    context: &Context<'_>,
    sites: &Sites,
    data: &Data<'_>,
    age: Duration,
    timers: &AppTimers,
) -> Option<StepEnd> {
    let app = context.app;
    let order = app.order.as_ref()?;
    let age = age.saturating_sub(timers.order_held.0);
    // With no target named, each candidate gets its turn.
    let turns = if order.to.is_some() { 1 } else { MAX_FAILED_STARTS as u32 };
    let reason = if app.claim == Claim::Deleted {
        "the app is being deleted".to_owned()
    } else if timers.move_given_up == Some(context.inputs.now) {
        format!("{}, so the writer is given back", lifecycle::move_failure(&app.plan).unwrap_or_default())
    } else if moves_now(order)
        && app.plan.shift.is_none()
        && context.clock.has_lasted(age, app.spec.failover.start_timeout.saturating_mul(turns))
    {
        "no site was verified within startTimeout".to_owned()
    } else if let Some(fault) = fault_of_target(context, sites, order) {
        format!("{fault}; add --force to move there anyway")
    } else {
        let to = order.to.as_ref()?;
        let is_forgotten = context.link(to) == Link::NotJoined;
        obstacle(context.inputs.fleet, app, to, sites.all.get(to))
            .map(|it| it.to_string())
            .or_else(|| is_forgotten.then(|| format!("{to} has no agent")))
            .or_else(|| Some(data.check_move(to).err().filter(|_| moves_now(order))?.cause))?
    };
    let note = Note::new(EventKind::OrderAbandoned, format!("{order} was given up: {reason}"));
    Some(StepEnd { note: Some(note.order(order.issued.id)), next: None })
}

/// A site that an order had to start can show a fault only now, after the order was admitted.
fn fault_of_target(context: &Context<'_>, sites: &Sites, order: &Order) -> Option<String> {
    // A writer that has begun to leave is better off arriving.
    if !lifecycle::is_settled(&context.app.plan) {
        return None;
    }
    let is_target = |cluster: &ClusterName, site: &Site| match &order.to {
        Some(to) => to == cluster,
        None => site.role == Role::Active,
    };
    let mut targets = sites.all.iter().filter(|(cluster, site)| is_target(cluster, site));
    targets.find_map(|(cluster, _)| refused_fault(context, sites, order, cluster))
}

/// The fault for which an order must not send traffic to a site.
pub fn refused_fault(
    context: &Context<'_>,
    sites: &Sites,
    order: &Order,
    cluster: &ClusterName,
) -> Option<String> {
    // At the first feature level an order cannot say that it is forced, so only its admission refuses it.
    if order.is_forced || !context.inputs.fleet.keeps_data() || !is_planned(order, sites.all.values()) {
        return None;
    }
    let site = sites
        .all
        .get(cluster)
        .filter(|site| site.traffic != Traffic::Published && site.role != Role::Removing)?;
    // One that is starting has yet to get its backends and its certificate.
    if site.health == Health::Starting {
        return None;
    }
    target::fault(context, cluster, Some(site))
}

/// Whether the order takes traffic from sites that work. A drill's return is never held up.
pub fn is_planned<'a>(order: &Order, sites: impl Iterator<Item = &'a Site>) -> bool {
    let returns = matches!(order.purpose, Purpose::DrillStay { .. } | Purpose::DrillBack);
    let mut serving = sites.filter(|site| site.traffic == Traffic::Published).peekable();
    !returns && serving.peek().is_some() && serving.all(|site| !site.has_failed())
}

/// A site that fails to start is usually kept, to be examined. One that a finished order tried is not.
pub fn retire_failed_starts(sites: &mut Sites) {
    for site in sites.all.values_mut() {
        if site.role == Role::Standby && site.health == Health::Starting && site.overdue {
            site.role = Role::Retiring;
        }
    }
}

pub fn moves_now(order: &Order) -> bool {
    !matches!(order.purpose, Purpose::DrillStay { .. })
}

pub fn done(context: &Context<'_>, sites: &Sites, order: &Order, age: Duration) -> Option<StepEnd> {
    let before = &context.app.plan;
    let is_published =
        |cluster: &ClusterName| sites.all.get(cluster).is_some_and(|site| site.traffic == Traffic::Published);
    let has_arrived = |is_published: &dyn Fn(&ClusterName) -> bool| {
        order.to.as_ref().is_none_or(is_published) && !order.from.as_ref().is_some_and(is_published)
    };
    let step = |purpose, from: &Option<_>, to: &Option<_>| {
        Some(Order { from: from.clone(), to: to.clone(), purpose, ..order.clone() })
    };
    let note = |kind, message: &str| Note::new(kind, message).order(order.issued.id);
    let timed = |kind, message| Some(Note { took_ms: Some(age.as_millis() as u64), ..note(kind, message) });
    let has_failed = |cluster| sites.all.get(cluster).is_some_and(|site| site.has_failed());

    let (note, next) = match (order.purpose, has_arrived(&is_published)) {
        (Purpose::DrillStay { stay }, false)
            if context.clock.has_lasted(age, stay) || order.from.as_ref().is_some_and(has_failed) =>
        {
            (None, step(Purpose::DrillBack, &order.from, &order.to))
        }
        (_, false) => return None,
        _ if sites.shift.is_some() => return None,
        (Purpose::Failover | Purpose::Failback, _) => {
            (timed(EventKind::OrderDone, "the move is complete"), None)
        }
        (Purpose::DrillStay { .. }, _) => {
            (Some(note(EventKind::OrderAbandoned, "the drill ended early: traffic had to return")), None)
        }
        // A drill's leg is timed until its plan is committed, so it ends in the round after the move.
        _ if !has_arrived(&|cluster| before.is_published(cluster)) => {
            let entered =
                sites.all.keys().find(|cluster| is_published(cluster) && !before.is_published(cluster));
            (None, step(order.purpose, &order.from, &order.to.clone().or(entered.cloned())))
        }
        (Purpose::DrillOut { stay }, _) => {
            let back = step(Purpose::DrillStay { stay }, &order.to, &order.from);
            (timed(EventKind::DrillMoved, "the drill has moved traffic"), back)
        }
        (Purpose::DrillBack, _) => (timed(EventKind::OrderDone, "the drill has returned"), None),
    };
    Some(StepEnd { note, next })
}
