//! The workloads of one site, with the overrides that apply to it.

use std::collections::BTreeMap;

use outrigger_model::{
    ActiveCount, App, AppId, ClusterName, Division, Fleet, Resources, RevisionId, Shape, Site,
};

use crate::{
    context::Context,
    revisions::{starting_revision, target_revision},
};

#[derive(Clone)]
pub struct Demand<'a> {
    /// By `KIND NAME`.
    pub parts: BTreeMap<&'a str, Part>,
}

#[derive(Clone, Copy)]
pub struct Part {
    pub replicas: u32,
    pub pod: Resources,
    /// It can be scaled, and no override has said what to.
    pub is_free: bool,
}

impl<'a> Demand<'a> {
    pub fn declared(
        fleet: &'a Fleet,
        revision: &RevisionId,
        cluster: &ClusterName,
        as_standby: bool,
    ) -> Self {
        let mut parts = BTreeMap::new();
        let Some(footprint) = fleet.footprints.get(revision) else { return Self { parts } };
        for (name, workload) in &footprint.workloads {
            let part = Part { replicas: workload.replicas, pod: workload.pod, is_free: workload.is_scalable };
            parts.insert(name.as_str(), part);
        }
        let label = |key: &str| fleet.members.get(cluster)?.label(cluster, key);
        for variant in footprint.variants.iter().filter(|one| one.audience.includes(label, as_standby)) {
            for (name, part) in &mut parts {
                part.pod = variant.pods.get(*name).copied().unwrap_or(part.pod);
                if let Some(replicas) = variant.replicas.get(*name) {
                    (part.replicas, part.is_free) = (*replicas, false);
                }
            }
        }
        Self { parts }
    }

    pub fn of_site(fleet: &'a Fleet, cluster: &ClusterName, site: &Site) -> Self {
        let mut demand = Self::declared(fleet, &site.revision, cluster, site.shape.as_standby);
        for (name, part) in &mut demand.parts {
            part.replicas = site.shape.replicas.get(*name).copied().unwrap_or(part.replicas);
        }
        demand
    }

    /// Before it is known which other clusters will share the load, it is taken to be shared evenly.
    pub fn of_new_site(context: &Context<'a>, cluster: &ClusterName, as_standby: bool) -> Self {
        let (fleet, app) = (context.inputs.fleet, context.app);
        let placement = &app.spec.placement;
        let starting = starting_revision(fleet, context.id, app);
        let mut demand = Self::declared(fleet, starting, cluster, as_standby);
        let target = target_revision(fleet, context.id, app);
        // Standbys take a new revision first, perhaps in the decision that starts them.
        if as_standby && target != starting && !app.plan.rollout.is_halted(target) {
            demand.widen(Self::declared(fleet, target, cluster, true));
        }
        demand.follow_orders(fleet, context.id, as_standby);
        let sites = active_count(context);
        for (name, part) in &mut demand.parts {
            if part.is_free {
                part.replicas = match placement.division {
                    _ if as_standby => standby_replicas(context, part.replicas),
                    Division::Copied => part.replicas,
                    // A small cluster gets a small share, so it needs room for only that.
                    Division::ByCapacity if sites > 1 => part.replicas.min(1),
                    _ => part.replicas.div_ceil(sites),
                };
            }
            let load = app.plan.sizing.load.replicas.get(*name).filter(|_| !as_standby);
            part.replicas = part.replicas.max(load.map_or(0, |load| load.div_ceil(sites)));
        }
        demand
    }

    /// Puts the counts of `app scale` in place of the declared ones. A standby keeps one that an override gives it.
    pub fn follow_orders(&mut self, fleet: &Fleet, id: &AppId, as_standby: bool) {
        for (name, part) in self.parts.iter_mut().filter(|(_, part)| part.is_free || !as_standby) {
            if let Some(replicas) = fleet.ordered_replicas(id, name) {
                part.replicas = replicas;
                part.is_free = true;
            }
        }
    }

    fn widen(&mut self, other: Self) {
        for (name, other) in other.parts {
            let part = self.parts.entry(name).or_insert(other);
            part.replicas = part.replicas.max(other.replicas);
            part.pod = part.pod.at_least(other.pod);
        }
    }

    pub fn total(&self) -> Resources {
        self.parts.values().map(|part| part.pod.times(part.replicas)).sum()
    }
}

/// The shape of an active site that is yet to start.
pub fn even_share(
    fleet: &Fleet,
    (id, app): (&AppId, &App),
    revision: &RevisionId,
    cluster: &ClusterName,
) -> Shape {
    let sites = match app.spec.placement.active {
        ActiveCount::Exactly(sites) if app.spec.placement.division != Division::Copied => sites.max(1),
        _ => 1,
    };
    let mut shape = Shape::default();
    for (name, part) in Demand::declared(fleet, revision, cluster, false).parts {
        let total = fleet.ordered_replicas(id, name).or((part.is_free && sites > 1).then_some(part.replicas));
        shape.replicas.extend(total.map(|total| (name.to_owned(), total.div_ceil(sites))));
    }
    shape
}

fn active_count(context: &Context<'_>) -> u32 {
    match context.app.spec.placement.active {
        ActiveCount::Exactly(count) => count.max(1),
        ActiveCount::All => context.eligible().count().max(1) as u32,
    }
}

/// Rounded up, so that a standby always has a pod to be verified by.
pub fn standby_replicas(context: &Context<'_>, declared: u32) -> u32 {
    let placement = &context.app.spec.placement;
    let sites = if placement.division == Division::Copied { 1 } else { active_count(context) };
    (u64::from(declared.div_ceil(sites)) * u64::from(placement.standby_percent)).div_ceil(100) as u32
}
