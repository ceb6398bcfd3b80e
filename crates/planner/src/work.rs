//! Turns the plans into each agent's work.

use std::collections::{BTreeMap, BTreeSet};

use outrigger_model::{
    App, Assignment, Check, ClusterName, Fleet, Health, HealthCheck, Hostname, HubContact, Intent,
    ProbeTarget, Role, Site, Work,
};

use crate::{probers::Probers, spread::spread};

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
        let addresses = fleet.members.get(cluster).map(|member| member.addresses.clone()).unwrap_or_default();
        Work { hubs: hubs.clone(), addresses, ..Work::default() }
    };
    let mut all: BTreeMap<_, _> =
        fleet.agents.keys().map(|cluster| (cluster.clone(), idle(cluster))).collect();

    let probers = Probers::of(fleet);
    for (id, app) in &fleet.apps {
        for (cluster, site) in &app.plan.sites {
            // A detached cluster is given nothing, which leaves what it runs as it is.
            if let Some((work, member)) = all.get_mut(cluster).zip(fleet.members.get(cluster)) {
                let trusted = member.trusted_namespaces.iter().any(|namespace| namespace == id.namespace());
                let intent = match site.role {
                    Role::Removing => Intent::Remove,
                    _ => Intent::Run {
                        revision: site.revision.clone(),
                        routes: app.spec.routes.clone(),
                        new_routes: new_routes(app, site),
                        trusted,
                        timing: app.spec.failover.probe,
                    },
                };
                work.assignments.push(Assignment { app: id.clone(), intent });
            }
            let checks = checks(app, site);
            if checks.is_empty() {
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
    let parts = checks.iter().flat_map(|Check { hostname, front_door, kind }| {
        let (scheme, path) = match kind {
            HealthCheck::Tcp => ("tcp", ""),
            HealthCheck::Http { path } => ("http", path.as_str()),
            HealthCheck::Https { path } => ("https", path.as_str()),
        };
        let addresses = front_door.addresses.iter().map(ToString::to_string);
        addresses.chain([format!("{scheme}://{hostname}:{}{path}", front_door.port)])
    });
    spread(&parts.collect::<Vec<_>>())
}

pub fn checks(app: &App, site: &Site) -> Vec<Check> {
    let checks = app.spec.routes.iter().filter_map(|route| {
        let front_door = site.front_doors.get(&route.hostname)?.clone();
        Some(Check { hostname: route.hostname.clone(), front_door, kind: route.check.clone() })
    });
    checks.collect()
}
