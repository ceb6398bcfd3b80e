//! Takes apps out of the fleet, and drops the revisions that nothing refers to any more.

use std::{collections::HashSet, sync::Arc};

use outrigger_model::{
    App, AppId, Bug, Claim, ClusterName, DataRecord, EventKind, Fleet, HoldKind, Note, Retained, RevisionId,
};

pub fn finish_deletion(fleet: &mut Fleet, id: &AppId) -> Option<Note> {
    fleet.apps.get(id).filter(|app| app.claim == Claim::Deleted && app.plan.sites.is_empty())?;
    drop_app(fleet, id);
    Some(Note::new(EventKind::Deleted, "its last site is gone").app(id))
}

/// Takes the app's own holds along, or they would hold a later app of the same name.
pub fn drop_app(fleet: &mut Fleet, id: &AppId) {
    if let Some(app) = take_app(fleet, id)
        && fleet.keeps_data()
        && !Bug::ForgetDataWithTheApp.is_on()
        && let Some(retained) = Retained::of(fleet, id, &app)
    {
        fleet.retained.insert(id.clone(), retained);
    }
    fleet.holds.retain(|hold| hold.kind.app() != Some(id));
}

/// A cluster that joins under a forgotten one's name may have empty disks, so it must not pass for having the data.
pub fn drop_from_records(fleet: &mut Fleet, cluster: &ClusterName) {
    let forget = |data: &mut Option<DataRecord>| {
        if let Some(data) = data {
            data.current.remove(cluster);
            data.replicas.remove(cluster);
            data.previous.take_if(|previous| previous == cluster);
        }
    };
    for app in fleet.apps.values_mut().filter(|app| app.plan.data.is_some()) {
        forget(&mut Arc::make_mut(app).plan.data);
    }
    for retained in fleet.retained.values_mut() {
        forget(&mut Arc::make_mut(&mut retained.state).data);
    }
}

pub fn take_app(fleet: &mut Fleet, id: &AppId) -> Option<Arc<App>> {
    let app = fleet.apps.remove(id)?;
    app.spec.routes.iter().for_each(|route| drop(fleet.dns.hostnames.remove(&route.hostname)));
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
