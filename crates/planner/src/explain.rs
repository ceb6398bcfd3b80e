//! Says in words why an app is not where it should be, and whether it could fail over.

use outrigger_model::{ClusterName, FailoverMode, Health, Region, Role, Traffic};

use crate::{
    app::{Context, Sites},
    order::{obstacle, unheard},
    placement::{MAX_FAILED_STARTS, Wanted, failed_starts},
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

pub fn failover_blocker(context: &Context<'_>, sites: &Sites, wanted: &Wanted) -> Option<String> {
    let published: Vec<_> = sites.all.iter().filter(|(_, site)| site.traffic == Traffic::Published).collect();
    if published.is_empty() {
        return Some("no site is serving yet".to_owned());
    }
    if let Some((_, site)) = published.iter().find(|(_, site)| !quorum_survives(context, &site.region)) {
        return Some(format!(
            "losing {} would leave the hubs without a quorum; run hubs in three regions",
            site.region
        ));
    }
    let is_alone = published.len() == 1;
    let could_take_over = |cluster: &ClusterName| match sites.all.get(cluster) {
        Some(site) => sites.is_verified(cluster) && !(is_alone && site.traffic == Traffic::Published),
        None => context.app.spec.placement.standby == 0 && context.is_reporting(cluster),
    };
    if context.eligible().any(|(cluster, _)| could_take_over(cluster)) {
        return None;
    }
    let mut unverified = wanted
        .standby
        .iter()
        .chain(&wanted.active)
        .filter(|cluster| !published.iter().any(|(name, _)| name == cluster));
    Some(match unverified.next() {
        Some(cluster) => not_verified(sites, cluster),
        None => format!("no cluster could take over: {}", passed_over(context, sites, wanted)),
    })
}

fn quorum_survives(context: &Context<'_>, lost: &Region) -> bool {
    let hubs = &context.inputs.fleet.hubs;
    hubs.values().filter(|hub| hub.region != *lost).count() > hubs.len() / 2
}

fn not_verified(sites: &Sites, cluster: &ClusterName) -> String {
    let reason = sites.all.get(cluster).map(|site| site.reason.as_str()).filter(|reason| !reason.is_empty());
    format!("{cluster} is not verified: {}", reason.unwrap_or("waiting for a probe from another region"))
}

fn passed_over(context: &Context<'_>, sites: &Sites, wanted: &Wanted) -> String {
    if failed_starts(sites) >= MAX_FAILED_STARTS {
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
