//! `hub replace-keys`: after a theft, a new seal key and a new CA in one step.

use std::{collections::BTreeSet, sync::Arc};

use outrigger_manifests::{is_secret, title};
use outrigger_model::access::KeyReplacement;
use outrigger_model::{Fleet, PublisherTarget};
use outrigger_state::AdminChange;
use outrigger_wire::{
    Caller, Identity, SealKey,
    admin::{ReplaceKeysRequest, ReplaceKeysResponse, StoreSealKeyRequest, StoreSealKeyResponse},
    seal_key_id,
};
use tonic::Status;

use super::{
    access::check_bundle,
    blocking, internal, invalid,
    rotation::{UNDER_WAY, read_authority},
    write::Write,
};
use crate::{hub::Hub, seal::Seal, trust::seal_authority};

pub async fn store(hub: Arc<Hub>, request: StoreSealKeyRequest) -> Result<StoreSealKeyResponse, Status> {
    hub.group()?;
    let key = SealKey::try_from(request.seal_key).map_err(|_| invalid("a seal key has 32 bytes"))?;
    let id = seal_key_id(&key);
    if !hub.seal_keys.has(&id) {
        check_bundle(&hub, &id, &request.proof)?;
        blocking(move || hub.seal_keys.store(key, &hub.view())).await?;
    }
    Ok(StoreSealKeyResponse {})
}

pub async fn replace(
    hub: &Hub,
    caller: Caller,
    request: ReplaceKeysRequest,
) -> Result<ReplaceKeysResponse, Status> {
    let ReplaceKeysRequest { request_id, ca_pem, ca_key_pem, seal_key_id, proof, hubs, reason } = request;
    let Caller { identity: Some(user), key_fingerprint: Some(key) } = caller else {
        return Err(invalid("this call is for users"));
    };
    let (Identity::Admin(name) | Identity::User(name)) = user.clone() else {
        return Err(invalid("this call is for users"));
    };
    let write = Write::new(user, request_id, reason)?;
    let authority = read_authority(&ca_pem, &ca_key_pem)?;
    let admit = |fleet: &Fleet| {
        if fleet.security.seal_key.as_ref() == Some(&seal_key_id) {
            return Ok(None);
        }
        check_bundle(hub, &ca_pem, &proof)?;
        if fleet.rotation().is_some() {
            return Err(Status::failed_precondition(UNDER_WAY));
        }
        if !fleet.hubs.keys().map(|hub| hub.as_str()).eq(BTreeSet::from_iter(hubs.iter().map(String::as_str)))
        {
            return Err(Status::failed_precondition("the list of hubs has changed; run the command again"));
        }
        let seal = hub.seal().using(Some(&seal_key_id));
        let old = hub.authority(fleet).and_then(|old| seal_authority(&seal, &old)).map_err(internal)?;
        let new = seal_authority(&seal, &authority).map_err(internal)?;
        Ok(Some(AdminChange::ReplaceKeys(KeyReplacement {
            old,
            new,
            seal_key: seal_key_id.clone(),
            admin: (name, key),
        })))
    };
    let receipt = Some(write.change_control_plane(hub, admit).await?);
    let (fleet, seal) = (hub.view(), hub.seal());
    let pins = hub.traffic.pins.current().in_force().map(|(hostname, _)| hostname.to_string()).collect();
    Ok(ReplaceKeysResponse { receipt, pins, ..blocking(move || Ok(exposed(&fleet, &seal))).await? })
}

/// What the old keys could open, and only the operator can change.
fn exposed(fleet: &Fleet, seal: &Seal) -> ReplaceKeysResponse {
    let mut found = ReplaceKeysResponse::default();
    let parts = (fleet.hubs.keys().cloned().map(Identity::Hub))
        .chain(fleet.agents.keys().cloned().map(Identity::Agent))
        .chain(fleet.dns.replicas.keys().cloned().map(Identity::Replica));
    found.parts.extend(parts.map(|part| part.to_string()));
    for (name, zone) in &fleet.dns.zones {
        let with_keys =
            zone.publishers.iter().filter(|one| matches!(one.target, PublisherTarget::Rfc2136 { .. }));
        found.publishers.extend(with_keys.map(|one| one.id(name)));
    }
    for (id, app) in &fleet.apps {
        let running = app.plan.sites.values().map(|site| &site.revision);
        let revisions = BTreeSet::from_iter(running.chain(&app.plan.rollout.history).chain([&app.revision]));
        let bundles = revisions
            .into_iter()
            .filter_map(|revision| seal.open_bundle(revision, fleet.revisions.get(revision)?).ok());
        let secrets = bundles.flat_map(|bundle| bundle.objects).filter(is_secret);
        found.secrets.extend(BTreeSet::from_iter(
            secrets.map(|secret| format!("{id}: {}", title(&secret, id.namespace()))),
        ));
        if app.spec.single_writer.is_some_and(|writer| writer.lease.is_some()) {
            found.writers.push(id.to_string());
        }
    }
    found
}
