//! Takes apps out of the fleet, and drops the revisions that nothing refers to any more.

use std::{collections::HashSet, sync::Arc};

use outrigger_model::{App, AppId, Claim, EventKind, Fleet, HoldKind, Note, RevisionId};

pub fn finish_deletion(fleet: &mut Fleet, id: &AppId) -> Option<Note> {
    fleet.apps.get(id).filter(|app| app.claim == Claim::Deleted && app.plan.sites.is_empty())?;
    drop_app(fleet, id);
    Some(Note::new(EventKind::Deleted, "its last site is gone").app(id))
}

/// Takes the app's own holds along, or they would hold a later app of the same name.
pub fn drop_app(fleet: &mut Fleet, id: &AppId) {
    take_app(fleet, id);
    fleet.holds.retain(|hold| hold.kind.app() != Some(id));
}

pub fn take_app(fleet: &mut Fleet, id: &AppId) -> Option<Arc<App>> {
    let app = fleet.apps.remove(id)?;
    app.spec.routes.iter().for_each(|route| drop(fleet.hostnames.remove(&route.hostname)));
    Some(app)
}

/// It looks at every app, so call it only when one has let go of a revision.
pub fn drop_unused_revisions(fleet: &mut Fleet) {
    let restored = fleet.holds.iter().filter_map(|hold| match &hold.kind {
        HoldKind::Rollback { to, .. } => Some(to),
        _ => None,
    });
    let used: HashSet<_> = fleet.apps.values().flat_map(|app| revisions_of(app)).chain(restored).collect();
    fleet.revisions.retain(|id, _| used.contains(id));
    fleet.footprints.retain(|id, _| used.contains(id));
}

pub fn revisions_of(app: &App) -> impl Iterator<Item = &RevisionId> {
    app.plan
        .sites
        .values()
        .map(|site| &site.revision)
        .chain([&app.revision])
        .chain(&app.plan.rollout.history)
        .chain(&app.plan.rollout.target)
}
