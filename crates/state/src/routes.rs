//! What becomes of a route that is edited or dropped, or whose name the zone no longer grants.

use std::{collections::BTreeSet, sync::Arc};

use outrigger_model::{
    App, AppId, EventKind, Fleet, FormerRoute, Health, Hostname, Issued, Note, RevisionId, Route, RouteEdit,
    WallTime,
};

use crate::trail::signed;

/// Of one app. Beyond these, the oldest is released.
const MAX_FORMER_ROUTES: usize = 64;

/// Takes the name out of the plan's records, and goes on serving it. A name with no answer just goes.
fn keep_serving(id: &AppId, app: &mut App, route: Route, now: WallTime, loss: &str) -> Option<Note> {
    let (plan, hostname) = (&mut app.plan, route.hostname.clone());
    let addresses = plan.records.get(&hostname)?.clone();
    if plan.edits.former_routes.iter().any(|former| former.route.hostname == hostname) {
        return None;
    }
    let doors = (plan.sites.iter())
        .filter_map(|(cluster, site)| Some((cluster.clone(), site.front_doors.get(&hostname)?.clone())));
    let former = FormerRoute { route, since: now, front_doors: doors.collect(), addresses };
    plan.edits.former_routes.push(former);
    if plan.edits.former_routes.len() > MAX_FORMER_ROUTES {
        plan.edits.former_routes.remove(0);
    }
    let message = format!(
        "{hostname} has lost its {loss}, and is served for up to a day more; `outrigger dns release {hostname}` ends that"
    );
    Some(Note::new(EventKind::NameUnclaimed, message).app(id))
}

/// `app` has the new spec and revision, and still the plan of `before`.
pub fn follow_edit(fleet: &Fleet, id: &AppId, before: &App, app: &mut App, now: WallTime) -> Vec<Note> {
    let mut notes = Vec::new();
    for route in before.routes_of(None) {
        let hostname = &route.hostname;
        if app.spec.routes.iter().any(|new| new.hostname == *hostname) {
            continue;
        }
        // One that had lost its grant has been a former route since then.
        if fleet.denier_of(id, hostname).is_none() {
            notes.extend(keep_serving(id, app, route.clone(), now, "route"));
        }
        app.plan.records.remove(hostname);
    }
    take_back(before, app);
    hold_back_edits(before, app);
    notes
}

/// A route that is declared again goes on from the answer that its name has kept.
fn take_back(before: &App, app: &mut App) {
    let has_name = |routes: &[Route], former: &FormerRoute| {
        routes.iter().any(|route| route.hostname == former.route.hostname)
    };
    let (routes, plan) = (&app.spec.routes, &mut app.plan);
    let is_back =
        |former: &mut FormerRoute| has_name(routes, former) && !has_name(&before.spec.routes, former);
    for FormerRoute { route, front_doors, addresses, .. } in plan.edits.former_routes.extract_if(.., is_back)
    {
        if addresses.is_empty() {
            continue;
        }
        for (cluster, door) in front_doors.iter() {
            if let Some(site) = plan.sites.get_mut(cluster) {
                site.front_doors.insert(route.hostname.clone(), door.clone());
            }
        }
        plan.records.insert(route.hostname, addresses);
    }
}

/// Sites keep a route that works until its edit has been tried.
fn hold_back_edits(before: &App, app: &mut App) {
    let pending = app.plan.edits.route_edit.take();
    let is_serving =
        before.plan.published().any(|(_, site)| matches!(site.health, Health::Healthy | Health::Unobserved));
    let is_worth_keeping = (is_serving || pending.is_some()) && !app.spec.rollout.all_at_once;
    let is_edited = |old: &&Route| {
        before.plan.records.contains_key(&old.hostname)
            && app.spec.routes.iter().any(|new| new.hostname == old.hostname && !new.is_checked_like(old))
    };
    let earlier = Vec::from_iter(before.routes_of(None).filter(is_edited).cloned());
    let is_new_edit = before.spec.routes != app.spec.routes;
    // The edit that this one replaces may have been why the revision that came with it failed.
    if is_new_edit && pending.as_ref().is_some_and(|edit| edit.revision.as_ref() == Some(&app.revision)) {
        app.plan.retry_rollout();
    }
    if is_worth_keeping && !earlier.is_empty() {
        app.plan.edits.route_edit = match pending {
            Some(pending) if !is_new_edit && before.revision == app.revision => Some(pending),
            pending => Some(Box::new(new_edit(before, app, pending.as_deref(), earlier))),
        };
    }
    mark_sites(app);
}

/// A revision that is proven already gets no trial that the edit could share, so the edit then has its own.
fn new_edit(before: &App, app: &App, pending: Option<&RouteEdit>, earlier: Vec<Route>) -> RouteEdit {
    let mut running = BTreeSet::from_iter(app.plan.sites.values().map(|site| &site.revision));
    let is_unproven = app.plan.rollout.last_good() != Some(&app.revision) && !running.contains(&app.revision);
    let follows_the_edit =
        before.revision != app.revision || pending.is_some_and(|edit| edit.revision.is_some());
    let came_with_it = |revision: &RevisionId| pending.is_some_and(|edit| edit.comes_with(revision));
    let is_tied = came_with_it(&app.revision) || (follows_the_edit && is_unproven);
    running.retain(|revision| **revision != app.revision && came_with_it(revision));
    let (revision, replaced) =
        (is_tied.then(|| app.revision.clone()), running.into_iter().cloned().collect());
    RouteEdit { earlier, revision, replaced, ..RouteEdit::default() }
}

pub fn mark_sites(app: &mut App) {
    let edit = app.plan.edits.route_edit.as_ref();
    for (cluster, site) in &mut app.plan.sites {
        site.has_earlier_routes = edit.is_some_and(|edit| !edit.is_taken_by(cluster, site));
    }
}

/// The names that apps have, and that their zones allow.
pub fn granted(fleet: &Fleet) -> Vec<(Hostname, AppId)> {
    let allowed = fleet.dns.hostnames.iter().filter(|(hostname, id)| fleet.denier_of(id, hostname).is_none());
    allowed.map(|(hostname, id)| (hostname.clone(), id.clone())).collect()
}

/// After an edit of the zones. `before` is what [`granted`] gave until then.
pub fn follow_grants(fleet: &mut Fleet, before: Vec<(Hostname, AppId)>, issued: &Issued) -> Vec<Note> {
    let mut notes = Vec::new();
    for (hostname, id) in before {
        if fleet.denier_of(&id, &hostname).is_none() {
            continue;
        }
        let Some(app) = fleet.apps.get_mut(&id).map(Arc::make_mut) else { continue };
        let Some(route) = app.routes_of(None).find(|route| route.hostname == hostname).cloned() else {
            continue;
        };
        app.version = issued.id;
        notes.extend(keep_serving(&id, app, route, issued.time, "grant"));
    }
    notes
}

/// An app that has lost its grant must not keep the name from one that has it.
pub fn take_from_denied_holder(fleet: &mut Fleet, hostname: &Hostname, index: u64) {
    let Some(holder) = fleet.dns.hostnames.get(hostname).cloned() else { return };
    if let Some(app) = fleet.apps.get_mut(&holder).map(Arc::make_mut) {
        app.spec.routes.retain(|route| route.hostname != *hostname);
        app.plan.records.remove(hostname);
        app.version = index;
    }
}

pub fn release(fleet: &mut Fleet, hostname: &Hostname, issued: &Issued) -> Vec<Note> {
    let is_it = |former: &FormerRoute| former.route.hostname == *hostname;
    let holders = fleet.apps.iter_mut().filter(|(_, app)| app.plan.edits.former_routes.iter().any(is_it));
    let notes = holders.map(|(id, app)| {
        Arc::make_mut(app).plan.edits.former_routes.retain(|former| !is_it(former));
        signed(EventKind::NameReleased, format!("released {hostname}"), issued).app(id)
    });
    notes.collect()
}
