//! `app diff` for a ClusterMember or a DNSZone: the fields that would change, and what that means for names and sites.

use outrigger_api::{export, to_member, to_zone};
use outrigger_manifests::Bundle;
use outrigger_model::{ClusterName, Fleet, Member, Zone, ZoneName};
use outrigger_wire::admin::DiffResourceResponse;
use serde_json::Value;
use tonic::Status;

use super::{invalid, object_change};

/// As much as Kubernetes stores of one object.
const MAX_RESOURCE_BYTES: usize = 1536 << 10;
const MAX_EFFECTS: usize = 200;

pub fn diff(fleet: &Fleet, json: &[u8]) -> Result<DiffResourceResponse, Status> {
    if json.len() > MAX_RESOURCE_BYTES {
        return Err(invalid(format!("the resource is over {} KiB", MAX_RESOURCE_BYTES >> 10)));
    }
    let resource: Value = serde_json::from_slice(json).map_err(|_| invalid("the resource is not JSON"))?;
    let (before, after, mut effects) = if resource["kind"] == "DNSZone" {
        let (name, zone) = to_zone(&resource).map_err(invalid)?.without_secrets();
        let before = fleet.dns.zones.get(&name).map(|before| export::zone(&name, before));
        (before, export::zone(&name, &zone), effects_on_names(fleet, &name, zone))
    } else {
        let (name, member) = to_member(&resource).map_err(invalid)?;
        let before = fleet.members.get(&name).map(|before| export::member(&name, before));
        (before, export::member(&name, &member), effects_on_sites(fleet, &name, &member))
    };
    if effects.len() > MAX_EFFECTS {
        let more = effects.split_off(MAX_EFFECTS).len();
        effects.push(format!("and {more} more"));
    }
    let bundle = |resource: Option<Value>| Bundle { objects: Vec::from_iter(resource), ..Bundle::default() };
    let change =
        outrigger_manifests::diff(&bundle(before), &bundle(Some(after)), "").pop().map(object_change);
    Ok(DiffResourceResponse { change, effects })
}

fn effects_on_names(fleet: &Fleet, name: &ZoneName, zone: Zone) -> Vec<String> {
    if let Some((holder, _)) =
        fleet.dns.zones.iter().find(|(other, held)| *other != name && held.domain == zone.domain)
    {
        return vec![format!("it would be refused: DNSZone {holder} has that domain")];
    }
    let (domain, mut edited) = (zone.domain.clone(), fleet.clone());
    edited.dns.zones.insert(name.clone(), zone);
    let effects = fleet.dns.hostnames.iter().filter_map(|(hostname, id)| {
        let is_served =
            |fleet: &Fleet| fleet.zone_of(hostname).is_some() && fleet.denier_of(id, hostname).is_none();
        let left =
            fleet.named_zone_of(hostname).filter(|(held, _)| *held == name && !hostname.is_within(&domain));
        let effect = match (is_served(fleet), is_served(&edited)) {
            _ if let Some((_, old)) = left => {
                format!(
                    "would be outside the domain, so the edit would wait for `outrigger dns release {}`",
                    old.domain
                )
            }
            (true, false) => "would lose its grant, and be served for up to a day more".to_owned(),
            (false, true) => "would be served".to_owned(),
            _ => return None,
        };
        Some(format!("{hostname}, of {id}, {effect}"))
    });
    effects.collect()
}

fn effects_on_sites(fleet: &Fleet, cluster: &ClusterName, member: &Member) -> Vec<String> {
    let Some(before) = fleet.members.get(cluster) else { return Vec::new() };
    let mut effects = Vec::new();
    for (id, app) in &fleet.apps {
        let Some(site) = app.plan.sites.get(cluster) else { continue };
        if app.selects(cluster, before) && !app.selects(cluster, member) {
            effects.push(format!("{id} would leave {cluster}, once it has been replaced elsewhere"));
        }
        if before.trusts(id) && !member.trusts(id) {
            effects.push(format!("{id} would no longer be trusted in {cluster}"));
        }
        let is_dropped =
            |address: &String| before.addresses.contains(address) && !member.addresses.contains(address);
        for (hostname, door) in site.front_doors.iter() {
            if let Some(address) = door.addresses.iter().map(ToString::to_string).find(is_dropped) {
                effects.push(format!("{hostname}, of {id}, would lose its front door at {address}"));
            }
        }
    }
    effects
}
