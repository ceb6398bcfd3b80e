//! Says in words why an app is not where it should be, and whether it could fail over.

use outrigger_model::{ClusterName, Health, Region, Role, Traffic, joined};

use crate::{
    app::{Context, Sites},
    obstacle::{obstacle, unheard},
    placement::{MAX_FAILED_STARTS, Wanted, may_start_more},
};

pub fn waiting(context: &Context<'_>, sites: &Sites, wanted: &Wanted) -> Option<String> {
    if wanted.active.len() < wanted.active_count {
        return Some(format!("no cluster can become active: {}", passed_over(context, sites, wanted)));
    }
    wanted.active.iter().chain(&wanted.standby).find_map(|cluster| {
        let site = sites.all.get(cluster)?;
        if site.health == Health::Starting {
            Some(format!("{cluster} is starting: {}", site.reason))
        } else if site.role == Role::Active && site.traffic != Traffic::Published {
            Some(not_verified(sites, cluster))
        } else if site.has_failed() && site.traffic == Traffic::Published {
            let command = format!("outrigger app failover {} --from {cluster}", context.id);
            let why = if context.freeze.is_some() { "the app is frozen" } else { "failover.mode is Manual" };
            Some(format!("{cluster} has failed and {why}; run `{command}`"))
        } else {
            None
        }
    })
}

pub fn held_edit(context: &Context<'_>) -> Option<String> {
    context
        .app
        .held_placement
        .as_ref()
        .map(|_| "an edit of spec.placement waits for `outrigger unfreeze`".to_owned())
}

/// Why the app would not survive the loss of a region that serves it, leaving the hubs aside.
pub fn failover_blocker(context: &Context<'_>, sites: &Sites, wanted: &Wanted) -> Option<String> {
    let serving = sites.all.values().filter(|site| site.traffic == Traffic::Published);
    let mut regions = serving.map(|site| &site.region).peekable();
    if regions.peek().is_none() {
        return Some("no site is serving yet".to_owned());
    }
    if let Some(hold) = context.freeze {
        return Some(format!("{} stands; run `outrigger order cancel {}`", hold.kind, hold.issued.id));
    }
    let starts_on_failure = context.app.spec.placement.standby == 0 && may_start_more(sites);
    let could_take_over = |cluster: &ClusterName| match sites.all.get(cluster) {
        Some(site) => sites.is_verified(cluster) && site.apply_error.is_none(),
        None => starts_on_failure && context.is_open(cluster),
    };
    let outside = |lost: &Region| {
        let lost = lost.clone();
        context.eligible().filter(move |(_, member)| member.region != lost).map(|(cluster, _)| cluster)
    };
    let lost = regions.find(|lost| !outside(lost).any(could_take_over))?;
    Some(
        match outside(lost)
            .find(|cluster| wanted.standby.contains(*cluster) || wanted.active.contains(*cluster))
        {
            Some(cluster) => not_verified(sites, cluster),
            None if !wanted.standby.is_empty() => {
                format!("its standby is in {lost} too; it needs one in another region")
            }
            None => {
                format!("no cluster outside {lost} could take over: {}", passed_over(context, sites, wanted))
            }
        },
    )
}

fn not_verified(sites: &Sites, cluster: &ClusterName) -> String {
    if let Some(error) = sites.all.get(cluster).and_then(|site| site.apply_error.as_ref()) {
        return format!("{cluster} cannot apply the app: {error}");
    }
    let reason = sites.all.get(cluster).map(|site| site.reason.as_str()).filter(|reason| !reason.is_empty());
    format!("{cluster} is not verified: {}", reason.unwrap_or("waiting for a probe from another region"))
}

fn passed_over(context: &Context<'_>, sites: &Sites, wanted: &Wanted) -> String {
    if !may_start_more(sites) {
        return format!(
            "it did not start in {MAX_FAILED_STARTS} clusters; see their reasons, and fix the app"
        );
    }
    let fleet = context.inputs.fleet;
    let others = fleet.members.keys().filter(|cluster| !wanted.active.contains(*cluster));
    let reasons = others.filter_map(|cluster| {
        let site = sites.all.get(cluster);
        let is_removing = site.is_some_and(|site| site.role == Role::Removing);
        (obstacle(fleet, context.app, cluster, site).or_else(|| unheard(context.link(cluster), cluster)))
            .or_else(|| is_removing.then(|| format!("{cluster} is still removing an earlier copy")))
    });
    match joined(reasons, "; ") {
        none if none.is_empty() => "there is no other ClusterMember; add one".to_owned(),
        reasons => reasons,
    }
}
