//! What a member cluster really runs, and whether that works.

use outrigger_model::{
    AppId, Capacity, Contents, Duty, Epoch, Footprint, Resources, RevisionId, Shape, Testimony,
};

use crate::{
    clock::{SECOND, Spell, Time},
    cron::CronJob,
    data::Volume,
    layout::has_routes,
    writer::Pod,
};

/// The longest that pods take to become ready.
pub const MAX_START: Time = 6 * SECOND;

const WORKLOAD: &str = "Deployment app";
const POD: Resources = Resources { millicores: 100, bytes: 1 << 20, pods: 1 };
/// How many of the apps' pods fit in a cluster that is not crowded.
const ROOM: u32 = 100;

/// Apps do not share revisions, since their contents differ.
pub fn revision(app: usize, number: u64, is_broken: bool) -> RevisionId {
    let mut digest = [if is_broken { 0xbb } else { 0 }; 32];
    digest[2..6].copy_from_slice(&(number as u32).to_be_bytes());
    digest[1] = app as u8;
    RevisionId::from_digest(&digest)
}

/// Its pods never become ready. Those of an earlier revision serve on, as in a rolling update.
pub fn is_broken(revision: &RevisionId) -> bool {
    revision.as_str().starts_with("bb")
}

/// Revisions differ in size.
fn declared_replicas(revision: &RevisionId) -> u32 {
    2 + u32::from(revision.as_str().as_bytes()[11] % 3)
}

pub fn footprint(revision: &RevisionId, contents: Contents) -> Footprint {
    let workload =
        outrigger_model::Workload { replicas: declared_replicas(revision), pod: POD, is_scalable: true };
    Footprint {
        workloads: [(WORKLOAD.to_owned(), workload)].into(),
        variants: Vec::new(),
        contents: Some(contents),
    }
}

pub fn replicas(revision: &RevisionId, shape: &Shape) -> u32 {
    shape.replicas.get(WORKLOAD).copied().unwrap_or_else(|| declared_replicas(revision))
}

pub struct Workload {
    pub revision: RevisionId,
    pub shape: Shape,
    /// Its pods that have a node. They are never evicted.
    scheduled: u32,
    ready_at: Option<Time>,
    rolled_out_at: Option<Time>,
}

impl Workload {
    fn replicas(&self) -> u32 {
        replicas(&self.revision, &self.shape)
    }
}

#[derive(Default)]
pub struct Site {
    pub workload: Option<Workload>,
    pub cron_job: Option<CronJob>,
    pub is_crashing: bool,
    pub has_pods: bool,
    pub is_rolled_out: bool,
    /// A single writer's, which may be that of an earlier duty.
    pub pod: Option<Pod>,
    pub is_writing: bool,
    pub is_current_writer: bool,
    pub serving: Spell,
    pub not_serving: Spell,
}

#[derive(Default)]
pub struct Cluster {
    /// By app.
    pub sites: Vec<Site>,
    pub volume: Volume,
    /// The agent's record of the epoch that it obeyed.
    pub stored_epoch: Epoch,
    pub testimony: Testimony,
    pub api_down: Spell,
    pub is_door_closed: bool,
    /// Its machines are off or frozen.
    pub is_halted: bool,
    /// Other tenants leave room for only this many of the apps' pods.
    pub limit: Option<u32>,
    pub limit_changed_at: Time,
}

impl Cluster {
    pub fn new(apps: usize) -> Self {
        let mut cluster = Self { sites: (0..apps).map(|_| Site::default()).collect(), ..Self::default() };
        cluster.refresh(0);
        cluster
    }

    pub fn apply(&mut self, app: usize, revision: &RevisionId, shape: &Shape, ready_at: Time) {
        let rolled_out_at = (!is_broken(revision)).then_some(ready_at);
        let workload = &mut self.sites[app].workload;
        let ready_at = workload.as_ref().and_then(|old| old.ready_at).or(rolled_out_at);
        let scheduled = workload.as_ref().map_or(0, |old| old.scheduled).min(replicas(revision, shape));
        *workload = Some(Workload {
            revision: revision.clone(),
            shape: shape.clone(),
            scheduled,
            ready_at,
            rolled_out_at,
        });
    }

    pub fn set_limit(&mut self, limit: Option<u32>, now: Time) {
        if std::mem::replace(&mut self.limit, limit) != limit {
            self.limit_changed_at = now;
        }
    }

    /// By app.
    pub fn scheduled(&self) -> impl Iterator<Item = u32> {
        self.sites.iter().map(|site| site.workload.as_ref().map_or(0, |workload| workload.scheduled))
    }

    pub fn free(&self) -> u32 {
        self.limit.unwrap_or(ROOM).saturating_sub(self.scheduled().sum())
    }

    pub fn capacity(&self, apps: &[AppId]) -> Capacity {
        let used = apps.iter().cloned().zip(self.scheduled().map(|pods| POD.times(pods))).collect();
        Capacity { free: POD.times(self.free()), roomiest: vec![POD.times(self.free())], used }
    }

    /// Call it after any change, and when pods are due.
    pub fn refresh(&mut self, now: Time) {
        let mut free = self.free();
        for workload in self.sites.iter_mut().filter_map(|site| site.workload.as_mut()) {
            let more = free.min(workload.replicas() - workload.scheduled);
            (workload.scheduled, free) = (workload.scheduled + more, free - more);
        }
        for (app, site) in self.sites.iter_mut().enumerate() {
            let has_come = |at: Option<Time>| at.is_some_and(|at| at <= now);
            let workload = site.workload.as_ref().filter(|_| !site.is_crashing && !self.is_halted);
            site.has_pods =
                workload.is_some_and(|workload| workload.scheduled > 0 && has_come(workload.ready_at));
            site.is_rolled_out = workload.is_some_and(|workload| {
                workload.scheduled == workload.replicas() && has_come(workload.rolled_out_at)
            });
            match workload.and_then(|workload| workload.shape.duty) {
                Some(Duty::Write { .. }) => {
                    (site.has_pods, site.is_rolled_out) = (
                        site.has_pods && site.is_current_writer,
                        site.is_rolled_out && site.is_current_writer,
                    );
                }
                Some(Duty::Stop { .. }) => (site.has_pods, site.is_rolled_out) = (false, true),
                _ => {}
            }
            let serves = site.has_pods && !(has_routes(app) && self.is_door_closed);
            site.serving.set(serves, now);
            site.not_serving.set(!serves, now);
        }
    }
}
