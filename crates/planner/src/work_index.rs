//! Which apps each agent's work comes from. The work itself is made when it is sent, and no hub keeps a copy.

use std::{collections::BTreeMap, sync::Arc};

use outrigger_model::session::{Delta, Work};
use outrigger_model::{App, AppId, ClusterName, Fleet, Hold, HoldKind, RevisionId, Role, side_by_side};

use crate::{
    probers::Probers,
    revisions::starting_revision,
    work::{clusters_concerned, work_for},
};

type Apps = BTreeMap<AppId, Arc<App>>;

#[derive(Default)]
pub struct WorkIndex {
    pub fleet: Arc<Fleet>,
    probers: Probers,
    /// Rises when something other than an app changes that any entry may depend on.
    generation: u64,
    /// Of each joined agent. Apps that did not change keep their allocation. It is empty while hubs are being restored.
    by_cluster: BTreeMap<ClusterName, Arc<Apps>>,
}

impl WorkIndex {
    pub fn next(&self, fleet: &Arc<Fleet>) -> Self {
        let probers = Probers::of(fleet);
        let no_fleet = Fleet::default();
        let (old, generation, mut by_cluster) =
            if probers == self.probers && has_same_setting(&self.fleet, fleet) {
                (&*self.fleet, self.generation, self.by_cluster.clone())
            } else {
                let clusters = fleet.agents.keys().filter(|_| fleet.recovery.is_none());
                (
                    &no_fleet,
                    self.generation + 1,
                    clusters.map(|cluster| (cluster.clone(), Arc::default())).collect(),
                )
            };
        for (id, was, is) in fleet.apps_since(old) {
            for cluster in was.into_iter().flat_map(|app| clusters_concerned(&probers, id, app)) {
                if let Some(apps) = by_cluster.get_mut(cluster) {
                    Arc::make_mut(apps).remove(id);
                }
            }
            let Some(app) = is else { continue };
            for cluster in clusters_concerned(&probers, id, app) {
                if let Some(apps) = by_cluster.get_mut(cluster) {
                    Arc::make_mut(apps).insert(id.clone(), app.clone());
                }
            }
        }
        Self { fleet: fleet.clone(), probers, generation, by_cluster }
    }

    /// The clusters whose work may not be as it was in `old`.
    pub fn changed_since<'a>(&'a self, old: &'a Self) -> impl Iterator<Item = &'a ClusterName> {
        let all = side_by_side(&old.by_cluster, &self.by_cluster);
        all.filter(|(_, old, new)| old.map(Arc::as_ptr) != new.map(Arc::as_ptr)).map(|(cluster, ..)| cluster)
    }

    pub fn has_work_for(&self, cluster: &ClusterName) -> bool {
        self.by_cluster.contains_key(cluster)
    }

    pub fn work(&self, cluster: &ClusterName) -> Option<Work> {
        Some(work_for(&self.fleet, &self.probers, cluster, &**self.by_cluster.get(cluster)?))
    }

    /// `None` if the cluster's work is as it was, or if either index has none for it.
    pub fn work_since(&self, old: &Self, cluster: &ClusterName) -> Option<Delta<Work>> {
        let (was, is) = (old.by_cluster.get(cluster)?, self.by_cluster.get(cluster)?);
        if Arc::ptr_eq(was, is) {
            return None;
        }
        let changed = Vec::from_iter(side_by_side(&**was, &**is).filter(|(_, was, is)| {
            self.generation != old.generation || was.map(Arc::as_ptr) != is.map(Arc::as_ptr)
        }));
        let before = work_for(
            &old.fleet,
            &old.probers,
            cluster,
            changed.iter().filter_map(|&(id, was, _)| Some((id, was?))),
        );
        let after = work_for(
            &self.fleet,
            &self.probers,
            cluster,
            changed.iter().filter_map(|&(id, _, is)| Some((id, is?))),
        );
        (after != before).then(|| after.since(&before))
    }

    /// A revision may hold Secrets, so it goes whole only to a cluster that is to run it.
    pub fn may_have(&self, cluster: &ClusterName, revision: &RevisionId, without_secrets: bool) -> bool {
        let Some(apps) = self.by_cluster.get(cluster) else { return false };
        let needs_it = |(id, app): (&AppId, &Arc<App>)| match app.plan.sites.get(cluster) {
            Some(site) => site.role != Role::Removing && site.revision == *revision,
            None => {
                without_secrets
                    && app.plan.readiness.candidates.contains(cluster)
                    && starting_revision(&self.fleet, id, app) == revision
            }
        };
        self.fleet.members.contains_key(cluster) && apps.iter().any(needs_it)
    }
}

fn has_same_setting(old: &Fleet, new: &Fleet) -> bool {
    let is_rollback = |hold: &&Arc<Hold>| matches!(hold.kind, HoldKind::Rollback { .. });
    old.recovery.is_some() == new.recovery.is_some()
        && (&old.members, &old.hubs, &old.source) == (&new.members, &new.hubs, &new.source)
        && (old.feature_level, &old.retained) == (new.feature_level, &new.retained)
        && old.trust_generation() == new.trust_generation()
        && old.security.access.revoked == new.security.access.revoked
        && old.holds.iter().filter(is_rollback).eq(new.holds.iter().filter(is_rollback))
        && old.agents.keys().eq(new.agents.keys())
}
