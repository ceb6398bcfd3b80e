//! `source promote`: how this hub's source differs from the fleet, and making it the primary one.

use std::{collections::BTreeMap, time::Duration};

use outrigger_model::{Declaration, Fleet, Subject};
use outrigger_source::Survey;
use outrigger_state::{AdminChange, would_change};
use outrigger_wire::{Identity, admin::*};
use tonic::Status;

use super::{events::name_sources, write::Write};
use crate::{hub::Hub, intake::identify, seal::Seal};

const SURVEY_DEADLINE: Duration = Duration::from_secs(120);

pub async fn promote(
    hub: &Hub,
    user: Identity,
    request: PromoteSourceRequest,
) -> Result<PromoteSourceResponse, Status> {
    let write = Write::new(user, request.request_id, request.reason)?;
    hub.group()?;
    let unable = |cause: String| Status::failed_precondition(format!("hub {} {cause}", hub.identity.name));
    let source = hub.settings.source.as_ref();
    let source = source
        .ok_or_else(|| unable("reads no source; run it with --source-kubernetes or --source-dir".into()))?;
    let survey = tokio::time::timeout(SURVEY_DEADLINE, source.survey()).await;
    let survey = survey.map_err(anyhow::Error::from).flatten();
    let Survey { id, resources } =
        survey.map_err(|error| unable(format!("cannot read its source: {error:#}")))?;
    let differences = compare(&hub.view(), &hub.seal(), resources);
    hub.source_readers.record(&hub.identity.name, &id.0);
    let receipt = match request.dry_run {
        true => None,
        false => {
            Some(write.change_control_plane(hub, |_| Ok(Some(AdminChange::PromoteSource(id.clone())))).await?)
        }
    };
    let receipt = receipt.map(|receipt| Receipt { events: name_sources(hub, receipt.events), ..receipt });
    Ok(PromoteSourceResponse { receipt, source: id.0, differences })
}

fn compare(
    fleet: &Fleet,
    seal: &Seal,
    resources: BTreeMap<Subject, Result<Declaration<Vec<u8>>, String>>,
) -> Vec<SourceDifference> {
    let members = fleet.members.keys().map(Subject::member);
    let zones = fleet.dns.zones.keys().map(|name| Subject::new("DNSZone", name));
    let held = members.chain(zones).chain(fleet.apps.keys().map(Subject::app));
    let mut changes =
        BTreeMap::from_iter(held.map(|subject| (subject, ("Missing", "it stays as it is".to_owned()))));
    for (subject, wanted) in resources {
        let is_held = changes.remove(&subject).is_some();
        let change = match wanted {
            Err(cause) => Some(("Invalid", cause)),
            Ok(_) if !is_held => Some(("Create", String::new())),
            Ok(declaration) => what_changes(fleet, seal, declaration).map(|what| ("Update", what.to_owned())),
        };
        changes.extend(change.map(|change| (subject, change)));
    }
    let differences = changes.into_iter().map(|(subject, (change, detail))| SourceDifference {
        subject: subject.0,
        change: change.to_owned(),
        detail,
    });
    differences.collect()
}

fn what_changes(fleet: &Fleet, seal: &Seal, declaration: Declaration<Vec<u8>>) -> Option<&'static str> {
    let (mut declaration, _) = identify(fleet, seal, declaration);
    match &mut declaration {
        Declaration::PutApp { id, origin, spec, objects } => {
            let app = fleet.apps.get(id)?;
            if app.revision != objects.id {
                return Some("its objects differ, so a new revision will roll out");
            }
            origin.clone_from(&app.origin);
            // These two are not part of the resource.
            spec.apply_policy.is_restricted = app.spec.apply_policy.is_restricted;
            spec.apply_policy.prune_delay = app.spec.apply_policy.prune_delay;
        }
        Declaration::PutZone { name, zone } => drop(seal.seal_secrets(zone, fleet.dns.zones.get(name))),
        _ => {}
    }
    would_change(fleet, &declaration).then_some("its spec differs, or is declared afresh")
}
