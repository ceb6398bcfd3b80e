//! What the writer lease means for each site: whether it writes, takes traffic, and keeps its place.

use std::collections::BTreeSet;

use outrigger_model::{Claim, ClusterName, Health, Plan, Site, Step, WriterLease, WriterRole};

use super::Lifecycle;
use crate::{
    context::Context,
    data::Data,
    sites::{Sites, Wanted, has_failed_to_start, is_given_up},
    timers::AppTimers,
};

/// No move is under way.
pub fn is_settled(plan: &Plan) -> bool {
    plan.lifecycle
        .writer_lease
        .iter()
        .all(|writer_lease| writer_lease.step == Step::Write && plan.is_published(&writer_lease.cluster))
}

/// The writer has started, and has been verified since.
pub fn has_arrived(sites: &Sites, writer_lease: &WriterLease) -> bool {
    let has_started = |site: &Site| {
        site.shape.writer_role == Some(writer_lease.writer_role()) && site.health != Health::Starting
    };
    writer_lease.step == Step::Write && sites.all.get(&writer_lease.cluster).is_some_and(has_started)
}

/// The old writer stays in DNS, refusing connections, until the new one is verified.
pub fn published(
    context: &Context<'_>,
    sites: &Sites,
    wanted: &Wanted,
    data: &Data<'_>,
    writer_lease: Option<&WriterLease>,
) -> BTreeSet<ClusterName> {
    if let Some(writer_lease) = writer_lease
        .filter(|writer_lease| has_arrived(sites, writer_lease) && sites.is_verified(&writer_lease.cluster))
        && !is_given_up(context, sites, wanted, &writer_lease.cluster)
        && !data.needs_migration(sites, &writer_lease.cluster)
    {
        return [writer_lease.cluster.clone()].into();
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
    writer_lease: &WriterLease,
    cluster: &ClusterName,
) -> bool {
    let judgement = sites.judgement(cluster);
    let is_sound = !has_failed_to_start(sites, cluster);
    let is_bound = !context.is_automatic() || context.is_suspended();
    match writer_lease.step {
        Step::Write if writer_lease.cluster == *cluster => {
            is_bound || is_sound || (context.is_reporting(cluster) && !judgement.is_past_tolerate)
        }
        _ => data.is_current(cluster) && (is_bound || !data.is_lost),
    }
}

/// Comes after sizing. A site whose workload has to start again is verified again, and so is not Down meanwhile.
pub fn assign_writer_roles(
    context: &Context<'_>,
    sites: &mut Sites,
    lifecycle: &Lifecycle,
    data: &Data<'_>,
    timers: &mut AppTimers,
) {
    let app = context.app;
    let Some(policy) = app.spec.single_writer else { return };
    let writer_lease = lifecycle.writer_lease.as_ref();
    let has_a_writer =
        writer_lease.is_some_and(|writer_lease| has_arrived(sites, writer_lease)) && is_settled(&app.plan);
    for (cluster, site) in &mut sites.all {
        let before = app.plan.sites.get(cluster);
        let was = before.and_then(|before| before.shape.writer_role);
        let stop = match was {
            Some(WriterRole::Write { token: after, .. } | WriterRole::Stop { after }) => {
                WriterRole::Stop { after }
            }
            _ => WriterRole::Stop { after: Default::default() },
        };
        let writer_role = match writer_lease.filter(|writer_lease| writer_lease.cluster == *cluster) {
            _ if app.claim == Claim::Deleted => was.unwrap_or(stop),
            Some(writer_lease) if writer_lease.may_write() => writer_lease.writer_role(),
            Some(WriterLease { step: Step::Fence, token, .. }) => WriterRole::Stop { after: *token },
            Some(WriterLease { step: Step::Verify | Step::Promote, .. })
                if data.has_database_replica(cluster) =>
            {
                WriterRole::Replicate
            }
            Some(_) => stop,
            None if !policy.has_replicas || lifecycle.restore.is_some() => stop,
            // A replica may start by throwing its data away, which must wait until the new writer serves.
            None if has_a_writer => WriterRole::Replicate,
            None if matches!(was, None | Some(WriterRole::Replicate)) && !data.is_current(cluster) => {
                WriterRole::Replicate
            }
            None => stop,
        };
        (site.shape.writer_role, site.shape.as_standby) =
            (Some(writer_role), !matches!(writer_role, WriterRole::Write { .. }));
        let restarts =
            before.is_some_and(|before| was != Some(writer_role) || before.revision != site.revision);
        if restarts {
            sites.judgements.get_or_insert_with(cluster.clone(), Default::default).verified = false;
        }
        // A demotion may have failed its health check. That must not count against a writer that is given back.
        let is_given_back = was != Some(writer_role)
            && data.is_current(cluster)
            && writer_lease.is_some_and(|writer| {
                writer.is_planned && writer.step == Step::Write && writer.cluster == *cluster
            });
        if restarts && (!site.has_failed() || is_given_back) {
            (site.health, site.reason) = (Health::Starting, "its workload is being changed".to_owned());
            site.overdue = false;
            timers.sites.remove(cluster);
        }
    }
}
