//! Whether an app would survive the loss of a region that serves it, leaving the hubs aside.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, BinaryHeap},
};

use outrigger_model::{ClusterName, Region, RevisionId, Site, Traffic, joined};

use crate::{
    claims::may_start_more,
    context::{Context, Sites},
    data::{Data, Terms},
    placement::Wanted,
    rollout::starting_revision,
    room::Room,
    waiting::{not_verified, passed_over},
};

/// A revision that is refused everywhere must not be tried on a whole fleet.
const MAX_CANDIDATES: usize = 3;

#[derive(Default)]
pub struct Readiness {
    pub blocker: Option<String>,
    /// What the failover would lose, if anything.
    pub loss: Option<String>,
    /// The clusters with no site whose agents are to check the app.
    pub candidates: BTreeSet<ClusterName>,
}

pub fn readiness(
    context: &Context<'_>,
    sites: &Sites,
    wanted: &Wanted,
    data: &Data<'_>,
    room: &mut Room<'_>,
) -> Readiness {
    let serving = sites.all.values().filter(|site| site.traffic == Traffic::Published);
    let regions: BTreeSet<_> = serving.map(|site| &site.region).collect();
    let mut readiness = Readiness::default();
    if regions.is_empty() {
        readiness.blocker = Some("no site is serving yet".to_owned());
    } else if let Some(hold) = context.freeze {
        readiness.blocker =
            Some(format!("{} stands; run `outrigger order cancel {}`", hold.kind, hold.issued.id));
    } else if let Some(record) = data.record.as_ref().filter(|_| data.is_local()) {
        readiness.blocker = Some(data.only_copy(record));
    } else {
        for lost in regions {
            match survives(context, sites, wanted, data, room, lost, &mut readiness.candidates) {
                Ok(loss) => readiness.loss = readiness.loss.or(loss),
                Err(problem) => readiness.blocker = readiness.blocker.or(Some(problem)),
            }
        }
    }
    readiness
}

/// With what would be lost.
fn survives(
    context: &Context<'_>,
    sites: &Sites,
    wanted: &Wanted,
    data: &Data<'_>,
    room: &mut Room<'_>,
    lost: &Region,
    candidates: &mut BTreeSet<ClusterName>,
) -> Result<Option<String>, String> {
    let loss_in = |cluster: &ClusterName| match data.takeover(cluster, Terms::UNATTENDED) {
        Ok(takeover) => Ok(data.describe_limit(cluster, &takeover)),
        Err(refusal) => Err(refusal.cause),
    };
    let is_outside = |cluster| context.member(cluster).is_some_and(|(_, member)| member.region != *lost);
    let mut problems = Vec::new();
    for (cluster, site) in sites.all.iter().filter(|(cluster, _)| is_outside(cluster)) {
        let outcome = check_site(context, sites, cluster, site).and_then(|()| loss_in(cluster));
        match outcome.and_then(|loss| room.reserve(context, cluster, lost).map(|()| loss)) {
            Ok(loss) => return Ok(loss),
            Err(problem) if wanted.standby.contains(cluster) || wanted.active.contains(cluster) => {
                problems.push(problem)
            }
            Err(_) => {}
        }
    }
    if context.app.spec.placement.standby == 0 && may_start_more(sites) {
        let outside = context.eligible().filter(|(_, member)| member.region != *lost);
        let mut by_preference = BinaryHeap::from_iter(
            outside.map(|(cluster, _)| Reverse((context.preference(cluster), cluster))),
        );
        let empty = std::iter::from_fn(|| by_preference.pop()).map(|Reverse((_, cluster))| cluster);
        let mut asked = 0;
        for cluster in empty.filter(|name| !sites.all.contains_key(name) && context.is_open(name)) {
            // No cluster without a site has any more of the data than another.
            let loss = loss_in(cluster)?;
            let answer = cold_start_result(context, cluster);
            let outcome = match answer {
                Some(Some(problem)) => Err(format!("{cluster} could not start it: {problem}")),
                _ => room.reserve(context, cluster, lost),
            };
            if outcome.is_ok() || answer.flatten().is_some() {
                candidates.insert(cluster.clone());
                asked += 1;
            }
            match outcome {
                Ok(()) => {
                    return answer
                        .map(|_| loss)
                        .ok_or_else(|| format!("{cluster} is checking that it could start it"));
                }
                Err(problem) => problems.push(problem),
            }
            if asked == MAX_CANDIDATES {
                break;
            }
        }
    }
    Err(if !problems.is_empty() {
        joined(problems, "; ")
    } else if !wanted.standby.is_empty() {
        format!("its standby is in {lost} too; it needs one in another region")
    } else {
        format!(
            "no cluster outside {lost} could take over: {}",
            passed_over(context, sites, wanted, room, true)
        )
    })
}

fn check_site(
    context: &Context<'_>,
    sites: &Sites,
    cluster: &ClusterName,
    site: &Site,
) -> Result<(), String> {
    // That it runs is proof enough until its agent finds otherwise.
    match preflight_result(context, cluster, &site.revision).flatten() {
        Some(problem) if site.apply_error.is_none() && site.traffic != Traffic::Published => {
            Err(format!("{cluster} could not take over: {problem}"))
        }
        _ if sites.is_verified(cluster) && site.apply_error.is_none() => Ok(()),
        _ => Err(not_verified(sites, cluster)),
    }
}

/// `None` until the cluster has been checked, and then its problem, if it has one.
pub fn cold_start_result<'a>(context: &Context<'a>, cluster: &ClusterName) -> Option<Option<&'a str>> {
    preflight_result(context, cluster, starting_revision(context.inputs.fleet, context.id, context.app))
}

fn preflight_result<'a>(
    context: &Context<'a>,
    cluster: &ClusterName,
    revision: &RevisionId,
) -> Option<Option<&'a str>> {
    let heard = context.inputs.observations.fresh(cluster, context.inputs.now)?;
    let result = heard.report.preflights.get(context.id).filter(|result| result.revision == *revision)?;
    Some(result.problem.as_deref())
}
