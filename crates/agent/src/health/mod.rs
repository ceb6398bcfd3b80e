//! What to report of one site, from what is installed and what the watches show. Pure.
//!
//! "Not known" is never passed off as "no endpoints", which would move traffic: the site is left out of
//! the report instead.

mod attachments;
mod backends;
mod front_door;

mod ingress;
mod listeners;

mod proxied;
mod proxy;
mod routes;
mod served;
mod tls_doors;
mod workloads;

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
};

use outrigger_model::session::{Availability, Check, ProbeResult, SiteReport};
use outrigger_model::{AppId, FrontDoor, Hostname, IpNet, RevisionId, Route, WriterRole};

use self::routes::Survey;
pub use self::{
    attachments::GatewayObjects,
    proxy::{Proxies, Proxy, proxy_of},
    routes::RouteMemory,
    served::Acceptance,
};
use crate::{
    apply::Installed,
    hook_runner::Findings,
    member::{ApiError, View},
    object::ObjectKey,
    probe::TlsDoors,
};

/// What hostnames resolve to. One that has not been tried is absent; one that failed is empty.
pub type Resolved = BTreeMap<String, BTreeSet<IpAddr>>;

pub struct Facts<'a> {
    pub app: &'a AppId,
    pub wanted: &'a RevisionId,
    /// See [`outrigger_model::session::SiteCopy::is_strict`].
    pub is_strict: bool,
    pub routes: &'a [Route],
    pub new_routes: &'a BTreeSet<Hostname>,
    /// The ClusterMember's.
    pub addresses: &'a [String],
    /// Where else the app's `externalIPs` and ExternalNames may lead. With `None`, anywhere.
    pub probe_ranges: Option<&'a [IpNet]>,
    pub view: &'a View,
    pub hook_findings: &'a Findings,
    pub resolved: &'a Resolved,
    pub proxies: &'a Proxies,
    /// These two are from the last assessment.
    pub have_been_ready: &'a BTreeSet<ObjectKey>,
    pub memory: &'a RouteMemory,
    pub installed: Option<&'a Installed>,
    /// How the last pass over the wanted revision ended, if one has.
    pub pass: Option<&'a Result<(), ApiError>>,
    /// The latest result of the agent's probe of its own front doors, and the checks that it is about.
    pub probe: Option<&'a (Vec<Check>, ProbeResult)>,
    /// What was last reported.
    pub previous: Option<Availability>,
}

#[derive(Debug, Default)]
pub struct Assessment {
    /// None while the agent does not know.
    pub report: Option<SiteReport>,
    /// What the agent should probe: nothing until every route could answer.
    pub checks: Vec<Check>,
    pub hostnames: BTreeSet<String>,
    /// Where the agent should read certificates.
    pub tls_doors: TlsDoors,
    pub memory: RouteMemory,
    /// The newcomers among the workloads that have had a ready pod.
    pub have_been_ready: BTreeSet<ObjectKey>,
}

/// From the least grave to the gravest.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Finding {
    Unavailable(String),
    Unknown,
    NoEndpoints(String),
}

pub fn assess(facts: &Facts<'_>) -> Assessment {
    let newcomers = facts.installed.iter().flat_map(|installed| &installed.newcomers);
    let have_been_ready =
        newcomers.filter(|key| facts.have_been_ready.contains(key) || facts.has_ready_pod(key));
    let mut assessment = Assessment {
        have_been_ready: have_been_ready.cloned().collect(),
        memory: facts.memory.clone(),
        ..Assessment::default()
    };
    // With no inventory to read, only the reason for that is worth a report.
    if !facts.view.is_complete() || (facts.installed.is_none() && facts.apply_error().is_none()) {
        return assessment;
    }
    let rollout = facts.rollout();
    let mut survey = Survey::default();
    survey.memory.is_rolling_out = !facts.is_applied() || (facts.memory.is_rolling_out && rollout.is_err());
    // Only those of the app's present objects, so that it cannot grow for ever.
    let started = facts.memory.started_backends.iter().filter(|key| facts.view.service(key).is_some());
    survey.memory.started_backends = started.cloned().collect();
    let (new, routes): (Vec<_>, Vec<_>) =
        facts.routes.iter().partition(|route| facts.new_routes.contains(&route.hostname));
    for route in new {
        if facts.route(route, &mut survey).is_some() {
            survey.front_doors.remove(&route.hostname);
        }
    }
    // A route that was just added fails neither the site nor its revision.
    survey.missing_backends.clear();
    survey.failure = None;
    let of_routes = routes.iter().filter_map(|route| facts.route(route, &mut survey)).max();
    let Survey { front_doors, hostnames, tls_doors, missing_backends, failure, memory } = survey;
    assessment.hostnames = hostnames;
    assessment.tls_doors = tls_doors;
    assessment.memory = memory;
    let stop = facts.stop();
    let finding = if let Some(is_quiet) = stop {
        (!is_quiet).then(|| Finding::Unavailable("its writer is stopping".into()))
    } else if routes.is_empty() {
        facts.workloads()
    } else if of_routes.is_some() {
        of_routes
    } else {
        assessment.checks = checks(&routes, &front_doors);
        facts.own_probe(&assessment.checks)
    };
    let (availability, detail) = match finding {
        Some(Finding::Unknown) => return assessment,
        Some(Finding::NoEndpoints(detail)) => (Availability::NoEndpoints, detail),
        Some(Finding::Unavailable(detail)) => (Availability::Unavailable, detail),
        None if !facts.is_applied() => (Availability::Available, facts.not_applied()),
        None => (Availability::Available, rollout.clone().err().unwrap_or_default()),
    };
    let (apply_error, installed) = (facts.apply_error(), facts.installed);
    let pending = facts.pending(&rollout);
    assessment.report = Some(SiteReport {
        converged: rollout.ok(),
        shape: installed.map(|installed| installed.shape.clone()).unwrap_or_default(),
        load: facts.load(),
        drift: installed.and_then(|installed| Some(installed.drift.clone()?.0)),
        availability,
        detail,
        apply_error,
        pending,
        front_doors: front_doors.into_iter().collect(),
        fenced: facts.hook_findings.fenced,
        hooks: facts.hook_findings.hooks.clone(),
        lag: facts.hook_findings.lag,
        operator_pvcs: None,
        cron: None,
        missing_backends: if stop.is_some() { BTreeSet::new() } else { missing_backends },
        certificates: Default::default(),
        failure: facts.failure().or(failure),
        ran_on_volume: facts.ran_on_volume(),
        awaits_prune: installed.is_some_and(|installed| installed.unpruned.is_some()),
    });
    assessment
}

fn checks(routes: &[&Route], front_doors: &BTreeMap<Hostname, FrontDoor>) -> Vec<Check> {
    routes
        .iter()
        .filter_map(|route| Some(route.check_of(front_doors.get(&route.hostname)?.clone())))
        .filter(|check| check.front_door.is_probed())
        .collect()
}

/// Nodes, load balancer addresses and backends come and go all day. The last result stands until the new ones
/// have theirs, or a site would never count as healthy for long. Other regions verify each change.
pub fn differ_only_in_addresses(before: &[Check], after: &[Check]) -> bool {
    fn rest(check: &Check) -> impl PartialEq {
        (&check.hostname, check.front_door.port, check.front_door.check_port, &check.kind, &check.options)
    }
    before.iter().map(rest).eq(after.iter().map(rest))
}

impl Facts<'_> {
    /// For a site whose writer is to be stopped, whether it is. Nothing there is expected to answer.
    fn stop(&self) -> Option<bool> {
        let installed = self.installed?;
        let stop = installed
            .shape
            .writer_role
            .filter(|writer_role| matches!(writer_role, WriterRole::Stop { .. }))?;
        Some(installed.writer.is_none() || self.hook_findings.quiet_for == Some(stop))
    }

    fn own_probe(&self, checks: &[Check]) -> Option<Finding> {
        if checks.is_empty() {
            return None;
        }
        match self
            .probe
            .filter(|(probed, _)| differ_only_in_addresses(probed, checks))
            .map(|(_, result)| result)
        {
            Some(ProbeResult::Pass | ProbeResult::Faltering) => None,
            Some(ProbeResult::Fail { cause }) => {
                Some(Finding::Unavailable(format!("its front door fails: {cause}")))
            }
            // A site that may well be serving is not called unavailable for want of a first probe.
            None if matches!(self.previous, None | Some(Availability::Available)) => Some(Finding::Unknown),
            None => Some(Finding::Unavailable("its front door has not answered yet".into())),
        }
    }
}

#[cfg(test)]
mod proxy_tests;
#[cfg(test)]
mod tests;
