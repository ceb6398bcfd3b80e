//! What keeps a zone or a member in the fleet when its resource is deleted or edited by mistake. Pure.

use outrigger_api::Kind;
use outrigger_model::{ClusterName, Fleet, Hostname, ZoneName, listed};
use serde_json::Value;

use crate::{key::Key, rules::Declaration};

const RELEASE_ANNOTATION: &str = "outrigger.dev/release";
/// How many of the names or apps that hold something a message gives.
const MAX_NAMED: usize = 3;
const WAS_DELETED: &str = "it was deleted";

/// Whether a person has said that the resource may go although it is in use.
pub fn is_released(resource: &Value) -> bool {
    resource["metadata"]["annotations"][RELEASE_ANNOTATION].as_str().is_some_and(|value| value != "false")
}

/// Whether the fleet has it on record that the resource was deleted, and stays for now.
pub fn is_deletion_waiting(fleet: &Fleet, key: &Key) -> bool {
    fleet.refusals.get(&key.subject()).is_some_and(|cause| cause.starts_with(WAS_DELETED))
}

/// Why a resource that was deleted stays in the fleet, if it does.
pub fn why_deletion_waits(fleet: &Fleet, key: &Key) -> Option<String> {
    match key.kind {
        Kind::GlobalApp => None,
        Kind::DNSZone => {
            let name = key.name.parse().ok()?;
            let (domain, names) = (&fleet.dns.zones.get(&name)?.domain, some_of(names_in(fleet, &name))?);
            Some(format!(
                "{WAS_DELETED}, and goes on serving {names}; remove those routes, or run `outrigger dns release {domain}`"
            ))
        }
        Kind::ClusterMember => {
            let cluster: ClusterName =
                key.name.parse().ok().filter(|name| fleet.members.contains_key(name))?;
            let apps = fleet.apps.iter().filter(|(_, app)| app.plan.sites.contains_key(&cluster));
            let apps = some_of(apps.map(|(id, _)| id))?;
            Some(format!(
                "{WAS_DELETED}, and stays a member while it has sites of {apps}; run `outrigger cluster drain {cluster}`, \
                 or to leave them running unmanaged, annotate it with {RELEASE_ANNOTATION}=true"
            ))
        }
    }
}

/// Why an edit of a zone's domain is not taken, if it is not.
pub fn why_edit_waits(fleet: &Fleet, declaration: &Declaration) -> Option<String> {
    let Declaration::PutZone { name, zone } = declaration else { return None };
    let domain = &fleet.dns.zones.get(name).filter(|held| held.domain != zone.domain)?.domain;
    let names = some_of(names_in(fleet, name).filter(|hostname| !hostname.is_within(&zone.domain)))?;
    Some(format!(
        "spec.domain: {} does not cover {names}, so it goes on serving {domain}; put that back, remove those routes, \
         or run `outrigger dns release {domain}`",
        zone.domain
    ))
}

fn names_in<'a>(fleet: &'a Fleet, zone: &'a ZoneName) -> impl Iterator<Item = &'a Hostname> {
    let former = fleet
        .apps
        .values()
        .flat_map(|app| &app.plan.edits.former_routes)
        .map(|former| &former.route.hostname);
    let hostnames =
        fleet.dns.hostnames.keys().chain(former.filter(|name| !fleet.dns.hostnames.contains_key(*name)));
    hostnames.filter(move |hostname| fleet.named_zone_of(hostname).is_some_and(|(name, _)| name == zone))
}

/// It gives no count, so that the message seldom changes.
fn some_of(mut all: impl Iterator<Item = impl std::fmt::Display>) -> Option<String> {
    let first = listed(all.by_ref().take(MAX_NAMED));
    let rest = if all.next().is_some() { " and others" } else { "" };
    (!first.is_empty()).then(|| format!("{first}{rest}"))
}
