//! Updates that leave one of a site's Services with no pod for a while, as `strategy: Recreate` does.

use outrigger_model::{ClusterName, RevisionId, Site};

use crate::{context::Context, demand::Demand, revisions::target_revision};

/// The revision that is on its way to the site, if taking it would leave one of the site's Services with no pod.
pub fn coming_restart<'a>(
    context: &Context<'a>,
    cluster: &ClusterName,
    site: &Site,
) -> Option<&'a RevisionId> {
    let (fleet, app) = (context.inputs.fleet, context.app);
    let next = target_revision(fleet, context.id, app);
    let is_on_its_way =
        site.revision != *next && !app.plan.rollout.is_halted(next) && !context.is_suspended();
    let is_disruptive = || stops_a_backend(context, cluster, site, &site.revision, next);
    (is_on_its_way && fleet.is_strict(next) && is_disruptive()).then_some(next)
}

/// The same, for a revision that waits for its turn at each site.
pub fn disruptive_update<'a>(
    context: &Context<'a>,
    cluster: &ClusterName,
    site: &Site,
) -> Option<&'a RevisionId> {
    coming_restart(context, cluster, site).filter(|next| goes_site_by_site(context, next))
}

/// A retiring site is left on its old revision, and gets the present one as soon as it is wanted again.
pub fn restarts_once_wanted(context: &Context<'_>, cluster: &ClusterName, site: &Site) -> bool {
    coming_restart(context, cluster, site).is_some_and(|next| !goes_site_by_site(context, next))
}

/// A revision that is known to be good, as in a rollback, waits for nothing. Nor does any with `AllAtOnce`.
fn goes_site_by_site(context: &Context<'_>, revision: &RevisionId) -> bool {
    !context.app.spec.rollout.all_at_once && context.app.plan.rollout.last_good() != Some(revision)
}

/// Whether the site has been given such a revision, and has yet to roll it out. Its old pods may still pass a probe.
pub fn is_restarting(context: &Context<'_>, cluster: &ClusterName, site: &Site) -> bool {
    let earlier = site.converged.as_ref().filter(|earlier| **earlier != site.revision);
    context.inputs.fleet.is_strict(&site.revision)
        && earlier.is_some_and(|earlier| stops_a_backend(context, cluster, site, earlier, &site.revision))
}

/// Whether a change of revision leaves one of the site's Services with no pod for a while.
pub fn stops_a_backend(
    context: &Context<'_>,
    cluster: &ClusterName,
    site: &Site,
    from: &RevisionId,
    to: &RevisionId,
) -> bool {
    let fleet = context.inputs.fleet;
    let backends = |revision: &RevisionId| Some(&fleet.footprints.get(revision)?.contents.as_ref()?.backends);
    let running = Demand::of_site(fleet, cluster, site);
    let mut templates = backends(to).into_iter().flatten();
    !context.app.spec.routes.is_empty()
        && templates.any(|(name, template)| {
            let before = backends(from).and_then(|backends| backends.get(name));
            let restarts = before.is_none_or(|before| before.digest != template.digest);
            let replicas = running.parts.get(name.as_str()).map_or(0, |part| part.replicas);
            restarts && template.update.stops_all_of(replicas)
        })
}
