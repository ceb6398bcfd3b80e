//! Whether an app would have somewhere to go if a region that serves it were lost. It looks at the clusters in the
//! order in which a failover would take them.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, BinaryHeap},
};

use outrigger_model::status::{Blocker, BlockerKind};
use outrigger_model::{Backend, ClusterName, Region, Route, Site, Traffic, joined};

use crate::{
    capacity::FreeCapacity,
    context::Context,
    data::{Data, Terms},
    obstacle::{may_start_more, present_obstacle},
    sites::{Sites, Wanted},
    target,
    waiting::{not_verified, passed_over},
};

/// A revision that is refused everywhere must not be tried on a whole fleet.
const MAX_CANDIDATES: usize = 3;

#[derive(Default)]
pub struct Prospects {
    pub blockers: BTreeMap<Region, Blocker>,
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
    capacity: &mut FreeCapacity<'_>,
) -> Prospects {
    let serving = sites.all.values().filter(|site| site.traffic == Traffic::Published);
    let mut readiness = Prospects::default();
    for lost in BTreeSet::from_iter(serving.map(|site| &site.region)) {
        let mut search = Search { context, sites, wanted, data, lost, faults: Vec::new() };
        match search.find_target(capacity, &mut readiness.candidates) {
            Ok(loss) => readiness.loss = readiness.loss.or(loss),
            Err(blocker) => drop(readiness.blockers.insert(lost.clone(), blocker)),
        }
    }
    readiness
}

/// For a target that would work, what the failover would lose.
type Verdict = Result<Option<String>, Blocker>;

/// The search for a cluster to take over from one region.
struct Search<'a, 'b> {
    context: &'b Context<'a>,
    sites: &'b Sites,
    wanted: &'b Wanted,
    data: &'b Data<'b>,
    lost: &'b Region,
    /// Of the clusters that were passed over.
    faults: Vec<Blocker>,
}

impl Search<'_, '_> {
    fn find_target(
        &mut self,
        capacity: &mut FreeCapacity<'_>,
        candidates: &mut BTreeSet<ClusterName>,
    ) -> Verdict {
        let Self { context, sites, wanted, data, lost, .. } = *self;
        if let Some(hold) = context.freeze {
            let id = hold.issued.id;
            return Err(Blocker::blocked(format!("{} stands; run `outrigger order cancel {id}`", hold.kind)));
        }
        if let Some(record) = data.record.as_ref().filter(|_| data.is_local()) {
            return Err(Blocker::blocked(data.only_copy(record)));
        }
        if let Some(verdict) = self.among_sites(capacity) {
            return verdict;
        }
        // A failover takes a site that is verified, whatever its faults, before it starts another.
        let has_verified_site = self.sites_outside().any(|(cluster, _)| sites.is_verified(cluster));
        let may_start_cold = context.app.spec.placement.standby == 0 && may_start_more(sites);
        if may_start_cold
            && !has_verified_site
            && let Some(verdict) = self.among_empty_clusters(capacity, candidates)
        {
            return verdict;
        }
        if let Some(first) = self.faults.first() {
            return Err(first.kind.because(joined(self.faults.iter().map(|fault| &fault.message), "; ")));
        }
        if !wanted.standby.is_empty() {
            return Err(Blocker::blocked(format!(
                "its standby is in {lost} too; it needs one in another region"
            )));
        }
        let kind = if context.is_suspended() { BlockerKind::Suspended } else { BlockerKind::Blocked };
        let reasons = passed_over(context, sites, wanted, capacity, true);
        Err(kind.because(format!("no cluster outside {lost} could take over: {reasons}")))
    }

    fn sites_outside(&self) -> impl Iterator<Item = (&ClusterName, &Site)> {
        let is_outside = |cluster: &ClusterName| {
            self.context.member(cluster).is_some_and(|(_, member)| member.region != *self.lost)
        };
        self.sites.all.iter().filter(move |(cluster, _)| is_outside(cluster))
    }

    /// `None` if each has a fault.
    fn among_sites(&mut self, capacity: &mut FreeCapacity<'_>) -> Option<Verdict> {
        let (context, wanted) = (self.context, self.wanted);
        let mut outside = Vec::from_iter(self.sites_outside());
        outside
            .sort_by_key(|(cluster, site)| (site.traffic != Traffic::Published, context.preference(cluster)));
        // A failover weighs these before a site's faults, so a site that it would pass over is no target.
        let verified = outside.iter().filter(|(cluster, _)| self.sites.is_verified(cluster));
        if let Some(best) = verified.filter_map(|(cluster, _)| self.precedence(cluster)).min() {
            outside.retain(|(cluster, _)| self.precedence(cluster).is_none_or(|own| own <= best));
        }
        let mut faults = Vec::new();
        for (cluster, site) in outside {
            match self.judge(cluster, Some(site), capacity) {
                Err(fault) if fault.kind != BlockerKind::Unknown => {
                    let is_wanted = wanted.standby.contains(cluster) || wanted.active.contains(cluster);
                    if is_wanted || self.sites.is_verified(cluster) {
                        faults.push(fault);
                    }
                }
                verdict => return Some(verdict),
            }
        }
        self.faults.extend(faults);
        None
    }

    /// Lower goes first: a replica before a backup, and then any cluster before one that is drained. `None` if the
    /// cluster could not come by the data.
    fn precedence(&self, cluster: &ClusterName) -> Option<(bool, bool)> {
        let takeover = self.data.takeover(cluster, Terms::UNATTENDED).ok()?;
        Some((!takeover.source.is_live(), self.context.is_draining(cluster)))
    }

    /// `None` if each has a fault.
    fn among_empty_clusters(
        &mut self,
        capacity: &mut FreeCapacity<'_>,
        candidates: &mut BTreeSet<ClusterName>,
    ) -> Option<Verdict> {
        let Self { context, sites, lost, .. } = *self;
        let outside = context.eligible().filter(|(_, member)| member.region != *lost);
        let mut by_preference = BinaryHeap::from_iter(
            outside.map(|(cluster, _)| Reverse((context.preference(cluster), cluster))),
        );
        let mut asked = 0;
        while asked < MAX_CANDIDATES
            && let Some(Reverse((_, cluster))) = by_preference.pop()
        {
            if sites.all.contains_key(cluster) || present_obstacle(context, cluster, None).is_some() {
                continue;
            }
            // No cluster without a site has any more of the data than another.
            if let Err(blocker) = self.loss_in(cluster) {
                return Some(Err(blocker));
            }
            match self.judge(cluster, None, capacity) {
                Err(fault) if fault.kind != BlockerKind::Unknown => {
                    // Its agent must go on checking, to see the fault mended. A lack of room needs no agent.
                    if target::fault(context, cluster, None).is_some() {
                        candidates.insert(cluster.clone());
                        asked += 1;
                    }
                    self.faults.push(fault);
                }
                verdict => {
                    candidates.insert(cluster.clone());
                    return Some(verdict);
                }
            }
        }
        None
    }

    /// Sets room aside for a cluster that has no fault.
    fn judge(&self, cluster: &ClusterName, site: Option<&Site>, capacity: &mut FreeCapacity<'_>) -> Verdict {
        let checked = target::check(self.context, cluster, site);
        if let Some(fault) = checked.clone().err().filter(|blocker| blocker.kind != BlockerKind::Unknown) {
            return Err(fault);
        }
        if let Some(site) = site {
            self.check_serves(cluster, site)?;
        }
        let loss = self.loss_in(cluster)?;
        let reserved = capacity.reserve(self.context, cluster, self.lost);
        match (reserved, checked) {
            (Err(shortage), _) if shortage.kind != BlockerKind::Unknown => Err(shortage),
            (reserved, checked) => checked.and(reserved).map(|()| loss),
        }
    }

    fn check_serves(&self, cluster: &ClusterName, site: &Site) -> Result<(), Blocker> {
        if !self.sites.is_verified(cluster) {
            return Err(Blocker::blocked(not_verified(self.sites, cluster).to_string()));
        }
        // A route that was added to a running site does not count towards its health until it has had an endpoint.
        let mut routes = self.context.app.spec.routes.iter();
        // A Service may have no front door while it has no pod. An Ingress or a Gateway has one all the same.
        let needs_door =
            |route: &Route| !site.is_stopped() || !matches!(route.backend, Backend::Service { .. });
        match routes.find(|route| needs_door(route) && !site.front_doors.contains_key(&route.hostname)) {
            Some(route) => {
                Err(Blocker::blocked(format!("{cluster} has no front door for {} yet", route.hostname)))
            }
            None => Ok(()),
        }
    }

    fn loss_in(&self, cluster: &ClusterName) -> Verdict {
        match self.data.takeover(cluster, Terms::UNATTENDED) {
            Ok(takeover) if let Some(cause) = self.data.imminent_expiry(&takeover) => {
                Err(Blocker::blocked(cause))
            }
            Ok(takeover) => Ok(self.data.describe_limit(cluster, &takeover)),
            Err(refusal) => Err(Blocker::blocked(refusal.cause)),
        }
    }
}
