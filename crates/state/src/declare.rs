//! Accepts what the source declares.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use outrigger_model::{
    App, AppId, AppSpec, Bug, Claim, Declaration, EventKind, Fleet, FormerTtl, HoldKind, Hostname, Issued,
    MAX_WAITING_BACKUPS, Note, Origin, Plan, RevisionId, SourceId, Subject, Zone, ZoneName, denial,
};

use crate::{
    Rejection, Revision,
    dns::drop_unused_problems,
    lifecycle,
    removal::{drop_unused_revisions, finish_deletion, revisions_of, take_app},
    routes,
    upgrade::check_unused,
};

/// Beyond these, a refusal still shows in the resource's own status.
const MAX_REFUSALS: usize = 10_000;

pub fn claim_source(fleet: &mut Fleet, source: SourceId) -> Vec<Note> {
    if fleet.source.is_some() {
        return Vec::new();
    }
    let note = Note::new(EventKind::SourceClaimed, format!("resources are read from {}", source.0));
    fleet.source = Some(source);
    vec![note]
}

/// Nothing is deleted: an app that the new source lacks stays, and is found to be unclaimed.
pub fn promote_source(fleet: &mut Fleet, source: SourceId) -> Option<Note> {
    let note = Note::new(EventKind::SourcePromoted, format!("resources are now read from {}", source.0));
    if let Some(recovery) = &mut fleet.recovery {
        Arc::make_mut(recovery).has_chosen_source = true;
    }
    if fleet.source.replace(source) == fleet.source {
        return None;
    }
    fleet.refusals.clear();
    Some(note)
}

/// What [`crate::apply`] would reject, so that a hub need not write it to the log to find out.
pub fn check_declaration(
    fleet: &Fleet,
    source: &SourceId,
    declaration: &Declaration<Revision>,
) -> Result<(), Rejection> {
    if fleet.source.as_ref() != Some(source) || fleet.doubts_its_source() {
        return Err(Rejection::NotTheSource);
    }
    match declaration {
        Declaration::PutZone { name, zone } => {
            match fleet.dns.zones.iter().find(|(other, held)| *other != name && held.domain == zone.domain) {
                Some((holder, _)) => {
                    Err(Rejection::DomainTaken { domain: zone.domain.clone(), holder: holder.clone() })
                }
                None => Ok(()),
            }
        }
        Declaration::PutMember { member, .. } => check_unused(fleet, member.field_above_first_level()),
        Declaration::PutApp { id, origin, spec, .. } => check_app(fleet, id, origin, spec),
        _ => Ok(()),
    }
}

fn check_app(fleet: &Fleet, id: &AppId, origin: &Origin, spec: &AppSpec) -> Result<(), Rejection> {
    check_unused(fleet, spec.field_above_first_level())?;
    let current = fleet.apps.get(id);
    if current.is_some_and(|app| app.claim == Claim::Deleted) {
        return Err(Rejection::StillDeleting(id.clone()));
    }
    // Several hubs may watch one source, and one of them may be behind.
    let is_older = |app: &Arc<App>| app.origin.uid == origin.uid && app.origin.generation > origin.generation;
    if current.is_some_and(|app| is_older(app) && app.claim == Claim::Declared) {
        return Err(Rejection::Stale);
    }
    // Sites that run without a writer lease could not be fenced, and those with one would all start to write.
    if current.is_some_and(|app| app.spec.single_writer.is_some() != spec.single_writer.is_some()) {
        return Err(Rejection::WriterChanged);
    }
    let claims =
        |app: &App, hostname: &Hostname| app.spec.routes.iter().any(|route| route.hostname == *hostname);
    for (route, hostname) in spec.routes.iter().map(|route| &route.hostname).enumerate() {
        if current.is_some_and(|app| claims(app, hostname)) {
            continue;
        }
        if let Some(zone) = fleet.denier_of(id, hostname) {
            return Err(Rejection::NameNotAllowed(denial(route, hostname, zone)));
        }
        let anothers_wildcard = || {
            let holder = holder_of_wildcard(fleet, hostname).filter(|_| fleet.keeps_data());
            holder.filter(|holder| holder.namespace() != id.namespace())
        };
        let may_keep_it =
            |holder: &&AppId| !fleet.keeps_data() || fleet.denier_of(holder, hostname).is_none();
        if let Some(holder) = fleet.dns.hostnames.get(hostname).or_else(anothers_wildcard).filter(may_keep_it)
        {
            return Err(Rejection::HostnameTaken {
                route,
                hostname: hostname.clone(),
                holder: holder.clone(),
            });
        }
    }
    Ok(())
}

/// The app whose wildcard answers for a name that has no route of its own.
fn holder_of_wildcard<'a>(fleet: &'a Fleet, hostname: &Hostname) -> Option<&'a AppId> {
    let name = hostname.as_str();
    let mut wildcards =
        name.match_indices('.').filter_map(|(dot, _)| format!("*{}", &name[dot..]).parse().ok());
    wildcards.find_map(|wildcard: Hostname| fleet.dns.hostnames.get(&wildcard))
}

pub fn would_change(fleet: &Fleet, declaration: &Declaration<Revision>) -> bool {
    let (subject, refusal) = refusal_after(declaration);
    changes_resource(fleet, declaration)
        || subject.is_some_and(|subject| fleet.refusals.get(&subject) != refusal)
}

fn changes_resource(fleet: &Fleet, declaration: &Declaration<Revision>) -> bool {
    let claim = |id| fleet.apps.get(id).map(|app| app.claim);
    match declaration {
        Declaration::PutMember { name, member } => {
            fleet.members.get(name).is_none_or(|held| **held != *member)
        }
        Declaration::DeleteMember { name } => fleet.members.contains_key(name),
        Declaration::PutZone { name, zone } => fleet.dns.zones.get(name) != Some(zone),
        Declaration::DeleteZone { name } => fleet.dns.zones.contains_key(name),
        Declaration::PutApp { id, origin, spec, objects } => fleet.apps.get(id).is_none_or(|app| {
            let declared = &app.declared_spec();
            (&app.origin, declared, &app.revision, app.claim) != (origin, spec, &objects.id, Claim::Declared)
                || (objects.footprint.is_some() && lacks_footprint(fleet, &objects.id))
        }),
        Declaration::DeleteApp { id, uid } => {
            fleet.apps.get(id).is_some_and(|app| app.claim != Claim::Deleted && app.origin.uid == *uid)
        }
        Declaration::UnclaimApp { id } => claim(id) == Some(Claim::Declared),
        Declaration::RequestBackup { id, uid, .. } => fleet.apps.get(id).is_some_and(|app| {
            app.plan.waiting_backups().count() < MAX_WAITING_BACKUPS
                && app.plan.lifecycle.backups.iter().all(|backup| backup.request.as_ref() != Some(uid))
        }),
        Declaration::Refuse { .. } => false,
    }
}

fn lacks_footprint(fleet: &Fleet, revision: &RevisionId) -> bool {
    fleet.footprints.get(revision).is_none_or(|held| fleet.keeps_data() && held.contents.is_none())
}

/// Whose refusal a declaration replaces, and with what.
fn refusal_after(declaration: &Declaration<Revision>) -> (Option<Subject>, Option<&String>) {
    match declaration {
        Declaration::PutMember { name, .. } | Declaration::DeleteMember { name } => {
            (Some(Subject::member(name)), None)
        }
        Declaration::PutZone { name, .. } | Declaration::DeleteZone { name } => {
            (Some(Subject::zone(name)), None)
        }
        Declaration::PutApp { id, .. } | Declaration::DeleteApp { id, .. } => (Some(Subject::app(id)), None),
        Declaration::UnclaimApp { .. } | Declaration::RequestBackup { .. } => (None, None),
        Declaration::Refuse { subject, message } => (Some(subject.clone()), message.as_ref()),
    }
}

pub fn declare(
    fleet: &mut Fleet,
    issued: &Issued,
    source: &SourceId,
    declaration: Declaration<Revision>,
) -> Result<Vec<Note>, Rejection> {
    check_declaration(fleet, source, &declaration)?;
    let mut notes = Vec::new();
    match refusal_after(&declaration) {
        (Some(subject), Some(message)) if fleet.refusals.get(&subject) != Some(message) => {
            notes.push(Note::new(EventKind::Refused, format!("{}: {message}", subject.0)));
            if fleet.refusals.len() < MAX_REFUSALS || fleet.refusals.contains_key(&subject) {
                fleet.refusals.insert(subject, message.clone());
            }
        }
        (Some(subject), None) => drop(fleet.refusals.remove(&subject)),
        _ => {}
    }
    if changes_resource(fleet, &declaration) {
        notes.extend(change_resource(fleet, issued, declaration));
    }
    Ok(notes)
}

fn change_resource(fleet: &mut Fleet, issued: &Issued, declaration: Declaration<Revision>) -> Vec<Note> {
    let index = issued.id;
    let accepted = |subject: Subject| Note::new(EventKind::Accepted, format!("accepted {}", subject.0));
    let deleted = |subject: Subject| Note::new(EventKind::Deleted, format!("deleted {}", subject.0));
    match declaration {
        Declaration::PutMember { name, member } => {
            fleet.members.insert(name.clone(), Arc::new(member));
            // A decision that is on its way may drop or remove the site for what the member was before.
            for app in fleet.apps.values_mut().filter(|app| app.plan.sites.contains_key(&name)) {
                Arc::make_mut(app).version = index;
            }
            vec![accepted(Subject::member(&name)).cluster(&name)]
        }
        Declaration::DeleteMember { name } => {
            fleet.members.remove(&name);
            vec![deleted(Subject::member(&name)).cluster(&name)]
        }
        Declaration::PutZone { name, zone } => {
            let note = accepted(Subject::zone(&name)).zone(&name);
            edit_zones(fleet, issued, note, |zones| drop(zones.insert(name, zone)))
        }
        Declaration::DeleteZone { name } => {
            let note = deleted(Subject::zone(&name)).zone(&name);
            edit_zones(fleet, issued, note, |zones| drop(zones.remove(&name)))
        }
        Declaration::PutApp { id, origin, spec, objects } => {
            let message = format!("accepted revision {}", objects.id.short());
            let mut notes = vec![Note::new(EventKind::Accepted, message).app(&id)];
            notes.extend(put_app(fleet, issued, &id, origin, spec, objects));
            notes
        }
        Declaration::DeleteApp { id, .. } => {
            set_claim(fleet, index, &id, Claim::Deleted);
            let stays = fleet.apps.get(&id).is_some_and(|app| app.spec.outlives_deletion());
            let fate = if stays { "its objects will be left running" } else { "its sites will be removed" };
            let started = Note::new(EventKind::Deleted, format!("deleted in the source; {fate}")).app(&id);
            let finished = finish_deletion(fleet, &id);
            if finished.is_some() {
                drop_unused_revisions(fleet);
            }
            [started].into_iter().chain(finished).collect()
        }
        Declaration::UnclaimApp { id } => {
            let claim = if Bug::UnclaimedIsDeleted.is_on() { Claim::Deleted } else { Claim::Unclaimed };
            set_claim(fleet, index, &id, claim);
            let message = "gone from the source without a deletion, so it keeps running; declare it again, or run `outrigger app forget`";
            vec![Note::new(EventKind::Unclaimed, message).app(&id)]
        }
        Declaration::RequestBackup { id, name, uid } => lifecycle::back_up(
            fleet,
            &id,
            Some(uid),
            &Issued { actor: format!("AppBackup {name}"), ..issued.clone() },
        ),
        Declaration::Refuse { .. } => Vec::new(),
    }
}

fn edit_zones(
    fleet: &mut Fleet,
    issued: &Issued,
    note: Note,
    edit: impl FnOnce(&mut BTreeMap<ZoneName, Zone>),
) -> Vec<Note> {
    let granted = if fleet.keeps_data() { routes::granted(fleet) } else { Vec::new() };
    edit(&mut fleet.dns.zones);
    drop_unused_problems(fleet);
    [note].into_iter().chain(routes::follow_grants(fleet, granted, issued)).collect()
}

fn put_app(
    fleet: &mut Fleet,
    issued: &Issued,
    id: &AppId,
    origin: Origin,
    mut spec: AppSpec,
    revision: Revision,
) -> Vec<Note> {
    let index = issued.id;
    let before = take_app(fleet, id);
    let before = before.as_deref();
    for route in &spec.routes {
        routes::take_from_denied_holder(fleet, &route.hostname, index);
    }
    fleet.dns.hostnames.extend(spec.routes.iter().map(|route| (route.hostname.clone(), id.clone())));
    let mut released = Vec::from_iter(before.iter().map(|app| app.revision.clone()));
    released.extend(fleet.rollback_of(id).map(|(_, to)| to.clone()));
    spec.routes.shrink_to_fit();
    let replaces_a_revision = before.is_some_and(|app| app.revision != revision.id);
    let is_held = |app: &&App| fleet.freeze_of(id).is_some() && app.plan.published().next().is_some();
    let in_effect = before.filter(is_held).map(|app| app.spec.placement.clone());
    let held_placement = (in_effect.filter(|placement| *placement != spec.placement))
        .map(|placement| std::mem::replace(&mut spec.placement, placement));
    let old_ttl = before.and_then(|app| app.spec.longest_ttl());
    let marked_data = before.and_then(|app| app.marked_data).filter(|_| spec.data.is_none());
    let unrestricted =
        before.filter(|_| spec.apply_policy.is_restricted).map(unrestricted_revisions).unwrap_or_default();
    let (order, mut plan, traffic_changed_at) = match before {
        Some(app) => (app.order.clone(), app.plan.clone(), app.traffic_changed_at),
        None => (None, first_plan(fleet, id), 0),
    };
    if let Some(ttl) = old_ttl.filter(|_| spec.longest_ttl() < old_ttl && !plan.records.is_empty()) {
        let ttl = plan.edits.former_ttl.map_or(ttl, |former| former.ttl.max(ttl));
        plan.edits.former_ttl = Some(FormerTtl { ttl, lowered_at: index });
    }
    let claim = Claim::Declared;
    let mut app = App {
        namespace: id.namespace().to_owned(),
        declared_suspension: None,
        origin,
        spec,
        held_placement,
        marked_data,
        unrestricted,
        revision: revision.id.clone(),
        claim,
        order,
        plan,
        version: index,
        traffic_changed_at,
    };
    if !app.spec.apply_policy.is_suspended {
        // The source now agrees with an order to resume.
        fleet.holds.retain(|hold| hold.kind != HoldKind::Suspension { app: id.clone(), is_suspended: false });
    }
    app.overrule_suspension(fleet.suspension_order(id).map(|(_, is_suspended)| is_suspended));
    let mut notes = Vec::new();
    if let Some(before) = before.filter(|_| fleet.keeps_data()) {
        notes = routes::follow_edit(fleet, id, before, &mut app, issued.time);
    }
    // It has been running all along, perhaps with a writer that a fresh placement would not fence.
    if let Some(last_known) = fleet.undeclared.remove(id) {
        crate::recovery::restore_app(&mut app, &last_known, index);
    }
    released.retain(|old| !revisions_of(&app).any(|used| used == old));
    fleet.apps.insert(id.clone(), Arc::new(app));
    if let Some(mut footprint) = revision.footprint {
        // Hubs of the first release drop this field, and all hubs must come to the same state.
        if !fleet.keeps_data() {
            Arc::make_mut(&mut footprint).contents = None;
        }
        // An edit of the spec alone is no new revision, and must not bring the stricter rules.
        if !fleet.is_strict(&revision.id)
            && let Some(contents) = &mut Arc::make_mut(&mut footprint).contents
        {
            contents.predates_upgrade = true;
        }
        fleet.footprints.insert(revision.id.clone(), footprint);
    }
    fleet.revisions.entry(revision.id).or_insert(revision.objects);
    if replaces_a_revision {
        fleet.holds.retain(|hold| !matches!(&hold.kind, HoldKind::Rollback { app, .. } if app == id));
        if !released.is_empty() {
            drop_unused_revisions(fleet);
        }
    }
    notes
}

fn unrestricted_revisions(app: &App) -> BTreeSet<RevisionId> {
    let is_unrestricted =
        |revision: &&RevisionId| !app.spec.apply_policy.is_restricted || app.unrestricted.contains(revision);
    revisions_of(app).filter(is_unrestricted).cloned().collect()
}

/// An app that was in the fleet before goes on from the data and the writer that it left.
fn first_plan(fleet: &mut Fleet, id: &AppId) -> Plan {
    // The map is shared between states, and a mere attempt to remove would copy it.
    let Some(plan) = fleet.retained.get(id).map(|retained| retained.plan()) else { return Plan::default() };
    fleet.retained.remove(id);
    plan
}

fn set_claim(fleet: &mut Fleet, index: u64, id: &AppId, claim: Claim) {
    if let Some(app) = fleet.apps.get_mut(id).map(Arc::make_mut) {
        app.claim = claim;
        app.version = index;
    }
}
