//! What a member cluster really runs, and whether that works.

use outrigger_model::{Epoch, RevisionId};

use crate::{
    clock::{SECOND, Spell, Time},
    layout::has_routes,
};

/// The longest that pods take to become ready.
pub const MAX_START: Time = 6 * SECOND;

pub fn revision(number: u64, is_broken: bool) -> RevisionId {
    let mut digest = [if is_broken { 0xbb } else { 0 }; 32];
    digest[2..6].copy_from_slice(&(number as u32).to_be_bytes());
    RevisionId::from_digest(&digest)
}

/// Its pods never become ready. Those of an earlier revision serve on, as in a rolling update.
pub fn is_broken(revision: &RevisionId) -> bool {
    revision.as_str().starts_with("bb")
}

pub struct Workload {
    pub revision: RevisionId,
    ready_at: Option<Time>,
    rolled_out_at: Option<Time>,
}

#[derive(Default)]
pub struct Site {
    pub workload: Option<Workload>,
    pub is_crashing: bool,
    pub has_pods: bool,
    pub is_rolled_out: bool,
    pub serving: Spell,
    pub not_serving: Spell,
}

#[derive(Default)]
pub struct Cluster {
    /// By app.
    pub sites: Vec<Site>,
    /// The agent's record of the epoch that it obeyed.
    pub stored_epoch: Epoch,
    pub api_down: Spell,
    pub is_door_closed: bool,
    /// Its machines are off or frozen.
    pub is_halted: bool,
}

impl Cluster {
    pub fn new(apps: usize) -> Self {
        let mut cluster = Self { sites: (0..apps).map(|_| Site::default()).collect(), ..Self::default() };
        cluster.refresh(0);
        cluster
    }

    pub fn apply(&mut self, app: usize, revision: &RevisionId, ready_at: Time) {
        let rolled_out_at = (!is_broken(revision)).then_some(ready_at);
        let workload = &mut self.sites[app].workload;
        let ready_at = workload.as_ref().and_then(|old| old.ready_at).or(rolled_out_at);
        *workload = Some(Workload { revision: revision.clone(), ready_at, rolled_out_at });
    }

    /// Call it after any change, and when pods are due.
    pub fn refresh(&mut self, now: Time) {
        for (app, site) in self.sites.iter_mut().enumerate() {
            let has_come = |at: Option<Time>| at.is_some_and(|at| at <= now);
            let workload = site.workload.as_ref().filter(|_| !site.is_crashing && !self.is_halted);
            site.has_pods = workload.is_some_and(|workload| has_come(workload.ready_at));
            site.is_rolled_out = workload.is_some_and(|workload| has_come(workload.rolled_out_at));
            let serves = site.has_pods && !(has_routes(app) && self.is_door_closed);
            site.serving.set(serves, now);
            site.not_serving.set(!serves, now);
        }
    }
}
