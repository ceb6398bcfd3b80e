//! What the seat means for each site: whether it writes, takes traffic, and keeps its place.

use std::collections::BTreeSet;

use outrigger_model::{Claim, ClusterName, Duty, Health, Plan, Seat, Site, Step};

use super::Lifecycle;
use crate::{
    context::{Context, Sites},
    data::Data,
    placement::Wanted,
    timers::AppTimers,
    traffic::is_given_up,
};

/// No move is under way.
pub fn is_settled(plan: &Plan) -> bool {
    plan.seat.iter().all(|seat| seat.step == Step::Write && plan.is_published(&seat.cluster))
}

/// The writer has started, and has been verified since.
pub fn has_arrived(sites: &Sites, seat: &Seat) -> bool {
    let has_started = |site: &Site| site.shape.duty == Some(seat.duty()) && site.health != Health::Starting;
    seat.step == Step::Write && sites.all.get(&seat.cluster).is_some_and(has_started)
}

/// Whether a writer that has never served has failed, or its agent has been silent for too long.
pub fn has_failed_to_start(sites: &Sites, cluster: &ClusterName) -> bool {
    sites.all.get(cluster).is_none_or(|site| {
        site.has_failed() || (site.health == Health::Starting && !sites.judgement(cluster).keeps_its_turn)
    })
}

/// The old writer stays in DNS, refusing connections, until the new one is verified.
pub fn published(
    context: &Context<'_>,
    sites: &Sites,
    wanted: &Wanted,
    data: &Data<'_>,
    seat: Option<&Seat>,
) -> BTreeSet<ClusterName> {
    if let Some(seat) = seat.filter(|seat| has_arrived(sites, seat) && sites.is_verified(&seat.cluster))
        && !is_given_up(context, sites, wanted, &seat.cluster)
        && !data.needs_migration(sites, &seat.cluster)
    {
        return [seat.cluster.clone()].into();
    }
    let before = context.app.plan.published().map(|(cluster, _)| cluster);
    before.filter(|cluster| !is_given_up(context, sites, wanted, cluster)).cloned().collect()
}

/// Whether the site has the newest data, and nothing calls for leaving it. A move may lose writes, so a
/// writer whose own agent is heard gets `tolerate` to come back.
pub fn keeps_its_place(
    context: &Context<'_>,
    sites: &Sites,
    data: &Data<'_>,
    seat: &Seat,
    cluster: &ClusterName,
) -> bool {
    let judgement = sites.judgement(cluster);
    let is_sound = !has_failed_to_start(sites, cluster);
    let is_bound = !context.is_automatic() || context.is_suspended();
    match seat.step {
        Step::Write if seat.cluster == *cluster => {
            is_bound || is_sound || (context.is_reporting(cluster) && !judgement.is_past_tolerate)
        }
        _ => data.is_current(cluster) && (is_bound || !data.is_lost),
    }
}

/// Comes after sizing. A site whose workload has to start again is verified again, and so is not Down meanwhile.
pub fn assign_duties(
    context: &Context<'_>,
    sites: &mut Sites,
    lifecycle: &Lifecycle,
    data: &Data<'_>,
    timers: &mut AppTimers,
) {
    let app = context.app;
    let Some(policy) = app.spec.single_writer else { return };
    let seat = lifecycle.seat.as_ref();
    let has_a_writer = seat.is_some_and(|seat| has_arrived(sites, seat)) && is_settled(&app.plan);
    for (cluster, site) in &mut sites.all {
        let before = app.plan.sites.get(cluster);
        let was = before.and_then(|before| before.shape.duty);
        let stop = match was {
            Some(Duty::Write { token: after, .. } | Duty::Stop { after }) => Duty::Stop { after },
            _ => Duty::Stop { after: Default::default() },
        };
        let duty = match seat.filter(|seat| seat.cluster == *cluster) {
            _ if app.claim == Claim::Deleted => was.unwrap_or(stop),
            Some(seat) if seat.may_write() => seat.duty(),
            Some(Seat { step: Step::Fence, token, .. }) => Duty::Stop { after: *token },
            Some(Seat { step: Step::Verify | Step::Promote, .. }) if data.has_database_replica(cluster) => {
                Duty::Replicate
            }
            Some(_) => stop,
            None if !policy.has_replicas || lifecycle.restore.is_some() => stop,
            // A replica may start by throwing its data away, which must wait until the new writer serves.
            None if has_a_writer => Duty::Replicate,
            None if matches!(was, None | Some(Duty::Replicate)) && !data.is_current(cluster) => {
                Duty::Replicate
            }
            None => stop,
        };
        (site.shape.duty, site.shape.as_standby) = (Some(duty), !matches!(duty, Duty::Write { .. }));
        let restarts = before.is_some_and(|before| was != Some(duty) || before.revision != site.revision);
        if restarts {
            sites.judgements.get_or_insert_with(cluster.clone(), Default::default).verified = false;
        }
        // A demotion may have failed its health check. That must not count against a writer that is given back.
        let is_given_back = was != Some(duty)
            && data.is_current(cluster)
            && seat.is_some_and(|writer| {
                writer.is_planned && writer.step == Step::Write && writer.cluster == *cluster
            });
        if restarts && (!site.has_failed() || is_given_back) {
            (site.health, site.reason) = (Health::Starting, "its workload is being changed".to_owned());
            site.overdue = false;
            timers.sites.remove(cluster);
        }
    }
}
