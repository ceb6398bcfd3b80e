//! Turns the plans into each agent's work.

use std::collections::{BTreeMap, BTreeSet};

use outrigger_model::{
    App, Assignment, Check, CheckOptions, Claim, ClusterName, Fleet, Health, HealthCheck, Hostname,
    HubContact, Intent, Member, Preflight, ProbeTarget, RevisionId, Role, Shape, Site, SiteCopy, Work,
};

use crate::{lifecycle, probers::Probers, rollout::starting_revision, spread::spread};

/// The work of every joined agent. Epochs are left at zero, so that unchanged work compares equal.
pub fn work_by_cluster(fleet: &Fleet) -> BTreeMap<ClusterName, Work> {
    let hubs: Vec<_> = (fleet.hubs.iter())
        .map(|(name, hub)| HubContact {
            name: name.clone(),
            region: hub.region.clone(),
            address: hub.address.clone(),
        })
        .collect();
    let idle = |cluster| {
        let member = fleet.members.get(cluster);
        let addresses = member.map(|member| member.addresses.clone()).unwrap_or_default();
        let labels = member.map(|member| member.all_labels(cluster)).unwrap_or_default();
        Work { hubs: hubs.clone(), addresses, labels, ..Work::default() }
    };
    let mut all: BTreeMap<_, _> =
        fleet.agents.keys().map(|cluster| (cluster.clone(), idle(cluster))).collect();

    let probers = Probers::of(fleet);
    for (id, app) in &fleet.apps {
        let copy = |member: &Member, revision: &RevisionId, shape: &Shape| SiteCopy {
            revision: revision.clone(),
            shape: shape.clone(),
            trusted: member.trusts(id),
            conduct: app.spec.conduct.clone(),
            lease_key: None,
        };
        let standbys = app.plan.sites.iter().filter(|(_, site)| site.role == Role::Standby);
        let standbys = standbys.map(|(cluster, site)| (cluster, &site.revision, true));
        let candidates =
            app.plan.candidates.iter().map(|name| (name, starting_revision(fleet, id, app), false));
        for (cluster, revision, is_running) in standbys.chain(candidates) {
            if let Some((work, member)) = all.get_mut(cluster).zip(fleet.members.get(cluster)) {
                let copy = copy(member, revision, &Shape::default());
                work.preflights.push(Preflight { app: id.clone(), copy, is_running });
            }
        }
        for (cluster, site) in &app.plan.sites {
            // A detached cluster is given nothing, which leaves what it runs as it is.
            if let Some((work, member)) = all.get_mut(cluster).zip(fleet.members.get(cluster)) {
                let intent = match site.role {
                    Role::Removing if app.claim == Claim::Deleted && app.spec.outlives_deletion() => {
                        Intent::Release
                    }
                    Role::Removing => Intent::Remove,
                    _ => Intent::Run {
                        copy: copy(member, &site.revision, &site.shape),
                        routes: app.spec.routes.clone(),
                        new_routes: new_routes(app, site),
                        timing: app.spec.failover.probe,
                        hooks: lifecycle::calls(id, app, cluster),
                    },
                };
                work.assignments.push(Assignment { app: id.clone(), intent });
            }
            let checks = checks(app, site);
            if checks.is_empty() || site.is_stopped() {
                continue;
            }
            let eager = site.health == Health::Starting && !site.overdue;
            let target = ProbeTarget {
                app: id.clone(),
                cluster: cluster.clone(),
                digest: digest(&checks),
                checks,
                eager,
                timing: app.spec.failover.probe,
            };
            for prober in probers.for_site((id, app), (cluster, site)).flat_map(|(_, clusters)| clusters) {
                if let Some(work) = all.get_mut(prober) {
                    work.probes.push(target.clone());
                }
            }
        }
    }
    all
}

fn new_routes(app: &App, site: &Site) -> BTreeSet<Hostname> {
    let hostnames = app.spec.routes.iter().map(|route| &route.hostname);
    hostnames
        .filter(|name| site.health != Health::Starting && !site.front_doors.contains_key(name))
        .cloned()
        .collect()
}

/// Ties a vote to what was probed, so that it does not vouch for a front door that came later.
pub fn digest(checks: &[Check]) -> u64 {
    let parts = checks.iter().flat_map(|Check { hostname, front_door, kind, options }| {
        let (scheme, path) = match kind {
            HealthCheck::Tcp => ("tcp", ""),
            HealthCheck::Http { path } => ("http", path.as_str()),
            HealthCheck::Https { path } => ("https", path.as_str()),
            HealthCheck::Grpc { service, tls } => (if *tls { "grpcs" } else { "grpc" }, service.as_str()),
        };
        let CheckOptions { host, headers, statuses, ca, port: _ } = options;
        let (host, port) =
            (host.as_ref().unwrap_or(hostname), front_door.check_port.unwrap_or(front_door.port));
        let addresses = front_door.addresses.iter().map(ToString::to_string);
        let headers = headers.iter().map(|(name, value)| format!("{name}: {value}"));
        let statuses = statuses.iter().map(|(first, last)| format!("{first}-{last}"));
        addresses
            .chain([format!("{scheme}://{host}:{port}{path}")])
            .chain(headers)
            .chain(statuses)
            .chain(ca.clone())
    });
    spread(&parts.collect::<Vec<_>>())
}

pub fn checks(app: &App, site: &Site) -> Vec<Check> {
    let checks = (app.spec.routes.iter())
        .filter_map(|route| Some(route.check_of(site.front_doors.get(&route.hostname)?.clone())));
    checks.collect()
}
