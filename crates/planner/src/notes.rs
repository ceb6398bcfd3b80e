//! Describes the step from one plan to the next, for the audit trail.

use outrigger_model::status::NOT_REPORTED_YET;
use outrigger_model::{Claim, ClusterName, EventKind, Health, Note, Order, Plan, Role, Site, listed};

use crate::{context::Context, evidence::own_report, obstacle::obstacle, order::moves_now, sites::Sites};

pub fn describe(context: &Context<'_>, sites: &Sites, order: Option<&Order>, after: &Plan) -> Vec<Note> {
    let before = &context.app.plan;
    let mut verdicts = Vec::new();
    let mut roles = Vec::new();
    for (cluster, site) in &after.sites {
        let earlier = before.sites.get(cluster);
        roles.extend(role_change(cluster, earlier, site).map(|note| note.cluster(cluster)));
        roles.extend(earlier.into_iter().flat_map(|earlier| content_change(context, cluster, earlier, site)));
        if let Some(mut note) = earlier.and_then(|earlier| health_change(context, cluster, earlier, site)) {
            let complete_at =
                sites.judgements.get(cluster).and_then(|judgement| judgement.evidence_complete_at);
            note.evidence_age_ms = complete_at.map(|at| context.inputs.now.since(at).as_millis() as u64);
            verdicts.push(note.cluster(cluster));
        }
    }
    for cluster in before.sites.keys().filter(|cluster| !after.sites.contains_key(*cluster)) {
        let message = match context.inputs.fleet.members.contains_key(cluster) {
            true if context.app.claim == Claim::Deleted && context.app.spec.outlives_deletion() => {
                format!("left running in {cluster}")
            }
            true => format!("removed from {cluster}"),
            false => format!("{cluster} was detached; its copy is left as it is"),
        };
        roles.push(Note::new(EventKind::SiteRemoved, message).cluster(cluster));
    }
    verdicts
        .into_iter()
        .chain(traffic_change(context, sites, order, after))
        .chain(shift_step(before, after))
        .chain(newly_blocked(before, after))
        .chain(rollout_change(context, after))
        .chain(roles)
        .collect()
}

fn health_change(context: &Context<'_>, cluster: &ClusterName, before: &Site, after: &Site) -> Option<Note> {
    let has_alert = |site: &Site| site.health == Health::Healthy && !site.reason.is_empty();
    let impaired =
        |state: &str| Note::new(EventKind::SiteImpaired, format!("{cluster} is {state}: {}", after.reason));
    if after.overdue && !before.overdue {
        let timer = if after.health == Health::Starting { "startTimeout" } else { "tolerate" };
        return Some(impaired(&format!("still {} after {timer}", after.health)));
    }
    if after.health == Health::Starting || is_being_checked(after) {
        return None;
    }
    let is_new = if is_being_checked(before) {
        // The trail was not told of the check, so the site's health is held against what it was last told.
        after.health != Health::Healthy || has_alert(after) || was_last_called_unwell(context, cluster)
    } else {
        (before.health, has_alert(before)) != (after.health, has_alert(after))
    };
    if !is_new {
        return None;
    }
    Some(match after.health {
        Health::Down => Note::new(EventKind::SiteDown, format!("{cluster} is Down: {}", after.reason)),
        Health::Healthy if !has_alert(after) => {
            Note::new(EventKind::SiteHealthy, format!("{cluster} is Healthy"))
        }
        Health::Healthy => impaired("Healthy, with an alert"),
        other => impaired(&other.to_string()),
    })
}

/// An agent leaves a site out of its report while it checks it afresh, as after an edit of its routes. That is no fault.
fn is_being_checked(site: &Site) -> bool {
    matches!(site.health, Health::Unobserved | Health::Unknown) && site.reason.starts_with(NOT_REPORTED_YET)
}

fn was_last_called_unwell(context: &Context<'_>, cluster: &ClusterName) -> bool {
    let newest_first = context.inputs.fleet.trail.events.iter().rev().map(|event| &event.note);
    let mut verdicts = newest_first.filter(|note| {
        matches!(note.kind, EventKind::SiteHealthy | EventKind::SiteImpaired | EventKind::SiteDown)
    });
    let last =
        verdicts.find(|note| note.app.as_ref() == Some(context.id) && note.cluster.as_ref() == Some(cluster));
    last.is_some_and(|note| note.kind != EventKind::SiteHealthy)
}

fn role_change(cluster: &ClusterName, before: Option<&Site>, after: &Site) -> Option<Note> {
    match (before.map(|site| site.role), after.role) {
        (None, role) => Some(Note::new(EventKind::SiteStarted, format!("starting in {cluster} as {role}"))),
        (Some(Role::Active | Role::Standby), Role::Retiring | Role::Removing) => {
            Some(Note::new(EventKind::SiteRetiring, format!("{cluster} is no longer needed")))
        }
        _ => None,
    }
}

fn content_change(context: &Context<'_>, cluster: &ClusterName, before: &Site, after: &Site) -> Vec<Note> {
    let mut notes = Vec::new();
    if before.revision != after.revision {
        notes.push(Note::new(
            EventKind::RollingOut,
            format!("{cluster} takes revision {}", after.revision.short()),
        ));
    }
    if let Some(drift) = own_report(context, cluster).and_then(|report| report.drift.as_ref())
        && before.drift_seen != after.drift_seen
    {
        notes.push(Note::new(
            EventKind::DriftCorrected,
            format!("restored in {cluster}: {}", drift.description),
        ));
    }
    notes.into_iter().map(|note| note.cluster(cluster)).collect()
}

fn rollout_change(context: &Context<'_>, after: &Plan) -> Option<Note> {
    let (app, before, after) = (context.app, &context.app.plan.rollout, &after.rollout);
    let target = after.target.as_ref()?;
    let is_automatic = *target != app.revision
        && after.is_halted(&app.revision)
        && context.inputs.fleet.holds_revision(target)
        && context.inputs.fleet.rollback_of(context.id).is_none();
    if let Some(halt) =
        after.halt.as_ref().filter(|halt| !before.halt.as_ref().is_some_and(|known| known.is_same_as(halt)))
    {
        Some(Note::new(EventKind::RolloutHalted, halt.to_string()).cluster(&halt.cluster))
    } else if is_automatic && before.target != after.target {
        Some(Note::new(EventKind::RolledBack, format!("rolling back to revision {}", target.short())))
    } else {
        let is_done = before.last_good().is_some() && before.last_good() != after.last_good();
        is_done.then(|| Note::new(EventKind::RolledOut, format!("revision {} is rolled out", target.short())))
    }
}

fn traffic_change(context: &Context<'_>, sites: &Sites, order: Option<&Order>, after: &Plan) -> Option<Note> {
    let before = &context.app.plan;
    let only_in = |this: &Plan, other: &Plan| -> Vec<ClusterName> {
        this.published().map(|(name, _)| name).filter(|name| !other.is_published(name)).cloned().collect()
    };
    let (left, entered) = (only_in(before, after), only_in(after, before));
    let note = match left.first() {
        None if entered.is_empty() => return None,
        None => Note::new(EventKind::Published, format!("traffic goes to {}", listed(&entered))),
        Some(first) => {
            let change = match entered.is_empty() {
                true => format!("left {}", listed(&left)),
                false => format!("moved from {} to {}", listed(&left), listed(&entered)),
            };
            let (cause, order) = match sites.handover.as_ref().filter(|handover| handover.from == *first) {
                Some(handover) => (format!("{first} {}", handover.cause), None),
                None => cause_of_leaving(context, order, after, first),
            };
            Note { order, ..Note::new(EventKind::TrafficMoved, format!("traffic {change}: {cause}")) }
        }
    };
    Some(Note { cluster: entered.first().cloned(), ..note.evidence(after.summary()) })
}

fn shift_step(before: &Plan, after: &Plan) -> Option<Note> {
    let shift = after.shift.as_ref().filter(|_| after.shift != before.shift)?;
    Some(Note::new(EventKind::TrafficShifted, shift.to_string()))
}

/// With the id of the order, if one was the cause.
fn cause_of_leaving(
    context: &Context<'_>,
    order: Option<&Order>,
    after: &Plan,
    left: &ClusterName,
) -> (String, Option<u64>) {
    let (app, site) = (context.app, after.sites.get(left));
    let is_served = |order: &&Order| moves_now(order) && order.to.iter().all(|to| after.is_published(to));
    let has_returned =
        after.homes.iter().any(|home| after.is_published(home) && !app.plan.is_published(home));
    let cause = match (order.filter(is_served), site) {
        _ if app.claim == Claim::Deleted => "the app was deleted".to_owned(),
        (_, Some(site)) if site.has_failed() && context.is_automatic() => {
            format!("{left} is {} ({})", site.health, site.reason)
        }
        (Some(order), _) => return (order.issued.to_string(), Some(order.issued.id)),
        _ if let Some(obstacle) = obstacle(context.inputs.fleet, app, left, site) => obstacle.to_string(),
        _ if app.plan.lifecycle.writer_lease.is_some() => "its writer had been fenced".to_owned(),
        _ if has_returned
            || app.plan.shift.as_ref().is_some_and(|shift| shift.is_unasked && shift.from.contains(left)) =>
        {
            format!("failback after {:?} of unbroken health", app.spec.failover.failback_after)
        }
        _ => "the app has as many active sites as spec.placement.active asks for".to_owned(),
    };
    (cause, None)
}

/// The moment when clients are left with a failed site is worth a line of its own.
fn newly_blocked(before: &Plan, after: &Plan) -> Option<Note> {
    let waiting = after.waiting.as_ref().filter(|_| after.is_blocked() && !before.is_blocked())?;
    Some(Note::new(EventKind::Waiting, format!("traffic cannot move yet: {waiting}")))
}
