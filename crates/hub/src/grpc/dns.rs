//! The admin calls about zones, DNS replicas and publishers.

use outrigger_hub_core::TableBuilder;
use outrigger_model::access::{Rights, UserRole};
use outrigger_model::{Control, Declaration, Fleet, HoldKind, PublisherTarget, Replica, Subject};
use outrigger_state::Change;
use outrigger_wire::{FILE_LIFETIME, Identity, admin::*, check_address};
use tonic::Status;

use super::{
    access::check_reach,
    controls::{checked, give, hold},
    internal, invalid, parse, sign,
    views::View,
    write::Write,
};
use crate::hub::Hub;

pub fn describe(hub: &Hub, view: View, with_publication: bool) -> Result<GetDnsResponse, Status> {
    let fleet = &view.fleet;
    let follower = |name: String, kind: &str, address: &str| DnsFollower {
        kind: kind.to_owned(),
        address: address.to_owned(),
        confirmed_index: view
            .live
            .confirmations
            .by_outputs
            .get(&name)
            .map_or(0, |confirmed| confirmed.last_complete),
        problem: fleet.dns.publisher_problems.get(&name).cloned().unwrap_or_default(),
        name,
    };
    let replicas = fleet
        .dns
        .replicas
        .iter()
        .map(|(name, replica)| follower(name.to_string(), "Replica", &replica.address));
    let publishers = fleet.dns.zones.iter().flat_map(|(name, zone)| {
        zone.publishers.iter().map(|one| match &one.target {
            PublisherTarget::Rfc2136 { server, .. } => follower(one.id(name), "RFC2136", server),
            PublisherTarget::Endpoints { .. } => follower(one.id(name), "DNSEndpoint", ""),
        })
    });
    let pack = || {
        outrigger_wire::pack(&TableBuilder::default().publish(fleet).with_pins(&hub.traffic.pins.current()))
    };
    Ok(GetDnsResponse {
        hub: view.own_name.to_string(),
        current: view.is_current,
        applied_index: fleet.epoch.index,
        followers: replicas.chain(publishers).collect(),
        publication: with_publication.then(pack).transpose().map_err(internal)?.unwrap_or_default().0,
        has_geoip: hub.settings.has_geoip,
        incarnation: fleet.epoch.incarnation,
    })
}

pub async fn add_replica(
    hub: &Hub,
    user: Identity,
    request: AddDnsReplicaRequest,
) -> Result<AddDnsReplicaResponse, Status> {
    let AddDnsReplicaRequest { request_id, name, address, csr_pem, reason } = request;
    check_address(&address).map_err(invalid)?;
    // The certificate leaves this hub only once the replica is on record.
    let fleet = hub.view();
    let signed = sign(hub, &fleet, &csr_pem, &Identity::Replica(parse(&name)?), FILE_LIFETIME)?;
    let control = Control::SetReplica(
        parse(&name)?,
        Some(Replica { address, key_fingerprint: signed.key_fingerprint }),
    );
    let receipt = give(hub, Write::new(user, request_id, reason)?, |_| control).await?;
    Ok(AddDnsReplicaResponse {
        receipt: Some(receipt),
        certificate_pem: signed.certificate_pem,
        ca_pem: hub.trusted_pem(&fleet),
    })
}

pub async fn remove_replica(
    hub: &Hub,
    user: Identity,
    request: RemoveDnsReplicaRequest,
) -> Result<RemoveDnsReplicaResponse, Status> {
    let (write, name) = (Write::new(user, request.request_id, request.reason)?, parse(&request.name)?);
    Ok(RemoveDnsReplicaResponse {
        receipt: Some(give(hub, write, |_| Control::SetReplica(name, None)).await?),
    })
}

pub async fn excuse(
    hub: &Hub,
    user: Identity,
    request: ExcuseDnsRequest,
) -> Result<ExcuseDnsResponse, Status> {
    let write = Write::new(user, request.request_id, request.reason)?;
    Ok(ExcuseDnsResponse { receipt: Some(hold(hub, write, HoldKind::ExcuseDns(request.name)).await?) })
}

pub async fn release(
    hub: &Hub,
    user: Identity,
    rights: &Rights,
    request: ReleaseDnsRequest,
) -> Result<ReleaseDnsResponse, Status> {
    let write = Write::new(user, request.request_id, request.reason)?;
    let admit = |fleet: &Fleet| {
        let mut former = fleet.apps.iter().flat_map(|(id, app)| {
            app.plan.edits.former_routes.iter().map(move |it| (id, &it.route.hostname))
        });
        if let Some((id, hostname)) = former.find(|(_, hostname)| hostname.as_str() == request.name) {
            check_reach(rights, Some(id))?;
            return checked(fleet, Control::ReleaseName(hostname.clone()), &write);
        }
        let change = delete_held_zone(fleet, &request.name)?;
        match rights.reach(UserRole::Admin) {
            true => Ok(Some(change)),
            false => Err(Status::permission_denied("only an admin may release a zone")),
        }
    };
    let receipt = write.commit(hub, admit).await?;
    Ok(ReleaseDnsResponse { receipt: Some(receipt) })
}

/// The deletion that the source has held back. If it has another domain for the zone, it then declares that.
fn delete_held_zone(fleet: &Fleet, wanted: &str) -> Result<Change, Status> {
    let by_domain = fleet.dns.zones.iter().find(|(_, zone)| zone.domain.as_str() == wanted);
    let found = by_domain.or_else(|| fleet.dns.zones.iter().find(|(name, _)| name.as_str() == wanted));
    let Some(((name, _), source)) = found.zip(fleet.source.clone()) else {
        return Err(Status::not_found(format!(
            "{wanted} is neither a zone nor a name that has lost its route; see `outrigger status`"
        )));
    };
    if !fleet.refusals.contains_key(&Subject::zone(name)) {
        return Err(Status::failed_precondition(format!(
            "the source declares DNSZone {name} as it is served; delete or edit it there first"
        )));
    }
    Ok(Change::Declare { source, declaration: Declaration::DeleteZone { name: name.clone() } })
}
