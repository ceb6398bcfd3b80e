//! `whatif`. Whether an app would be served is the answer that `FailoverReady` gives. Where it would be comes from the
//! planner itself, run on today's state and the evidence that a lost region would give.

use std::collections::{BTreeMap, BTreeSet};

use outrigger_model::status::BlockerKind;
use outrigger_model::traffic::Pins;
use outrigger_model::{App, AppId, ClusterName, Moment, Plan, Region, Role, listed, timers::FIRST_PLACEMENT};

use crate::{
    Inputs, Planner,
    data::{Data, Terms},
};

#[derive(Debug)]
pub struct Forecast {
    /// Without a quorum nothing would move.
    pub keeps_quorum: bool,
    /// The apps that have a site in the region, or that its loss would stop.
    pub apps: Vec<AppForecast>,
}

#[derive(Debug)]
pub struct AppForecast {
    pub app: AppId,
    pub outcome: Outcome,
    pub serving_before: Vec<ClusterName>,
    /// Once any cold start is over.
    pub serving_after: Vec<ClusterName>,
    pub new_sites: Vec<ClusterName>,
    pub detail: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    /// No traffic goes to the region.
    KeepsServing,
    /// Sites that already run take the traffic.
    FailsOver,
    /// It is down until a new site has started.
    ColdStarts,
    /// Clients are not served as before until a person acts.
    Stranded,
    /// Nothing is known to be in the way, but something could not be checked.
    Unknown,
    /// It serves nowhere as it is.
    AlreadyDown,
}

pub fn what_if(inputs: Inputs<'_>, lost: &Region, pins: &Pins) -> Forecast {
    let fleet = inputs.fleet;
    let mut lost_clusters = BTreeSet::from_iter(
        fleet.members.iter().filter(|(_, member)| member.region == *lost).map(|(cluster, _)| cluster),
    );
    // A cluster that was detached serves on until another has taken over.
    let serving = fleet.apps.values().flat_map(|app| app.plan.published());
    lost_clusters.extend(serving.filter(|(_, site)| site.region == *lost).map(|(cluster, _)| cluster));
    let is_lost = |cluster: &ClusterName| lost_clusters.contains(cluster);
    let observations = &inputs.observations.after_losing(is_lost, inputs.now);
    let keeps_quorum = fleet.quorum_survives(lost);
    // Nothing probes a site with no route, so its loss is only silence, and takes `tolerate` to count.
    let longest = fleet.apps.values().map(|app| app.spec.failover.tolerate).max().unwrap_or_default();
    let mut planner = Planner::default();
    let [at_once, later] = [inputs.now, inputs.now + longest].map(|now| {
        planner.forget_what_was_seen();
        let decisions =
            planner.round(Inputs { observations, now, ..inputs }, usize::MAX).decisions.into_iter();
        BTreeMap::from_iter(decisions.filter(|_| keeps_quorum).map(|decision| (decision.app, decision.plan)))
    });

    let blocker = |id: &AppId, app: &App| fleet.blocker_of_loss(id, app, lost, pins);
    let affected = fleet
        .apps
        .iter()
        .filter(|(id, app)| app.plan.sites.keys().any(is_lost) || blocker(id, app).is_some());
    let apps = affected.map(|(id, app)| {
        let at_once = at_once.get(id).unwrap_or(&app.plan);
        let is_tolerated = at_once.published().any(|(cluster, site)| is_lost(cluster) && !site.has_failed());
        let tolerate = app.spec.failover.tolerate;
        let plan = later.get(id).filter(|_| is_tolerated).unwrap_or(at_once);
        let mut forecast = compare(id, app, plan, &is_lost);
        if app.is_down() {
            forecast.outcome = Outcome::AlreadyDown;
            let cause = app.plan.waiting.as_ref().map_or(String::new(), |cause| format!(": {cause}"));
            forecast.detail = format!("it is down already{cause}");
            return forecast;
        }
        if let Some(blocker) = blocker(id, app) {
            forecast.outcome =
                if blocker.kind == BlockerKind::Unknown { Outcome::Unknown } else { Outcome::Stranded };
            forecast.detail = blocker.message;
        } else if is_tolerated && forecast.outcome != Outcome::Stranded {
            forecast.detail += &format!(", after {tolerate:?} of silence");
        }
        let data = Data::of(fleet, app, inputs.wall);
        if data.is_at_stake()
            && forecast.serving_before.iter().any(is_lost)
            && let Some(cluster) = forecast.serving_after.first().filter(|_| !data.is_local())
            && let Ok(takeover) = data.takeover(cluster, Terms::UNATTENDED)
        {
            forecast.detail += &format!("; it would take over {takeover}");
        }
        forecast
    });
    Forecast { keeps_quorum, apps: apps.collect() }
}

/// The next plan of an app whose edit is in `inputs`, and not yet in the real fleet.
pub fn preview(inputs: Inputs<'_>, id: &AppId) -> Option<Plan> {
    // A new app waits a moment for clusters that it prefers and that have not joined.
    let mut planner = Planner::default();
    planner.timers_of(id).unplaced.track(true, Moment::default());
    let now = inputs.now.max(Moment(FIRST_PLACEMENT));
    let decided = planner
        .round(Inputs { now, ..inputs }, usize::MAX)
        .decisions
        .into_iter()
        .find(|decision| decision.app == *id);
    decided.map(|decision| decision.plan).or_else(|| Some(inputs.fleet.apps.get(id)?.plan.clone()))
}

fn compare(id: &AppId, app: &App, after: &Plan, is_lost: &impl Fn(&ClusterName) -> bool) -> AppForecast {
    let serving_before: Vec<_> = app.plan.published().map(|(cluster, _)| cluster.clone()).collect();
    let active = after.sites.iter().filter(|(cluster, site)| site.role == Role::Active && !is_lost(cluster));
    let serving_after: Vec<_> = active.map(|(cluster, _)| cluster.clone()).collect();
    let serving_now = listed(serving_after.iter().filter(|cluster| after.is_published(cluster)));
    let (outcome, detail) = if !serving_before.iter().any(is_lost) {
        (Outcome::KeepsServing, "it loses a site that takes no traffic".to_owned())
    } else if !after.published().any(|(cluster, _)| is_lost(cluster)) {
        (Outcome::FailsOver, format!("traffic goes to {serving_now}"))
    } else if let Some(lease) = app.spec.single_writer.and_then(|policy| policy.lease)
        && after.lifecycle.writer_lease != app.plan.lifecycle.writer_lease
    {
        let to = listed(&serving_after);
        (Outcome::FailsOver, format!("the writer moves to {to} once its lease of {lease:?} has run out"))
    } else if serving_after.iter().any(|cluster| !after.is_published(cluster)) {
        (Outcome::ColdStarts, format!("traffic goes to {} once it is verified there", listed(&serving_after)))
    } else {
        (Outcome::Stranded, after.waiting.clone().unwrap_or_else(|| "no cluster could take over".to_owned()))
    };
    let new_sites =
        after.sites.keys().filter(|cluster| !app.plan.sites.contains_key(*cluster)).cloned().collect();
    AppForecast { app: id.clone(), outcome, serving_before, serving_after, new_sites, detail }
}
