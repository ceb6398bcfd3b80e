//! The room that is left in each cluster during one round of planning. Sites that are decided and not yet
//! running count as if they were, so apps that move together do not all pick the same place.

use std::collections::BTreeMap;

use outrigger_model::status::{Blocker, BlockerKind};
use outrigger_model::{
    App, AppId, Bug, Capacity, ClusterName, Fleet, Health, Region, Resources, Role, side_by_side,
};

use crate::{Inputs, context::Context, demand::Demand};

pub struct FreeCapacity<'a> {
    /// A cluster that tells no capacity is absent. A site may start there, but no failover counts on it.
    clusters: BTreeMap<&'a ClusterName, Account<'a>>,
    reservations: Reservations,
}

/// What one app has set aside. It stands in the rounds that do not plan that app.
#[derive(Debug, Default)]
pub struct Reservations {
    /// For a failover that may be about to happen.
    held: Option<(ClusterName, Resources)>,
    reserved: Vec<Reservation>,
}

impl Reservations {
    pub fn only_the_hold(self) -> Self {
        Self { held: self.held, reserved: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.held.is_none() && self.reserved.is_empty()
    }
}

/// What an app would need of a cluster if a region were lost.
#[derive(Debug)]
struct Reservation {
    cluster: ClusterName,
    lost: Region,
    more: Resources,
    /// Each needs a node with that much free. A site that only grows has none.
    pods: Vec<Resources>,
}

struct Account<'a> {
    capacity: &'a Capacity,
    left: Resources,
    /// For apps that come earlier, and may be about to fail over.
    held: Resources,
    /// What the loss of each region would bring here.
    contingent: BTreeMap<Region, Resources>,
}

impl<'a> FreeCapacity<'a> {
    pub fn of(inputs: Inputs<'a>) -> Self {
        let mut capacity = Self::as_reported(inputs);
        inputs.fleet.apps.iter().for_each(|(id, app)| drop(capacity.count_sites(inputs.fleet, id, app)));
        capacity
    }

    /// As the agents report it, before any app is counted.
    pub fn as_reported(inputs: Inputs<'a>) -> Self {
        let Inputs { fleet, observations, now, .. } = inputs;
        let accounts = side_by_side(&fleet.members, observations.all_fresh(now)).filter_map(
            |(cluster, member, report)| {
                let capacity = member.and(report)?.capacity.as_ref()?;
                let (left, held) = (capacity.free, Resources::default());
                Some((cluster, Account { capacity, left, held, contingent: BTreeMap::new() }))
            },
        );
        Self { clusters: accounts.collect(), reservations: Reservations::default() }
    }

    /// Counts what an app's sites have yet to get, and returns that.
    pub fn count_sites(&mut self, fleet: &Fleet, id: &AppId, app: &App) -> Vec<(ClusterName, Resources)> {
        let sites = app.plan.sites.iter().filter(|(_, site)| {
            !app.spec.placement.ignore_capacity
                && site.role != Role::Removing
                && !(site.health == Health::Starting && site.overdue)
        });
        let owed = Vec::from_iter(sites.filter_map(|(cluster, site)| {
            let scheduled = self.clusters.get(cluster)?.capacity.used.get(id).copied().unwrap_or_default();
            let lacking = Demand::of_site(fleet, cluster, site).total().less(scheduled);
            (lacking != Resources::default()).then(|| (cluster.clone(), lacking))
        }));
        self.count_owed(&owed);
        owed
    }

    pub fn count_owed(&mut self, owed: &[(ClusterName, Resources)]) {
        for (cluster, lacking) in owed {
            if let Some(account) = self.clusters.get_mut(cluster) {
                account.left = account.left.less(*lacking);
            }
        }
    }

    /// What is set aside goes into `reservations` while `plan` runs.
    pub fn record<T>(&mut self, reservations: &mut Reservations, plan: impl FnOnce(&mut Self) -> T) -> T {
        std::mem::swap(&mut self.reservations, reservations);
        let outcome = plan(self);
        std::mem::swap(&mut self.reservations, reservations);
        outcome
    }

    pub fn repeat_hold(&mut self, reservations: &Reservations) {
        if let Some((cluster, more)) = &reservations.held
            && let Some(account) = self.clusters.get_mut(cluster)
        {
            account.held = account.held + *more;
        }
    }

    /// Whether the reservations would be granted again.
    pub fn still_fit(&self, reservations: &Reservations) -> bool {
        reservations.reserved.iter().all(|Reservation { cluster, lost, more, pods }| {
            self.clusters.get(cluster).is_some_and(|account| {
                account.left.less(account.contingent(lost)).covers(*more)
                    && pods.iter().all(|pod| account.has_node_for(*pod))
            })
        })
    }

    pub fn repeat_reservations(&mut self, reservations: &Reservations) {
        reservations.reserved.iter().for_each(|reservation| self.count_reservation(reservation));
    }

    fn count_reservation(&mut self, Reservation { cluster, lost, more, .. }: &Reservation) {
        if let Some(account) = self.clusters.get_mut(cluster) {
            account.contingent.insert(lost.clone(), account.contingent(lost) + *more);
        }
    }

    fn account(&self, context: &Context<'_>, cluster: &ClusterName) -> Option<&Account<'a>> {
        self.clusters
            .get(cluster)
            .filter(|_| !context.app.spec.placement.ignore_capacity && !Bug::IgnoreCapacity.is_on())
    }

    /// Why a new site does not fit. The words name only what is asked for, which does not keep changing.
    pub fn shortage(&self, context: &Context<'_>, cluster: &ClusterName, as_standby: bool) -> Option<String> {
        let account = self.account(context, cluster)?;
        let demand = Demand::of_new_site(context, cluster, as_standby);
        let shortage = account.shortage(cluster, &demand, account.held);
        shortage.filter(|_| !account.fits_with_tainted_nodes(context, demand.total(), account.held))
    }

    /// Whether the cluster's standby could not grow to its active size.
    pub fn cannot_grow(&self, context: &Context<'_>, cluster: &ClusterName) -> bool {
        let Some(account) = self.account(context, cluster) else { return false };
        let more = growth(context, cluster, false);
        !account.left.covers(more) && !account.fits_with_tainted_nodes(context, more, Resources::default())
    }

    /// Counts a site that is to start, or to grow into an active one.
    pub fn take(&mut self, context: &Context<'_>, cluster: &ClusterName, as_standby: bool) {
        let more = self.account(context, cluster).map(|_| growth(context, cluster, as_standby));
        if let Some((account, more)) = self.clusters.get_mut(cluster).zip(more) {
            account.left = account.left.less(more);
        }
    }

    pub fn hold(&mut self, context: &Context<'_>, cluster: &ClusterName) {
        if !context.app.plan.sites.contains_key(cluster) {
            context.depend_on_other_apps();
        }
        let more = self.account(context, cluster).map(|_| growth(context, cluster, false));
        if let Some((account, more)) = self.clusters.get_mut(cluster).zip(more) {
            account.held = account.held + more;
            self.reservations.held = Some((cluster.clone(), more));
        }
    }

    /// Sets aside what the app would need here if `lost` were lost, beside the apps before it.
    pub fn reserve(
        &mut self,
        context: &Context<'_>,
        cluster: &ClusterName,
        lost: &Region,
    ) -> Result<(), Blocker> {
        let Some(account) = self.account(context, cluster) else {
            let needs_none = context.app.spec.placement.ignore_capacity
                || Bug::IgnoreCapacity.is_on()
                || growth(context, cluster, false) == Resources::default();
            if needs_none {
                return Ok(());
            }
            return Err(BlockerKind::Unknown.because(format!(
                "it is unknown whether {cluster} has room, since its agent does not see the nodes and pods; \
                 let it, or set spec.placement.ignoreCapacity"
            )));
        };
        let others = account.contingent(lost);
        let more = growth(context, cluster, false);
        let mut pods = Vec::new();
        let shortage = if context.app.plan.sites.contains_key(cluster) {
            (!account.left.less(others).covers(more))
                .then(|| format!("{cluster} lacks room to grow by {more}"))
        } else {
            let demand = Demand::of_new_site(context, cluster, false);
            pods.extend(demand.parts.values().filter(|part| part.replicas > 0).map(|part| part.pod));
            account.shortage(cluster, &demand, others)
        };
        if let Some(shortage) = shortage {
            if account.fits_with_tainted_nodes(context, more, others) {
                return Ok(());
            }
            return Err(Blocker::blocked(format!(
                "{shortage}; add nodes, or set spec.placement.ignoreCapacity"
            )));
        }
        if more != Resources::default() {
            let reservation = Reservation { cluster: cluster.clone(), lost: lost.clone(), more, pods };
            self.count_reservation(&reservation);
            self.reservations.reserved.push(reservation);
        }
        Ok(())
    }

    /// What the app could have of a cluster, its own part included.
    pub fn open_to(&self, context: &Context<'_>, cluster: &ClusterName) -> Option<Resources> {
        let capacity = self.clusters.get(cluster)?.capacity;
        Some(capacity.free + capacity.used.get(context.id).copied().unwrap_or_default())
    }
}

fn growth(context: &Context<'_>, cluster: &ClusterName, as_standby: bool) -> Resources {
    let wanted = || Demand::of_new_site(context, cluster, as_standby).total();
    match context.app.plan.sites.get(cluster) {
        None => wanted(),
        Some(site) if as_standby || site.role == Role::Active => Resources::default(),
        Some(site) => wanted().less(Demand::of_site(context.inputs.fleet, cluster, site).total()),
    }
}

impl Account<'_> {
    fn contingent(&self, lost: &Region) -> Resources {
        self.contingent.get(lost).copied().unwrap_or_default()
    }

    fn has_node_for(&self, pod: Resources) -> bool {
        self.capacity.roomiest.iter().any(|node| node.covers(pod))
    }

    /// This is a rough sum. The app's preflight then finds out whether each pod has a node.
    fn fits_with_tainted_nodes(
        &self,
        context: &Context<'_>,
        needed: Resources,
        spoken_for: Resources,
    ) -> bool {
        // This is asked whenever something does not fit, and another app may yet make way for it.
        context.depend_on_other_apps();
        let is_tolerated = |taint: &str| {
            let mut revisions = context.inputs.fleet.contents_of(context.app);
            revisions.any(|one| one.tolerated_taints.contains(taint) || one.tolerated_taints.contains(""))
        };
        let tolerated = self.capacity.tainted.iter().filter(|(taint, _)| is_tolerated(taint));
        let tainted: Resources = tolerated.map(|(_, free)| *free).sum();
        tainted.pods > 0 && (self.left.less(spoken_for) + tainted).covers(needed)
    }

    fn shortage(&self, cluster: &ClusterName, demand: &Demand<'_>, spoken_for: Resources) -> Option<String> {
        let total = demand.total();
        if !self.left.less(spoken_for).covers(total) {
            return Some(format!("{cluster} lacks room for {total}"));
        }

        let (name, part) =
            demand.parts.iter().find(|(_, part)| part.replicas > 0 && !self.has_node_for(part.pod))?;
        Some(format!("no node of {cluster} has room for {name}, which asks for {}", part.pod))
    }
}
