//! Decides each site's replicas. A site grows before traffic comes to it, and shrinks after it has left.

use std::collections::{BTreeMap, BTreeSet};

use outrigger_model::{
    Claim, ClusterName, Division, Load, Resources, RevisionId, Role, Shape, Site, Traffic, timers::LOAD_HOLD,
};

use crate::{
    capacity::FreeCapacity,
    context::Context,
    demand::{Demand, standby_replicas},
    evidence::own_report,
    revisions::starting_revision,
    sites::{Sites, Wanted},
    timers::AppTimers,
};

type Weights<'a> = BTreeMap<&'a ClusterName, u32>;

/// Whether a standby is any smaller than, or different from, the active site that it would become.
pub fn changes_on_promotion(context: &Context<'_>, site: &Site) -> bool {
    let (placement, plan) = (&context.app.spec.placement, &context.app.plan);
    placement.standby_percent < 100
        || placement.division != Division::Copied
        || !plan.sizing.load.replicas.is_empty()
        || has_overrides_by_role(context, &site.revision)
}

pub fn has_overrides_by_role(context: &Context<'_>, revision: &RevisionId) -> bool {
    let footprint = context.inputs.fleet.footprints.get(revision);
    footprint.is_some_and(|footprint| footprint.variants.iter().any(|one| one.audience.standby.is_some()))
}

pub fn load(context: &Context<'_>, sites: &Sites, wanted: &Wanted, timers: &mut AppTimers) -> Load {
    let before = &context.app.plan;
    let has_failed = |cluster| sites.all.get(cluster).is_none_or(Site::has_failed);
    let is_moving = wanted.active.iter().any(|cluster| !before.is_published(cluster))
        || before.published().any(|(cluster, _)| has_failed(cluster));
    timers.calm.track(!is_moving, context.inputs.now);
    let is_still_held = before.sizing.load.is_held && !timers.calm.has_lasted(LOAD_HOLD, &context.clock);
    if !before.sizing.load.replicas.is_empty() && (is_moving || is_still_held) {
        return Load { is_held: true, ..before.sizing.load.clone() };
    }
    let mut replicas = BTreeMap::<String, u32>::new();
    for (cluster, _) in before.published() {
        // A site that is failing is no measure of the load.
        let Some(report) = own_report(context, cluster).filter(|_| sites.is_verified(cluster)) else {
            return Load { is_held: false, ..before.sizing.load.clone() };
        };
        for (name, count) in &report.load {
            let total = replicas.entry(name.clone()).or_default();
            *total = total.saturating_add(*count);
        }
    }
    Load { replicas, is_held: false }
}

/// Free capacity changes all the time, so it is read only when the active clusters change.
pub fn shares(
    context: &Context<'_>,
    sites: &Sites,
    capacity: &FreeCapacity<'_>,
) -> BTreeMap<ClusterName, u32> {
    let (fleet, app) = (context.inputs.fleet, context.app);
    let active =
        || sites.all.iter().filter(|(_, site)| site.role == Role::Active).map(|(cluster, _)| cluster);
    if app.spec.placement.division != Division::ByCapacity {
        return BTreeMap::new();
    }
    if active().eq(app.plan.sizing.shares.keys()) {
        return app.plan.sizing.shares.clone();
    }
    let share = |cluster: &ClusterName| {
        let demand = Demand::declared(fleet, starting_revision(fleet, context.id, app), cluster, false);
        let one_of_each: Resources = demand.parts.values().map(|part| part.pod).sum();
        let fitting = capacity
            .open_to(context, cluster)
            .map(|capacity| capacity.holds(one_of_each).min(1 << 20) as u32);
        fitting.or(app.plan.sizing.shares.get(cluster).copied()).unwrap_or(1).max(1)
    };
    active().map(|cluster| (cluster.clone(), share(cluster))).collect()
}

pub fn shape_sites(
    context: &Context<'_>,
    sites: &mut Sites,
    wanted: &Wanted,
    shares: &BTreeMap<ClusterName, u32>,
    load: &Load,
) {
    if context.app.claim == Claim::Deleted || context.is_suspended() {
        return;
    }
    let weigh = |cluster| (cluster, weight(context, shares, cluster));
    let serving =
        sites.all.iter().filter(|(_, site)| site.traffic == Traffic::Published && !site.has_failed());
    let is_entering = |cluster| sites.shift.as_ref().is_some_and(|shift| shift.to.contains(cluster));
    let serving: BTreeSet<_> =
        serving.map(|(cluster, _)| cluster).filter(|name| !is_entering(name)).cloned().collect();
    // Until a new active site takes traffic, those that do must carry its share as well.
    let sharings: [Weights<'_>; 2] =
        [&wanted.active, &serving].map(|among| among.iter().map(weigh).collect());

    for (cluster, site) in &mut sites.all {
        let may_be_in_use = site.traffic == Traffic::Withdrawn && !sites.drained.contains(cluster);
        let is_new = !context.app.plan.sites.contains_key(cluster);
        let as_standby = match site.role {
            Role::Active => false,
            Role::Standby if is_new || !may_be_in_use => true,
            _ => continue,
        };
        let declared = Demand::declared(context.inputs.fleet, &site.revision, cluster, as_standby);
        let mut wanted = declared.clone();
        wanted.follow_orders(context.inputs.fleet, context.id, as_standby);
        let replicas =
            wanted.parts.iter().zip(declared.parts.values()).filter_map(|((name, part), declared)| {
                let part_of = |total| sharings.iter().filter_map(|among| divide(total, among, cluster)).max();
                let own = match context.app.spec.placement.division {
                    _ if !part.is_free => part.replicas,
                    _ if as_standby => standby_replicas(context, part.replicas),
                    Division::Copied => part.replicas,
                    _ => part_of(part.replicas).unwrap_or(part.replicas),
                };
                let held = load.replicas.get(*name).filter(|_| load.is_held && !as_standby);
                let count = own.max(held.and_then(|total| part_of(*total)).unwrap_or(0));
                (count != declared.replicas).then(|| ((*name).to_owned(), count))
            });
        let replicas = replicas.collect();
        site.shape = Shape {
            as_standby: as_standby && has_overrides_by_role(context, &site.revision),
            replicas,
            writer_role: site.shape.writer_role,
        };
    }
}

fn weight(context: &Context<'_>, shares: &BTreeMap<ClusterName, u32>, cluster: &ClusterName) -> u32 {
    let given = match &context.app.spec.placement.division {
        Division::Copied => None,
        Division::ByCapacity => shares.get(cluster).copied(),
        Division::Weighted(weights) => Some(context.inputs.fleet.weight_of(cluster, weights)),
    };
    given.unwrap_or(1).max(1)
}

/// By largest remainder, and at least one, since a site with no pod could not serve.
fn divide(total: u32, weights: &Weights<'_>, cluster: &ClusterName) -> Option<u32> {
    let sum: u64 = weights.values().map(|weight| u64::from(*weight)).sum();
    let exact = |weight: &u32| u64::from(total) * u64::from(*weight);
    let own = exact(weights.get(cluster)?);
    let spare = u64::from(total) - weights.values().map(|weight| exact(weight) / sum).sum::<u64>();
    let is_ahead =
        |(other, weight): &(&&ClusterName, &u32)| (exact(weight) % sum, cluster) > (own % sum, **other);
    let gets_a_spare = (weights.iter().filter(is_ahead).count() as u64) < spare;
    Some(((own / sum) as u32 + u32::from(gets_a_spare)).max(total.min(1)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_division_adds_up_and_leaves_no_site_without_a_pod() {
        let clusters: [ClusterName; 3] = ["a", "b", "c"].map(|name| name.parse().unwrap());
        let cases = [
            (10, [1, 1, 1], [4, 3, 3]),
            (10, [6, 3, 1], [6, 3, 1]),
            (7, [1, 2, 2], [1, 3, 3]),
            (2, [100, 1, 1], [2, 1, 1]),
            (0, [1, 1, 1], [0, 0, 0]),
            (u32::MAX, [1000, 1000, 1000], [u32::MAX / 3; 3]),
        ];
        for (total, weights, expected) in cases {
            let weights = clusters.iter().zip(weights).collect();
            assert_eq!(clusters.each_ref().map(|name| divide(total, &weights, name).unwrap()), expected);
        }
    }
}
