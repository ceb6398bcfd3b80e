//! Gathers what is known of one site: its own agent's word, and one vote from each other region.

use outrigger_model::session::{Availability, ProbeResult, SiteReport};
use outrigger_model::{Bug, ClusterName, Moment, Region, Site};

use crate::{
    context::Context,
    observations::LatestReport,
    probe_digest::{digest, is_probed},
};

#[derive(Debug, Default)]
pub struct Evidence<'a> {
    /// `None` when its agent is silent, has lost its API, or has not looked at the site yet.
    pub own: Option<&'a SiteReport>,
    /// Its agent is heard and reaches its API, whether or not it reports this site. No verdict depends on it.
    pub is_agent_up: bool,
    pub silent_since: Option<Moment>,
    /// The regions that have a vote, with those that abstain.
    pub voters: usize,
    pub passes: usize,
    /// The passing votes whose very last probe passed.
    pub clean_passes: usize,
    pub fails: Vec<FailingVote<'a>>,
    /// Regions that are heard and have nothing to go by yet. They abstain, but hold up a verification.
    pub undecided: usize,
}

#[derive(Debug)]
pub struct FailingVote<'a> {
    pub region: &'a Region,
    pub cause: &'a str,
    pub since: Moment,
}

impl Evidence<'_> {
    pub fn availability(&self) -> Option<Availability> {
        self.own.map(|report| report.availability)
    }

    /// Its agent says that it serves, and another region agrees, if there is any to ask.
    pub fn shows_serving(&self) -> bool {
        let nobody_to_ask = self.passes == 0 && self.fails.is_empty() && self.undecided == 0;
        self.availability() == Some(Availability::Available) && (self.clean_passes > 0 || nobody_to_ask)
    }
}

pub fn own_report<'a>(context: &Context<'a>, cluster: &ClusterName) -> Option<&'a SiteReport> {
    let latest = context.inputs.observations.fresh(cluster, context.inputs.now)?;
    Some(latest.report.sites.get(context.id).filter(|_| latest.report.api_reachable)?)
}

pub fn gather<'a>(context: &Context<'a>, cluster: &ClusterName, site: &Site) -> Evidence<'a> {
    let (observations, now) = (context.inputs.observations, context.inputs.now);

    let mut evidence = Evidence {
        own: own_report(context, cluster),
        is_agent_up: observations.fresh(cluster, now).is_some_and(|latest| latest.report.api_reachable),
        silent_since: observations.silent_since(cluster, now),
        ..Evidence::default()
    };
    if site.is_stopped() {
        return evidence;
    }
    let target = (context.id.clone(), cluster.clone(), digest(context.app, site));
    let mut latest = Vec::new();
    for (region, probers) in context.probers.for_site((context.id, context.app), (cluster, site)) {
        evidence.voters += 1;
        latest.clear();
        latest.extend(
            probers
                .filter_map(|prober| observations.fresh(prober, now))
                .map(|latest| (latest, latest.report.probes.get(&target))),
        );
        let failure = |&(latest, result): &(&'a LatestReport, Option<&'a ProbeResult>)| match result? {
            ProbeResult::Fail { .. } if Bug::IgnoreFailingProbes.is_on() => None,
            ProbeResult::Fail { cause } if reaches_something_else(latest, region) => {
                Some(FailingVote { region, cause, since: *latest.failing_since.get(&target)? })
            }
            _ => None,
        };
        let says = |result| latest.iter().any(|(_, said)| *said == Some(&result));
        if says(ProbeResult::Pass) {
            evidence.passes += 1;
            evidence.clean_passes += 1;
        } else if says(ProbeResult::Faltering) {
            evidence.passes += 1;
        } else if let Some(vote) = latest.iter().find_map(failure) {
            evidence.fails.push(vote);
        } else if !latest.is_empty() {
            evidence.undecided += 1;
        }
    }
    // With no vote for the site, it matters whether there is anyone to ask.
    if evidence.passes == 0 && is_probed(context.app, site) {
        context.depend_on_other_clusters();
    }
    evidence
}

/// A prober that reaches nothing outside its region is probably the one that is cut off.
fn reaches_something_else(prober: &LatestReport, home: &Region) -> bool {
    prober.report.reached_regions.iter().any(|region| region != home)
        || prober.report.probes.values().any(|result| *result == ProbeResult::Pass)
}
