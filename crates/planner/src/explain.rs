//! `app explain`: the committed plan and the evidence of the moment, in words.

use outrigger_model::session::Availability;
use outrigger_model::{
    ActiveCount, App, AppId, ClusterName, FailoverMode, Health, Role, Site, Traffic, listed,
};

use crate::{
    Inputs,
    capacity::FreeCapacity,
    context::Context,
    data::{Data, Terms},
    evidence::{gather, own_report},
    failback,
    health::lacks_only_backends,
    obstacle::{present_obstacle, why_passed_over},
    probers::Probers,
    sites::Sites,
    target,
    verdict::{agents_word, failing_votes},
};

#[derive(Debug)]
pub struct Explanation {
    /// Why it is where it is.
    pub placement: String,
    /// Why it last moved.
    pub last_move: Option<String>,
    /// Why it does not move now.
    pub holding: Vec<String>,
    /// Every member, those with a site first.
    pub clusters: Vec<Standing>,
}

#[derive(Debug)]
pub struct Standing {
    pub cluster: ClusterName,
    pub role: Option<Role>,
    /// Why it has that role, or was passed over.
    pub reason: String,
    /// What its agent and the other regions say just now. Empty with no site.
    pub evidence: String,
}

pub fn explain(inputs: Inputs<'_>, id: &AppId, app: &App) -> Explanation {
    let probers = Probers::of(inputs.fleet);
    let context = &Context::new(inputs, &probers, id, app);
    let data = Data::of(inputs.fleet, app, inputs.wall);
    let with_site = app.plan.sites.iter().map(|(cluster, site)| Standing {
        cluster: cluster.clone(),
        role: Some(site.role),
        reason: with_loss(&data, cluster, standing(context, cluster, site)),
        evidence: evidence(context, cluster, site),
    });
    let capacity = FreeCapacity::of(inputs);
    let others = inputs.fleet.members.keys().filter(|cluster| !app.plan.sites.contains_key(*cluster));
    let sites = Sites { all: app.plan.sites.clone(), ..Sites::default() };
    let others = others.map(|cluster| Standing {
        cluster: cluster.clone(),
        role: None,
        reason: with_loss(&data, cluster, passed_over(context, &sites, &capacity, cluster)),
        evidence: String::new(),
    });
    Explanation {
        placement: placement(app),
        last_move: app.plan.last_move.clone(),
        holding: holding(context),
        clusters: with_site.chain(others).collect(),
    }
}

/// Adds what a failover to the cluster would lose.
fn with_loss(data: &Data<'_>, cluster: &ClusterName, reason: String) -> String {
    if !data.is_at_stake() {
        return reason;
    }
    match data.takeover(cluster, Terms::UNATTENDED) {
        _ if data.is_current(cluster) => format!("{reason}; it has the current data"),
        _ if data.is_local() => format!("{reason}; it does not have the data"),
        Ok(takeover) => format!("{reason}; in a failover it would take over {takeover}"),
        Err(refusal) => format!("{reason}; {}", refusal.cause),
    }
}

fn placement(app: &App) -> String {
    let plan = &app.plan;
    let serving = listed(plan.published().map(|(cluster, _)| cluster));
    let is_preferred = plan.homes.iter().all(|home| app.spec.placement.prefer.contains(home));
    let why = match &plan.last_move {
        _ if serving.is_empty() => return "no site takes traffic".to_owned(),
        _ if app.spec.placement.active == ActiveCount::All => "it is active in every eligible cluster",
        _ if plan.is_at_home() && is_preferred => "it is first in spec.placement.prefer",
        _ if plan.is_at_home() => "it started there, and what serves is not moved without a reason",
        _ if plan.stays_by_order => "an operator moved it there",
        Some(_) => "it was moved there, and has not failed back",
        None => "it started there while its preferred cluster could not take it",
    };
    format!("traffic goes to {serving}: {why}")
}

fn holding(context: &Context<'_>) -> Vec<String> {
    let (id, app, plan) = (context.id, context.app, &context.app.plan);
    let mut reasons = Vec::from_iter(plan.waiting.clone());
    reasons.extend(app.order.iter().map(|order| format!("{order} is under way ({})", order.issued)));
    reasons.extend(context.freeze.map(|hold| format!("{} stands ({})", hold.kind, hold.issued)));
    if context.is_suspended() {
        reasons.push("the suspension stops all writes, so traffic moves only to a site that runs".to_owned());
    }
    if app.spec.failover.mode == FailoverMode::Manual {
        reasons.push("spec.failover.mode is Manual, so only an order moves traffic".to_owned());
    }
    let newest = plan.newest_backup(|backup| backup.taken.is_some());
    reasons.extend(newest.and_then(|backup| {
        Some(format!("its newest backup, {}, is of no use: {}", backup.name, backup.failure()?))
    }));
    reasons.extend(plan.rollout.halt.iter().map(ToString::to_string));
    let data = Data::of(context.inputs.fleet, app, context.inputs.wall);
    if let Some(record) = data.record.as_ref().filter(|_| data.is_local() && plan.waiting.is_none()) {
        reasons.push(data.only_copy(record));
    }
    let tolerate = app.spec.failover.tolerate;
    reasons.extend(plan.published().filter(|(_, site)| !site.has_failed()).map(|(cluster, site)| {
        match site.health {
            _ if plan.unfenced() == Some(cluster) => {
                format!("{cluster} has been told to stop, and is in DNS until the next writer is verified")
            }
            Health::Unobserved => format!("{cluster} is silent, but probes show it serving"),
            Health::Degraded | Health::Unknown if !context.is_automatic() || data.is_local() => {
                format!("{cluster} is {}", site.health)
            }
            Health::Degraded if own_report(context, cluster).is_some_and(lacks_only_backends) => format!(
                "{cluster} is Degraded, and after {tolerate:?} is left for a standby that has what it lacks"
            ),
            Health::Degraded | Health::Unknown => {
                format!("{cluster} is {}, and is replaced if that lasts for {tolerate:?}", site.health)
            }
            _ if site.is_stopped() => {
                format!("{cluster} is stopped, and in DNS until the next writer is verified")
            }
            Health::Starting => format!("{cluster} is starting again"),
            _ => format!("{cluster} is healthy"),
        }
    }));
    if !plan.is_at_home() && plan.published().next().is_some() {
        let away = listed(plan.homes.iter().filter(|home| !plan.is_published(home)));
        let failover = &app.spec.failover;
        reasons.push(match failback::awaited(context).next().is_some() {
            true => {
                format!("it returns to {away} after {:?} of unbroken health there", failover.failback_after)
            }
            false => format!("it returns to {away} only on `outrigger app failback {id}`"),
        });
    }
    reasons
}

fn standing(context: &Context<'_>, cluster: &ClusterName, site: &Site) -> String {
    let role = match (site.role, site.traffic) {
        (_, Traffic::Published) => "it takes traffic",
        (Role::Active, _) => "it takes traffic once it is verified",
        (Role::Standby, _) if site.has_failed() => "it is kept, to be examined and to recover",
        (Role::Standby, _) => "it stands by",
        (Role::Retiring, _) => "it is no longer wanted, and runs until its removal is safe",
        (Role::Removing, _) => "its agent has been told to remove it",
    };
    let fault = || target::fault(context, cluster, Some(site)).filter(|_| site.role == Role::Standby);
    match present_obstacle(context, cluster, Some(site)).map(|found| found.to_string()).or_else(fault) {
        Some(hindrance) => format!("{role}; {hindrance}"),
        None => role.to_owned(),
    }
}

fn passed_over(
    context: &Context<'_>,
    sites: &Sites,
    capacity: &FreeCapacity<'_>,
    cluster: &ClusterName,
) -> String {
    if let Some(found) = why_passed_over(context, sites, capacity, cluster, false) {
        return found.to_string();
    }
    if let Some(fault) = target::fault(context, cluster, None) {
        return fault;
    }
    let (app, prefer) = (context.app, &context.app.spec.placement.prefer);
    let region = context.inputs.fleet.members.get(cluster).map(|member| &member.region);
    let rank = |cluster| prefer.iter().position(|name| name == cluster).unwrap_or(usize::MAX);
    let sites = || app.plan.sites.iter().filter(|(_, site)| !site.has_failed());
    let why = if context.freeze.is_some() {
        "the app is frozen".to_owned()
    } else if let Some((other, _)) = sites().find(|(_, site)| Some(&site.region) == region) {
        format!("it shares a region with {other}")
    } else if sites().any(|(other, _)| rank(other) > rank(cluster)) {
        "a site that runs is not replaced by a more preferred one".to_owned()
    } else if sites().next().is_some() && sites().all(|(other, _)| rank(other) < rank(cluster)) {
        "spec.placement.prefer puts the others first".to_owned()
    } else {
        "it is no better than the clusters that were chosen".to_owned()
    };
    format!("eligible, and passed over: {why}")
}

fn evidence(context: &Context<'_>, cluster: &ClusterName, site: &Site) -> String {
    let evidence = gather(context, cluster, site);
    let own = match evidence.availability() {
        Some(Availability::Available) => "its agent says that it is available".to_owned(),
        _ => agents_word(&evidence),
    };
    let passes = match evidence.passes {
        0 if evidence.fails.is_empty() => "no region has a vote".to_owned(),
        0 => String::new(),
        1 => "probes pass from 1 region".to_owned(),
        count => format!("probes pass from {count} regions"),
    };
    let parts = [own, passes, failing_votes(&evidence)];
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("; ")
}
