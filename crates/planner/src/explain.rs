//! Says in words why an app is not where it should be, and whether it could fail over.

use outrigger_model::{ClusterName, FailoverMode, Health, Region, Role, Traffic};

use crate::{
    app::{Context, Sites},
    order::{obstacle, unheard},
    placement::{MAX_FAILED_STARTS, Wanted, may_start_more},
};

/// Keeps a status small in a large fleet.
const MAX_CLUSTERS_NAMED: usize = 8;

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
        } else if site.has_failed() && context.app.spec.failover.mode == FailoverMode::Manual {
            let command = format!("outrigger app failover {} --from {cluster}", context.id);
            Some(format!("{cluster} has failed and failover.mode is Manual; run `{command}`"))
        } else {
            None
        }
    })
}

/// Why the app would not survive the loss of a region that serves it, leaving the hubs aside.
pub fn failover_blocker(context: &Context<'_>, sites: &Sites, wanted: &Wanted) -> Option<String> {
    let serving = sites.all.values().filter(|site| site.traffic == Traffic::Published);
    let mut regions = serving.map(|site| &site.region).peekable();
    if regions.peek().is_none() {
        return Some("no site is serving yet".to_owned());
    }
    let starts_on_failure = context.app.spec.placement.standby == 0 && may_start_more(sites);
    let could_take_over = |cluster: &ClusterName| match sites.all.get(cluster) {
        Some(site) => sites.is_verified(cluster) && site.apply_error.is_none(),
        None => starts_on_failure && context.is_reporting(cluster),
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
    let mut reasons =
        fleet.members.keys().filter(|cluster| !wanted.active.contains(*cluster)).filter_map(|cluster| {
            obstacle(fleet, context.app, cluster, sites.all.get(cluster))
                .or_else(|| unheard(context.link(cluster), cluster))
        });
    let mut named: Vec<_> = reasons.by_ref().take(MAX_CLUSTERS_NAMED).collect();
    if reasons.next().is_some() {
        named.push("and others".to_owned());
    }
    if named.is_empty() { "there is no other ClusterMember; add one".to_owned() } else { named.join("; ") }
}
