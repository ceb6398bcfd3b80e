//! Judges the site whose turn it is to run a new revision.

use std::time::Duration;

use outrigger_model::{Halt, RevisionId, Rollout, timers::BLAME};

use crate::{
    context::Context,
    evidence::own_report,
    sites::{Judgement, Sites},
    target::backends_lacked,
    timers::{AppTimers, TrialTimers},
};

pub fn judge_trial(
    context: &Context<'_>,
    sites: &Sites,
    rollout: &mut Rollout,
    target: &RevisionId,
    timers: &mut AppTimers,
) {
    let on_trial = rollout.trial.take().and_then(|trial| {
        let site = sites
            .all
            .get(&trial.cluster)
            .filter(|site| site.is_wanted() && site.revision == *target && !site.is_stopped())?;
        Some((trial, site))
    });
    let Some((trial, site)) = on_trial else { return timers.trial = None };
    let policy = &context.app.spec.rollout;
    let cluster = &trial.cluster;
    let subject = (cluster.clone(), target.clone());
    timers.trial.take_if(|(earlier, _)| *earlier != subject);
    let (_, clock) = timers.trial.get_or_insert_with(|| (subject, TrialTimers::default()));

    let report = own_report(context, cluster);
    // A revision that takes a backend away is no good, even if every pod is ready.
    let loses_a_backend =
        report.is_some_and(|report| !backends_lacked(context, cluster, site, report).is_empty());
    if clock.well.has_held(sites.is_well(cluster) && !loses_a_backend, policy.soak, &context.clock) {
        rollout.halt.take_if(|halt| halt.revision == *target);
        rollout.has_passed = true;
        return timers.trial = None;
    }
    let is_connected = context.is_reporting(cluster);
    // The revision may be why it failed, so a short silence must not pass the trial on to another site.
    let patience = if rollout.has_passed { Duration::ZERO } else { context.app.spec.failover.tolerate };
    if clock.lost.has_held(site.has_failed() && !is_connected, patience, &context.clock) {
        return timers.trial = None;
    }
    let Judgement { is_serving, is_rolled_out, is_past_tolerate, .. } = sites.judgement(cluster);
    // Until it has rolled out, a site may just be between its old pods and its new ones.
    let has_broken = site.is_converged() && site.has_failed() && !is_serving && !trial.had_failed;
    let is_failing = site.apply_error.is_some() || has_broken;
    // A single writer is about to be stopped for that, which would end the trial with no verdict.
    let is_given_up =
        site.shape.writer_role.is_some() && site.has_failed() && is_past_tolerate && !trial.had_failed;
    let is_to_blame = clock.failing.has_held(is_connected && is_failing, BLAME, &context.clock)
        || (is_connected && is_given_up);
    // A site that has rolled the revision out may be resized during its trial, and gets `timeout` again for that.
    let is_resizing = site.is_converged() && !is_rolled_out;
    let has_resized_too_long = clock.resizing.has_held(is_resizing, policy.timeout, &context.clock);
    let has_its_pods = is_rolled_out || (is_resizing && !has_resized_too_long);
    // A site that keeps an object for the prune delay has not begun to try the revision without it.
    let is_trying = is_connected && !report.is_some_and(|report| report.awaits_prune);
    let is_late = clock.heard.has_held(is_trying, policy.timeout.saturating_add(policy.soak), &context.clock)
        && !(is_serving && has_its_pods && !loses_a_backend);
    let failure =
        report.and_then(|report| report.failure.as_ref()).filter(|failure| failure.revision == *target);
    if (failure.is_some() || is_to_blame || is_late) && !rollout.is_halted(target) {
        let reason = match site.message() {
            _ if let Some(failure) = failure => failure.cause.clone(),
            cause if is_to_blame => cause,
            cause if cause.is_empty() => format!("not healthy within {:?}", policy.timeout),
            cause => format!("not healthy within {:?} ({cause})", policy.timeout),
        };
        rollout.halt = Some(Halt::new(target, cluster, reason));
    }
    rollout.trial = Some(trial);
}
