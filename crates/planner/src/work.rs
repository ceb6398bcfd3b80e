//! Turns the plans into each agent's work.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use outrigger_model::session::{Assignment, Intent, Preflight, ProbeTarget, SiteCopy, Work};
use outrigger_model::{
    App, AppId, ApplyPolicy, Claim, ClusterName, Fleet, Health, Hostname, LastKnownApp, LastKnownApps,
    Member, RevisionId, Role, Route, Shape, Site, remaining_clusters,
};

use crate::{
    demand::even_share,
    lifecycle,
    probe_digest::{digest, digest_of_former, doors},
    probers::Probers,
    revisions::starting_revision,
};

/// The work of every joined agent, made afresh. Epochs are left at zero, so that unchanged work compares equal.
pub fn work_by_cluster(fleet: &Fleet) -> BTreeMap<ClusterName, Work> {
    let probers = Probers::of(fleet);
    let clusters = fleet.agents.keys().filter(|_| fleet.recovery.is_none());
    clusters.map(|cluster| (cluster.clone(), work_for(fleet, &probers, cluster, &fleet.apps))).collect()
}

/// A cluster's work, with the entries of only those apps. They are sorted.
pub fn work_for<'a>(
    fleet: &Fleet,
    probers: &Probers,
    cluster: &ClusterName,
    apps: impl IntoIterator<Item = (&'a AppId, &'a Arc<App>)>,
) -> Work {
    let member = fleet.members.get(cluster);
    let mut work = Work {
        hubs: fleet.hub_contacts(),
        addresses: member.map(|member| member.addresses.clone()).unwrap_or_default(),
        probe_ranges: member.map(|member| member.probe_ranges.clone()).unwrap_or_default(),
        labels: member.map(|member| member.all_labels(cluster)).unwrap_or_default(),
        trust_generation: fleet.trust_generation(),
        revoked: fleet.security.access.revoked.clone(),
        ..Work::default()
    };
    let mut last_known_apps = LastKnownApps::new();
    for (id, app) in apps {
        // A detached cluster is given no assignment, which leaves what it runs as it is.
        if let Some(member) = member {
            work.assignments.extend(assignment(fleet, (id, app), (cluster, member)).map(Arc::new));
            work.preflights.extend(preflight(fleet, (id, app), (cluster, member)).map(Arc::new));
        }
        if keepers_of_last_known_state(app).any(|keeper| keeper == cluster) {
            last_known_apps.insert(id.clone(), Arc::new(LastKnownApp::of(fleet, id, app)));
        }
        for site in &app.plan.sites {
            if probers
                .around(id, site, true)
                .flat_map(|(_, clusters)| clusters)
                .any(|prober| prober == cluster)
            {
                work.probes.extend(probe_targets((id, app), site));
            }
        }
    }
    for (id, retained) in &fleet.retained {
        if retained.state.remaining_clusters().any(|keeper| keeper == cluster) {
            last_known_apps.insert(id.clone(), retained.state.clone());
        }
    }
    Work { last_known_apps: Some(last_known_apps), ..work }
}

/// Every cluster in whose work the app may have an entry.
pub fn clusters_concerned<'a>(
    probers: &'a Probers,
    id: &'a AppId,
    app: &'a App,
) -> impl Iterator<Item = &'a ClusterName> {
    let regions = app.plan.sites.iter().flat_map(|site| probers.around(id, site, true));
    regions
        .flat_map(|(_, clusters)| clusters)
        .chain(keepers_of_last_known_state(app))
        .chain(&app.plan.readiness.candidates)
}

/// A detached cluster has no site, and may be the only one left to tell restored hubs what still runs there.
fn keepers_of_last_known_state(app: &App) -> impl Iterator<Item = &ClusterName> {
    let plan = &app.plan;
    plan.sites.keys().chain(remaining_clusters(
        plan.data.as_ref(),
        plan.lifecycle.writer_lease.as_ref(),
        plan.cron.as_ref(),
    ))
}

fn site_copy(
    fleet: &Fleet,
    (id, app): (&AppId, &App),
    member: &Member,
    revision: &RevisionId,
    shape: Shape,
) -> SiteCopy {
    SiteCopy {
        revision: revision.clone(),
        shape,
        trusted: member.trusts(id),
        apply_policy: apply_policy(fleet, (id, app), revision),
        lease_key: None,
        cron: None,
        is_strict: fleet.is_strict(revision),
    }
}

fn assignment(
    fleet: &Fleet,
    (id, app): (&AppId, &App),
    (cluster, member): (&ClusterName, &Member),
) -> Option<Assignment> {
    let site = app.plan.sites.get(cluster)?;
    let intent = match site.role {
        Role::Removing if app.claim == Claim::Deleted && app.spec.outlives_deletion() => Intent::Release,
        Role::Removing => Intent::Remove,
        _ => Intent::Run {
            copy: SiteCopy {
                cron: app.plan.cron_order(cluster),
                ..site_copy(fleet, (id, app), member, &site.revision, site.shape.clone())
            },
            routes: app.routes_of(Some(site)).chain(dropped_routes(app)).cloned().collect(),
            new_routes: new_routes(app, site),
            timing: app.spec.failover.probe,
            hooks: lifecycle::calls(id, app, cluster),
        },
    };
    Some(Assignment {
        app: id.clone(),
        intent,
        failover: app.plan.failover.and_then(|latest| latest.under_way()),
    })
}

/// Standbys, and the candidates for a cold start, are asked whether they could take over.
fn preflight(
    fleet: &Fleet,
    (id, app): (&AppId, &App),
    (cluster, member): (&ClusterName, &Member),
) -> Option<Preflight> {
    let site = app.plan.sites.get(cluster);
    let revision = match site {
        Some(site) if site.role == Role::Standby => &site.revision,
        None if app.plan.readiness.candidates.contains(cluster) => starting_revision(fleet, id, app),
        _ => return None,
    };
    // A check begins with a fetch, which would never end for a revision that the hubs do not hold.
    fleet.holds_revision(revision).then(|| Preflight {
        app: id.clone(),
        copy: site_copy(fleet, (id, app), member, revision, even_share(fleet, (id, app), revision, cluster)),
        is_running: site.is_some(),
        hooks: app.spec.hooks.clone(),
        routes: app.routes_of(site).cloned().collect(),
        ignores_capacity: app.spec.placement.ignore_capacity,
    })
}

fn apply_policy(fleet: &Fleet, (id, app): (&AppId, &App), revision: &RevisionId) -> ApplyPolicy {
    let mut apply_policy = app.spec.apply_policy.clone();
    apply_policy.is_restricted &= !app.unrestricted.contains(revision);
    // A rollback is no slip, and an upgrade keeps the app from serving until it is over.
    let is_rollback = *revision != app.revision && fleet.target_of(id, app) == revision;
    if is_rollback || app.plan.lifecycle.upgrade.is_some() {
        apply_policy.prune_delay = Duration::ZERO;
    }
    apply_policy
}

/// One for the site, and one for each former route. They are sorted by their digests.
fn probe_targets((id, app): (&AppId, &App), (cluster, site): (&ClusterName, &Site)) -> Vec<Arc<ProbeTarget>> {
    if site.is_stopped() {
        return Vec::new();
    }
    let target = |digest, checks, eager| {
        let timing = app.spec.failover.probe;
        Arc::new(ProbeTarget { app: id.clone(), cluster: cluster.clone(), digest, checks, eager, timing })
    };
    let mut targets = Vec::new();
    let checks = Vec::from_iter(doors(app, site).map(|(route, door)| route.check_of(door.clone())));
    if !checks.is_empty() {
        targets.push(target(digest(app, site), checks, site.health == Health::Starting && !site.overdue));
    }
    for former in &app.plan.edits.former_routes {
        if let Some(door) = former.front_doors.get(cluster).filter(|door| door.is_probed()) {
            let checks = vec![former.route.check_of(door.clone())];
            targets.push(target(digest_of_former(&former.route, door), checks, false));
        }
    }
    targets.sort_by_key(|target| target.digest);
    targets
}

/// The former routes that the spec lacks. One that has only lost its grant is still there.
fn dropped_routes(app: &App) -> impl Iterator<Item = &Route> {
    let former = app.plan.edits.former_routes.iter().map(|former| &former.route);
    former.filter(|old| app.spec.routes.iter().all(|route| route.hostname != old.hostname))
}

fn new_routes(app: &App, site: &Site) -> BTreeSet<Hostname> {
    let hostnames = app.spec.routes.iter().map(|route| &route.hostname);
    hostnames
        .filter(|name| site.health != Health::Starting && !site.front_doors.contains_key(name))
        .chain(dropped_routes(app).map(|route| &route.hostname))
        .cloned()
        .collect()
}
