//! `app export`: the accepted resources, from which a lost source can be made again. It needs no quorum.

use anyhow::Result;
use outrigger_api::export;
use outrigger_manifests::{is_secret, text};
use outrigger_model::access::{Rights, UserRole};
use outrigger_model::{App, AppId, Claim, EventKind, Fleet, PublisherTarget, Secret};
use outrigger_wire::{
    Identity,
    admin::{ExportResourcesRequest, ExportResourcesResponse},
};
use serde_json::Value;
use tonic::Status;

use super::{access::check_reach, internal, optional, views::find};
use crate::{hub::Hub, seal::Seal};

const APPS_A_PAGE: usize = 200;
/// A page ends with the app that takes it past this.
const PAGE_BYTES: usize = 1 << 20;
const MAX_SECRET_BYTES: usize = 4096;

pub fn page(
    hub: &Hub,
    user: &Identity,
    rights: &Rights,
    request: &ExportResourcesRequest,
) -> Result<ExportResourcesResponse, Status> {
    if request.with_secrets && !rights.reach(UserRole::Admin) {
        return Err(Status::permission_denied("only an admin may export Secrets"));
    }
    let (fleet, seal) = (hub.view(), hub.seal());
    let (only, after): (Option<AppId>, Option<AppId>) =
        (optional(&request.app)?, optional(&request.page_token)?);
    if let Some(id) = &only {
        check_reach(rights, Some(id))?;
        find(&fleet, id)?;
    }
    let mut objects = Vec::new();
    if only.is_none() && after.is_none() && rights.covers_fleet() {
        objects = members_and_zones(&fleet, &seal).map_err(internal)?;
    }
    let wanted = fleet.apps.iter().filter(|(id, app)| {
        let is_meant = only.as_ref().is_none_or(|only| only == *id) && Some(*id) > after.as_ref();
        is_meant && rights.covers(id) && app.claim != Claim::Deleted
    });
    let (mut bytes, mut next_page_token) = (0, String::new());
    for (count, (id, app)) in (1..).zip(wanted) {
        let of_app = global_app(&fleet, &seal, id, app)
            .map_err(|error| Status::failed_precondition(format!("{id}: {error:#}")))?;
        bytes += of_app.iter().map(|object| object.to_string().len()).sum::<usize>();
        objects.extend(of_app);
        if count == APPS_A_PAGE || bytes > PAGE_BYTES {
            next_page_token = id.to_string();
            break;
        }
    }
    if request.with_secrets {
        let what = match (only, after) {
            (Some(id), _) => id.to_string(),
            (None, Some(id)) => format!("the resources after {id}"),
            (None, None) => "all resources".to_owned(),
        };
        hub.record_event(user, EventKind::Exported, format!("exported {what}, with Secrets"));
    }
    let name = |secret: Value| {
        format!("{}/{}", text(&secret["metadata"]["namespace"]), text(&secret["metadata"]["name"]))
    };
    let withheld_secrets =
        objects.extract_if(.., |object| is_secret(object) && !request.with_secrets).map(name).collect();
    Ok(ExportResourcesResponse {
        resources: serde_json::to_vec(&objects).map_err(internal)?,
        withheld_secrets,
        next_page_token,
    })
}

fn members_and_zones(fleet: &Fleet, seal: &Seal) -> Result<Vec<Value>> {
    let mut objects = Vec::from_iter(fleet.members.iter().map(|(name, member)| export::member(name, member)));
    for (name, zone) in &fleet.dns.zones {
        for publisher in &zone.publishers {
            if let PublisherTarget::Rfc2136 { secret: Secret::Sealed { id, bytes }, .. } = &publisher.target {
                objects.push(export::publisher_secret(
                    name,
                    publisher,
                    &seal.open_plain(id, bytes, MAX_SECRET_BYTES)?,
                ));
            }
        }
        objects.push(export::zone(name, zone));
    }
    Ok(objects)
}

fn global_app(fleet: &Fleet, seal: &Seal, id: &AppId, app: &App) -> Result<Vec<Value>> {
    let Some(sealed) = fleet.revisions.get(&app.revision) else {
        anyhow::bail!("the restored hubs do not hold revision {}", app.revision.short())
    };
    export::global_app(id, &app.declared_spec(), seal.open_bundle(&app.revision, sealed)?)
        .map_err(anyhow::Error::msg)
}
