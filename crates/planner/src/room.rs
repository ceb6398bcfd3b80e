//! The room that is left in each cluster during one round of planning. Sites that are decided and not yet
//! running count as if they were, so apps that move together do not all pick the same place.

use std::collections::BTreeMap;

use outrigger_model::{Bug, Capacity, ClusterName, Health, Region, Resources, Role};

use crate::{Inputs, context::Context, demand::Demand};

pub struct Room<'a> {
    /// A cluster that tells no capacity is absent, and is taken to have room.
    clusters: BTreeMap<&'a ClusterName, Account<'a>>,
}

struct Account<'a> {
    capacity: &'a Capacity,
    left: Resources,
    /// For apps of higher priority that may be about to fail over.
    held: Resources,
    /// What the loss of each region would bring here.
    contingent: BTreeMap<Region, Resources>,
}

impl<'a> Room<'a> {
    pub fn of(inputs: Inputs<'a>) -> Self {
        let Inputs { fleet, observations, now, .. } = inputs;
        let accounts = fleet.members.keys().filter_map(|cluster| {
            let capacity = observations.fresh(cluster, now)?.report.capacity.as_ref()?;
            let (left, held) = (capacity.free, Resources::default());
            Some((cluster, Account { capacity, left, held, contingent: BTreeMap::new() }))
        });
        let mut clusters: BTreeMap<_, _> = accounts.collect();
        for (id, app) in fleet.apps.iter().filter(|(_, app)| !app.spec.placement.ignore_capacity) {
            for (cluster, site) in &app.plan.sites {
                let will_run =
                    site.role != Role::Removing && !(site.health == Health::Starting && site.overdue);
                if let Some(account) = clusters.get_mut(cluster).filter(|_| will_run) {
                    let scheduled = account.capacity.used.get(id).copied().unwrap_or_default();
                    let wanted = Demand::of_site(fleet, cluster, site).total();
                    account.left = account.left.less(wanted.less(scheduled));
                }
            }
        }
        Self { clusters }
    }

    fn account(&self, context: &Context<'_>, cluster: &ClusterName) -> Option<&Account<'a>> {
        self.clusters
            .get(cluster)
            .filter(|_| !context.app.spec.placement.ignore_capacity && !Bug::IgnoreRoom.is_on())
    }

    /// Why a new site does not fit. The words name only what is asked for, which does not keep changing.
    pub fn shortage(&self, context: &Context<'_>, cluster: &ClusterName, as_standby: bool) -> Option<String> {
        let account = self.account(context, cluster)?;
        let demand = Demand::of_new_site(context, cluster, as_standby);
        account.shortage(cluster, &demand, account.held)
    }

    /// Counts a site that is to start, or to grow into an active one.
    pub fn take(&mut self, context: &Context<'_>, cluster: &ClusterName, as_standby: bool) {
        let more = self.account(context, cluster).map(|_| growth(context, cluster, as_standby));
        if let Some((account, more)) = self.clusters.get_mut(cluster).zip(more) {
            account.left = account.left.less(more);
        }
    }

    pub fn hold(&mut self, context: &Context<'_>, cluster: &ClusterName) {
        let more = self.account(context, cluster).map(|_| growth(context, cluster, false));
        if let Some((account, more)) = self.clusters.get_mut(cluster).zip(more) {
            account.held = account.held + more;
        }
    }

    /// Sets aside what the app would need here if `lost` were lost, beside the apps before it.
    pub fn reserve(
        &mut self,
        context: &Context<'_>,
        cluster: &ClusterName,
        lost: &Region,
    ) -> Result<(), String> {
        let Some(account) = self.account(context, cluster) else { return Ok(()) };
        let (others, more) =
            (account.contingent.get(lost).copied().unwrap_or_default(), growth(context, cluster, false));
        let shortage = match context.app.plan.sites.contains_key(cluster) {
            true => (!account.left.less(others).covers(more))
                .then(|| format!("{cluster} lacks room to grow by {more}")),
            false => account.shortage(cluster, &Demand::of_new_site(context, cluster, false), others),
        };
        if let Some(shortage) = shortage {
            return Err(format!("{shortage}; add nodes, or set spec.placement.ignoreCapacity"));
        }
        if let Some(account) = self.clusters.get_mut(cluster) {
            account.contingent.insert(lost.clone(), others + more);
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
    fn shortage(&self, cluster: &ClusterName, demand: &Demand<'_>, spoken_for: Resources) -> Option<String> {
        let total = demand.total();
        if !self.left.less(spoken_for).covers(total) {
            return Some(format!("{cluster} lacks room for {total}"));
        }
        let has_node = |pod| self.capacity.roomiest.iter().any(|node| node.covers(pod));
        let (name, part) = demand.parts.iter().find(|(_, part)| part.replicas > 0 && !has_node(part.pod))?;
        Some(format!("no node of {cluster} has room for {name}, which asks for {}", part.pod))
    }
}
