//! Once all is healed, the fleet must come to rest with every app as it was declared.

use std::collections::BTreeSet;

use outrigger_model::{ActiveCount, App, Claim, Failback, Fleet, Health, Hook, Plan, Role};
use outrigger_state::Change;

use super::{fail, forecasts, once, ready};
use crate::{
    admin::is_complete,
    clock::{SECOND, Time},
    env::Env,
    hub::Hub,
    layout::address,
};

/// How long the log must be still. A site that is recovering would have changed by then.
const QUIET: Time = 31 * SECOND;
/// Room for the longest waits in a row: an order's three turns to start, recovery, failback, drain and quiet.
const LIMIT: Time = 300 * SECOND;

pub fn has_settled(env: &mut Env, hubs: &[Option<Hub>], healed: Time) -> bool {
    let is_quiet = env.now >= env.judge.changed_at.max(healed) + QUIET;
    let is_late = env.now > healed + LIMIT;
    if !is_quiet && !is_late {
        return false;
    }
    let converges = check(env).and_then(|()| require(is_quiet, || "the log never comes to rest".into()));
    let outcome = (converges.map_err(|what| ("converges", what)))
        .and_then(|()| once::check_nothing_is_missed(env).map_err(|what| ("once", what)))
        .and_then(|()| forecasts::check_ready_at_rest(env).map_err(|what| (ready::PROMISE, what)));
    match outcome {
        Ok(()) => {
            forecasts::check(env, hubs);
            return true;
        }
        Err((promise, what)) if is_late => fail(env, promise, what),
        Err(_) => {}
    }
    false
}

/// Whether an entry only starts or ends a scheduled backup or a measurement of lag. Those go on in a fleet at rest.
pub fn is_routine(change: &Change, before: &Fleet) -> bool {
    let Change::Decide { connected_hubs, links, decisions, .. } = change else { return false };
    let rest = |plan: &Plan| {
        let mut plan = plan.clone();
        plan.lifecycle.hooks.retain(|hook, _| !matches!(hook, Hook::Lag | Hook::Backup));
        plan.lifecycle.backups.clear();
        plan.data
            .iter_mut()
            .flat_map(|data| data.replicas.values_mut())
            .for_each(|replica| *replica = Default::default());
        plan
    };
    let is_routine = |decision: &outrigger_model::Decision| {
        let Some(app) = before.apps.get(&decision.app) else { return false };
        // A scheduled backup may push an older one of any cause off the list.
        let mut unscheduled =
            decision.plan.lifecycle.backups.iter().filter(|backup| backup.cause != "the schedule");
        // The first good backup after failed ones lets a failover go ahead again.
        let mut plan = decision.plan.clone();
        if plan.readiness.blockers.is_empty() {
            plan.readiness.blockers.clone_from(&app.plan.readiness.blockers);
            if let Some((after, before)) = plan.data.as_mut().zip(app.plan.data.as_ref()) {
                after.failover_loss.clone_from(&before.failover_loss);
            }
        }
        !decision.ends_order
            && unscheduled.all(|backup| app.plan.lifecycle.backups.contains(backup))
            && rest(&app.plan) == rest(&plan)
    };
    connected_hubs.is_empty() && links.is_empty() && decisions.iter().all(is_routine)
}

fn require(holds: bool, otherwise: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise()) }
}

fn check(env: &Env) -> Result<(), String> {
    let (fleet, layout) = (&env.judge.fleet, &env.truth.layout);
    for (name, server) in layout.hubs.iter().zip(&env.judge.servers) {
        let is_current = server.fleet.as_ref().is_some_and(|served| served.epoch >= fleet.epoch);
        require(is_current, || format!("hub {name} does not answer from epoch {}", fleet.epoch))?;
    }
    require(fleet.holds.is_empty() && fleet.absent_hubs.is_empty(), || {
        "a hold stands, or a hub is absent".into()
    })?;
    require(is_complete(fleet, env) && fleet.recovery.is_none(), || {
        "a hub has no vote, or a restore is unfinished".into()
    })?;
    for (at, id) in layout.apps.iter().enumerate() {
        let app = fleet.apps.get(id).ok_or_else(|| format!("{id} is missing"))?;
        check_plan(env, app)
            .and_then(|()| check_sites(env, at, app))
            .map_err(|what| format!("{id} {what}"))?;
    }
    Ok(())
}

fn check_plan(env: &Env, app: &App) -> Result<(), String> {
    let (plan, placement) = (&app.plan, &app.spec.placement);
    require(app.claim == Claim::Declared && app.order.is_none(), || "is being deleted or moved".into())?;
    require(plan.waiting.is_none(), || format!("waits: {:?}", plan.waiting))?;
    let eligible = env.judge.fleet.members.iter().filter(|(name, member)| app.selects(name, member)).count();
    let active = match placement.active {
        ActiveCount::Exactly(count) => count as usize,
        ActiveCount::All => eligible,
    };
    let (published, sites) = (plan.published().count(), plan.sites.len());
    let wanted = eligible.min(active + placement.standby as usize);
    require((published, sites) == (active, wanted), || {
        format!("has {published} of {active} active sites, and {sites} of {wanted} in all")
    })?;
    let is_to_return = app.spec.failover.failback == Failback::Automatic && !plan.stays_by_order;
    require(!is_to_return || plan.is_at_home(), || "has not failed back".into())?;
    let addresses =
        BTreeSet::from_iter(plan.published().map(|(name, _)| address(env.truth.layout.cluster(name))));
    let is_answered =
        app.spec.routes.iter().all(|route| plan.records.get(&route.hostname) == Some(&addresses));
    require(is_answered, || format!("has the records {:?}", plan.records))
}

fn check_sites(env: &Env, at: usize, app: &App) -> Result<(), String> {
    for (cluster, name) in env.truth.layout.clusters.iter().enumerate() {
        let real = &env.truth.clusters[cluster].sites[at];
        let Some(site) = app.plan.sites.get(name) else {
            let is_left = real.workload.is_some() && !env.judge.sites[at][cluster].is_abandoned;
            require(!is_left, || format!("has left a copy behind in {name}"))?;
            continue;
        };
        let is_wanted = matches!(site.role, Role::Active | Role::Standby)
            && env.judge.fleet.members.get(name).is_some_and(|member| app.selects(name, member));
        let is_well = site.health == Health::Healthy && !site.overdue && site.is_converged();
        let runs = (real.serving.is_on || site.is_stopped())
            && real.workload.as_ref().is_some_and(|real| real.revision == app.revision);
        require(is_wanted && is_well && runs, || format!("is not well in {name}: {site:?}"))?;
    }
    Ok(())
}
