//! The admin calls that replace the CA.

use outrigger_model::access::{TrustChange, TrustStep};
use outrigger_model::{Fleet, listed};
use outrigger_state::AdminChange;
use outrigger_wire::{CertificateAuthority, Identity, admin::*};
use tonic::Status;

use super::{access::check_bundle, internal, invalid, write::Write};
use crate::{hub::Hub, trust::seal_authority};

const MAX_PEM_BYTES: usize = 8 << 10;
const MAX_LISTED: usize = 20;
pub const UNDER_WAY: &str = "another rotation is under way; end it with `outrigger ca rotate --finish`";

pub fn read_authority(ca_pem: &str, ca_key_pem: &str) -> Result<CertificateAuthority, Status> {
    if ca_pem.len().max(ca_key_pem.len()) > MAX_PEM_BYTES {
        return Err(invalid(format!("the CA's certificate and key may have {MAX_PEM_BYTES} bytes each")));
    }
    CertificateAuthority::load(ca_pem, ca_key_pem).map_err(invalid)
}

pub async fn begin(
    hub: &Hub,
    user: Identity,
    BeginCaRotationRequest { request_id, ca_pem, ca_key_pem, proof, reason }: BeginCaRotationRequest,
) -> Result<BeginCaRotationResponse, Status> {
    let write = Write::new(user, request_id, reason)?;
    check_bundle(hub, &ca_pem, &proof)?;
    let seal = hub.seal();
    let new = seal_authority(&seal, &read_authority(&ca_pem, &ca_key_pem)?).map_err(internal)?;
    let admit = |fleet: &Fleet| {
        let old = hub.authority(fleet).and_then(|old| seal_authority(&seal, &old)).map_err(internal)?;
        match (old.key_id == new.key_id, fleet.rotation()) {
            (true, _) => Ok(None),
            (false, None) => Ok(Some(AdminChange::Trust(TrustChange::Announce { old, new }))),
            (false, Some(_)) => Err(Status::failed_precondition(UNDER_WAY)),
        }
    };
    Ok(BeginCaRotationResponse { receipt: Some(write.change_control_plane(hub, admit).await?) })
}

pub async fn finish(
    hub: &Hub,
    user: Identity,
    request: FinishCaRotationRequest,
) -> Result<FinishCaRotationResponse, Status> {
    let write = Write::new(user, request.request_id, request.reason)?;
    let admit = |fleet: &Fleet| {
        let Some(trust) = fleet.rotation().filter(|trust| matches!(trust.step, TrustStep::Announced { .. }))
        else {
            return Ok(None);
        };
        let (hubs, others) = (lagging_hubs(hub, fleet), hub.liveness().unrenewed(fleet));
        let (lagging, advice) = match (hubs.is_empty(), others.is_empty() || request.force) {
            (true, true) => return Ok(Some(AdminChange::Trust(TrustChange::Switch { after: trust.since }))),
            (false, _) => (hubs, "bring it back, or remove it"),
            (true, false) => (others, "wait, or shut it out with --force"),
        };
        let lagging = listed(lagging.iter().take(MAX_LISTED));
        Err(Status::failed_precondition(format!("the new CA has not reached {lagging}; {advice}")))
    };
    Ok(FinishCaRotationResponse { receipt: Some(write.change_control_plane(hub, admit).await?) })
}

fn lagging_hubs(hub: &Hub, fleet: &Fleet) -> Vec<String> {
    let since = fleet.rotation().map_or(0, |trust| trust.since);
    hub.liveness().hubs_short_of(fleet, &hub.identity.name, since).map(|name| format!("hub {name}")).collect()
}

pub fn waits_for(hub: &Hub, fleet: &Fleet) -> Vec<String> {
    let mut lagging = lagging_hubs(hub, fleet);
    // Once the old CA is dropped, these still trust it until they have renewed again.
    if fleet.security.trust.as_ref().is_some_and(|trust| !matches!(trust.step, TrustStep::Switched { .. })) {
        lagging.extend(hub.liveness().unrenewed(fleet));
    }
    lagging
}
