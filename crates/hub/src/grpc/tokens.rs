//! Issuing the tokens that agents join with.

use std::time::Duration;

use outrigger_model::{ClusterName, WallTime};
use outrigger_state::Change;
use outrigger_wire::{
    Identity, JoinToken,
    admin::{CreateTokenRequest, CreateTokenResponse},
};
use tonic::Status;

use super::{invalid, parse, views, write::scoped_request_id};
use crate::{commit::command, hub::Hub, seal::token_hash};

const DEFAULT_TOKEN_TTL: Duration = Duration::from_secs(3600);
const MAX_TOKEN_TTL: Duration = Duration::from_secs(7 * 24 * 3600);

pub async fn create(
    hub: &Hub,
    user: Identity,
    request: CreateTokenRequest,
) -> Result<CreateTokenResponse, Status> {
    let CreateTokenRequest { request_id, cluster, ttl } = request;
    let request_id = scoped_request_id(&user, &request_id)?;
    let cluster: ClusterName = parse(&cluster)?;
    let ttl = (ttl.map_or(Ok(DEFAULT_TOKEN_TTL), Duration::try_from).ok())
        .filter(|ttl| !ttl.is_zero() && *ttl <= MAX_TOKEN_TTL)
        .ok_or_else(|| invalid("a token's ttl must be above zero, and seven days at most"))?;

    let secret = hub.seal().token_secret(&format!("{cluster} {request_id}"));
    let hash = token_hash(&secret);
    let expires = WallTime(outrigger_wire::wall_time().0.saturating_add(ttl.as_millis() as u64));
    let change = Change::IssueToken { hash: hash.clone(), cluster: cluster.clone(), expires };
    hub.commit(&command(user, Some(request_id), change)).await?;

    let fleet = hub.view();
    let issued = (fleet.security.tokens.get(&hash))
        .ok_or_else(|| Status::failed_precondition("this request_id was used before; send a new one"))?;
    let hubs = fleet.hubs.values().map(|hub| hub.address.clone()).collect();
    let token = JoinToken { cluster, secret, ca_pem: hub.trusted_pem(&fleet), hubs };
    Ok(CreateTokenResponse { token: token.to_string(), expire_time: Some(views::timestamp(issued.expires)) })
}
