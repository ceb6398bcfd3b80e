//! Gives a failover its id, from the failure of a site that serves until the app has its sites again.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use outrigger_model::{Claim, FailoverTrace, Health, LatestFailover, Note, Plan, WallTime};

use crate::context::Context;

/// Marks the plan and the notes of a decision, if that begins or continues a failover.
pub fn mark(context: &Context<'_>, plan: &mut Plan, notes: &mut [Note]) {
    let before = &context.app.plan;
    let under_way = before.failover.and_then(LatestFailover::under_way);
    let Some(trace) = begin(context, plan, notes).or(under_way) else {
        plan.failover = before.failover.filter(|_| plan.records == before.records);
        return;
    };
    notes.iter_mut().for_each(|note| note.failover = Some(trace));
    plan.failover = Some(LatestFailover { trace, is_over: is_whole(plan) });
}

fn begin(context: &Context<'_>, after: &Plan, notes: &mut [Note]) -> Option<FailoverTrace> {
    let mut serving = context.app.plan.published().filter(|(_, site)| !site.has_failed());
    let (failed, _) =
        serving.find(|(cluster, _)| after.sites.get(cluster).is_some_and(|it| it.has_failed()))?;
    let is_verdict = |note: &&mut Note| note.kind.is_warning() && note.cluster.as_ref() == Some(failed);
    let verdict = notes.iter_mut().find(is_verdict).filter(|_| context.app.claim != Claim::Deleted)?;
    verdict.begins_failover = true;
    let began = WallTime(context.inputs.wall.0.saturating_sub(verdict.evidence_age_ms.unwrap_or(0)));
    let id = BuildHasherDefault::<DefaultHasher>::default().hash_one((context.id.as_str(), began.0));
    // OpenTelemetry takes zero for no id.
    Some(FailoverTrace { id: id.max(1), began })
}

fn is_whole(plan: &Plan) -> bool {
    let mut kept = plan.sites.values().filter(|site| site.is_wanted());
    plan.published().next().is_some()
        && !plan.is_blocked()
        && kept.all(|site| site.health != Health::Starting || site.overdue)
}
