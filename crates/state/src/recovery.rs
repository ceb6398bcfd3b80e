//! From a backup to the first state of a new incarnation, and from there to the present, by the agents' word.

use std::sync::Arc;

use outrigger_model::{
    App, Claim, ClusterName, Epoch, EventKind, FeatureLevel, Fleet, FormerTtl, Health, Hold, HoldKind,
    Issued, LastKnownApp, LastKnownState, LifecyclePlan, Note, Plan, Recovery, Retained, RouteEdits,
    Security, Site, Sizing, WallTime, joined, listed,
};

use crate::{
    access::{remove_user, shut_out_again},
    routes,
    trail::Trail,
};

/// Fencing tokens and hooks' epochs are log indexes, so the new log begins above any that the old can have
/// reached since its backup. Incarnations count seconds, and no fleet averages this many commits in one.
const INDEXES_A_SECOND: u64 = 1000;
const ACTOR: &str = "restore";

/// `founding` has the new hubs and incarnation, and the backup's checksum. Every founder gets the same result.
pub fn restored(backup: Fleet, founding: &Fleet) -> Fleet {
    let incarnation = founding.epoch.incarnation;
    let elapsed = incarnation.saturating_sub(backup.epoch.incarnation);
    let index = backup.epoch.index.saturating_add(elapsed.saturating_mul(INDEXES_A_SECOND));
    let time = WallTime(incarnation.saturating_mul(1000));
    let message = format!("restored from a backup of epoch {}", backup.epoch);
    // Hubs that were still waiting knew no more than their own backup.
    let backup_epoch = backup.recovery.as_ref().map_or(backup.epoch, |earlier| earlier.backup_epoch);
    let mut fleet = Fleet {
        epoch: Epoch { incarnation, index },
        hubs: founding.hubs.clone(),
        absent_hubs: Default::default(),
        restored_from: founding.restored_from.clone(),
        recovery: Some(Arc::new(Recovery { backup_epoch, ..Recovery::default() })),

        // A token that is unspent here may have been spent since.
        security: Security { tokens: Default::default(), trust: None, ..backup.security },
        ..backup
    };
    Arc::make_mut(&mut fleet.security.access).is_closed = false;
    // Whatever was under way has ended since, one way or another.
    fleet.apps.retain(|_, app| app.claim != Claim::Deleted);
    fleet.index_apps();
    for app in fleet.apps.values_mut().map(Arc::make_mut) {
        (app.claim, app.order, app.plan.is_settling) = (Claim::Unclaimed, None, false);
        (app.plan.lifecycle.restore, app.plan.shift, app.plan.lifecycle.hooks) =
            (None, None, Default::default());
    }
    fleet.holds.retain(|hold| !matches!(hold.kind, HoldKind::Excuse(_) | HoldKind::Freeze(None)));
    for hold in fleet.holds.iter_mut().map(Arc::make_mut) {
        if let HoldKind::Drain { place, .. } = &hold.kind {
            hold.kind = HoldKind::Cordon(place.clone());
        }
    }
    let issued = Issued { id: index, actor: ACTOR.to_owned(), time, reason: message.clone() };
    fleet.holds.push(Arc::new(Hold { kind: HoldKind::Freeze(None), issued }));
    let note = Note::new(EventKind::Restored, format!("{message}; all apps are frozen")).order(index);
    Trail { time, actor: ACTOR.to_owned(), request_id: None }.append(&mut fleet, vec![note]);
    fleet
}

pub fn record_last_known_state(
    fleet: &mut Fleet,
    cluster: ClusterName,
    last_known_state: LastKnownState,
) -> Option<Note> {
    fleet.recovery.as_ref()?;
    let levels = last_known_state.last_known_apps.values().map(|last_known| last_known.feature_level);
    fleet.feature_level = levels.fold(fleet.feature_level, Ord::max);
    let mut shut_out = Vec::new();
    if !last_known_state.revoked.is_empty() {
        fleet.feature_level = fleet.feature_level.max(FeatureLevel::KEEPS_DATA);
        shut_out = shut_out_again(fleet, &last_known_state.revoked);
    }
    let recovery = Arc::make_mut(fleet.recovery.as_mut()?);
    recovery.last_known_states.entry(cluster).or_insert(Arc::new(last_known_state));
    if let Some(source) = recovery.source().filter(|_| !recovery.has_chosen_source) {
        fleet.source = Some(source.clone());
    }
    (!shut_out.is_empty()).then(|| {
        Note::new(EventKind::Revoked, format!("shut out again after the restore: {}", listed(&shut_out)))
    })
}

pub fn resume(fleet: &mut Fleet, issued: &Issued) -> Option<Note> {
    let missing = fleet.recovery_waits_for();
    let recovery = fleet.recovery.take()?;
    let last_known_apps = recovery.last_known_apps();
    let has_let_go =
        |cluster: &ClusterName| recovery.later_last_known_states().any(|(witness, _)| witness == cluster);
    let is_frozen = fleet.holds.iter().any(|hold| hold.kind == HoldKind::Freeze(None));
    for (id, last_known) in last_known_apps.iter().filter(|(id, _)| !fleet.apps.contains_key(**id)) {
        let state = Arc::new((*last_known).clone());
        let backups = fleet.retained.remove(*id).map(|retained| retained.backups).unwrap_or_default();
        if last_known.has_left {
            fleet.undeclared.remove(*id);
            fleet.retained.insert((*id).clone(), Retained { state, backups });
        } else {
            fleet.undeclared.insert((*id).clone(), state);
        }
    }
    let keeps_data = fleet.keeps_data();
    // Each order needs an id of its own, and this log has skipped those that follow the backup.
    let mut order_ids = recovery.backup_epoch.index + 1..;
    for (id, app) in &mut fleet.apps {
        let order_id = order_ids.next().unwrap_or_default();
        let app = Arc::make_mut(app);
        app.overrule_suspension(None);
        let is_outdated = match last_known_apps.get(id) {
            Some(last_known) if last_known.has_left => {
                let backups = std::mem::take(&mut app.plan.lifecycle.backups);
                app.plan = Retained { state: Arc::new((*last_known).clone()), backups }.plan();
                true
            }
            Some(last_known) => {
                restore_app(app, last_known, issued.id);
                keep_placement(app, last_known, is_frozen);
                fleet.holds.retain(|hold| !matches!(&hold.kind, HoldKind::Rollback { app, .. } if app == id));
                let rollback =
                    last_known.rolled_back_to.clone().filter(|_| last_known.declared == app.revision);
                let hold = |to| Hold {
                    kind: HoldKind::Rollback { app: id.clone(), to },
                    issued: Issued { id: order_id, ..issued.clone() },
                };
                fleet.holds.extend(rollback.map(hold).map(Arc::new));
                fleet
                    .holds
                    .retain(|hold| !(hold.kind.stands_in_for_an_edit() && hold.kind.app() == Some(id)));
                let own = last_known
                    .holds
                    .iter()
                    .filter(|kind| kind.stands_in_for_an_edit() && kind.app() == Some(id));
                for (kind, order_id) in own.zip(&mut order_ids) {
                    fleet.holds.push(Arc::new(Hold {
                        kind: kind.clone(),
                        issued: Issued { id: order_id, ..issued.clone() },
                    }));
                }
                last_known.declared != app.revision
            }
            // It has been deleted since, and must not be started again unasked.
            None if app.plan.sites.keys().all(has_let_go) => {
                // One with no site yet has only what was retained of it, which the agents need not repeat.
                if !(keeps_data && app.plan.sites.is_empty()) {
                    app.plan = Plan::default();
                }
                true
            }
            None => false,
        };
        // Until the source declares it, which replaces the spec.
        app.spec.apply_policy.is_suspended |= is_outdated && app.claim == Claim::Unclaimed;
        (app.version, app.traffic_changed_at) = (issued.id, issued.id);
    }
    for hold in &fleet.holds {
        if let HoldKind::Suspension { app, is_suspended } = &hold.kind
            && let Some(app) = fleet.apps.get_mut(app)
        {
            Arc::make_mut(app).overrule_suspension(Some(*is_suspended));
        }
    }
    let mut message = "the hubs have taken over from what the agents were last told".to_owned();
    if !missing.is_empty() {
        message += &format!(", though {}", joined(missing, "; "));
    }
    let is_another =
        |name: &&String| recovery.restorer.as_ref().is_some_and(|(restorer, _)| restorer != *name);
    let admins = fleet.security.access.admin_keys.keys().filter(is_another);
    let users = Vec::from_iter(fleet.security.access.users.keys().chain(admins).cloned());
    if keeps_data && recovery.last_known_states.is_empty() && !users.is_empty() {
        for name in &users {
            remove_user(fleet, name);
        }
        message += &format!(
            "; no agent could say who has been shut out since the backup, so add again user {}",
            listed(&users)
        );
    }
    Some(Note::new(EventKind::Resumed, message))
}

/// The backup's would undo the moves that a later one called for.
fn keep_placement(app: &mut App, last_known: &LastKnownApp, is_frozen: bool) {
    let before = std::mem::replace(&mut app.spec.placement, last_known.placement.clone());
    let declared = Some(app.held_placement.take().unwrap_or(before));
    match declared.filter(|declared| app.claim == Claim::Declared && *declared != last_known.placement) {
        Some(declared) if !is_frozen => app.spec.placement = declared,
        declared => app.held_placement = declared,
    }
}

pub fn restore_app(app: &mut App, last_known: &LastKnownApp, index: u64) {
    let LastKnownApp {
        sites, records, rollout, stays_by_order, writer_lease, upgrade, homes, shares, ..
    } = last_known.clone();
    let longer = last_known.longest_ttl.filter(|ttl| Some(*ttl) > app.spec.longest_ttl());
    let former_ttl = longer.map(|ttl| FormerTtl { ttl, lowered_at: index });
    let sites = sites.into_iter().map(|(cluster, told)| {
        // A last known state in format 1 has no front doors.
        let mut front_doors =
            app.plan.sites.get(&cluster).map(|site| site.front_doors.clone()).unwrap_or_default();
        front_doors.extend(told.front_doors);
        let site = Site {
            role: told.role,
            traffic: told.traffic,
            health: if told.is_starting { Health::Starting } else { Health::Unknown },
            shape: told.shape,
            has_replica: told.has_replica,
            front_doors,
            ..Site::new(told.region, told.revision)
        };
        (cluster, site)
    });
    // A deletion runs its course. What the source has under that name is another app, and waits for it.
    if last_known.is_deleted {
        app.claim = Claim::Deleted;
    }
    let (sites, backups) = (sites.collect(), app.plan.lifecycle.backups.clone());
    app.plan = Plan {
        sites,
        records,
        rollout,
        stays_by_order,
        homes,
        data: last_known.data.clone(),
        cron: last_known.cron.clone(),
        sizing: Sizing { shares, ..Sizing::default() },
        lifecycle: LifecyclePlan { writer_lease, upgrade, backups, ..LifecyclePlan::default() },
        edits: RouteEdits {
            former_ttl,
            former_routes: last_known.former_routes.clone(),
            route_edit: last_known.route_edit.clone(),
        },
        ..Plan::default()
    };
    routes::mark_sites(app);
}
