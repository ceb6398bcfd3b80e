//! `keeps-data`: the client never finds less than it wrote, beyond what the app has declared or a person has accepted.

use outrigger_model::{App, Fleet, Health, HoldKind, Hook, Link};

use super::{fail, moves::STALENESS};
use crate::{
    clock::{SECOND, Time, at_most, millis},
    counts::Count,
    data::Writes,
    env::Env,
    layout::Storage,
    writer::APP,
};

#[derive(Default)]
pub struct Ledger {
    /// All that the client has been told is stored.
    written: Writes,
    /// Those that a site took after the hubs had found it lost. The docs put no limit on their loss.
    unwatched: Writes,
    /// Since the client last found its site well: the hubs have found it lost; a person has accepted a loss.
    site_was_lost: bool,
    loss_was_accepted: bool,
}

fn is_lost(env: &Env, fleet: &Fleet, app: &App, cluster: usize) -> bool {
    let name = &env.truth.layout.clusters[cluster];
    app.plan.sites.get(name).is_none_or(|site| {
        site.has_failed() || (site.health == Health::Starting && fleet.link(name) != Link::Reporting)
    })
}

fn accepts_loss(fleet: &Fleet, app: &App) -> bool {
    app.order.as_ref().is_some_and(|order| order.accepts_data_loss)
        || fleet.holds.iter().any(|hold| matches!(hold.kind, HoldKind::Drain { accepts_data_loss: true, .. }))
}

pub fn note_change(env: &mut Env, after: &Fleet) {
    let Some(app) = after.apps.get(&env.truth.layout.apps[APP]) else { return };
    let Some(cluster) = env.truth.data.last_reached else { return };
    // The successor of a move may be lost too, before the client has reached it.
    let successor = app
        .plan
        .lifecycle
        .writer_lease
        .as_ref()
        .map_or(cluster, |writer| env.truth.layout.cluster(&writer.cluster));
    let has_sites = !app.plan.sites.is_empty();
    env.judge.data.site_was_lost |=
        has_sites && [cluster, successor].iter().any(|at| is_lost(env, after, app, *at));
    env.judge.data.loss_was_accepted |= accepts_loss(after, app);
}

/// Call it just before the client writes to the cluster.
pub fn check_data(env: &mut Env, cluster: usize) {
    let fleet = env.judge.fleet.clone();
    let (id, name) = (&env.truth.layout.apps[APP], &env.truth.layout.clusters[cluster]);
    let Some(app) = fleet.apps.get(id) else { return };
    let held = env.truth.clusters[cluster].volume.writes;
    let missing = env.judge.data.written.without(held);
    if missing != Writes::default() {
        let watched = missing.without(env.judge.data.unwatched);
        let span = watched
            .seconds()
            .next_back()
            .zip(watched.seconds().next())
            .map_or(0, |(last, first)| last - first);
        if env.judge.data.loss_was_accepted {
            env.counts.note(Count::AcceptedLoss);
        } else if declared_limit(env, app).is_some_and(|limit| span * SECOND <= limit) {
            env.counts.note(Count::DeclaredLoss);
        } else {
            let lost = missing.seconds().count();
            return fail(
                env,
                "keeps-data",
                format!("{id} serves from {name}, which lacks {lost} writes over {span} s"),
            );
        }
    } else if env.truth.data.last_reached.is_some_and(|last| last != cluster) {
        env.counts.note(Count::LosslessMove);
    }

    let is_writing = app.plan.lifecycle.writer_lease.as_ref().is_none_or(|writer| writer.may_write());
    let is_seen_serving = app.plan.sites.get(name).is_some_and(|site| {
        matches!(site.health, Health::Healthy | Health::Unobserved | Health::Starting)
            && !is_lost(env, &fleet, app, cluster)
    });
    let ledger = &mut env.judge.data;
    // Writes that were lost earlier and have turned up again are not owed.
    ledger.written = ledger.written.without(missing);
    ledger.written.add(env.now / SECOND);
    if is_writing && is_seen_serving {
        ledger.site_was_lost = false;
        // Restored hubs learn only from the agents of a move that was ordered after their backup.
        let may_have_moved = ledger.loss_was_accepted && fleet.recovery.is_some();
        ledger.loss_was_accepted = may_have_moved || accepts_loss(&fleet, app);
    } else {
        ledger.unwatched.add(env.now / SECOND);
    }
}

/// The span of writes that this move may have lost, by the docs. `None` if it may have lost none.
fn declared_limit(env: &Env, app: &App) -> Option<Time> {
    let spec = &app.spec;
    // Replication with no single writer goes on after the move, so a planned one too finds the copy as last measured.
    let is_replicated = env.truth.layout.storage == Storage::Replicated;
    if !env.judge.data.site_was_lost && !is_replicated {
        return None;
    }
    let has_replicas = is_replicated || spec.single_writer.is_some_and(|writer| writer.has_replicas);
    let by_replica = match spec.hooks.contains_key(&Hook::Lag) {
        true => millis(spec.max_lag() + spec.lag_answer_lifetime()),
        false => Time::MAX / 2,
    };
    let by_backup = spec.hooks.contains_key(&Hook::Restore).then(|| millis(spec.max_backup_age()));
    let limit = has_replicas.then_some(by_replica).max(by_backup)?;
    Some(limit + at_most(STALENESS))
}
