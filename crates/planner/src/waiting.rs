//! Finds out why an app is not where it should be.

use outrigger_model::{ClusterName, Health, MAX_NAMED, Role, Site, Traffic};

use crate::{
    capacity::FreeCapacity,
    context::Context,
    data::Data,
    obstacle::{MAX_FAILED_STARTS, may_start_more, why_passed_over},
    reason::{Obstacle, Waiting},
    sites::{Sites, Wanted},
    traffic::{awaits_first_rollout, fault_of_replacement},
};

pub fn waiting(
    context: &Context<'_>,
    sites: &Sites,
    wanted: &Wanted,
    data: &Data<'_>,
    capacity: &FreeCapacity<'_>,
) -> Option<Waiting> {
    if let Some(shift) = &sites.shift {
        return Some(Waiting::Shift(shift.clone()));
    }
    if let Some(cause) = held_by_data(context, sites, wanted, data) {
        return Some(cause);
    }
    if wanted.active.len() < wanted.active_count || wanted.stays_with_data {
        return Some(Waiting::NoCluster(passed_over(context, sites, wanted, capacity, false)));
    }
    wanted.active.iter().chain(&wanted.standby).find_map(|cluster| {
        let site = sites.all.get(cluster)?;
        if site.health == Health::Starting {
            Some(Waiting::Starting(cluster.clone(), site.message()))
        } else if site.role == Role::Active && site.traffic != Traffic::Published {
            if let Some(fault) = fault_of_replacement(context, sites, wanted, data, cluster) {
                return Some(Waiting::OthersServeBetter(cluster.clone(), fault));
            }
            if sites.is_verified(cluster) && awaits_first_rollout(context, sites, cluster) {
                return Some(Waiting::FirstRollout(cluster.clone(), site.message()));
            }
            Some(if sites.is_verified(cluster) {
                Waiting::Growing(cluster.clone())
            } else {
                not_verified(sites, cluster)
            })
        } else if site.has_failed() && site.traffic == Traffic::Published {
            let reason = if context.freeze.is_some() {
                Waiting::FailedWhileFrozen
            } else {
                Waiting::FailedInManualMode
            };
            Some(reason(context.id.clone(), cluster.clone()))
        } else {
            None
        }
    })
}

/// Why traffic stays with a site that has failed or is to be left, if its data is the reason.
fn held_by_data(context: &Context<'_>, sites: &Sites, wanted: &Wanted, data: &Data<'_>) -> Option<Waiting> {
    let refusal_of = |cluster: &ClusterName| data.takeover(cluster, data.terms(cluster)).err();
    if !wanted.stays_with_data {
        let is_leaving = sites
            .all
            .iter()
            .any(|(cluster, site)| site.traffic == Traffic::Published && !wanted.active.contains(cluster));
        let refusal = wanted
            .active
            .iter()
            .filter(|cluster| is_leaving && sites.is_verified(cluster))
            .find_map(refusal_of);
        return Some(Waiting::Data(refusal?.cause));
    }
    if let Some(missing) =
        data.current().find(|cluster| !sites.all.contains_key(cluster) && wanted.active.contains(cluster))
    {
        return Some(Waiting::DetachedData(context.id.clone(), missing.clone()));
    }
    let cause = match data.record.as_ref().filter(|_| data.is_local()) {
        Some(record) => data.only_copy(record),
        None => {
            wanted
                .standby
                .iter()
                .chain(context.eligible().map(|(cluster, _)| cluster))
                .find_map(refusal_of)?
                .cause
        }
    };
    let direction =
        wanted.active.first().map_or("--to CLUSTER".to_owned(), |cluster| format!("--from {cluster}"));
    Some(Waiting::DataLoss { app: context.id.clone(), cause, direction })
}

pub fn not_verified(sites: &Sites, cluster: &ClusterName) -> Waiting {
    let site = sites.all.get(cluster);
    if let Some(error) = site.and_then(|site| site.apply_error.clone()) {
        return Waiting::ApplyFails(cluster.clone(), error);
    }
    let reason = site.map(Site::message).filter(|reason| !reason.is_empty());
    Waiting::NotVerified(
        cluster.clone(),
        reason.unwrap_or_else(|| "waiting for a probe from another region".to_owned()),
    )
}

/// This is said of every app that is stuck, so it names only a few clusters. The eligible ones come first.
pub fn passed_over(
    context: &Context<'_>,
    sites: &Sites,
    wanted: &Wanted,
    capacity: &FreeCapacity<'_>,
    as_standby: bool,
) -> String {
    context.depend_on_other_apps();
    let fleet = context.inputs.fleet;
    if !may_start_more(sites) {
        return Obstacle::FailedStarts(MAX_FAILED_STARTS).to_string();
    }
    if let Some(problem) = fleet.no_usable_revision(context.app) {
        return problem;
    }
    let eligible = context.eligible().map(|(cluster, _)| cluster);
    let excluded = fleet.members.keys().filter(|cluster| context.member(cluster).is_none());
    let others = eligible.chain(excluded).filter(|cluster| !wanted.active.contains(*cluster));
    let obstacles =
        others.filter_map(|cluster| why_passed_over(context, sites, capacity, cluster, as_standby));
    let mut reasons = Vec::from_iter(obstacles.take(MAX_NAMED + 1).map(|found| found.to_string()));
    if reasons.len() > MAX_NAMED {
        reasons.truncate(MAX_NAMED - 1);
        reasons.push(format!("`outrigger app explain {}` says why for each cluster", context.id));
    }
    if reasons.is_empty() {
        return "there is no other ClusterMember; add one".to_owned();
    }
    reasons.join("; ")
}
