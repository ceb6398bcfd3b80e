//! Which revision a site is to run.

use outrigger_model::{App, AppId, Fleet, Hook, RevisionId, Stage, Upgrade};

/// What a new site runs, and what a failover relies on. The hubs hold it, unless [`Fleet::no_usable_revision`]
/// says why no site can start.
pub fn starting_revision<'a>(fleet: &'a Fleet, id: &AppId, app: &'a App) -> &'a RevisionId {
    let known_good = known_good_revision(fleet, id, app);
    if fleet.holds_revision(known_good) {
        return known_good;
    }
    fleet.substitute_revision(app).unwrap_or(known_good)
}

/// The last revision that is known to work. Restored hubs may not hold it.
pub fn known_good_revision<'a>(fleet: &'a Fleet, id: &AppId, app: &'a App) -> &'a RevisionId {
    let serving = || app.plan.published().next().map(|(_, site)| &site.revision);
    let (rollout, target) = (&app.plan.rollout, target_revision(fleet, id, app));
    // Or an app that is down during each update would be replaced by its old revision for ever.
    let has_passed =
        rollout.has_passed && rollout.target.as_ref() == Some(target) && !rollout.is_halted(target);
    rollout.last_good().or_else(serving).filter(|_| !has_passed).unwrap_or(target)
}

/// An app's first revision needs none, and nor does one that has run before.
pub fn needs_migration(app: &App, revision: &RevisionId) -> bool {
    let rollout = &app.plan.rollout;
    let is_migrated = |upgrade: &Upgrade| upgrade.revision == *revision && upgrade.stage == Stage::RollOut;
    app.spec.hooks.contains_key(&Hook::Migrate)
        && app.plan.published().next().is_some()
        && rollout.target.as_ref() != Some(revision)
        && !rollout.history.contains(revision)
        && !app.plan.lifecycle.upgrade.as_ref().is_some_and(is_migrated)
}

/// What the sites are brought to. No site takes a revision before its migration has passed. One that
/// was still on its way is given up, since it may be what keeps the hooks from passing.
pub fn target_revision<'a>(fleet: &'a Fleet, id: &AppId, app: &'a App) -> &'a RevisionId {
    once_migrated(app, fleet.target_of(id, app))
}

/// `wanted`, or the revision before it until its migration has passed.
pub fn once_migrated<'a>(app: &'a App, wanted: &'a RevisionId) -> &'a RevisionId {
    let rollout = &app.plan.rollout;
    rollout.last_good().or(rollout.target.as_ref()).filter(|_| needs_migration(app, wanted)).unwrap_or(wanted)
}
