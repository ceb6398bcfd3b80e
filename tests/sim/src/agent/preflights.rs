//! A model of the agent's dry runs. They are repeated only now and then, so an answer can be out of date.

use std::sync::Arc;

use outrigger_agent_core::{Finding, update_report};
use outrigger_model::Shape;
use outrigger_model::session::{Preflight, PreflightResult, Work};

use super::Agent;
use crate::{
    certificate::certificates,
    clock::{SECOND, Time},
    cluster::{QUOTA_ERROR, Site},
    env::Env,
    revision::replicas,
};

const LONGEST_FIRST_CHECK: Time = 3 * SECOND;
const LONGEST_PAUSE: Time = 40 * SECOND;

pub struct Check {
    asked: Arc<Preflight>,
    due: Time,
}

impl Agent {
    pub(super) fn take_preflights(&mut self, work: &Work, env: &mut Env) {
        let mut unwanted = std::mem::take(&mut self.checks);
        for asked in &work.preflights {
            let check = match unwanted.iter().position(|check| check.asked == *asked) {
                Some(at) => unwanted.swap_remove(at),
                None => {
                    Check { asked: asked.clone(), due: env.now + env.random.within(0..LONGEST_FIRST_CHECK) }
                }
            };
            self.checks.push(check);
        }
        for check in unwanted {
            update_report(&mut self.report, Finding::Preflight(&check.asked.app, None));
        }
    }

    /// Needs the API server.
    pub(super) fn run_preflights(&mut self, env: &mut Env) {
        for check in &mut self.checks {
            if env.now < check.due {
                continue;
            }
            check.due = env.now + env.random.within(LONGEST_PAUSE / 2..LONGEST_PAUSE);
            let site = &env.truth.clusters[self.at].sites[env.truth.layout.app(&check.asked.app)];
            update_report(
                &mut self.report,
                Finding::Preflight(&check.asked.app, Some(dry_run(&check.asked, site))),
            );
        }
    }
}

/// What is wrong with a broken revision shows only when it runs.
fn dry_run(asked: &Preflight, site: &Site) -> PreflightResult {
    let mut result = PreflightResult::passed(asked.copy.revision.clone());
    if site.refuses_pods && needs_new_pods(asked, site) {
        result.problem = Some(QUOTA_ERROR.to_owned());
    }
    if !asked.is_running {
        result.certificates = certificates(&asked.routes, site.certificate_flaw);
    }
    result
}

fn needs_new_pods(asked: &Preflight, site: &Site) -> bool {
    let Some(workload) = site.workload.as_ref().filter(|_| asked.is_running) else { return true };
    let must_grow = workload.scheduled < replicas(&asked.copy.revision, &Shape::default());
    must_grow || workload.shape.writer_role.is_some() || !asked.hooks.is_empty()
}
