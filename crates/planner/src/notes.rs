//! Describes the step from one plan to the next, for the audit trail.

use outrigger_model::{ClusterName, EventKind, Health, Note, Plan, Role, Site};

use crate::app::{Context, Sites};

pub fn describe(context: &Context<'_>, sites: &Sites, after: &Plan) -> Vec<Note> {
    let before = &context.app.plan;
    let mut verdicts = Vec::new();
    let mut roles = Vec::new();
    for (cluster, site) in &after.sites {
        let earlier = before.sites.get(cluster);
        roles.extend(role_change(cluster, earlier, site).map(|note| note.cluster(cluster)));
        if let Some(mut note) = earlier.and_then(|earlier| health_change(cluster, earlier, site)) {
            let complete_at =
                sites.judgements.get(cluster).and_then(|judgement| judgement.evidence_complete_at);
            note.evidence_age_ms = complete_at.map(|at| context.inputs.now.since(at).as_millis() as u64);
            verdicts.push(note.cluster(cluster));
        }
    }
    for cluster in before.sites.keys().filter(|cluster| !after.sites.contains_key(*cluster)) {
        let message = match context.inputs.fleet.members.contains_key(cluster) {
            true => format!("removed from {cluster}"),
            false => format!("{cluster} was detached; its copy is left as it is"),
        };
        roles.push(Note::new(EventKind::SiteRemoved, message).cluster(cluster));
    }
    verdicts
        .into_iter()
        .chain(traffic_change(before, after))
        .chain(stuck(before, after))
        .chain(roles)
        .collect()
}

fn health_change(cluster: &ClusterName, before: &Site, after: &Site) -> Option<Note> {
    let has_alert = |site: &Site| site.health == Health::Healthy && !site.reason.is_empty();
    let impaired =
        |state: &str| Note::new(EventKind::SiteImpaired, format!("{cluster} is {state}: {}", after.reason));
    if after.overdue && !before.overdue {
        let timer = if after.health == Health::Starting { "startTimeout" } else { "tolerate" };
        return Some(impaired(&format!("still {} after {timer}", after.health)));
    }
    if (before.health, has_alert(before)) == (after.health, has_alert(after)) {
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

fn role_change(cluster: &ClusterName, before: Option<&Site>, after: &Site) -> Option<Note> {
    match (before.map(|site| site.role), after.role) {
        (None, role) => Some(Note::new(EventKind::SiteStarted, format!("starting in {cluster} as {role}"))),
        (Some(Role::Active | Role::Standby), Role::Retiring | Role::Removing) => {
            Some(Note::new(EventKind::SiteRetiring, format!("{cluster} is no longer needed")))
        }
        _ => None,
    }
}

fn traffic_change(before: &Plan, after: &Plan) -> Option<Note> {
    let only_in = |this: &Plan, other: &Plan| -> Vec<ClusterName> {
        let names = this.published().map(|(name, _)| name);
        names.filter(|name| !other.published().any(|(other, _)| other == *name)).cloned().collect()
    };
    let list = |names: &[ClusterName]| names.iter().map(ClusterName::as_str).collect::<Vec<_>>().join(", ");
    let (left, entered) = (only_in(before, after), only_in(after, before));
    let (kind, message) = match (left.is_empty(), entered.is_empty()) {
        (true, true) => return None,
        (true, false) => (EventKind::Published, format!("traffic goes to {}", list(&entered))),
        (false, true) => (EventKind::TrafficMoved, format!("traffic left {}", list(&left))),
        (false, false) => {
            (EventKind::TrafficMoved, format!("traffic moved from {} to {}", list(&left), list(&entered)))
        }
    };
    Some(Note { cluster: entered.first().cloned(), ..Note::new(kind, message) })
}

/// The moment when clients are left with a failed site is worth a line of its own.
fn stuck(before: &Plan, after: &Plan) -> Option<Note> {
    let is_stuck = |plan: &Plan| plan.published().any(|(_, site)| site.has_failed());
    let waiting = after.waiting.as_ref().filter(|_| is_stuck(after) && !is_stuck(before))?;
    Some(Note::new(EventKind::Waiting, format!("traffic cannot move yet: {waiting}")))
}
