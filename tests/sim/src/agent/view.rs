//! What an agent's watches show of one site, and the report that it makes of that.

use std::time::Duration;

use outrigger_model::session::{Availability, Intent, RevisionFailure, SiteReport};
use outrigger_model::{CronReport, FencingToken, FrontDoor, HookResults, RevisionId, Shape, WriterRole};

use crate::{
    certificate::{Flaw, certificates},
    env::Env,
    layout::address,
};

#[derive(Default, Clone, PartialEq)]
pub struct View {
    pub revision: Option<RevisionId>,
    shape: Shape,
    pub has_pods: bool,
    is_rolled_out: bool,
    pub has_writer_pod: bool,
    pub hooks: HookResults,
    pub lag: Option<Duration>,
    cron: Option<CronReport>,
    lacks_backend: bool,
    has_failed_job: bool,
    certificate_flaw: Option<Flaw>,
    ran_on_volume: Option<RevisionId>,
}

impl View {
    /// It runs on every tick, so it copies only what has changed.
    pub fn read(&mut self, cluster: usize, app: usize, env: &Env) {
        let real = &env.truth.clusters[cluster].sites[app];
        let revision = real.workload.as_ref().map(|workload| &workload.revision);
        if self.revision.as_ref() != revision {
            self.revision = revision.cloned();
        }
        if let Some(workload) = real.workload.as_ref().filter(|real| real.shape != self.shape) {
            self.shape = workload.shape.clone();
        }
        if env.truth.layout.has_data(app) && self.ran_on_volume != real.last_started {
            self.ran_on_volume.clone_from(&real.last_started);
        }
        self.has_writer_pod = real.pod.is_some();
        self.cron = real.cron_job.as_ref().and_then(|job| job.report(env.now));
        self.has_pods = real.has_pods;
        self.is_rolled_out = real.is_rolled_out;
        self.lacks_backend = real.has_pods && real.lacks_backend.is_on;
        self.has_failed_job = real.has_failed_job;
        self.certificate_flaw = real.certificate_flaw;
    }

    pub fn stopped_after(&self) -> Option<FencingToken> {
        match self.shape.writer_role {
            Some(WriterRole::Stop { after }) if !self.has_writer_pod => Some(after),
            _ => None,
        }
    }

    pub fn report(&self, availability: Availability, intent: &Intent, cluster: usize) -> SiteReport {
        let mut report = SiteReport {
            converged: self.revision.clone().filter(|_| self.is_rolled_out),
            shape: self.shape.clone(),
            fenced: self.stopped_after(),
            hooks: self.hooks.clone(),
            lag: self.lag,
            cron: self.cron.clone(),
            ran_on_volume: self.ran_on_volume.clone(),
            ..SiteReport::new(availability, if self.has_pods { "" } else { "it has no ready pod" })
        };
        if self.lacks_backend {
            report.missing_backends.insert("Service sim/cart".to_owned());
        }
        if self.has_failed_job {
            let cause = "Job sim/seed has failed".to_owned();
            report.failure = self.revision.clone().map(|revision| RevisionFailure { revision, cause });
        }
        if let Intent::Run { routes, new_routes, .. } = intent {
            let door = FrontDoor::new([address(cluster)], 80);
            let hostnames = routes.iter().map(|route| &route.hostname);
            let ready = hostnames.filter(|hostname| self.has_pods || !new_routes.contains(hostname));
            report.front_doors = ready.map(|hostname| (hostname.clone(), door.clone())).collect();
            report.certificates = certificates(routes, self.certificate_flaw);
        }
        report
    }
}
