//! Which agents probe a site. Every hub derives the same answer from the replicated state.

use std::collections::BTreeMap;

use outrigger_model::{App, AppId, ClusterName, Fleet, Link, Region, Role, Site};

use crate::spread::spread;

/// Two, so that a region keeps its vote when one of its agents is away.
const PROBERS_PER_REGION: usize = 2;

pub struct Probers<'a> {
    by_region: BTreeMap<&'a Region, Vec<&'a ClusterName>>,
}

impl<'a> Probers<'a> {
    pub fn of(fleet: &'a Fleet) -> Self {
        let mut by_region = BTreeMap::<_, Vec<_>>::new();
        for (cluster, member) in fleet.members.iter().filter(|(name, _)| fleet.link(name) != Link::NotJoined)
        {
            by_region.entry(&member.region).or_default().push(cluster);
        }
        Self { by_region }
    }

    /// Each region that has a vote on the site, with the clusters that cast it.
    pub fn for_site<'s>(
        &'s self,
        (id, app): (&AppId, &App),
        (cluster, site): (&ClusterName, &'s Site),
    ) -> impl Iterator<Item = (&'a Region, impl Iterator<Item = &'a ClusterName> + 's)> + 's {
        let is_probed = !app.spec.routes.is_empty() && site.role != Role::Removing;
        let offset = spread(&[id.as_str(), cluster.as_str()]);
        let voting = self.by_region.iter().filter(move |(region, _)| is_probed && ***region != site.region);
        voting.map(move |(region, clusters)| {
            let first = (offset % clusters.len() as u64) as usize;
            let count = clusters.len().min(PROBERS_PER_REGION);
            (*region, (first..first + count).map(|index| clusters[index % clusters.len()]))
        })
    }
}
