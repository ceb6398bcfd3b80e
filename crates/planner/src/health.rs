//! Carries a site's health from one plan to the next: the verdict of the moment, and what takes time
//! (`startTimeout`, `tolerate`, recovery).

use std::time::Duration;

use outrigger_model::session::{Availability, SiteReport};
use outrigger_model::{
    ClusterName, Failback, Health, Role, Site, listed,
    timers::{DETECTION_WINDOW, NO_ENDPOINTS, RECOVERY, START_GRACE},
};

use crate::{
    context::Context,
    evidence::{Evidence, gather, own_report},
    sites::Judgement,
    timers::SiteTimers,
    verdict::{agents_word, failing_votes, verdict},
};

/// Time enough for an agent that is heard to have taken its latest work.
const CATCH_UP: Duration = Duration::from_secs(10);

pub fn judge(
    context: &Context<'_>,
    cluster: &ClusterName,
    site: &mut Site,
    timers: &mut SiteTimers,
) -> Judgement {
    let now = context.inputs.now;
    let own = own_report(context, cluster);
    if site.role == Role::Removing {
        let says_removed = own.is_some_and(|report| report.availability == Availability::Removed);
        // Of a site that it has never reported, the agent may still be speaking of an earlier one there.
        let was_reported =
            site.health != Health::Starting || !site.front_doors.is_empty() || site.converged.is_some();
        let removed = timers.removed.has_held(
            says_removed,
            if was_reported { Duration::ZERO } else { CATCH_UP },
            &context.clock,
        );
        return Judgement { removed, ..Judgement::default() };
    }
    take_report(context, site, own);
    let evidence = gather(context, cluster, site);

    let no_endpoints =
        timers.no_endpoints.track(evidence.availability() == Some(Availability::NoEndpoints), now);
    // The verdict changes when this runs out, so the clock has to requeue the app then.
    timers.no_endpoints.has_lasted(NO_ENDPOINTS, &context.clock);
    let found = verdict(&evidence, no_endpoints, now);
    let is_serving =
        found.health == Health::Healthy && evidence.shows_serving() && does_its_writer_role(site, own);
    let is_past_tolerate =
        timers.not_serving.has_held(!is_serving, context.app.spec.failover.tolerate, &context.clock);

    // A writer that cannot be told to stop is not starting anything: what it does is unknown.
    if site.health == Health::Starting
        && context.app.plan.unfenced() == Some(cluster)
        && !context.is_reporting(cluster)
    {
        site.health = Health::Unknown;
    }
    let is_starting = site.health == Health::Starting;
    let has_all_doors = site.is_stopped() || site.front_doors.len() == context.app.spec.routes.len();
    // A writer that was revoked for not starting is no better for having stopped. Like one that was Down, it stays
    // failed for a while, so that another site gets the next turn.
    let was_revoked = is_starting && site.overdue && context.app.plan.unfenced() == Some(cluster);
    let has_failed_as_writer = was_revoked && !timers.healthy.has_held(is_serving, RECOVERY, &context.clock);
    if is_starting && (has_failed_as_writer || !(is_serving && has_all_doors)) {
        site.overdue |=
            timers.starting.has_held(true, context.app.spec.failover.start_timeout, &context.clock);
        site.reason =
            if does_its_writer_role(site, own) || evidence.availability() != Some(Availability::Available) {
                why_not_started(&evidence)
            } else {
                "its workload is being changed".to_owned()
            };
        let is_disconnected =
            timers.disconnected.has_held(!context.is_reporting(cluster), START_GRACE, &context.clock);
        let takes_clients = evidence.passes > 0 || !(is_disconnected || site.overdue);
        return Judgement {
            keeps_its_turn: !is_disconnected,
            takes_clients,
            is_past_tolerate,
            ..Judgement::default()
        };
    }

    if let Some(last) = timers.last_troubled_at {
        timers.troubled += now.since(last);
    }
    timers.healthy.track(found.health == Health::Healthy, now);
    let must_recover = site.has_failed() || !timers.troubled.is_zero();
    let has_recovered = must_recover && timers.healthy.has_lasted(RECOVERY, &context.clock);
    let takes_clients =
        found.health == Health::Healthy || (found.health != Health::Down && evidence.passes > 0);
    let is_flawless = found.health == Health::Healthy && evidence.fails.is_empty();
    timers.flawless.track(is_flawless, now);
    let failover = &context.app.spec.failover;
    let has_no_flaw = failover.failback == Failback::Automatic
        && timers.flawless.has_lasted(failover.failback_after, &context.clock);
    let is_troubled = match found.health {
        Health::Degraded => true,
        // While no target is heard either, the silence is more likely ours.
        Health::Unknown => context.eligible().any(|(name, _)| name != cluster && context.is_reporting(name)),
        _ => false,
    };

    timers.last_troubled_at = is_troubled.then_some(now);
    if has_recovered {
        timers.troubled = Duration::ZERO;
    }
    // Silence is no reason to leave a site once a probe shows it serving.
    let is_cleared = is_starting || has_recovered || found.health == Health::Unobserved;
    site.overdue = (site.overdue && !is_cleared)
        || (is_troubled && context.clock.has_lasted(timers.troubled, failover.tolerate));

    // Votes come in one by one. In a lost region, a commit for each would crowd out the moves.
    let is_restated = site.health == Health::Down && found.health == Health::Down;
    let has_waited = timers.restated.has_held(
        is_restated && site.reason != found.reason,
        DETECTION_WINDOW,
        &context.clock,
    );
    if is_restated {
        if has_waited {
            site.reason = found.reason;
        }
    } else if site.health != Health::Down || has_recovered {
        site.health = found.health;
        site.reason = found.reason;
    } else if found.health == Health::Healthy {
        site.reason = format!("recovering: it must stay healthy for {} s", RECOVERY.as_secs());
    } else {
        site.reason = found.reason;
    }
    // Such a site is still verified: it must be able to take over from one that is Down.
    let in_part = own.filter(|report| site.health == Health::Healthy && lacks_only_backends(report));
    if let Some(report) = in_part {
        site.health = Health::Degraded;
        site.reason = format!("{} has no ready endpoint", listed(&report.missing_backends));
    }
    let has_lacked_backends_too_long =
        timers.lacks_backends.has_held(in_part.is_some(), context.app.spec.failover.tolerate, &context.clock);
    let verified = is_serving && !site.has_failed();
    let rolled_out = own.filter(|report| report.converged.as_ref() == Some(&site.revision));
    let has_no_clean_vote = evidence.clean_passes == 0 && evidence.passes + evidence.fails.len() > 0;
    Judgement {
        verified,
        is_serving,
        takes_clients,
        is_rolled_out: rolled_out.is_some(),
        is_shaped: rolled_out.is_some_and(|report| report.shape == site.shape),
        is_in_doubt: has_no_clean_vote || matches!(found.health, Health::Degraded | Health::Unknown),
        has_evidence_against: !evidence.fails.is_empty() || no_endpoints.is_some(),
        proven: verified && has_no_flaw,
        evidence_complete_at: found.complete_at,
        keeps_its_turn: false,
        is_past_tolerate,
        has_lacked_backends_too_long,
        removed: false,
    }
}

/// Its front doors answer, and some of the Services behind them have no endpoint.
pub fn lacks_only_backends(report: &SiteReport) -> bool {
    report.availability == Availability::Available && !report.missing_backends.is_empty()
}

/// The pod that a single writer's site had before a change is no evidence for the one after it.
fn does_its_writer_role(site: &Site, report: Option<&SiteReport>) -> bool {
    let is_new = |report: &SiteReport| {
        report.converged.as_ref() == Some(&site.revision) || report.apply_error.is_some()
    };
    site.shape.writer_role.is_none()
        || report.is_some_and(|report| {
            report.shape.writer_role == site.shape.writer_role
                && (site.health != Health::Starting || is_new(report))
        })
}

/// A door that is no longer reported is kept, so that probes go on and DNS keeps its last answer.
fn take_report(context: &Context<'_>, site: &mut Site, report: Option<&SiteReport>) {
    if let Some(report) = report {
        let usable = report.front_doors.iter().filter(|(_, door)| !door.addresses.is_empty());
        site.front_doors.extend(usable.map(|(hostname, door)| (hostname.clone(), door.clone())));
        site.apply_error.clone_from(&report.apply_error);
        site.pending.clone_from(&report.pending);
        site.drift_seen = report.drift.as_ref().map_or(site.drift_seen, |drift| drift.id);
        if report.converged.is_some() {
            site.converged.clone_from(&report.converged);
        }
    }
    site.front_doors
        .retain(|hostname, _| context.app.spec.routes.iter().any(|route| route.hostname == *hostname));
}

fn why_not_started(evidence: &Evidence<'_>) -> String {
    if let Some(error) = evidence.own.and_then(|report| report.apply_error.clone()) {
        error
    } else if evidence.availability() != Some(Availability::Available) {
        agents_word(evidence)
    } else if evidence.fails.is_empty() {
        "waiting for a probe from another region".to_owned()
    } else {
        failing_votes(evidence)
    }
}
