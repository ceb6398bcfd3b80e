//! Which agents probe a site. Every hub derives the same answer from the replicated state.

use std::collections::BTreeMap;

use outrigger_model::{App, AppId, ClusterName, Fleet, Link, Region, Role, Site, side_by_side};

use crate::stable_hash::StableHash;

/// Odd, so that they do not tie.
const MAX_VOTES: usize = 5;
/// The voting regions share these evenly. A second prober keeps a region's vote while the first is away, which matters
/// most where there are few votes.
const MAX_PROBERS: usize = 6;

#[derive(Default, PartialEq)]
pub struct Probers {
    by_region: Vec<(Region, Vec<ClusterName>)>,
}

impl Probers {
    pub fn of(fleet: &Fleet) -> Self {
        let mut by_region = BTreeMap::<_, Vec<_>>::new();
        for (cluster, member, agent) in side_by_side(&fleet.members, &fleet.agents) {
            if let Some(member) = member.filter(|_| agent.is_some_and(|agent| agent.link != Link::NotJoined))
            {
                by_region.entry(member.region.clone()).or_default().push(cluster.clone());
            }
        }
        Self { by_region: by_region.into_iter().collect() }
    }

    /// Each region that has a vote on the site, with the clusters that cast it.
    pub fn for_site<'a>(
        &'a self,
        (id, app): (&AppId, &App),
        (cluster, site): (&ClusterName, &Site),
    ) -> impl Iterator<Item = (&'a Region, impl Iterator<Item = &'a ClusterName> + use<'a>)> + use<'a> {
        self.around(id, (cluster, site), crate::probe_digest::is_probed(app, site))
    }

    /// The same for any front door of the site. Nobody is asked about one that is not probed.
    pub fn around<'a>(
        &'a self,
        id: &AppId,
        (cluster, site): (&ClusterName, &Site),
        is_probed: bool,
    ) -> impl Iterator<Item = (&'a Region, impl Iterator<Item = &'a ClusterName> + use<'a>)> + use<'a> {
        let is_probed = is_probed && site.role != Role::Removing;
        let offset = StableHash::new().and(id.as_str()).and(cluster.as_str()).finish();
        let own = self.by_region.binary_search_by_key(&&site.region, |(region, _)| region).ok();
        let others = self.by_region.len() - usize::from(own.is_some());
        let votes = if is_probed { others.min(MAX_VOTES) } else { 0 };
        (0..votes).map(move |vote| {
            // Evenly spaced, since regions that are named alike tend to be near each other.
            let nth =
                vote * others / votes + (offset >> 32) as usize % (others - (votes - 1) * others / votes);
            let (region, clusters) = &self.by_region[nth + usize::from(own.is_some_and(|own| nth >= own))];
            let first = (offset % clusters.len() as u64) as usize;
            let count = (MAX_PROBERS / votes).min(clusters.len()).min(2);
            (region, (first..first + count).map(|index| &clusters[index % clusters.len()]))
        })
    }
}
