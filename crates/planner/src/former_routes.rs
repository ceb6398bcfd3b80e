//! Goes on answering for a name that has lost its route or its grant, while its front door exists and passes probes.

use std::collections::BTreeSet;

use outrigger_model::session::ProbeResult;
use outrigger_model::{Claim, ClusterName, FORMER_ROUTE_GRACE, FormerRoute, FrontDoor, Site, Traffic};

use crate::{context::Context, evidence::own_report, probe_digest::digest_of_former, sites::Sites};

pub fn advance(context: &Context<'_>, sites: &Sites) -> Vec<FormerRoute> {
    let (app, inputs) = (context.app, context.inputs);
    let lasts = |former: &&FormerRoute| {
        app.claim != Claim::Deleted
            && !context.clock.has_lasted(inputs.wall.since(former.since), FORMER_ROUTE_GRACE)
            && !inputs.fleet.is_superseded(former)
    };
    app.plan.edits.former_routes.iter().filter(lasts).map(|former| follow(context, sites, former)).collect()
}

fn follow(context: &Context<'_>, sites: &Sites, before: &FormerRoute) -> FormerRoute {
    // Another app may take the name, and any region may be the one left to probe it.
    context.depend_on_other_apps();
    context.depend_on_other_clusters();
    let mut next =
        FormerRoute { front_doors: Default::default(), addresses: BTreeSet::new(), ..before.clone() };
    let mut unprobed = BTreeSet::new();
    for (cluster, site) in sites.all.iter() {
        let door = match own_report(context, cluster) {
            Some(report) => report.front_doors.get(&before.route.hostname),
            // Silence is no sign that it has gone. Probes decide.
            None => before.front_doors.get(cluster),
        };
        let Some(door) = door else { continue };
        next.front_doors.insert(cluster.clone(), door.clone());
        if site.traffic == Traffic::Published {
            match passes(context, (cluster, site), before, door) {
                Some(true) => next.addresses.extend(&door.addresses),
                Some(false) => {}
                None => {
                    next.addresses.extend(door.addresses.intersection(&before.addresses));
                    unprobed.extend(&door.addresses);
                }
            }
        }
    }
    // Traffic has just moved to a site whose first probe of this name is still under way.
    if next.addresses.is_empty() && !before.addresses.is_empty() {
        next.addresses = unprobed;
    }
    next
}

/// `None` until a probe has a result.
fn passes(
    context: &Context<'_>,
    (cluster, site): (&ClusterName, &Site),
    former: &FormerRoute,
    door: &FrontDoor,
) -> Option<bool> {
    let key = (context.id.clone(), cluster.clone(), digest_of_former(&former.route, door));
    let probers = context.probers.around(context.id, (cluster, site), door.is_probed());
    let latest = (probers.flat_map(|(_, clusters)| clusters))
        .filter_map(|prober| context.inputs.observations.fresh(prober, context.inputs.now));
    let results = Vec::from_iter(latest.map(|latest| latest.report.probes.get(&key)));
    if results.is_empty() {
        // With nobody to ask, its own agent's word is enough, as it is for any route.
        return own_report(context, cluster).map(|_| true);
    }
    if results.contains(&Some(&ProbeResult::Pass)) {
        return Some(true);
    }
    results.iter().all(|result| matches!(result, Some(ProbeResult::Fail { .. }))).then_some(false)
}
