//! `app diff`: accepts an edit into a copy of the fleet, and asks the planner what it would do.

pub mod resource;
mod spec;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use outrigger_api::{Found, MAX_INPUT_BYTES, find_holder, take_objects, to_app};
use outrigger_manifests::{Bundle, ObjectChange};
use outrigger_model::status::{NOT_REPORTED_YET, SUSPENSION};
use outrigger_model::{App, AppId, AppSpec, Declaration, Fleet, Plan, Role, Sealed, WriterRole, listed};
use outrigger_state::{Change, Revision};
use outrigger_wire::admin::{self, DiffAppRequest, DiffAppResponse, Difference};
use serde_json::Value;
use tonic::Status;

use self::spec::{changed_objects, changed_settings};
use super::{
    invalid, parse,
    questions::ask,
    views::{View, text},
};
use crate::{
    commit::command,
    seal::{Seal, gunzip},
};

pub fn diff(view: View, seal: &Seal, request: DiffAppRequest) -> Result<DiffAppResponse, Status> {
    let (id, fleet): (AppId, _) = (parse(&request.app)?, view.fleet.clone());
    let before = fleet.apps.get(&id).map(|app| &**app);
    let sealed = before.and_then(|app| fleet.revisions.get_key_value(&app.revision));
    let old = sealed.map(|(revision, sealed)| seal.open_bundle(revision, sealed)).transpose();
    let old = old.map_err(|error| Status::internal(error.to_string()))?.unwrap_or_default();
    let (spec, new) = read_edit(&id, &request, before, &old).map_err(invalid)?;

    let revision = Revision {
        id: seal.revision_id(&fleet, &id, &new.clone().into_json()),
        objects: Sealed(Arc::default()),
        footprint: Some(Arc::new(new.footprint(id.namespace()))),
    };
    let revision_after = revision.id.to_string();
    let edited = View { fleet: Arc::new(with_edit(&fleet, &id, spec.clone(), revision)?), ..view };
    let plan = ask(&edited, |inputs| outrigger_planner::preview(inputs, &id))?.unwrap_or_default();
    Ok(DiffAppResponse {
        hub: edited.own_name.to_string(),
        current: edited.is_current,
        revision_before: text(before.map(|app| &app.revision)),
        revision_after,
        objects: changed_objects(&id, before.map(|_| old), new).into_iter().map(object_change).collect(),
        settings: before.map(|app| changed_settings(app, &spec)).unwrap_or_default(),
        sites: differences(before.map(|app| sites(&app.plan)), sites(&plan)),
        names: differences(
            before.map(|app| names(&edited, &app.spec, &app.plan)),
            names(&edited, &spec, &plan),
        ),
        waiting: waiting(&spec, &plan),
    })
}

fn read_edit(
    id: &AppId,
    request: &DiffAppRequest,
    app: Option<&App>,
    old: &Bundle,
) -> Result<(AppSpec, Bundle), String> {
    let json = gunzip(&request.resources, MAX_INPUT_BYTES).map_err(|error| format!("resources: {error}"))?;
    let resources: Vec<Value> = serde_json::from_slice(&json).map_err(|_| "resources: not a JSON array")?;
    if request.objects_only {
        let input = Vec::from_iter(resources.into_iter().map(|object| Found::new("resources", object)));
        let objects = take_objects(&input, id.namespace(), &mut Vec::new())?;
        let bundle = Bundle { objects, directions: old.directions.clone() };
        bundle.check(id.namespace()).map_err(|(field, cause)| format!("{field}: {cause}"))?;
        return Ok((app.map(App::declared_spec).unwrap_or_default(), bundle));
    }
    let resource =
        resources.iter().find(|object| object["kind"] == "GlobalApp").ok_or("resources: no GlobalApp")?;
    let draft = to_app(resource).map_err(|invalid| invalid.to_string())?;
    if draft.id != *id {
        return Err(format!("resources: the GlobalApp is {}, not {id}", draft.id));
    }
    let bundle = draft.bundle(|reference| find_holder(&resources, id, reference));
    Ok((draft.spec, bundle.map_err(|invalid| invalid.to_string())?))
}

fn with_edit(fleet: &Fleet, id: &AppId, spec: AppSpec, objects: Revision) -> Result<Fleet, Status> {
    let source =
        fleet.source.clone().ok_or_else(|| Status::failed_precondition("the fleet has no source yet"))?;
    let origin = fleet.apps.get(id).map(|app| app.origin.clone()).unwrap_or_default();
    let change = Change::Declare {
        source,
        declaration: Declaration::PutApp { id: id.clone(), origin, spec, objects },
    };
    let mut edited = fleet.clone();
    outrigger_state::apply(&mut edited, fleet.epoch.index + 1, 0, command("diff", None, change))
        .map_err(|rejection| Status::failed_precondition(format!("it would be refused: {rejection}")))?;
    Ok(edited)
}

fn object_change(ObjectChange { title, change, fields, more_fields }: ObjectChange) -> admin::ObjectChange {
    let fields = fields.into_iter().map(|field| Difference {
        subject: field.path,
        before: field.before,
        after: field.after,
    });
    admin::ObjectChange {
        object: title,
        change: format!("{change:?}"),
        fields: fields.collect(),
        more_fields: more_fields as u32,
    }
}

fn waiting(spec: &AppSpec, plan: &Plan) -> String {
    if spec.apply_policy.is_suspended {
        return format!("it is suspended: {SUSPENSION}");
    }
    // No agent could have reported on a site that exists only in this preview.
    plan.waiting.as_deref().unwrap_or_default().replace(&format!(": {NOT_REPORTED_YET}"), "")
}

type Described = BTreeMap<String, String>;

fn sites(plan: &Plan) -> Described {
    let sites = plan.sites.iter().map(|(cluster, site)| {
        let sizes = site.shape.replicas.iter().map(|(workload, count)| format!(", {workload} at {count}"));
        let writer_role = match site.shape.writer_role {
            _ if plan.lifecycle.writer_lease.as_ref().is_some_and(|writer| writer.cluster == *cluster) => {
                ", as the writer"
            }
            Some(WriterRole::Replicate) => ", as a replica",
            Some(_) => ", stopped",
            None => "",
        };
        (
            cluster.to_string(),
            format!("{} on {}{writer_role}{}", site.role, site.revision.short(), String::from_iter(sizes)),
        )
    });
    sites.collect()
}

/// Where each name leads once the sites that are starting have been verified.
fn names(view: &View, spec: &AppSpec, plan: &Plan) -> Described {
    let mut active = Vec::from_iter(plan.sites.iter().filter(|(_, site)| site.role == Role::Active));
    let entering = active.iter().filter(|(cluster, _)| !plan.is_published(cluster)).count();
    // Those that only serve until then are left out.
    if let outrigger_model::ActiveCount::Exactly(count) = spec.placement.active
        && entering >= count as usize
    {
        active.retain(|(cluster, _)| !plan.is_published(cluster));
    }
    let clusters = listed(active.iter().map(|(cluster, _)| cluster));
    let names = spec.routes.iter().map(|route| {
        let pin = view.pins.0.get(&route.hostname).filter(|pin| pin.is_in_force());
        let answer = match view.fleet.zone_of(&route.hostname) {
            None => "no DNSZone covers it".to_owned(),
            Some(_) if let Some(pin) = pin => format!("pinned to {}", listed(&pin.addresses)),
            Some(_) if clusters.is_empty() => "no cluster".to_owned(),
            Some(_) => format!("{clusters}, TTL {:?}", route.ttl),
        };
        (route.hostname.to_string(), answer)
    });
    let former = plan.edits.former_routes.iter().filter(|former| !former.addresses.is_empty());
    let former = former.map(|former| {
        (
            former.route.hostname.to_string(),
            "no route or grant; served for up to a day, while its front door passes probes".to_owned(),
        )
    });
    former.chain(names).collect()
}

fn differences(before: Option<Described>, after: Described) -> Vec<Difference> {
    let before = before.unwrap_or_default();
    let all = BTreeSet::from_iter(before.keys().chain(after.keys())).into_iter().map(|subject| Difference {
        subject: subject.clone(),
        before: before.get(subject).cloned(),
        after: after.get(subject).cloned(),
    });
    all.filter(|difference| difference.before != difference.after).collect()
}
