//! What a member cluster really runs, and whether that works.

use outrigger_model::session::SiteCopy;
use outrigger_model::{AppId, Capacity, Epoch, LastKnownState, RevisionId, Shape, WriterRole};

use crate::{
    certificate::Flaw,
    clock::{SECOND, Spell, Time},
    cron::CronJob,
    data::Volume,
    layout::has_routes,
    revision::{POD, has_failing_job, never_starts, replicas},
    writer::Pod,
};

/// The longest that pods take to become ready.
pub const MAX_START: Time = 6 * SECOND;

pub const QUOTA_ERROR: &str = "pods are forbidden: exceeded quota";
/// How many of the apps' pods fit in a cluster that is not crowded.
const ROOM: u32 = 100;

/// What serves while a changed workload's new pods wait to be admitted.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Replacement {
    OldPodsServe,
    OldPodsAreGone,
}

pub struct Workload {
    pub revision: RevisionId,
    pub shape: Shape,
    /// Its pods that have a node. They are never evicted.
    pub scheduled: u32,
    replacement: Option<Replacement>,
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
    /// A quota or an admission policy lets no new pod start. Those that run go on.
    pub refuses_pods: bool,
    pub certificate_flaw: Option<Flaw>,
    /// One of the Services behind its routes has no endpoint, and its front door still answers.
    pub lacks_backend: Spell,
    pub has_all_backends: Spell,
    pub has_pods: bool,
    pub is_rolled_out: bool,
    pub has_failed_job: bool,
    /// The last revision that had a container here, whether or not that became ready.
    pub last_started: Option<RevisionId>,
    /// A single writer's, which may be that of an earlier role.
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
    pub last_known_state: LastKnownState,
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

    /// With `recreates`, a new revision stops the old pods first. Otherwise they serve until new ones are ready.
    pub fn apply(&mut self, app: usize, copy: &SiteCopy, recreates: bool, starts_at: Time) {
        let SiteCopy { revision, shape, .. } = copy;
        let rolled_out_at = (!never_starts(revision)).then_some(starts_at);
        let mut new = Workload {
            revision: revision.clone(),
            shape: shape.clone(),
            scheduled: 0,
            replacement: None,
            ready_at: rolled_out_at,
            rolled_out_at,
        };
        if let Some(old) = &self.sites[app].workload {
            let is_new_revision = old.revision != *revision;
            let is_recreated = is_new_revision && recreates;
            new.scheduled = old.scheduled.min(new.replicas());
            if !is_recreated {
                new.ready_at = old.ready_at.or(rolled_out_at);
            }
            new.replacement = if is_recreated || old.shape.writer_role != shape.writer_role {
                Some(Replacement::OldPodsAreGone)
            } else if is_new_revision {
                old.replacement.or(Some(Replacement::OldPodsServe))
            } else {
                old.replacement
            };
        }
        self.sites[app].workload = Some(new);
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
        Capacity {
            free: POD.times(self.free()),
            roomiest: vec![POD.times(self.free())],
            used,
            ..Capacity::default()
        }
    }

    /// Call it after any change, and when pods are due.
    pub fn refresh(&mut self, now: Time) {
        let mut free = self.free();
        for site in self.sites.iter_mut().filter(|site| !site.refuses_pods) {
            let Some(workload) = &mut site.workload else { continue };
            let more = free.min(workload.replicas() - workload.scheduled);
            (workload.scheduled, free) = (workload.scheduled + more, free - more);
            workload.replacement = None;
            let has_container = workload.scheduled > 0
                && !matches!(workload.shape.writer_role, Some(WriterRole::Stop { .. }));
            if has_container && site.last_started.as_ref() != Some(&workload.revision) {
                site.last_started = Some(workload.revision.clone());
            }
        }
        for (app, site) in self.sites.iter_mut().enumerate() {
            let has_come = |at: Option<Time>| at.is_some_and(|at| at <= now);
            let workload = site.workload.as_ref().filter(|_| !site.is_crashing && !self.is_halted);
            site.has_pods = workload.is_some_and(|workload| {
                let are_gone = workload.replacement == Some(Replacement::OldPodsAreGone);
                workload.scheduled > 0 && has_come(workload.ready_at) && !are_gone
            });
            let started = workload
                .filter(|workload| workload.replacement.is_none() && has_come(workload.rolled_out_at));
            site.has_failed_job =
                site.has_pods && started.is_some_and(|workload| has_failing_job(&workload.revision));
            site.is_rolled_out = !site.has_failed_job
                && started.is_some_and(|workload| workload.scheduled == workload.replicas());
            match workload.and_then(|workload| workload.shape.writer_role) {
                Some(WriterRole::Write { .. }) => {
                    (site.has_pods, site.is_rolled_out) = (
                        site.has_pods && site.is_current_writer,
                        site.is_rolled_out && site.is_current_writer,
                    );
                }
                Some(WriterRole::Stop { .. }) => {
                    (site.has_pods, site.is_rolled_out, site.has_failed_job) = (false, true, false)
                }
                _ => {}
            }
            let serves = site.has_pods && !(has_routes(app) && self.is_door_closed);
            site.serving.set(serves, now);
            site.not_serving.set(!serves, now);
        }
    }
}
