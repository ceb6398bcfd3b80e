//! A model of what the agent does with Kubernetes: applying assignments, and reading each site's health.

use std::sync::Arc;

use outrigger_agent_core::{Finding, update_report};
use outrigger_model::session::{Assignment, Availability, Intent, ProbeResult};
use outrigger_model::{Fleet, LastKnownState, Moment, RevisionId};

use super::{Agent, probes::Probe, view::View};
use crate::{
    cluster::MAX_START,
    cron::CronJob,
    data,
    env::{Env, Event},
    judge,
};

pub struct Site {
    app: usize,
    assignment: Assignment,
    is_done: bool,
    /// The revision whose objects this process has in memory.
    fetched: Option<RevisionId>,
    /// What the watches last showed, which stands while the API server is away.
    view: View,
    /// The probe of its own front door.
    pub probe: Option<Probe>,
    reported: Option<(Availability, View)>,
}

impl Site {
    pub fn forget_what_was_seen(&mut self) {
        (self.probe, self.reported) = (None, None);
    }

    fn run_hooks(&mut self, cluster: usize, env: &mut Env) {
        self.view.hooks.clear();
        self.view.lag = None;
        let Intent::Run { hooks: Some(calls), .. } = &self.assignment.intent else { return };
        for call in calls {
            let outcome = data::run_hook(cluster, call, env);
            self.view.lag = self.view.lag.or(outcome.clone().ok().flatten());
            self.view.hooks.insert((call.hook, call.epoch), outcome.map(drop));
        }
    }

    /// Hubs can send only a revision that they hold.
    fn fetch(&mut self, hubs: &Fleet) {
        if let Intent::Run { copy, .. } = &self.assignment.intent
            && self.fetched.as_ref() != Some(&copy.revision)
            && hubs.revisions.contains_key(&copy.revision)
        {
            self.fetched = Some(copy.revision.clone());
        }
    }

    /// None while the agent does not know.
    fn availability(&self) -> Option<Availability> {
        let was = self.reported.as_ref().map(|(availability, _)| *availability);
        match self.probe.as_ref().map(Probe::result) {
            _ if !matches!(self.assignment.intent, Intent::Run { .. }) => {
                let has_ended = !self.view.has_writer_pod || self.assignment.intent == Intent::Release;
                (self.is_done && has_ended).then_some(Availability::Removed)
            }
            _ if self.view.revision.is_none() => None,
            _ if self.view.stopped_after().is_some() => Some(Availability::Available),
            _ if !self.view.has_pods => Some(Availability::NoEndpoints),
            None | Some(Some(ProbeResult::Pass | ProbeResult::Faltering)) => Some(Availability::Available),
            Some(None) if matches!(was, None | Some(Availability::Available)) => None,
            Some(_) => Some(Availability::Unavailable),
        }
    }
}

impl Agent {
    /// Needs the API server.
    pub(super) fn carry_out(&mut self, env: &mut Env) {
        self.take_assignments(env);
        let can_fetch = self.pool.connected() > 0;
        for site in &mut self.sites {
            if can_fetch {
                site.fetch(env.judge.fleet());
            }
            if !site.is_done {
                site.is_done = converge(self.at, site, env);
                site.run_hooks(self.at, env);
            }
            site.view.read(self.at, site.app, env);
        }
        self.count_room(env);
    }

    pub(super) fn count_room(&mut self, env: &Env) {
        let cluster = &env.truth.clusters[self.at];
        if !cluster.scheduled().chain([cluster.free()]).eq(self.counted.iter().copied()) {
            self.counted = cluster.scheduled().chain([cluster.free()]).collect();
            update_report(
                &mut self.report,
                Finding::Capacity(Some(cluster.capacity(&env.truth.layout.apps))),
            );
        }
    }

    fn take_assignments(&mut self, env: &mut Env) {
        let is_new = |work: &&Arc<_>| self.obeyed.as_ref().is_none_or(|old| !Arc::ptr_eq(old, work));
        let Some(work) = self.work.as_ref().filter(is_new).cloned() else { return };
        self.take_preflights(&work, env);
        env.truth.clusters[self.at].last_known_state = LastKnownState::of(&work).unwrap_or_default();
        if self.obeyed.replace(work.clone()).is_some_and(|old| old.assignments == work.assignments) {
            return;
        }
        judge::obeyed(env, self.at, work.epoch);
        env.truth.clusters[self.at].stored_epoch = work.epoch;
        let mut unassigned = std::mem::take(&mut self.sites);
        for assignment in work.assignments.iter().map(AsRef::<Assignment>::as_ref) {
            let (app, assignment) = (env.truth.layout.app(&assignment.app), assignment.clone());
            let known =
                unassigned.iter().position(|site| site.app == app).map(|at| unassigned.swap_remove(at));
            self.sites.push(match known {
                Some(site) if site.assignment == assignment => site,
                Some(site) => Site { assignment, is_done: false, ..site },
                None => Site {
                    app,
                    assignment,
                    is_done: false,
                    fetched: None,
                    view: View::default(),
                    probe: None,
                    reported: None,
                },
            });
        }
        for site in unassigned {
            update_report(&mut self.report, Finding::Site(&site.assignment.app, None));
        }
        self.must_report_sites = true;
    }

    pub(super) fn observe(&mut self, now: Moment, env: &mut Env) {
        let must_report = std::mem::take(&mut self.must_report_sites);
        for site in &mut self.sites {
            match &site.assignment.intent {
                Intent::Run { routes, timing, .. } if !routes.is_empty() && site.view.has_pods => {
                    site.probe.take_if(|probe| probe.timing != *timing);
                    let probe = site
                        .probe
                        .get_or_insert_with(|| Probe::new(self.at, site.app, *timing, true, now, env));
                    probe.take_turn(self.at, self.clock, now, env);
                }
                _ => site.probe = None,
            }
            let availability = site.availability();
            let reported = site.reported.as_ref().map(|(availability, view)| (*availability, view));
            if must_report || reported != availability.map(|availability| (availability, &site.view)) {
                site.reported = availability.map(|availability| (availability, site.view.clone()));
                let report = availability
                    .map(|availability| site.view.report(availability, &site.assignment.intent, self.at));
                update_report(&mut self.report, Finding::Site(&site.assignment.app, report));
            }
        }
    }
}

/// Returns whether the cluster now holds what was asked for.
fn converge(cluster: usize, site: &Site, env: &mut Env) -> bool {
    let workload = &env.truth.clusters[cluster].sites[site.app].workload;
    match (&site.assignment.intent, workload) {
        (Intent::Remove, None) | (Intent::Release, _) => {}
        (Intent::Remove, Some(_)) => {
            judge::removing(env, cluster, site.app);
            let real = &mut env.truth.clusters[cluster].sites[site.app];
            real.workload = None;
            real.cron_job = None;
            env.truth.workloads_changed_at = env.now;
        }
        (Intent::Run { copy, .. }, Some(real))
            if (&real.revision, &real.shape) == (&copy.revision, &copy.shape) => {}
        (Intent::Run { copy, .. }, _) if site.fetched.as_ref() != Some(&copy.revision) => return false,
        (Intent::Run { copy, .. }, _) => {
            let ready_at = env.now + env.random.within(300..MAX_START);
            let recreates = env.truth.layout.recreates[site.app];
            env.truth.clusters[cluster].apply(site.app, copy, recreates, ready_at);
            env.truth.workloads_changed_at = env.now;
            env.schedule(ready_at, Event::PodsDue(cluster));
        }
    }
    if let Intent::Run { copy, .. } = &site.assignment.intent
        && env.truth.layout.cron_app == Some(site.app)
    {
        CronJob::apply(&mut env.truth.clusters[cluster].sites[site.app].cron_job, &copy.cron, env.now);
    }
    env.truth.clusters[cluster].refresh(env.now);
    true
}
